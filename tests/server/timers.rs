//! Waits, deadlines and retries, on the server's own clock.

use axum::http::StatusCode;
use serde_json::json;

use crate::support::{Provider, Server, approval, assert_says, each, llm, say};

#[tokio::test]
async fn a_long_sleep_is_reported_and_outlives_a_kill_and_a_cancel() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Later", json!([approval("ask", Some("nap")), {"id": "nap", "type": "wait", "wait_seconds": 604_800}]))
        .await;
    let asleep = mcp.answer(&mcp.run("Later").await, json!("yes")).await;
    assert_eq!(asleep["status"], "running");
    assert_says(&asleep["next"], &format!("sleeps until {}", asleep["wakes_at"].as_str().unwrap()));

    let mcp = server.kill_and_restart().await;
    let run = json!({"run_id": asleep["run_id"]});
    assert_eq!(mcp.call("get_run", run.clone()).await["wakes_at"], asleep["wakes_at"]);
    assert!(mcp.call("cancel_run", run.clone()).await["wakes_at"].is_null());
    assert_eq!(mcp.call("retry_run", run).await["wakes_at"], asleep["wakes_at"]);
}

#[tokio::test]
async fn a_wait_and_a_deadline_fire_after_a_kill() {
    let (provider, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    let mut ask = approval("ask", Some("send"));
    (ask["deadline_seconds"], ask["on_deadline_step_id"]) = (json!(1), json!("nap"));
    let nap = json!({"id": "nap", "type": "wait", "wait_seconds": 1, "next_step_id": "remind"});
    mcp.create("Chase", json!([ask, say("send", None), nap, llm("remind", None)])).await;
    let paused = mcp.run("Chase").await;
    assert_says(&paused["next"], paused["questions"][0]["deadline"].as_str().unwrap());

    let mcp = server.kill_and_restart().await;
    provider.next().await.say("reminded");
    assert_eq!(each(&mcp.settled(&paused).await["steps"], "step_id"), ["ask", "nap", "remind"]);
    assert_eq!(mcp.call("list_waiting", json!({})).await["items"], json!([]));
    mcp.refused("answer_run", json!({"run_id": paused["run_id"], "answer": "yes"}), "already_answered").await;
}

#[tokio::test]
async fn a_step_is_tried_again_and_then_takes_its_error_route() {
    let (provider, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    let mut write = llm("write", None);
    (write["retry"], write["on_error_step_id"]) = (json!({"max_attempts": 3, "delay_seconds": 0.05}), json!("report"));
    let report =
        json!({"id": "report", "type": "print", "print_content": "{state.last_error.message}", "output_key": "why"});
    assert_eq!(mcp.create("Stubborn", json!([write, report])).await["warnings"], json!([]));
    let run = mcp.start("Stubborn").await;
    for _attempt in 0..3 {
        provider.next().await.respond((StatusCode::BAD_REQUEST, "not today"));
    }
    let run = mcp.settled(&run).await;
    assert_eq!(each(&run["steps"], "status"), ["failed", "failed", "failed", "completed"]);
    assert_says(&run["response"], "not today");
    provider.assert_no_more_calls().await;
}
