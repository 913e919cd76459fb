//! A POST to a webhook's address starts its workflow. The address is the only credential.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use serde_json::{Value, json};
use synapse_base::media::MediaType;
use synapse_base::{Code, Error};

use crate::body::{Room, read_bytes};
use crate::{Refusal, Server};

/// Where senders name a delivery, so that a repeat can be known: the usual header, then Standard Webhooks'.
const DELIVERY_HEADERS: [&str; 2] = ["idempotency-key", "webhook-id"];

pub(crate) async fn receive(
    State(server): State<Arc<Server>>,
    Path(secret): Path<String>,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Value>), Refusal> {
    let hook = server.operations.webhook(&secret).await?;
    let content_type = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let body = MediaType::of(content_type).text(&read_bytes(body, Room::Usual).await?).map(String::from);
    let not_text = "The body is not text. Send JSON or text, in UTF-8 or the charset that its Content-Type names.";
    let body = body.ok_or_else(|| Error::new(Code::BadRequest, not_text))?;
    let delivery_id =
        DELIVERY_HEADERS.iter().find_map(|name| headers.get(*name)?.to_str().ok().filter(|id| !id.is_empty()));
    let run_id = server.operations.start_by_webhook(hook, body, delivery_id).await?;
    Ok((StatusCode::ACCEPTED, Json(json!({"run_id": run_id}))))
}
