//! The REST API of the original Synapse, so that programs written for it work. Each route is operations, respelt.

mod chats;
mod definitions;
mod events;
mod knowledge;
mod runs;
mod streams;

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Query, State};
use axum::http::Method;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodRouter, on, post};
use serde_json::{Value, json};
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_base::json::{all_pages, items, text};
use synapse_base::words::{list, quote};
use synapse_base::{Error, Result, refuse};
use synapse_operations::{FollowFrom, Following, Operations, RequestContext, Transport};

use crate::body::{Room, parse_json, read_bytes};
use crate::openapi::Described::{self, Like, Own};
use crate::{Server, in_path, refusal_response};

type Endpoint = (Method, &'static str, Described, MethodRouter<Arc<Server>>);

#[rustfmt::skip]
pub(crate) fn endpoints() -> Vec<Endpoint> {
    use Method as M;
    const CHAT: &str = "message*:string agent:string session_id:string user_id:string customer_id:string";
    const RUN: &str = "message:string initial_state:object";
    const RESUME: &str = "response*:object|string question_id:string";
    const IMPORT: &str = "bundle*:object selected_orchestration_ids:array selected_agent_ids:array selected_mcp_server_names:array selected_custom_tool_names:array";
    vec![
        to(M::POST, "/api/v1/chat", Own("Send an agent a message, and wait until its turn ends or pauses.", CHAT), chats::chat),
        to(M::POST, "/api/v1/chat/stream", Own("Send an agent a message, and follow its turn.", CHAT), chats::chat_stream),
        to(M::POST, "/api/v1/chat/{id}/approve", Own("Decide on a held call, and follow the turn.", "approve*:boolean reason:string approval_id:string"), chats::approve),
        to(M::POST, "/api/v1/chat/{id}/cancel", Own("Stop the turn that a chat is in.", ""), chats::cancel),
        to(M::GET, "/api/v1/agents", Own("List the agents.", ""), definitions::agents),
        to(M::GET, "/api/v1/agents/{id}", Own("Read an agent, in short.", ""), definitions::agent),
        to(M::GET, "/api/v1/orchestrations", Own("List the workflows.", ""), definitions::workflows),
        to(M::GET, "/api/v1/orchestrations/{id}", Own("Read a workflow.", ""), definitions::workflow),
        to(M::POST, "/api/v1/orchestrations/{id}/run", Own("Start a run, and wait until it ends or pauses.", RUN), runs::run),
        to(M::POST, "/api/v1/orchestrations/{id}/run/stream", Own("Start a run, and follow it.", RUN), runs::run_stream),
        to(M::GET, "/api/v1/orchestrations/runs", Own("List the newest runs.", ""), runs::list),
        to(M::GET, "/api/v1/orchestrations/runs/{id}", Own("Read a run, with its state and history.", ""), runs::get),
        to(M::GET, "/api/v1/orchestrations/runs/{id}/events", Own("A run's events so far.", ""), runs::events),
        to(M::GET, "/api/v1/orchestrations/runs/{id}/events/stream", Own("Follow a run from its start.", ""), runs::events_stream),
        to(M::POST, "/api/v1/orchestrations/runs/{id}/resume", Own("Answer a run, and wait until it ends or pauses.", RESUME), runs::resume),
        to(M::POST, "/api/v1/orchestrations/runs/{id}/resume/stream", Own("Answer a run, and follow it.", RESUME), runs::resume_stream),
        to(M::POST, "/api/v1/orchestrations/runs/{id}/cancel", Own("Stop a run.", ""), runs::cancel),
        to(M::GET, "/api/v1/schedules", Own("List the schedules.", ""), definitions::schedules),
        to(M::POST, "/api/v1/schedules", Like("create_schedule", &[]), definitions::create_schedule),
        to(M::GET, "/api/v1/schedules/{id}", Own("Read a schedule.", ""), definitions::schedule),
        to(M::PUT, "/api/v1/schedules/{id}", Like("update_schedule", &["schedule_id"]), definitions::update_schedule),
        to(M::PATCH, "/api/v1/schedules/{id}", Like("update_schedule", &["schedule_id"]), definitions::update_schedule),
        to(M::DELETE, "/api/v1/schedules/{id}", Own("Delete a schedule, at once.", ""), definitions::delete_schedule),
        to(M::POST, "/api/v1/schedules/{id}/run", Like("run_schedule", &["schedule_id"]), definitions::run_schedule),
        to(M::POST, "/api/v1/knowledge/search", Like("search_passages", &[]), knowledge::search),
        to(M::GET, "/api/v1/knowledge/bases", Own("List the knowledge bases.", ""), knowledge::bases),
        to(M::POST, "/api/v1/knowledge/bases", Like("create_knowledge_base", &[]), knowledge::create_base),
        to(M::GET, "/api/v1/knowledge/bases/{id}", Own("Read a base.", ""), knowledge::base),
        to(M::PUT, "/api/v1/knowledge/bases/{id}", Like("update_knowledge_base", &["kb"]), knowledge::update_base),
        to(M::PATCH, "/api/v1/knowledge/bases/{id}", Like("update_knowledge_base", &["kb"]), knowledge::update_base),
        to(M::DELETE, "/api/v1/knowledge/bases/{id}", Own("Delete a base and its documents, at once.", ""), knowledge::delete_base),
        to(M::GET, "/api/v1/knowledge/bases/{id}/documents", Like("list_documents", &["kb"]), knowledge::documents),
        (M::POST, "/api/v1/knowledge/bases/{id}/documents", Like("add_document", &["kb"]), post(knowledge::add_document)),
        to(M::GET, "/api/v1/knowledge/bases/{id}/documents/{document}", Own("Read a document's status and metadata.", ""), knowledge::document),
        to(M::DELETE, "/api/v1/knowledge/bases/{id}/documents/{document}", Own("Delete a document, at once.", ""), knowledge::delete_document),
        to(M::POST, "/api/import", Own("Import what is selected of a bundle.", IMPORT), definitions::import),
    ]
}

#[derive(Clone)]
struct Request {
    operations: Arc<Operations>,
    visit: RequestContext,
    /// From the path.
    id: String,
    document: String,
    /// The body's fields, or the query's.
    given: Object,
}

type Names = HashMap<String, String>;

fn to<R: IntoResponse, F: Future<Output = Result<R>> + Send + 'static>(
    method: Method,
    path: &'static str,
    described: Described,
    handle: fn(Request) -> F,
) -> Endpoint {
    let serve = async move |State(server): State<Arc<Server>>,
                            names: Result<Path<Names>, PathRejection>,
                            Query(query): Query<Names>,
                            head: Parts,
                            body: Body| {
        let handled = async {
            let (visit, mut names) = (server.admit(&head, Transport::Api).await?, in_path(names)?);
            let bytes = read_bytes(body, Room::Usual).await?;
            let given = match if bytes.is_empty() { json!(query) } else { parse_json(&bytes)? } {
                Value::Object(given) => given,
                _ => refuse!(InvalidArguments, "The body must be a JSON object."),
            };
            let [id, document] = ["id", "document"].map(|name| names.remove(name).unwrap_or_default());
            handle(Request { operations: server.operations.clone(), visit, id, document, given }).await
        };
        handled.await.map_or_else(refusal, IntoResponse::into_response)
    };
    let handler = on(crate::only(&method), serve);
    (method, path, described, handler)
}

fn refusal(error: Error) -> Response {
    refusal_response(&error, json!({"detail": error.message, "code": error.code.name()}))
}

type Reply = Result<Json<Value>>;

impl Request {
    async fn call(&self, operation: &str, arguments: Value) -> Result<Value> {
        let Value::Object(arguments) = arguments else { unreachable!("arguments are written as objects") };
        self.operations.call_json(&self.visit, operation, arguments).await
    }

    /// A program's DELETE is its own confirmation.
    async fn delete(&self, operation: &str, mut thing: Value) -> Reply {
        thing["confirm_token"] = self.call(operation, thing.clone()).await?["confirm_token"].take();
        self.call(operation, thing).await.map(Json)
    }

    /// The items under `key` of every page.
    async fn call_for_all(&self, operation: &str, arguments: Value, key: &str) -> Result<Vec<Value>> {
        all_pages(arguments, key, |arguments| self.call(operation, arguments)).await
    }

    /// What was given, if that is only among `names`.
    fn fields(&self, names: &[&str]) -> Result<Value> {
        if let Some(unknown) = self.given.keys().find(|name| !names.contains(&name.as_str())) {
            refuse!(
                InvalidArguments,
                "{} is not a field here, so nothing was done. The fields are {}.",
                quote(unknown),
                list(names)
            );
        }
        Ok(self.given.clone().into())
    }

    async fn follow(&self, run_id: &Value, from_now: bool) -> Result<Following> {
        let from = if from_now { FollowFrom::Now } else { FollowFrom::Start };
        self.operations.follow(&self.visit, &RunId::new(text(run_id)), from).await
    }

    /// The run or the chat's turn once it has paused or ended, however long that takes.
    async fn settled(&self, run_id: &Value) -> Result<Value> {
        let mut following = self.follow(run_id, true).await?;
        while let Some(news) = following.next().await? {
            if let Some(settled) = news.settled {
                return Ok(json!(settled));
            }
        }
        Err(stopping(run_id))
    }
}

fn stopping(run_id: &Value) -> Error {
    let message = format!(
        "The server is stopping. The run goes on when it is back; read it at /api/v1/orchestrations/runs/{}.",
        text(run_id)
    );
    // Not a 503, which clients answer by sending the same again.
    Error::new(synapse_base::Code::WrongStatus, message)
}
