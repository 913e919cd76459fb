//! The endpoint's HTTP behaviour.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Provider, Server, assert_says, llm};

fn call(tool: &str, arguments: Value) -> Value {
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}})
}

#[tokio::test]
async fn the_gate_checks_method_key_and_origin() {
    let server = Server::start().await;
    let list = call("list_runs", json!({}));
    let at = |method, path| server.http(method, path).json(&list);
    for (request, status) in [
        (at(Method::GET, "/health"), 200),
        (at(Method::POST, "/api/v1/mcp/").bearer_auth(&server.key), 200),
        (at(Method::GET, "/api/v1/mcp").bearer_auth(&server.key), 405),
        (at(Method::DELETE, "/api/v1/mcp"), 405),
        (at(Method::POST, "/api/v1/mcp"), 401),
        (at(Method::POST, "/api/v1/mcp").bearer_auth("sk-syn-wrong"), 401),
        (at(Method::POST, "/nowhere"), 404),
        (server.post(&list).header("origin", &server.url), 200),
        (server.post(&list).header("origin", "null"), 403),
        (server.post(&list).header("origin", "http://evil.example").header("host", "evil.example"), 403),
        (server.post(&list).header("mcp-protocol-version", "2099-01-01"), 400),
    ] {
        let response = request.send().await.unwrap();
        assert_eq!(response.status(), status, "{}", response.url());
        assert_eq!(response.headers().contains_key("www-authenticate"), status == 401);
    }
}

#[tokio::test]
async fn a_broken_or_oversized_request_is_refused_by_name() {
    let server = Server::start().await;
    let nested =
        |depth: usize| format!("{{\"jsonrpc\": \"2.0\", \"params\": {}{}}}", "[".repeat(depth), "]".repeat(depth));
    for (body, status, words) in [
        ("{\"jsonrpc\": ".to_owned(), 400, "line 1 column 12"),
        ("[]".into(), 400, "one JSON-RPC 2.0 message"),
        (nested(70), 413, "64 levels"),
        (nested(100_000), 413, "64 levels"),
        (format!("\"{}\"", "x".repeat(4 * 1024 * 1024)), 413, "4 MiB"),
        (format!("\"{}\"", "x".repeat(12 * 1024 * 1024)), 413, "4 MiB"),
    ] {
        let response = server.post(&Value::Null).body(body).send().await.unwrap();
        assert_eq!(response.status(), status);
        assert_says(response.text().await.unwrap(), words);
    }
    let wrapped =
        json!({"orchestration_id": "x", "inputs": format!("{{\"a\": {}{}}}", "[".repeat(70), "]".repeat(70))});
    assert_says(server.mcp().await.refused("run_orchestration", wrapped, "limit_exceeded").await, "64 levels");
}

#[tokio::test]
async fn a_wait_sends_progress_and_hanging_up_does_not_cancel_the_run() {
    let (provider, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Slow", json!([llm("think", None)])).await;
    let mut message = call("run_orchestration", json!({"orchestration_id": "Slow"}));
    message["params"]["_meta"] = json!({"progressToken": "mine"});
    let mut stream =
        server.post(&message).header("accept", "application/json, text/event-stream").send().await.unwrap();
    let mut events = String::new();
    while !events.contains("\"progressToken\":\"mine\"") {
        events += std::str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
    }
    drop(stream);

    provider.next().await.say("Still done.");
    let run = &mcp.call("list_runs", json!({})).await["runs"][0];
    assert_eq!(mcp.settled(run).await["response"], "Still done.");
}

#[tokio::test]
async fn localhost_reaches_the_server_over_ipv6_too() {
    let server = Server::start().await;
    let port: u16 = server.url.rsplit(':').next().unwrap().parse().unwrap();
    let machine_has_ipv6 = std::net::TcpListener::bind("[::1]:0").is_ok();
    assert_eq!(std::net::TcpStream::connect(("::1", port)).is_ok(), machine_has_ipv6);
}
