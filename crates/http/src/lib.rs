//! The HTTP doors: MCP, the plain API and the health check. They translate, and decide nothing.

mod accept;
mod api;
mod gate;
mod mcp;

use std::sync::Arc;

use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde_json::json;
use synapse_base::words::quote;
use synapse_base::{Code, Error};
use synapse_operations::Operations;
use url::Url;

pub const MCP_PATH: &str = "/api/v1/mcp";
pub const OPERATIONS_PATH: &str = "/api/v1/operations";

struct Server {
    operations: Arc<Operations>,
    origins: gate::OwnOrigins,
    mcp: mcp::Service,
}

/// `public_url` is where users reach the server; `port` is where it listens.
pub fn router(operations: Arc<Operations>, public_url: &Url, port: u16) -> Router {
    let server =
        Server { mcp: mcp::service(operations.clone()), operations, origins: gate::OwnOrigins::new(public_url, port) };
    let routes = [
        ("/health".to_owned(), get(async || Json(json!({"status": "ok", "embeddings": "off"})))),
        (MCP_PATH.to_owned(), post(mcp::serve)),
        (OPERATIONS_PATH.to_owned(), get(api::list)),
        (format!("{OPERATIONS_PATH}/{{name}}"), post(api::call)),
    ];
    // Clients drop their key or their body when redirected, so a trailing slash is served as it is.
    let add = |router: Router<_>, (path, handler): (String, axum::routing::MethodRouter<_>)| {
        router.route(&format!("{path}/"), handler.clone()).route(&path, handler)
    };
    let router = routes.into_iter().fold(Router::new(), add);
    router.fallback(no_such_path).method_not_allowed_fallback(wrong_method).with_state(Arc::new(server))
}

async fn no_such_path(uri: Uri) -> Refusal {
    Error::new(Code::NotFound, format!("Nothing is served at {}. The MCP endpoint is {MCP_PATH}.", quote(uri.path())))
        .into()
}

async fn wrong_method(method: Method) -> Refusal {
    Error::new(
        Code::MethodNotAllowed,
        format!("This path does not take {method}; the Allow header says what it takes."),
    )
    .into()
}

struct Refusal(Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.0.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let extra = match self.0.code {
            Code::Unauthorized => Some([(header::WWW_AUTHENTICATE, "Bearer realm=\"synapse\"")]),
            Code::Unavailable => Some([(header::RETRY_AFTER, "1")]),
            _ => None,
        };
        (status, extra, Json(self.0.to_json())).into_response()
    }
}
