//! Every operation as plain JSON over HTTP. Results are never cut here.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use serde_json::{Value, json};
use synapse_operations::Transport;

use crate::body::{Room, read_arguments};
use crate::{Refusal, Server};

pub(crate) async fn list(State(server): State<Arc<Server>>, head: Parts) -> Result<Json<Value>, Refusal> {
    let visit = server.admit(&head, Transport::Api).await?;
    let operations = server.operations.list(&visit).await?;
    Ok(Json(json!({"operations": operations})))
}

pub(crate) async fn call(
    State(server): State<Arc<Server>>,
    Path(name): Path<String>,
    head: Parts,
    body: Body,
) -> Result<Json<Value>, Refusal> {
    let visit = server.admit(&head, Transport::Api).await?;
    let room = Room::for_a_document_if(server.operations.takes_a_document(&visit, Some(&name)));
    Ok(Json(server.operations.call_json(&visit, &name, read_arguments(body, room).await?).await?))
}
