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
use axum::extract::{Path, Query, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::words::{list, quote};
use synapse_base::{Error, Result, refuse};
use synapse_operations::{Door, Following, Operations, Visit};

use crate::body::{Room, parse_json, read_bytes};
use crate::{Route, Server, refusal_response};

#[rustfmt::skip]
pub(crate) fn routes() -> Vec<Route<Server>> {
    use MethodFilter as M;
    let schedule = to(M::GET, definitions::schedule)
        .merge(to(M::PUT.or(M::PATCH), definitions::update_schedule))
        .merge(to(M::DELETE, definitions::delete_schedule));
    let base = to(M::GET, knowledge::base)
        .merge(to(M::PUT.or(M::PATCH), knowledge::update_base))
        .merge(to(M::DELETE, knowledge::delete_base));
    vec![
        ("/api/v1/chat", to(M::POST, chats::chat)),
        ("/api/v1/chat/stream", to(M::POST, chats::chat_stream)),
        ("/api/v1/chat/{id}/approve", to(M::POST, chats::approve)),
        ("/api/v1/chat/{id}/cancel", to(M::POST, chats::cancel)),
        ("/api/v1/agents", to(M::GET, definitions::agents)),
        ("/api/v1/agents/{id}", to(M::GET, definitions::agent)),
        ("/api/v1/orchestrations", to(M::GET, definitions::workflows)),
        ("/api/v1/orchestrations/{id}", to(M::GET, definitions::workflow)),
        ("/api/v1/orchestrations/{id}/run", to(M::POST, runs::run)),
        ("/api/v1/orchestrations/{id}/run/stream", to(M::POST, runs::run_stream)),
        ("/api/v1/orchestrations/runs", to(M::GET, runs::list)),
        ("/api/v1/orchestrations/runs/{id}", to(M::GET, runs::get)),
        ("/api/v1/orchestrations/runs/{id}/events", to(M::GET, runs::events)),
        ("/api/v1/orchestrations/runs/{id}/events/stream", to(M::GET, runs::events_stream)),
        ("/api/v1/orchestrations/runs/{id}/resume", to(M::POST, runs::resume)),
        ("/api/v1/orchestrations/runs/{id}/resume/stream", to(M::POST, runs::resume_stream)),
        ("/api/v1/orchestrations/runs/{id}/cancel", to(M::POST, runs::cancel)),
        ("/api/v1/schedules", to(M::GET, definitions::schedules).merge(to(M::POST, definitions::create_schedule))),
        ("/api/v1/schedules/{id}", schedule),
        ("/api/v1/schedules/{id}/run", to(M::POST, definitions::run_schedule)),
        ("/api/v1/knowledge/search", to(M::POST, knowledge::search)),
        ("/api/v1/knowledge/bases", to(M::GET, knowledge::bases).merge(to(M::POST, knowledge::create_base))),
        ("/api/v1/knowledge/bases/{id}", base),
        ("/api/v1/knowledge/bases/{id}/documents", to(M::GET, knowledge::documents).post(knowledge::add_document)),
        ("/api/v1/knowledge/bases/{id}/documents/{document}", to(M::GET, knowledge::document).merge(to(M::DELETE, knowledge::delete_document))),
        ("/api/import", to(M::POST, definitions::import)),
    ]
}

#[derive(Clone)]
struct Request {
    operations: Arc<Operations>,
    visit: Visit,
    /// From the path.
    id: String,
    document: String,
    /// The body's fields, or the query's.
    given: Object,
}

type Names = HashMap<String, String>;

fn to<R: IntoResponse, F: Future<Output = Result<R>> + Send + 'static>(
    method: MethodFilter,
    handle: fn(Request) -> F,
) -> MethodRouter<Arc<Server>> {
    on(
        method,
        async move |State(server): State<Arc<Server>>,
                    Path(mut path): Path<Names>,
                    Query(query): Query<Names>,
                    head: Parts,
                    body: Body| {
            let handled = async {
                let visit = server.admit(&head, Door::Api).await?;
                let bytes = read_bytes(body, Room::Usual).await?;
                let given = match if bytes.is_empty() { json!(query) } else { parse_json(&bytes)? } {
                    Value::Object(given) => given,
                    _ => refuse!(InvalidArguments, "The body must be a JSON object."),
                };
                handle(Request {
                    operations: server.operations.clone(),
                    visit,
                    id: path.remove("id").unwrap_or_default(),
                    document: path.remove("document").unwrap_or_default(),
                    given,
                })
                .await
            };
            handled.await.map_or_else(refusal, IntoResponse::into_response)
        },
    )
}

fn refusal(Error { code, message }: Error) -> Response {
    refusal_response(code, json!({"detail": message, "code": code.name()}))
}

type Reply = Result<Json<Value>>;

impl Request {
    async fn call(&self, operation: &str, arguments: Value) -> Result<Value> {
        let Value::Object(arguments) = arguments else { unreachable!("arguments are written as objects") };
        self.operations.call(self.visit.clone(), operation, arguments).await
    }

    /// A program's DELETE is its own confirmation.
    async fn delete(&self, operation: &str, mut thing: Value) -> Reply {
        thing["confirm_token"] = self.call(operation, thing.clone()).await?["confirm_token"].take();
        self.call(operation, thing).await.map(Json)
    }

    /// The items under `key` of every page.
    async fn call_for_all(&self, operation: &str, mut arguments: Value, key: &str) -> Result<Vec<Value>> {
        let mut all = Vec::new();
        loop {
            let mut page = self.call(operation, arguments.clone()).await?;
            all.extend(page[key].as_array_mut().into_iter().flat_map(std::mem::take));
            arguments["cursor"] = page["next_cursor"].take();
            if arguments["cursor"].is_null() {
                return Ok(all);
            }
        }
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
        self.operations.follow(self.visit.clone(), text(run_id), from_now).await
    }

    /// The run or the chat's turn once it has paused or ended, however long that takes.
    async fn settled(&self, run_id: &Value) -> Result<Value> {
        let mut following = self.follow(run_id, true).await?;
        while let Some(news) = following.next().await? {
            if let Some(settled) = news.settled {
                return Ok(settled);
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

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
