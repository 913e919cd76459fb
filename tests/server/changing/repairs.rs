use serde_json::json;

use super::Payables;
use crate::support::{assert_says, each};

#[tokio::test]
async fn all_runs_that_failed_on_a_wrong_address_finish_and_an_approved_one_is_shown_again() {
    let mut payables = Payables::start().await;
    payables.point_the_ledger_at("/legder").await;
    let small = [payables.pay(10).await, payables.pay(20).await];
    let large = payables.pay(2_000).await;
    payables.point_the_ledger_at("/ledger").await;
    payables.books.take();
    let at_step = |step_id| json!({"orchestration_id": "Payables", "step_id": step_id, "version": "latest"});
    assert_says(payables.mcp.refused("retry_runs", at_step("done"), "not_found").await, "Others failed at `post`");

    let retried = payables.server.mcp_as("runner").await.call("retry_runs", at_step("post")).await;
    assert_eq!(retried["run_ids"], json!([small[0]["run_id"], small[1]["run_id"], large["run_id"]]));
    for run in &small {
        assert_eq!(payables.mcp.settled(run).await["response"], "Entry 7");
    }
    assert_eq!(payables.books.take_lines(), ["POST /ledger"; 2]);

    payables.mcp = payables.server.kill_and_restart().await;
    let asked = payables.mcp.settled(&large).await;
    assert_eq!(asked["human_input_required"]["context"], json!({"tool": "post", "arguments": {"amount": 2000}}));
    assert_eq!(payables.mcp.answer(&asked, json!("yes")).await["response"], "Entry 7");
    assert_eq!(payables.books.take_lines(), ["POST /ledger"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_builder_corrects_a_value_and_the_history_and_the_audit_log_say_so() {
    let payables = Payables::start().await;
    let failed =
        payables.mcp.call("run_orchestration", json!({"orchestration_id": "Payables", "message": "ten"})).await;
    assert_eq!(failed["error"]["step_id"], "amount", "{failed}");
    let run_id = failed["run_id"].as_str().unwrap();
    let patch = json!({"run_id": run_id, "state_patch": {"invoice": {"amount": 10}}});
    payables.server.mcp_as("runner").await.refused("retry_run", patch, "forbidden").await;

    assert_eq!(payables.server.cli(&["retry", run_id, "--set", r#"invoice={"amount": 10}"#]), "Entry 7\n");
    let steps = payables.mcp.settled(&failed).await["steps"].take();
    assert_eq!(each(&steps, "step_id"), ["fetch", "amount", "repair", "amount", "check", "post", "done"]);
    assert_eq!(steps[2]["output"]["state"]["invoice"]["to"], json!({"amount": 10}));
    assert_eq!(steps[2]["answered_by"], failed["started_by"]);
    let log = payables.server.cli(&["call", "list_audit_log", r#"{"action": "retry_run"}"#]);
    assert_says(&log, "corrected_keys");
    assert!(!log.contains("amount"));
    assert_eq!(payables.replay(json!({})).await["same"], 1);
}

#[tokio::test]
async fn a_version_that_does_not_fit_leaves_the_run_as_it_was() {
    let payables = Payables::start().await;
    payables.edit("done", json!({"transform_code": "result = 1 / 0"}), false).await;
    let failed = payables.pay(10).await;
    payables.edit("done", json!({"next_step_id": "post"}), false).await;
    let refusal = payables
        .mcp
        .refused("retry_run", json!({"run_id": failed["run_id"], "version": "latest"}), "not_runnable")
        .await;
    assert_says(refusal, "`post` again, which the run has finished");
    let run = payables.mcp.settled(&failed).await;
    assert_eq!((&run["orchestration_version"], &run["updated_at"]), (&json!(2), &failed["updated_at"]));
    assert_eq!(payables.books.take_lines(), ["GET /invoices/10", "POST /ledger"]);
}
