//! Registering a client, and issuing and revoking its tokens.

use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_oauth::{AuthorizationServer, Denial, DenialCode, TokenRequest};

use crate::admission::Server;
use crate::body::{Room, parse_json, read_bytes};
use crate::responses::json_response;
use crate::routing::Route;

pub const AUTHORIZE_PATH: &str = "/oauth/authorize";
pub(super) const REGISTER_PATH: &str = "/oauth/register";
pub(super) const TOKEN_PATH: &str = "/oauth/token";
pub(super) const REVOKE_PATH: &str = "/oauth/revoke";

pub(super) fn routes(server: &Arc<Server>) -> Vec<Route> {
    vec![
        Route::new(Method::POST, REGISTER_PATH, server, |server, request| async move {
            Ok(reply(register(server.operations.oauth(), request.body).await))
        }),
        Route::new(Method::POST, TOKEN_PATH, server, |server, request| async move {
            Ok(reply(issue_tokens(server.operations.oauth(), request.body).await))
        }),
        Route::new(Method::POST, REVOKE_PATH, server, |server, request| async move {
            Ok(reply(revoke_token(server.operations.oauth(), request.body).await))
        }),
    ]
}

async fn register(oauth: &AuthorizationServer, body: Body) -> Result<Response, Denial> {
    let metadata = parse_json(&read_bytes(body, Room::Usual).await?)?;
    let registration = oauth.register_client(&metadata)?;
    Ok((StatusCode::CREATED, json_response(&registration)).into_response())
}

async fn issue_tokens(oauth: &AuthorizationServer, body: Body) -> Result<Response, Denial> {
    let tokens = oauth.issue_tokens(read_form(body).await?).await?;
    Ok(json_response(&tokens))
}

async fn revoke_token(oauth: &AuthorizationServer, body: Body) -> Result<Response, Denial> {
    oauth.revoke_token(read_form(body).await?).await?;
    Ok(json_response(&Object::new()))
}

async fn read_form(body: Body) -> Result<TokenRequest, Denial> {
    let bytes = read_bytes(body, Room::Usual).await?;
    serde_urlencoded::from_bytes(&bytes)
        .map_err(|cause| Denial::new(DenialCode::InvalidRequest, format!("The form cannot be read: {cause}.")))
}

/// A reply may hold a token, so no cache may keep it.
fn reply(outcome: Result<Response, Denial>) -> Response {
    let response = outcome.unwrap_or_else(denial_response);
    ([(header::CACHE_CONTROL, "no-store")], response).into_response()
}

#[derive(Serialize)]
struct DenialBody {
    error: &'static str,
    error_description: String,
}

fn denial_response(denial: Denial) -> Response {
    let status = match denial.code {
        DenialCode::TemporarilyUnavailable => StatusCode::SERVICE_UNAVAILABLE,
        DenialCode::ServerError => StatusCode::INTERNAL_SERVER_ERROR,
        _ => StatusCode::BAD_REQUEST,
    };
    let body = DenialBody { error: denial.code.name(), error_description: denial.description };
    (status, json_response(&body)).into_response()
}
