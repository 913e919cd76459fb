//! A model provider, or any other service, on loopback. The test takes each request and decides its reply, so nothing sleeps.

use std::time::Duration;

use axum::body::Bytes;
use axum::extract::{Json, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc, oneshot};

use super::Server;

pub struct Provider {
    pub url: String,
    openai_url: String,
    requests: Mutex<mpsc::UnboundedReceiver<Request>>,
}

pub struct Request {
    pub path: String,
    pub headers: HeaderMap,
    pub body: Value,
    pub reply: oneshot::Sender<Response>,
}

pub fn openai_reply(text: &str, finish_reason: &str) -> Value {
    let choice = json!({"index": 0, "message": {"role": "assistant", "content": text}, "finish_reason": finish_reason});
    json!({"model": "test", "choices": [choice], "usage": {"prompt_tokens": 11, "completion_tokens": 7}})
}

impl Provider {
    pub const KEY: &str = "a-secret-provider-key";

    pub async fn start() -> Self {
        let (sender, requests) = mpsc::unbounded_channel();
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(hand_over).with_state(sender)).into_future());
        Self { openai_url: format!("{url}/v1"), url, requests: requests.into() }
    }

    /// A server whose every provider is this one, and whose default model speaks OpenAI's wire.
    pub async fn with_server() -> (Self, Server) {
        Self::with_server_and(&[]).await
    }

    pub async fn with_server_and(more: &[(&str, &str)]) -> (Self, Server) {
        let provider = Self::start().await;
        let server = Server::start_with(&[], &[&provider.settings()[..], more].concat()).await;
        (provider, server)
    }

    pub fn settings(&self) -> [(&str, &str); 10] {
        [
            ("OPENAI_BASE_URL", &self.openai_url),
            ("ANTHROPIC_BASE_URL", &self.url),
            ("GOOGLE_GEMINI_BASE_URL", &self.url),
            ("OLLAMA_HOST", &self.url),
            ("OPENAI_API_KEY", Self::KEY),
            ("ANTHROPIC_API_KEY", Self::KEY),
            ("GEMINI_API_KEY", Self::KEY),
            ("SYNAPSE_DEFAULT_MODEL", "openai/test"),
            ("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1"),
            ("SYNAPSE_MODEL_PRICES", "openai/test=1000/2000"),
        ]
    }

    pub async fn next(&self) -> Request {
        let next = async { self.requests.lock().await.recv().await.unwrap() };
        tokio::time::timeout(Duration::from_secs(60), next).await.expect("the server should call its model")
    }

    pub async fn assert_no_more_calls(&self) {
        assert!(self.requests.lock().await.try_recv().is_err(), "the model was called again");
    }
}

impl Request {
    /// The first line of the prompt's task, which for [`llm`](super::llm) is the step's id.
    pub fn task(&self) -> &str {
        self.prompt().split_once("## Task\n").unwrap().1.lines().next().unwrap()
    }

    pub fn prompt(&self) -> &str {
        self.body["messages"][0]["content"].as_str().unwrap()
    }

    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().unwrap()
    }

    /// What the tools answered since the model last spoke.
    pub fn results(&self) -> Vec<Value> {
        let since = self.messages().rsplit(|message| message["role"] != "tool").next().unwrap();
        let read = |text: &str| serde_json::from_str(text).unwrap_or(text.into());
        since.iter().map(|message| read(message["content"].as_str().unwrap())).collect()
    }

    pub fn tools(&self) -> Vec<&str> {
        self.body["tools"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|tool| tool["function"]["name"].as_str().unwrap())
            .collect()
    }

    /// Arguments that are text go as they are, whether they are JSON or not.
    pub fn call(self, calls: &[(&str, Value)]) {
        let call = |(number, (name, arguments)): (usize, &(&str, Value))| {
            let function = json!({"name": name, "arguments": synapse_base::json::plain(arguments)});
            json!({"id": format!("call_{number}"), "type": "function", "function": function})
        };
        let mut reply = openai_reply("", "tool_calls");
        reply["choices"][0]["message"]["tool_calls"] = calls.iter().enumerate().map(call).collect();
        self.respond(Json(reply));
    }

    pub fn say(self, text: &str) {
        self.respond(Json(openai_reply(text, "stop")));
    }

    pub fn respond(self, response: impl IntoResponse) {
        _ = self.reply.send(response.into_response());
    }
}

async fn hand_over(
    State(test): State<mpsc::UnboundedSender<Request>>,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let (reply, response) = oneshot::channel();
    let body = serde_json::from_slice(&body).unwrap_or_default();
    _ = test.send(Request { path: uri.to_string(), headers, body, reply });
    response.await.unwrap_or_else(|_| StatusCode::GONE.into_response())
}
