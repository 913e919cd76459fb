//! Connections end when their client stops, and only then.

use std::time::Duration;

use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::time::sleep;

use super::{head, send, until_closed, until_gauge_is};
use crate::support::{Provider, Server, assert_says, eventually, llm};

const SHORT_TIMEOUT: (&str, &str) = ("SYNAPSE_CLIENT_TIMEOUT_SECONDS", "1");
const PROBE: &str = "GET /health HTTP/1.1\r\nHost: test\r\n\r\n";

#[tokio::test]
async fn a_client_that_stops_sending_is_closed_and_frees_its_place() {
    let server = Server::start_with(&[], &[SHORT_TIMEOUT, ("SYNAPSE_MAX_REQUESTS", "2")]).await;
    let silent = send(&server, "").await;
    let half_a_header = send(&server, "POST /api/v1/mcp HTTP/1.1\r\nHo").await;
    let idle = send(&server, PROBE).await;
    let half_a_second_header = send(&server, &format!("{PROBE}GET /hea")).await;
    let no_body = send(&server, &head(&server, "list_runs", 100)).await;
    let half_a_body = send(&server, &(head(&server, "list_runs", 100_000) + &" ".repeat(50_000))).await;

    for socket in [silent, half_a_header] {
        assert_eq!(until_closed(socket).await, "");
    }
    for socket in [idle, half_a_second_header] {
        assert_eq!(until_closed(socket).await.matches("HTTP/1.1 ").count(), 1);
    }
    for socket in [no_body, half_a_body] {
        let reply = until_closed(socket).await;
        assert_says(&reply, "HTTP/1.1 408");
        assert_says(&reply, "Nothing was done; send it again");
    }
    until_gauge_is(&server, "request_body_bytes", 0).await;
    assert_eq!(server.operation(&server.key, "list_runs", json!({})).await.0, 200);
}

#[tokio::test]
async fn a_body_that_only_drips_is_given_up() {
    let server = Server::start_with(&[], &[SHORT_TIMEOUT]).await;
    let mut socket = send(&server, &head(&server, "list_runs", 500)).await;
    let mut sent = 0;
    while sent < 500 && socket.write_all(b" ").await.is_ok() {
        sent += 1;
        sleep(Duration::from_millis(100)).await;
    }
    assert!(sent < 500);
}

#[tokio::test]
async fn a_client_that_reads_no_reply_is_closed() {
    let server = Server::start_with(&[], &[SHORT_TIMEOUT]).await;
    // The replies are far more than the sockets' buffers hold.
    let socket = send(&server, &"GET /api/v1/openapi.json HTTP/1.1\r\nHost: test\r\n\r\n".repeat(500)).await;
    // A write fails once the server has closed its side.
    let is_closed = || socket.try_write(b"\r\n").is_err_and(|error| error.kind() != std::io::ErrorKind::WouldBlock);
    eventually(async || is_closed().then_some(())).await;
    assert!(until_closed(socket).await.matches("HTTP/1.1 200").count() < 500);
}

#[tokio::test]
async fn a_slow_upload_a_long_poll_and_an_event_stream_outlast_every_timeout() {
    let (provider, server) = Provider::with_server_and(&[SHORT_TIMEOUT]).await;
    let mcp = server.mcp().await;
    let workflow = mcp.create("Ask", json!([llm("ask", None)])).await;
    let long_poll = mcp.call("run_orchestration", json!({"orchestration_id": "Ask", "wait_seconds": 120}));
    let stream = async {
        let path = format!("/api/v1/orchestrations/{}/run/stream", workflow["id"].as_str().unwrap());
        let request = server.http(reqwest::Method::POST, &path).bearer_auth(&server.key);
        request.json(&json!({"message": "hello"})).send().await.unwrap().text().await.unwrap()
    };
    let upload = async {
        let calls = [provider.next().await, provider.next().await];
        let mut socket = send(&server, &(head(&server, "list_runs", 100_002) + "{}")).await;
        for _ in 0..100 {
            sleep(Duration::from_millis(50)).await;
            socket.write_all(&[b' '; 1_000]).await.unwrap();
        }
        calls.into_iter().for_each(|call| call.say("at last"));
        until_closed(socket).await
    };
    let (run, events, reply) = tokio::join!(long_poll, stream, upload);
    assert_eq!(run["response"], "at last");
    assert_says(events, "at last");
    assert_says(reply, "HTTP/1.1 200");
}
