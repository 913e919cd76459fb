//! The model, the API and the app that the stored runs call. It answers at once, and writes each request down as a line.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::{Json, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde_json::{Value, json};

use crate::support::openai_reply;

pub struct Outside {
    pub url: String,
    requests: Requests,
}

#[derive(Clone, Default)]
struct Requests(Arc<Mutex<Vec<String>>>);

impl Outside {
    pub async fn start() -> Self {
        let requests = Requests::default();
        let routes = axum::Router::new()
            .route("/v1/chat/completions", post(model))
            .route("/acme/v1/chat/completions", post(model))
            .route("/app", post(app))
            .fallback(api)
            .with_state(requests.clone());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, routes).into_future());
        Self { url, requests }
    }

    pub fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.0.lock().unwrap())
    }
}

impl Requests {
    /// Writes down a line such as `POST /pay [bank-token] {"to":"Eve"}`.
    fn note(&self, target: &str, headers: &HeaderMap, content: &str) {
        let authorization = headers.get("authorization").map_or("", |value| value.to_str().unwrap());
        let token = authorization.trim_start_matches("Bearer").trim();
        self.0.lock().unwrap().push(format!("{target} [{token}] {content}").trim_end().into());
    }
}

/// The text of a page, which is too large for a run's snapshot.
pub fn page_text(number: u32) -> String {
    format!("page {number} ").repeat(300)
}

async fn api(
    State(requests): State<Requests>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Json<Value> {
    requests.note(&format!("{method} {uri}"), &headers, str::from_utf8(&body).unwrap());
    match uri.to_string().strip_prefix("/pages?cursor=") {
        Some(cursor) => {
            let number: u32 = cursor.parse().unwrap();
            Json(json!({"next": number + 1, "text": page_text(number)}))
        }
        None => Json(json!({"receipt": "after"})),
    }
}

async fn model(State(requests): State<Requests>, headers: HeaderMap, Json(request): Json<Value>) -> Json<Value> {
    let messages = request["messages"].as_array().unwrap();
    let conversation: Vec<String> = messages.iter().filter_map(gist).collect();
    requests.note("model", &headers, &conversation.join(" | "));
    Json(openai_reply("Written after", "stop"))
}

/// What a message says, without the wording around it, which a later version may change.
fn gist(message: &Value) -> Option<String> {
    let text = message["content"].as_str().unwrap_or_default();
    if let Some(calls) = message["tool_calls"].as_array() {
        let names: Vec<&str> = calls.iter().map(|call| call["function"]["name"].as_str().unwrap()).collect();
        return Some(format!("calls {}", names.join(", ")));
    }
    match message["role"].as_str().unwrap() {
        "system" => None,
        "tool" => {
            let reply: Value = serde_json::from_str(text).unwrap_or_else(|_| text.into());
            Some(reply.get("result").unwrap_or(&reply).to_string())
        }
        _ => {
            let task = text.split_once("## Task\n").map_or(text, |(_, task)| task);
            task.lines().next().map(String::from)
        }
    }
}

/// An MCP server of protocol version 2025-06-18, with no sessions and no streams.
async fn app(State(requests): State<Requests>, headers: HeaderMap, Json(message): Json<Value>) -> Response {
    let Some(id) = message.get("id") else { return StatusCode::ACCEPTED.into_response() };
    let result = match message["method"].as_str().unwrap() {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "desk", "version": "1"},
        }),
        "tools/list" => {
            json!({"tools": [{"name": "close", "inputSchema": {"type": "object"}, "annotations": {"destructiveHint": true}}]})
        }
        "tools/call" => {
            let call = &message["params"];
            requests.note(&format!("app {}", call["name"].as_str().unwrap()), &headers, &call["arguments"].to_string());
            json!({"content": [{"type": "text", "text": "Done"}]})
        }
        _ => {
            let error = json!({"code": -32601, "message": "Method not found"});
            return Json(json!({"jsonrpc": "2.0", "id": id, "error": error})).into_response();
        }
    };
    Json(json!({"jsonrpc": "2.0", "id": id, "result": result})).into_response()
}
