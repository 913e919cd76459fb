//! OAuth's endpoints for programs. The one for people, the consent page, is the console's.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, get, post};
use serde_json::{Value, json};
use synapse_oauth::{Denial, DenialCode, TokenRequest};
use synapse_operations::Transport;

use crate::body::{Room, parse_json, read_bytes};
use crate::{Route, Server};

pub const AUTHORIZE_PATH: &str = "/oauth/authorize";
const REGISTER_PATH: &str = "/oauth/register";
const TOKEN_PATH: &str = "/oauth/token";
const REVOKE_PATH: &str = "/oauth/revoke";
const RESOURCE_PATH: &str = "/.well-known/oauth-protected-resource";

pub(crate) fn routes() -> [Route<Server>; 7] {
    [
        (RESOURCE_PATH, resource(Transport::Mcp)),
        ("/.well-known/oauth-protected-resource/api/v1/mcp", resource(Transport::Mcp)),
        ("/.well-known/oauth-protected-resource/mcp", resource(Transport::MemoryMcp)),
        ("/.well-known/oauth-authorization-server", get(metadata)),
        (REGISTER_PATH, post(register)),
        (TOKEN_PATH, post(token)),
        (REVOKE_PATH, post(revoke)),
    ]
}

/// A client refuses metadata that is about another address than the one that it asked.
fn address(server: &Server, head: &Parts) -> String {
    let (own, asked) =
        (server.operations.public_url(), head.headers.get(header::HOST).and_then(|host| host.to_str().ok()));
    let is_own = |origin: &str| server.origins.is_local(origin);
    asked.map(|host| format!("http://{host}")).filter(|asked| is_own(asked) && is_own(own)).unwrap_or(own.into())
}

/// Tells a client with no token where to begin.
pub(crate) fn challenge(server: &Server, head: &Parts, door: Transport) -> [(HeaderName, String); 1] {
    let (own, path) = (address(server, head), door.resource().unwrap_or_default());
    [(header::WWW_AUTHENTICATE, format!("Bearer realm=\"synapse\", resource_metadata=\"{own}{RESOURCE_PATH}{path}\""))]
}

/// RFC 9728.
fn resource(door: Transport) -> MethodRouter<Arc<Server>> {
    get(async move |State(server): State<Arc<Server>>, head: Parts| {
        let own = server.operations.public_url();
        let resource = format!("{}{}", address(&server, &head), door.resource().unwrap_or_default());
        Json(
            json!({"resource": resource, "resource_name": "Synapse", "authorization_servers": [own], "bearer_methods_supported": ["header"]}),
        )
    })
}

/// RFC 8414.
async fn metadata(State(server): State<Arc<Server>>) -> Json<Value> {
    let own = server.operations.public_url();
    Json(json!({
        "issuer": own,
        "authorization_endpoint": format!("{own}{AUTHORIZE_PATH}"),
        "token_endpoint": format!("{own}{TOKEN_PATH}"),
        "registration_endpoint": format!("{own}{REGISTER_PATH}"),
        "revocation_endpoint": format!("{own}{REVOKE_PATH}"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["none"],
        "revocation_endpoint_auth_methods_supported": ["none"],
        "client_id_metadata_document_supported": true,
        "authorization_response_iss_parameter_supported": true,
    }))
}

async fn register(State(server): State<Arc<Server>>, body: Body) -> Response {
    let registered =
        async { server.operations.oauth().register_client(&parse_json(&read_bytes(body, Room::Usual).await?)?) };
    reply(StatusCode::CREATED, registered.await)
}

async fn token(State(server): State<Arc<Server>>, body: Body) -> Response {
    reply(StatusCode::OK, async { server.operations.oauth().issue_tokens(form(body).await?).await }.await)
}

async fn revoke(State(server): State<Arc<Server>>, body: Body) -> Response {
    reply(
        StatusCode::OK,
        async { server.operations.oauth().revoke_token(form(body).await?).await.map(|()| json!({})) }.await,
    )
}

async fn form(body: Body) -> Result<TokenRequest, Denial> {
    let read = serde_urlencoded::from_bytes(&read_bytes(body, Room::Usual).await?);
    read.map_err(|why| Denial {
        code: DenialCode::InvalidRequest,
        description: format!("The form cannot be read: {why}."),
    })
}

fn reply(success: StatusCode, outcome: Result<impl serde::Serialize, Denial>) -> Response {
    let (status, body) = match outcome {
        Ok(body) => (success, json!(body)),
        Err(Denial { code, description }) => {
            let status = match code {
                DenialCode::TemporarilyUnavailable => StatusCode::SERVICE_UNAVAILABLE,
                DenialCode::ServerError => StatusCode::INTERNAL_SERVER_ERROR,
                _ => StatusCode::BAD_REQUEST,
            };
            (status, json!({"error": code.name(), "error_description": description}))
        }
    };
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}
