//! The gateway's two routes: the memory tools over MCP, and its health.

use std::sync::Arc;

use axum::http::Method;
use axum::response::Response;
use futures::future::BoxFuture;
use serde::Serialize;
use synapse_base::Result;
use synapse_http::{MEMORY_MCP_PATH, OwnOrigins, Request, Route, bearer_key, fixed_ids, json_response};
use synapse_mcp::{Endpoint, ToolCall, ToolOutcome, ToolPage, Tools};
use synapse_memory::FixedIds;

use super::calls::Gateway;
use crate::tools::MEMORY_GREETING;

/// `environment` is a label that `/health` shows.
pub fn gateway_routes(gateway: Arc<Gateway>, environment: String, origins: OwnOrigins) -> Vec<Route> {
    let server = Arc::new(GatewayServer { gateway, environment, origins, endpoint: Endpoint::new(MEMORY_GREETING) });
    vec![
        Route::new(Method::GET, "/health", &server, GatewayServer::health),
        Route::new(Method::POST, MEMORY_MCP_PATH, &server, GatewayServer::mcp),
    ]
}

struct GatewayServer {
    gateway: Arc<Gateway>,
    environment: String,
    origins: OwnOrigins,
    endpoint: Endpoint,
}

#[derive(Serialize)]
struct Health<'a> {
    status: &'a str,
    service: &'a str,
    environment: &'a str,
    backend: &'a str,
}

impl GatewayServer {
    /// The status is 200 even if the backend is down, because restarting the gateway would not bring it back.
    async fn health(self: Arc<Self>, _: Request) -> Result<Response> {
        let is_up = self.gateway.backend_is_up().await;
        Ok(json_response(&Health {
            status: if is_up { "ok" } else { "degraded" },
            service: "synap-mcp",
            environment: &self.environment,
            backend: if is_up { "up" } else { "down" },
        }))
    }

    /// Only the backend can check a key, so here it is enough that the request has one.
    async fn mcp(self: Arc<Self>, request: Request) -> Result<Response> {
        self.origins.admit(&request.head)?;
        let key = bearer_key(&request.head)?.to_owned();
        let tools = GatewayTools { gateway: self.gateway.clone(), key, fixed_ids: fixed_ids(&request.head)? };
        self.endpoint.serve(Arc::new(tools), request).await
    }
}

/// The gateway as one caller sees it.
struct GatewayTools {
    gateway: Arc<Gateway>,
    key: String,
    fixed_ids: FixedIds,
}

impl Tools for GatewayTools {
    fn list<'a>(&'a self, _cursor: Option<&'a str>) -> BoxFuture<'a, Result<ToolPage>> {
        Box::pin(async { Ok(ToolPage::of(self.gateway.list(&self.fixed_ids))) })
    }

    fn call<'a>(&'a self, tool: &'a str, call: ToolCall) -> BoxFuture<'a, Result<ToolOutcome>> {
        Box::pin(async move {
            let result = self.gateway.call(&self.key, &self.fixed_ids, tool, call.arguments).await?;
            Ok(ToolOutcome::Result(result))
        })
    }

    fn answers_in_prose(&self, _tool: &str) -> bool {
        true
    }
}
