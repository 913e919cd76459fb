//! The gateway's two routes.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use synapse_operations::synap::{Gateway, MEMORY_INSTRUCTIONS};
use url::Url;

use crate::gate::{OwnOrigins, key_of, pins_of};
use crate::mcp::{Client, Endpoint};
use crate::{MEMORY_MCP_PATH, Refusal, serving};

struct Front {
    gateway: Arc<Gateway>,
    environment: String,
    origins: OwnOrigins,
    endpoint: Endpoint,
}

pub fn gateway_router(gateway: Arc<Gateway>, environment: String, url: &Url, port: u16) -> Router {
    let front = Front {
        gateway,
        environment,
        origins: OwnOrigins::new(url, port),
        endpoint: Endpoint::new(MEMORY_INSTRUCTIONS, false),
    };
    serving([("/health", get(health)), (MEMORY_MCP_PATH, post(mcp))], front)
}

/// Only the backend can judge a key, so here one only has to be there.
async fn mcp(State(front): State<Arc<Front>>, head: Parts, body: Body) -> Result<Response, Refusal> {
    front.origins.admit(&head)?;
    let client =
        Client::OfGateway { gateway: front.gateway.clone(), key: key_of(&head)?.into(), pins: pins_of(&head)? };
    Ok(front.endpoint.serve(client, head, body).await?)
}

/// 200 even if the backend is down, since restarting the gateway would not bring it back.
async fn health(State(front): State<Arc<Front>>) -> Json<Value> {
    let (status, backend) = if front.gateway.backend_is_up().await { ("ok", "up") } else { ("degraded", "down") };
    Json(json!({"status": status, "service": "synap-mcp", "environment": front.environment, "backend": backend}))
}
