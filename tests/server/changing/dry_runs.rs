use serde_json::json;

use super::Payables;
use crate::support::{Output, Provider, Server, assert_says};

#[tokio::test]
async fn a_dry_run_reads_and_asks_but_writes_nothing_and_tells_nobody() {
    let hook = Provider::start().await;
    let mut payables = Payables::start().await;
    payables.server.cli(&["call", "set_announcements", &json!({"url": hook.url}).to_string()]);
    let paused = payables
        .mcp
        .call("run_orchestration", json!({"orchestration_id": "Payables", "message": "2000", "dry_run": true}))
        .await;
    assert_eq!((&paused["status"], &paused["writes"]), (&json!("paused"), &json!([])));
    assert_eq!(payables.mcp.call("list_waiting", json!({})).await["items"], json!([]));

    payables.mcp = payables.server.kill_and_restart().await;
    let run = payables.mcp.answer(&paused, json!("yes")).await;
    assert_eq!(run["writes"], json!([{"step_id": "post", "tool": "post", "arguments": {"amount": 2000}}]));
    assert_eq!(payables.books.take_lines(), ["GET /invoices/2000"]);
    assert_eq!(payables.mcp.call("list_runs", json!({})).await["runs"][0]["dry_run"], true);
    assert_eq!(payables.replay(json!({})).await["runs"], json!([]));
    assert_eq!(payables.replay(json!({"run_ids": [run["run_id"]]})).await["incomplete"], 1);
    hook.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_draft_is_tried_in_the_terminal_with_stand_ins() {
    let payables = Payables::start().await;
    payables.edit("post", json!({"tool_arguments": {"cents": "{{ state.amount }}00"}}), true).await;
    let stand_ins =
        [r#"fetch={"amount": 5000}"#, "manager=yes", r#"post={"entry": 42}"#].map(|given| ["--result", given]);
    let mut command = payables.server.command(&["run", "Payables", "--version", "2", "--dry-run"]);
    let output = Output::of(command.args(stand_ins.concat()), "");
    assert_eq!(output.stdout, "Entry 42\n", "{output:?}");
    assert_says(output.stderr, r#"post would have called post with {"cents":"500000"}"#);
    assert!(payables.books.take().is_empty());
}

#[tokio::test]
async fn no_real_run_takes_a_stand_in_and_only_a_builder_runs_a_draft() {
    let payables = Payables::start().await;
    payables.edit("check", json!({"if_condition": "False"}), true).await;
    let made_up = json!({"orchestration_id": "Payables", "message": "9000", "step_results": {"manager": "yes"}});
    assert_says(payables.mcp.refused("run_orchestration", made_up, "invalid_arguments").await, "needs `dry_run`");
    let draft = json!({"orchestration_id": "Payables", "message": "9000", "version": 2});
    payables.server.mcp_as("runner").await.refused("run_orchestration", draft.clone(), "forbidden").await;
    payables.mcp.refused("run_orchestration", json!({"orchestration_id": "Payables", "version": 3}), "not_found").await;
    assert!(payables.books.take().is_empty());
    assert_eq!(payables.mcp.call("run_orchestration", draft).await["response"], "Entry 7");
}

#[tokio::test]
async fn a_dry_run_leaves_kept_events_and_persistent_keys_to_real_runs() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let steps = json!([
        {"id": "wait", "type": "wait", "event": "tick", "output_key": "tick", "next_step_id": "count"},
        {"id": "count", "type": "transform", "transform_code": "result = state.count + 1", "output_key": "count"},
    ]);
    let workflow = json!({"name": "Count", "persistent_keys": ["count"], "state_schema": {"count": {"default": 0}}, "steps": steps});
    mcp.call("create_orchestration", workflow).await;
    for expected in ["1", "2"] {
        mcp.call("send_event", json!({"event": "tick"})).await;
        for dry_run in [true, true, false] {
            let started = mcp.call("run_orchestration", json!({"orchestration_id": "Count", "dry_run": dry_run})).await;
            assert_eq!(mcp.settled(&started).await["response"], expected);
        }
    }
    assert_eq!(mcp.call("replay_runs", json!({"orchestration_id": "Count"})).await["same"], 2);
}
