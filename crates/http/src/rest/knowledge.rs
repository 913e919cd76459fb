//! `/knowledge`.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde_json::json;
use synapse_operations::Transport;

use super::{Reply, Request, refusal};
use crate::Server;
use crate::body::{Room, read_upload};

pub(super) async fn search(request: Request) -> Reply {
    request.call("search_passages", request.given.clone().into()).await.map(Json)
}

pub(super) async fn bases(request: Request) -> Reply {
    Ok(Json(request.call_for_all("list_knowledge_bases", json!({}), "knowledge_bases").await?.into()))
}

pub(super) async fn create_base(request: Request) -> Reply {
    request.call("create_knowledge_base", request.given.clone().into()).await.map(Json)
}

pub(super) async fn base(request: Request) -> Reply {
    request.call("get_knowledge_base", json!({"kb": request.id})).await.map(Json)
}

pub(super) async fn update_base(request: Request) -> Reply {
    let mut arguments = request.fields(&["name", "description", "active"])?;
    arguments["kb"] = request.id.as_str().into();
    request.call("update_knowledge_base", arguments).await.map(Json)
}

pub(super) async fn delete_base(request: Request) -> Reply {
    request.delete("delete_knowledge_base", json!({"kb": request.id})).await
}

pub(super) async fn documents(request: Request) -> Reply {
    let mut arguments = request.fields(&["cursor", "limit"])?;
    arguments["kb"] = request.id.as_str().into();
    request.call("list_documents", arguments).await.map(Json)
}

pub(super) async fn add_document(
    State(server): State<Arc<Server>>,
    kb: Result<Path<String>, PathRejection>,
    head: Parts,
    body: Body,
) -> Response {
    let added = async {
        let visit = server.admit(&head, Transport::Api).await?;
        let room = Room::for_a_document_if(server.operations.takes_a_document(&visit, Some("add_document")));
        let mut arguments = read_upload(&head, body, room).await?;
        arguments.insert("kb".into(), crate::in_path(kb)?.into());
        server.operations.call_json(&visit, "add_document", arguments).await
    };
    added.await.map_or_else(refusal, |added| Json(added).into_response())
}

pub(super) async fn document(request: Request) -> Reply {
    request.call("get_document", json!({"kb": request.id, "name": request.document})).await.map(Json)
}

pub(super) async fn delete_document(request: Request) -> Reply {
    request.delete("delete_document", json!({"kb": request.id, "name": request.document})).await
}
