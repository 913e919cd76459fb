//! A POST to a webhook's address starts its workflow. The address is the only credential.

use std::sync::Arc;

use axum::body::Body;
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use synapse_base::ids::RunId;
use synapse_base::media::MediaType;
use synapse_base::{Result, refuse};

use crate::admission::{Server, header_text};
use crate::body::{Room, read_bytes};
use crate::responses::json_response;
use crate::routing::{Request, Route};

/// A sender names a delivery in one of these, so that a repeat is recognised. The second is from Standard Webhooks.
const DELIVERY_HEADERS: [&str; 2] = ["idempotency-key", "webhook-id"];

pub(crate) fn route(server: &Arc<Server>) -> Route {
    Route::new(Method::POST, "/hooks/{secret}", server, receive)
}

#[derive(Serialize)]
struct Accepted {
    run_id: RunId,
}

async fn receive(server: Arc<Server>, request: Request) -> Result<Response> {
    let path = request.path_parameters()?;
    let webhook = server.operations.webhook(path.get("secret")).await?;
    let body = read_text(&request.head, request.body).await?;
    let run_id = server.operations.start_by_webhook(webhook, body, delivery_id(&request.head)).await?;
    Ok((StatusCode::ACCEPTED, json_response(&Accepted { run_id })).into_response())
}

async fn read_text(head: &Parts, body: Body) -> Result<String> {
    let bytes = read_bytes(body, Room::Usual).await?;
    let content_type = header_text(head, header::CONTENT_TYPE).unwrap_or_default();
    match MediaType::of(content_type).text(&bytes) {
        Some(text) => Ok(text.into()),
        None => refuse!(
            BadRequest,
            "The body is not text. Send JSON or text, in UTF-8 or the charset that its Content-Type names."
        ),
    }
}

fn delivery_id(head: &Parts) -> Option<&str> {
    DELIVERY_HEADERS.into_iter().filter_map(|name| header_text(head, name)).find(|id| !id.is_empty())
}
