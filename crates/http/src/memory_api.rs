//! The memory API: the routes of Synap's adapter and SDK, each one an operation.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, any, on, post};
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::{Code, Error, Result};
use synapse_operations::Transport;

use crate::body::{Room, read_arguments, read_upload};
use crate::{Route, Server, refusal_response};

#[rustfmt::skip]
pub(crate) const ENDPOINTS: &[(Method, &str, &str)] = &[
    (Method::GET, "/api/v1/auth/whoami", "whoami"),
    (Method::POST, "/api/v1/memories/create", "create_memory"),
    (Method::POST, "/api/v1/memories/upload", "upload_memory"),
    (Method::POST, "/api/v1/memories/batch", "create_memories"),
    (Method::GET, "/api/v1/memories/status/{ingestion_id}", "get_ingestion"),
    (Method::POST, "/api/v1/memories/forget", "forget_matching"),
    (Method::POST, "/v1/context/{level}/fetch", "fetch_context"),
    (Method::POST, "/v1/conversations/messages", "record_message"),
    (Method::POST, "/v1/conversations/messages/batch", "record_messages"),
    (Method::POST, "/v1/conversations/ingest", "ingest_conversation"),
    (Method::GET, "/v1/conversations/{conversation_id}/messages", "list_messages"),
    (Method::GET, "/v1/conversations/{conversation_id}/context-for-prompt", "get_prompt_context"),
    (Method::POST, "/v1/events/batch", "report_events"),
    (Method::POST, "/v1/data/delete", "erase_data"),
    (Method::GET, "/v1/data/delete/{deletion_id}", "get_erasure"),
    (Method::GET, "/api/v1/memories/{memory_id}", "get_memory"),
    (Method::PATCH, "/api/v1/memories/{memory_id}", "update_memory"),
    (Method::DELETE, "/api/v1/memories/{memory_id}", "delete_memory"),
];

pub(crate) fn routes() -> impl Iterator<Item = Route<Server>> {
    let served = ENDPOINTS.iter().map(|(method, path, operation)| (*path, to(crate::only(method), operation)));
    served.chain([
        // The SDK cannot turn this off, and complains until it is accepted.
        ("/v1/telemetry/batch", post(async |_: axum::body::Bytes| Json(json!({"status": "discarded"})))),
        ("/v1/users/{user_id}/profile", lacking("profiles. Fetch the user's context instead")),
        ("/v1/conversations/compact", lacking(COMPACTION)),
        ("/v1/conversations/{conversation_id}/compacted", lacking(COMPACTION)),
        ("/v1/conversations/{conversation_id}/compaction/status", lacking(COMPACTION)),
        ("/v1/credits/{what}", lacking("credits. Memory costs none here")),
    ])
}

const COMPACTION: &str = "compaction. Read the conversation's messages instead";

/// Not a 501, because the SDK tries every 5xx three times.
fn lacking(what: &'static str) -> MethodRouter<Arc<Server>> {
    any(async move || refusal(Error::new(Code::NotSupported, format!("Not supported: this server has no {what}."))))
}

/// The operation's arguments are the body or the query, and the parts of the path.
fn to(method: MethodFilter, operation: &'static str) -> MethodRouter<Arc<Server>> {
    type Names = HashMap<String, String>;
    on(
        method,
        async move |State(server): State<Arc<Server>>,
                    path: Result<Path<Names>, PathRejection>,
                    Query(query): Query<Names>,
                    head: Parts,
                    body: Body| {
            let call = async {
                let visit = server.admit(&head, Transport::Api).await?;
                let has_body = [Method::POST, Method::PATCH].contains(&head.method);
                let mut arguments = match has_body {
                    _ if server.operations.takes_a_document(&visit, Some(operation)) => {
                        read_upload(&head, body, Room::ForADocument).await?
                    }
                    true => read_arguments(body, Room::Usual).await?,
                    false => Object::new(),
                };
                arguments
                    .extend(query.into_iter().chain(crate::in_path(path)?).map(|(name, value)| (name, value.into())));
                server.operations.call_json(&visit, operation, arguments).await
            };
            let result: Result<Value> = call.await;
            result.map_or_else(refusal, |value| Json(value).into_response())
        },
    )
}

/// The one body that both the adapter and the SDK take apart. The adapter shows its message only for a 400.
fn refusal(error: Error) -> Response {
    let Error { code, message, .. } = &error;
    // The adapter prints `message` and then `fix`; the SDK prints `detail`.
    let (cause, fix) = message.find(". ").map_or((&**message, ""), |end| (&message[..=end], &message[end + 2..]));
    let body = json!({"error": code.name(), "message": cause, "detail": {"code": code.name(), "message": message, "fix": fix}});
    let code = if matches!(code, Code::InvalidArguments | Code::UnreadableDocument) { Code::BadRequest } else { *code };
    refusal_response(&Error { code, ..error }, body)
}
