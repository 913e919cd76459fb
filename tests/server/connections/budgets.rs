//! Bodies take memory only within their budgets.

use futures::future::join_all;
use reqwest::Method;
use serde_json::json;
use synapse_base::limits::MIB;
use tokio::io::AsyncWriteExt;

use super::{gauge, head, send, until_closed, until_gauge_is};
use crate::support::{Provider, Server, assert_says, eventually, llm};

/// JSON that has been filled up to `bytes` with spaces.
fn padded(json: &str, bytes: usize) -> String {
    json.to_owned() + &" ".repeat(bytes - json.len())
}

async fn status_of(server: &Server, operation: &str, body: impl Into<reqwest::Body>) -> u16 {
    let request = server.http(Method::POST, &format!("/api/v1/operations/{operation}")).bearer_auth(&server.key);
    request.body(body).send().await.unwrap().status().as_u16()
}

#[tokio::test]
async fn bodies_past_the_budget_wait_and_those_of_other_sizes_pass_them() {
    let (provider, server) = Provider::with_server().await;
    server.mcp().await.create("Ask", json!([llm("ask", None)])).await;
    let body = padded(r#"{"orchestration_id": "Ask", "wait_seconds": 120}"#, MIB);
    let flood = join_all((0..40).map(|_| status_of(&server, "run_orchestration", body.clone())));
    let meanwhile = async {
        // No run can end yet, so each request has either started one or waits.
        let started = eventually(async || {
            let started = gauge(&server, "runs_started_total").await;
            (started + gauge(&server, "request_bodies_waiting").await == 40).then_some(started)
        });
        let started = started.await;
        assert!((1..=16).contains(&started), "{started}");
        assert!((started * MIB..=16 * MIB).contains(&gauge(&server, "request_body_bytes").await));
        for bytes in [100, 100_000] {
            assert_eq!(status_of(&server, "list_runs", padded("{}", bytes)).await, 200);
        }
        assert!(gauge(&server, "request_bodies_waiting").await >= 24);

        for _ in 0..40 {
            provider.next().await.say("done");
        }
    };
    assert_eq!(tokio::join!(flood, meanwhile).0, [200; 40]);
    assert_eq!(gauge(&server, "request_body_bytes").await, 0);
}

#[tokio::test]
async fn a_body_that_is_only_announced_holds_up_nobody() {
    let server = Server::start_with(&[], &[("SYNAPSE_CLIENT_TIMEOUT_SECONDS", "3600")]).await;
    let mut stalled = Vec::new();
    for bytes in [100_000, 4 * MIB, 60 * MIB].repeat(20) {
        stalled.push(send(&server, &(head(&server, "add_document", bytes) + "{")).await);
    }
    until_gauge_is(&server, "requests", 60).await;
    assert!(gauge(&server, "request_body_bytes").await < 10_000);
    for bytes in [100_000, 4 * MIB] {
        assert_eq!(status_of(&server, "list_runs", padded("{}", bytes)).await, 200);
    }
    let document = json!({"kb": "none", "name": "a.txt", "text": "a".repeat(5 * MIB)});
    assert_eq!(status_of(&server, "add_document", document.to_string()).await, 404);

    // One that stops halfway keeps only what it has sent.
    let before = gauge(&server, "request_body_bytes").await;
    stalled.push(send(&server, &(head(&server, "list_runs", 4 * MIB) + &" ".repeat(50_000))).await);
    until_gauge_is(&server, "request_body_bytes", before + 50_000).await;

    drop(stalled);
    until_gauge_is(&server, "request_body_bytes", 0).await;
}

#[tokio::test]
async fn half_read_bodies_never_all_wait_for_each_other() {
    let server = Server::start().await;
    let body = padded("{}", 2 * MIB);
    let in_pieces = async |is_chunked: bool| {
        let mut head = head(&server, "list_runs", body.len());
        if is_chunked {
            head = head.replace(&format!("Content-Length: {}", body.len()), "Transfer-Encoding: chunked");
        }
        let mut socket = send(&server, &head).await;
        for piece in body.as_bytes().chunks(0x10000) {
            let piece = if is_chunked { [b"10000\r\n", piece, b"\r\n"].concat() } else { piece.to_vec() };
            socket.write_all(&piece).await.unwrap();
            tokio::time::sleep(std::time::Duration::from_millis(2)).await;
        }
        if is_chunked {
            socket.write_all(b"0\r\n\r\n").await.unwrap();
        }
        until_closed(socket).await
    };
    for reply in join_all((0..60).map(|number| in_pieces(number % 2 == 0))).await {
        assert_says(reply, "HTTP/1.1 200");
    }
    assert_eq!(gauge(&server, "request_body_bytes").await, 0);
}
