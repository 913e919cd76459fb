//! The metadata by which a client finds out how to get a token.

use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::{HeaderName, Method, header};
use axum::response::Response;
use serde::Serialize;
use synapse_base::Result;
use synapse_oauth::Resource;

use super::endpoints::{AUTHORIZE_PATH, REGISTER_PATH, REVOKE_PATH, TOKEN_PATH};
use crate::admission::{Server, header_text};
use crate::responses::json_response;
use crate::routing::{Request, Route};

const RESOURCE_METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

pub(super) fn routes(server: &Arc<Server>) -> Vec<Route> {
    vec![
        Route::new(Method::GET, RESOURCE_METADATA_PATH, server, mcp_metadata),
        Route::new(Method::GET, "/.well-known/oauth-protected-resource/api/v1/mcp", server, mcp_metadata),
        Route::new(Method::GET, "/.well-known/oauth-protected-resource/mcp", server, memory_mcp_metadata),
        Route::new(Method::GET, "/.well-known/oauth-authorization-server", server, server_metadata),
    ]
}

/// The header that tells a client without a token where to begin.
pub fn oauth_challenge(server: &Server, head: &Parts, resource: Resource) -> [(HeaderName, String); 1] {
    let metadata_url = format!("{}{RESOURCE_METADATA_PATH}{}", address_for(server, head), resource.path());
    [(header::WWW_AUTHENTICATE, format!("Bearer realm=\"synapse\", resource_metadata=\"{metadata_url}\""))]
}

/// A client refuses metadata that is about another address than the one that it asked. So a server on loopback answers
/// under whichever of its names the client used.
fn address_for(server: &Server, head: &Parts) -> String {
    let public_url = server.operations.public_url();
    if let Some(host) = header_text(head, header::HOST) {
        let asked = format!("http://{host}");
        if server.origins.is_local(&asked) && server.origins.is_local(public_url) {
            return asked;
        }
    }
    public_url.into()
}

/// RFC 9728 defines these fields.
#[derive(Serialize)]
struct ResourceMetadata<'a> {
    resource: String,
    resource_name: &'a str,
    authorization_servers: &'a [&'a str],
    bearer_methods_supported: &'a [&'a str],
}

async fn mcp_metadata(server: Arc<Server>, request: Request) -> Result<Response> {
    Ok(resource_metadata(&server, &request.head, Resource::Mcp))
}

async fn memory_mcp_metadata(server: Arc<Server>, request: Request) -> Result<Response> {
    Ok(resource_metadata(&server, &request.head, Resource::MemoryMcp))
}

fn resource_metadata(server: &Server, head: &Parts, resource: Resource) -> Response {
    json_response(&ResourceMetadata {
        resource: format!("{}{}", address_for(server, head), resource.path()),
        resource_name: "Synapse",
        authorization_servers: &[server.operations.public_url()],
        bearer_methods_supported: &["header"],
    })
}

/// RFC 8414 defines these fields.
#[derive(Serialize)]
struct ServerMetadata<'a> {
    issuer: &'a str,
    authorization_endpoint: String,
    token_endpoint: String,
    registration_endpoint: String,
    revocation_endpoint: String,
    response_types_supported: &'a [&'a str],
    grant_types_supported: &'a [&'a str],
    code_challenge_methods_supported: &'a [&'a str],
    token_endpoint_auth_methods_supported: &'a [&'a str],
    revocation_endpoint_auth_methods_supported: &'a [&'a str],
    client_id_metadata_document_supported: bool,
    authorization_response_iss_parameter_supported: bool,
}

async fn server_metadata(server: Arc<Server>, _: Request) -> Result<Response> {
    let issuer = server.operations.public_url();
    Ok(json_response(&ServerMetadata {
        issuer,
        authorization_endpoint: format!("{issuer}{AUTHORIZE_PATH}"),
        token_endpoint: format!("{issuer}{TOKEN_PATH}"),
        registration_endpoint: format!("{issuer}{REGISTER_PATH}"),
        revocation_endpoint: format!("{issuer}{REVOKE_PATH}"),
        response_types_supported: &["code"],
        grant_types_supported: &["authorization_code", "refresh_token"],
        code_challenge_methods_supported: &["S256"],
        token_endpoint_auth_methods_supported: &["none"],
        revocation_endpoint_auth_methods_supported: &["none"],
        client_id_metadata_document_supported: true,
        authorization_response_iss_parameter_supported: true,
    }))
}
