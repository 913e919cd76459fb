//! The memory API: the routes of Synap's adapter and SDK, each one an operation.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Query, State};
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, any, on, post};
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::{Code, Error, Result};
use synapse_operations::Door;

use crate::body::{Room, read_arguments, read_upload};
use crate::{Route, Server, refusal_response};

pub(crate) fn routes() -> Vec<Route<Server>> {
    use MethodFilter as M;
    let memory = to(M::GET, "get_memory").merge(to(M::PATCH, "update_memory")).merge(to(M::DELETE, "delete_memory"));
    vec![
        ("/api/v1/auth/whoami", to(M::GET, "whoami")),
        ("/api/v1/memories/create", to(M::POST, "create_memory")),
        ("/api/v1/memories/upload", to(M::POST, "upload_memory")),
        ("/api/v1/memories/batch", to(M::POST, "create_memories")),
        ("/api/v1/memories/status/{ingestion_id}", to(M::GET, "get_ingestion")),
        ("/api/v1/memories/forget", to(M::POST, "forget_matching")),
        ("/api/v1/memories/{memory_id}", memory),
        ("/v1/context/{level}/fetch", to(M::POST, "fetch_context")),
        ("/v1/conversations/messages", to(M::POST, "record_message")),
        ("/v1/conversations/messages/batch", to(M::POST, "record_messages")),
        ("/v1/conversations/ingest", to(M::POST, "ingest_conversation")),
        ("/v1/conversations/{conversation_id}/messages", to(M::GET, "list_messages")),
        ("/v1/conversations/{conversation_id}/context-for-prompt", to(M::GET, "get_prompt_context")),
        ("/v1/events/batch", to(M::POST, "report_events")),
        ("/v1/data/delete", to(M::POST, "erase_data")),
        ("/v1/data/delete/{deletion_id}", to(M::GET, "get_erasure")),
        // The SDK cannot turn this off, and complains until it is accepted.
        ("/v1/telemetry/batch", post(async |_: axum::body::Bytes| Json(json!({"status": "discarded"})))),
        ("/v1/users/{user_id}/profile", lacking("profiles. Fetch the user's context instead")),
        ("/v1/conversations/compact", lacking(COMPACTION)),
        ("/v1/conversations/{conversation_id}/compacted", lacking(COMPACTION)),
        ("/v1/conversations/{conversation_id}/compaction/status", lacking(COMPACTION)),
        ("/v1/credits/{what}", lacking("credits. Memory costs none here")),
    ]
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
                    Path(path): Path<Names>,
                    Query(query): Query<Names>,
                    head: Parts,
                    body: Body| {
            let call = async {
                let visit = server.admit(&head, Door::Api).await?;
                let has_body = [Method::POST, Method::PATCH].contains(&head.method);
                let mut arguments = match has_body {
                    _ if server.operations.takes_a_document(&visit, Some(operation)) => {
                        read_upload(&head, body, Room::ForADocument).await?
                    }
                    true => read_arguments(body, Room::Usual).await?,
                    false => Object::new(),
                };
                arguments.extend(query.into_iter().chain(path).map(|(name, value)| (name, value.into())));
                server.operations.call(visit, operation, arguments).await
            };
            let result: Result<Value> = call.await;
            result.map_or_else(refusal, |value| Json(value).into_response())
        },
    )
}

/// The one body that both the adapter and the SDK take apart. The adapter shows its message only for a 400.
fn refusal(Error { code, message }: Error) -> Response {
    // The adapter prints `message` and then `fix`; the SDK prints `detail`.
    let (cause, fix) = message.find(". ").map_or((&*message, ""), |end| (&message[..=end], &message[end + 2..]));
    let body = json!({"error": code.name(), "message": cause, "detail": {"code": code.name(), "message": message, "fix": fix}});
    refusal_response(
        if matches!(code, Code::InvalidArguments | Code::UnreadableDocument) { Code::BadRequest } else { code },
        body,
    )
}
