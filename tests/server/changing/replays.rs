use serde_json::json;

use super::Payables;
use crate::support::{Output, Provider, assert_says, llm};

#[tokio::test]
async fn changed_code_runs_on_the_whole_recorded_reply_and_its_write_is_shown_beside_the_old_one() {
    let payables = Payables::start().await;
    payables.pay(100).await;
    payables.edit("amount", json!({"transform_code": "result = len(state.invoice.scan) // 100"}), true).await;
    payables.books.take();
    let output = Output::of(&mut payables.server.command(&["replay", "Payables"]), "");
    assert_eq!(output.code, 1);
    assert_says(&output.stdout, "was:      post {\"amount\":100}\n    would be: post {\"amount\":200}");
    assert_says(output.stdout, "On version 2: 0 same, 1 different, 0 incomplete.");
    assert!(payables.books.take().is_empty());
}

#[tokio::test]
async fn a_tool_that_sends_something_else_now_has_no_recorded_reply() {
    let payables = Payables::start().await;
    payables.pay(100).await;
    let described = json!({"name": "post", "description": "Books it.", "method": "POST", "url": format!("{}/ledger", payables.books.url)});
    payables.mcp.call("create_http_tool", described).await;
    assert_eq!(payables.replay(json!({})).await["same"], 1);
    payables.point_the_ledger_at("/other").await;
    let run = payables.replay(json!({})).await["runs"][0].take();
    assert_eq!((&run["outcome"], &run["stopped"]["step_id"]), (&json!("incomplete"), &json!("post")));
}

#[tokio::test]
async fn a_changed_prompt_goes_to_its_model_only_when_that_is_asked_for() {
    let (model, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Draft", json!([llm("first", Some("second")), llm("second", None)])).await;
    let run = mcp.start("Draft").await;
    model.next().await.say("one");
    model.next().await.say("two");
    mcp.settled(&run).await;
    let patch = json!({"prompt_template": "Be brief"});
    mcp.call("update_step", json!({"orchestration_id": "Draft", "step_id": "second", "patch": patch})).await;
    assert_eq!(mcp.call("replay_runs", json!({"orchestration_id": "Draft"})).await["incomplete"], 1);
    model.assert_no_more_calls().await;

    let reply = async {
        let request = model.next().await;
        assert_eq!(request.task(), "Be brief");
        request.say("2");
    };
    let (report, ()) =
        tokio::join!(mcp.call("replay_runs", json!({"orchestration_id": "Draft", "live_models": true})), reply);
    assert_eq!(report["runs"][0]["differences"], json!({"response": {"recorded": "two", "replayed": "2"}}));
    assert_eq!(mcp.settled(&run).await["response"], "two");
}

#[tokio::test]
async fn only_the_workflows_own_runs_are_replayed() {
    let payables = Payables::start().await;
    payables.mcp.create("Other", json!([llm("ask", None)])).await;
    let other = payables.mcp.run("Other").await;
    let arguments = json!({"orchestration_id": "Payables", "run_ids": [other["run_id"]]});
    assert_says(payables.mcp.refused("replay_runs", arguments, "invalid_arguments").await, "is a run of `Other`");
    payables
        .mcp
        .refused("replay_runs", json!({"orchestration_id": "Payables", "limit": 10_001}), "limit_exceeded")
        .await;
    assert_eq!(payables.mcp.call("replay_runs", json!({"orchestration_id": "Other"})).await["same"], 1);
}
