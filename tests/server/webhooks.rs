//! Starting a workflow, or sending an event, by a secret address.

mod bodies;
mod events;
mod handshakes;
mod managing;
pub mod senders;

use reqwest::{Body, Method};
use serde_json::{Value, json};

use crate::support::{Mcp, Output, Server, assert_says, say};

/// A webhook of the workflow `Take`, whose runs end at once.
struct Hook {
    server: Server,
    mcp: Mcp,
    made: Value,
    path: String,
}

impl Hook {
    async fn with(mut settings: Value) -> Self {
        let server = Server::start().await;
        let mcp = server.mcp().await;
        let input = |kind| json!({"type": kind, "description": "It is sent."});
        let inputs = json!({"count": input("int"), "tags": input("list"), "scan": input("dict"), "webhook_event_type": input("str")});
        let workflow = json!({"name": "Take", "state_schema": inputs, "steps": [say("taken", None)]});
        mcp.call("create_orchestration", workflow).await;
        settings["orchestration_id"] = "Take".into();
        let made = mcp.call("create_webhook", settings).await;
        Self { path: made["path"].as_str().unwrap().into(), server, mcp, made }
    }

    async fn post(&self, headers: &[(&str, &str)], body: impl Into<Body>) -> (u16, String) {
        deliver(&self.server, &self.path, headers, body).await
    }

    async fn state_after(&self, headers: &[(&str, &str)], body: impl Into<Body>) -> Value {
        let (status, run) = self.post(headers, body).await;
        assert_eq!(status, 202, "{run}");
        self.mcp.settled(&serde_json::from_str(&run).unwrap()).await["state"].take()
    }

    async fn runs(&self) -> usize {
        self.mcp.call("list_runs", json!({"limit": 100})).await["runs"].as_array().unwrap().len()
    }

    async fn listed(&self) -> Value {
        self.mcp.call("list_webhooks", json!({})).await["items"][0].take()
    }
}

pub async fn deliver(server: &Server, path: &str, headers: &[(&str, &str)], body: impl Into<Body>) -> (u16, String) {
    let request = server.http(Method::POST, path).body(body);
    let reply =
        headers.iter().fold(request, |request, (name, value)| request.header(*name, *value)).send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

pub fn set_variable(server: &Server, name: &str, value: &str, options: &[&str]) {
    let output = Output::of(server.command(&["variables", "set", name]).args(options), value);
    assert_eq!(output.code, 0, "{output:?}");
}

async fn server_with_a_hook() -> (Server, String) {
    let server = Server::start().await;
    let schema = json!({"order": {"type": "int", "required": true}, "limit": {"default": 100}});
    let content = "{{ state.order }} for {{ state.user_input.customer.name }}, up to {{ state.limit }}";
    let steps = json!([{"id": "say", "type": "print", "print_content": content, "output_key": "said"}]);
    let workflow = json!({"name": "Order", "state_schema": schema, "steps": steps});
    server.mcp().await.call("create_orchestration", workflow).await;
    let path = new_address(&server);
    (server, path)
}

fn new_address(server: &Server) -> String {
    server.cli_json(&["call", "create_webhook", r#"{"orchestration_id": "Order"}"#])["path"].as_str().unwrap().into()
}

async fn post(server: &Server, path: &str, delivery: &str, body: &Value) -> (u16, Value) {
    let reply = server.http(Method::POST, path).header("Idempotency-Key", delivery).json(body).send().await.unwrap();
    (reply.status().as_u16(), reply.json().await.unwrap())
}

#[tokio::test]
async fn a_delivery_starts_one_run_and_sets_only_its_inputs() {
    let (mut server, path) = server_with_a_hook().await;
    let body = json!({"order": 7, "customer": {"name": "North"}, "limit": 1_000_000});
    let (status, run) = post(&server, &path, "first", &body).await;
    assert_eq!((status, run.as_object().unwrap().len()), (202, 1));

    let mcp = server.kill_and_restart().await;
    assert_eq!(mcp.settled(&run).await["response"], "7 for North, up to 100");
    assert_eq!(post(&server, &path, "first", &body).await.1, run);
    assert_ne!(post(&server, &path, "second", &body).await.1, run);
    let (status, refusal) = post(&server, &path, "third", &json!({})).await;
    assert_eq!(status, 422);
    assert_says(refusal, "`order`");
    assert_eq!(server.http(Method::GET, &path).send().await.unwrap().status(), 405);
    assert_eq!(mcp.call("list_runs", json!({})).await["runs"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn an_address_that_was_replaced_or_deleted_starts_nothing() {
    let (server, old) = server_with_a_hook().await;
    let new = new_address(&server);
    let body = json!({"order": 7});
    assert_eq!(post(&server, &old, "", &body).await.0, 404);
    assert_eq!(post(&server, &new, "", &body).await.0, 202);
    assert!(!server.cli(&["call", "list_audit_log"]).contains("hook_"));
    server.cli(&["call", "delete_webhook", r#"{"orchestration_id": "Order"}"#]);
    assert_eq!(post(&server, &new, "", &body).await.0, 404);
}

#[tokio::test]
async fn a_body_of_bytes_starts_nothing_and_text_is_read_in_its_charset() {
    let (server, path) = server_with_a_hook().await;
    let send = async |content_type: &str, body: &'static [u8]| {
        server.http(Method::POST, &path).header("content-type", content_type).body(body).send().await.unwrap()
    };
    for (content_type, body) in [("application/pdf", &b"%PDF-1.4"[..]), ("application/octet-stream", b"\x08\x00\x12")] {
        assert_says(send(content_type, body).await.text().await.unwrap(), "not text");
    }
    let run =
        send("application/json; charset=iso-8859-1", b"{\"order\": 7, \"customer\": {\"name\": \"Caf\xe9\"}}").await;
    assert_eq!(server.mcp().await.settled(&run.json().await.unwrap()).await["response"], "7 for Café, up to 100");
}
