//! The HTTP doors: MCP, the plain API, the REST API, the memory API and the gateway. They translate, and decide nothing.

mod api;
mod body;
mod gate;
mod gateway;
mod load;
mod mcp;
mod memory_api;
mod oauth;
mod openapi;
mod operator;
mod rest;
mod webhooks;

use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, get, post};
use axum::{Json, Router};
use serde_json::Value;
use synapse_base::words::quote;
use synapse_base::{Code, Error};
use synapse_operations::catalog::INSTRUCTIONS;
use synapse_operations::synap::MEMORY_INSTRUCTIONS;
use synapse_operations::{Operations, Transport};

pub use body::{Room, parse_json, read_bytes, read_upload};
pub use gate::OwnOrigins;
pub use gateway::gateway_router;
pub use load::shed_load;
pub use oauth::AUTHORIZE_PATH;
pub use openapi::openapi;
pub use operator::{BACKUP_PATH, OperatorSettings};
pub use synapse_operations::{MCP_PATH, MEMORY_MCP_PATH};

pub const OPENAPI_PATH: &str = "/api/v1/openapi.json";
/// The command line's `User-Agent`, by which the audit log tells it from other programs.
pub const CLI_AGENT: &str = "synapse-cli";
pub const OPERATIONS_PATH: &str = "/api/v1/operations";

struct Server {
    operations: Arc<Operations>,
    origins: OwnOrigins,
    operator: OperatorSettings,
}

pub fn router(operations: Arc<Operations>, origins: OwnOrigins, operator: OperatorSettings) -> Router {
    let routes = [
        (OPENAPI_PATH, get(async |State(server): State<Arc<Server>>| Json(openapi(&server.operations)))),
        (MCP_PATH, mcp_door(Transport::Mcp, INSTRUCTIONS)),
        (MEMORY_MCP_PATH, mcp_door(Transport::MemoryMcp, MEMORY_INSTRUCTIONS)),
        (OPERATIONS_PATH, get(api::list)),
        ("/api/v1/operations/{name}", post(api::call)),
        ("/hooks/{secret}", post(webhooks::receive)),
    ];
    serving(
        routes
            .into_iter()
            .chain(operator::routes())
            .chain(oauth::routes())
            .chain(memory_api::routes())
            .chain(rest::endpoints().into_iter().map(|(_, path, _, handler)| (path, handler))),
        Server { operations, origins, operator },
    )
}

type Route<S> = (&'static str, MethodRouter<Arc<S>>);

fn in_path<T>(parts: Result<Path<T>, PathRejection>) -> Result<T, Error> {
    parts.map(|Path(parts)| parts).map_err(|_| Error::new(Code::BadRequest, "The path is not UTF-8."))
}

fn only(method: &Method) -> MethodFilter {
    method.clone().try_into().expect("the tables name only common methods")
}

fn serving<S: Send + Sync + 'static>(routes: impl IntoIterator<Item = Route<S>>, state: S) -> Router {
    // Clients drop their key or their body when redirected, so a trailing slash is served as it is.
    let add = |router: Router<_>, (path, handler): Route<S>| {
        router.route(&format!("{path}/"), handler.clone()).route(path, handler)
    };
    let router = routes.into_iter().fold(Router::new(), add);
    router.fallback(no_such_path).method_not_allowed_fallback(wrong_method).with_state(Arc::new(state))
}

fn mcp_door(door: Transport, instructions: &'static str) -> MethodRouter<Arc<Server>> {
    let endpoint = Arc::new(mcp::Endpoint::new(instructions, door == Transport::Mcp));
    post(async move |State(server): State<Arc<Server>>, head: Parts, body: Body| {
        match server.admit(&head, door).await {
            Ok(visit) => {
                let client = mcp::Client::OfServer(server.operations.clone(), visit.into());
                endpoint.serve(client, head, body).await.map_err(Refusal).into_response()
            }
            Err(error) if error.code == Code::Unauthorized => {
                (oauth::challenge(&server, &head, door), Refusal(error)).into_response()
            }
            Err(error) => Refusal(error).into_response(),
        }
    })
}

async fn no_such_path(uri: Uri) -> Refusal {
    Error::new(Code::NotFound, format!("Nothing is served at {}. Check the address in the manual.", quote(uri.path())))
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
        refusal_response(&self.0, self.0.to_json())
    }
}

fn refusal_response(error: &Error, body: Value) -> Response {
    with_status_of(error, Json(body))
}

pub fn with_status_of(error: &Error, body: impl IntoResponse) -> Response {
    let status = StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let extra = match (error.code, error.retry_after) {
        (Code::Unauthorized, _) => Some([(header::WWW_AUTHENTICATE, "Bearer realm=\"synapse\"".into())]),
        (Code::Unavailable, _) => Some([(header::RETRY_AFTER, "1".into())]),
        (_, seconds) => seconds.map(|seconds| [(header::RETRY_AFTER, seconds.to_string())]),
    };
    (status, extra, body).into_response()
}
