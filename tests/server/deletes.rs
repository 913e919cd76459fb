//! Deletes take two calls, and every build and delete is audited.

use serde_json::{Value, json};

use crate::support::{Server, approval, assert_says, each, say};

const DELETE: &str = "delete_orchestration";

fn named(name: &str, preview: &Value) -> Value {
    json!({"orchestration_id": name, "confirm_token": preview["confirm_token"]})
}

#[tokio::test]
async fn a_token_works_once_for_the_key_and_the_thing_previewed() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let other_key = server.mcp_as("builder").await;
    mcp.create("Old", json!([say("a", None)])).await;
    mcp.create("Other", json!([])).await;
    let run = mcp.run("Old").await;
    let preview = mcp.call(DELETE, json!({"orchestration_id": "Old"})).await;
    assert_eq!(
        (&preview["status"], &preview["preview"]["will_delete"]["name"]),
        (&json!("needs_confirmation"), &json!("Old"))
    );

    other_key.refused(DELETE, named("Old", &preview), "invalid_confirm_token").await;
    mcp.refused(DELETE, named("Other", &preview), "invalid_confirm_token").await;
    assert_eq!(mcp.call(DELETE, named("Old", &preview)).await, json!({"status": "deleted"}));
    assert_eq!(mcp.settled(&run).await["state"]["a"], "a");

    mcp.create("Old", json!([])).await;
    mcp.refused(DELETE, named("Old", &preview), "invalid_confirm_token").await;
    let preview = mcp.call(DELETE, json!({"orchestration_id": "Old"})).await;
    mcp.call("update_orchestration", json!({"orchestration_id": "Old", "name": "Kept"})).await;
    mcp.call("update_orchestration", json!({"orchestration_id": "Other", "name": "Old"})).await;
    mcp.refused(DELETE, named("Old", &preview), "invalid_confirm_token").await;
    assert_eq!(each(&mcp.call("list_orchestrations", json!({})).await["orchestrations"], "name"), ["Kept", "Old"]);
}

#[tokio::test]
async fn what_is_in_use_is_refused_at_the_preview_and_again_at_the_delete() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Child", json!([approval("ask", None)])).await;
    let preview = mcp.call(DELETE, json!({"orchestration_id": "Child"})).await;

    mcp.create("Parent", json!([{"id": "c", "type": "workflow", "workflow_id": "Child"}])).await;
    assert_says(mcp.refused(DELETE, json!({"orchestration_id": "Child"}), "in_use").await, "`Parent`");
    mcp.refused(DELETE, named("Child", &preview), "in_use").await;
    mcp.call("remove_step", json!({"orchestration_id": "Parent", "step_id": "c"})).await;

    let run = mcp.run("Child").await;
    assert_says(mcp.refused(DELETE, named("Child", &preview), "in_use").await, run["run_id"].as_str().unwrap());
    mcp.call("cancel_run", json!({"run_id": run["run_id"]})).await;
    assert_eq!(mcp.call(DELETE, named("Child", &preview)).await["status"], "deleted");
    assert_says(mcp.refused("retry_run", json!({"run_id": run["run_id"]}), "not_runnable").await, "deleted");
}

#[tokio::test]
async fn builds_and_deletes_are_in_the_audit_log_with_who_and_how() {
    let server = Server::start().await;
    let mcp = server.mcp_as("builder").await;
    let created = mcp.create("Flow", json!([say("a", None)])).await;
    mcp.run("Flow").await;
    mcp.call(DELETE, named("Flow", &mcp.call(DELETE, json!({"orchestration_id": "Flow"})).await)).await;
    let log = &server.cli_json(&["call", "list_audit_log"])["items"];
    assert_eq!(each(log, "action"), [DELETE, "create_orchestration", "create_key"]);
    assert_eq!((&log[0]["actor"]["name"], &log[0]["metadata"]["via"]), (&json!("builder"), &json!("mcp")));
    assert_eq!((&log[0]["metadata"]["target"]["id"], &log[2]["metadata"]["via"]), (&created["id"], &json!("cli")));
}

#[tokio::test]
async fn an_agent_a_tool_a_skill_and_a_workflow_each_name_what_uses_them() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.call("create_http_tool", json!({"name": "look", "url": "https://api.test/"})).await;
    mcp.call("create_skill", json!({"name": "tone", "description": "For letters.", "body": "Be kind."})).await;
    mcp.call("create_agent", json!({"name": "Clerk", "tools": ["look"], "skills": ["tone"]})).await;
    mcp.call("create_agent", json!({"name": "Lead", "type": "delegate", "delegate_agent_ids": ["Clerk"]})).await;
    mcp.create("Flow", json!([{"id": "a", "type": "agent", "agent_id": "Clerk"}])).await;
    mcp.call("create_agent", json!({"name": "Front", "type": "orchestrator", "orchestration_id": "Flow"})).await;
    mcp.call(
        "create_schedule",
        json!({"name": "Daily", "target_id": "Clerk", "prompt": "Go.", "cron_expression": "0 9 * * *"}),
    )
    .await;
    mcp.call("update_agent", json!({"agent_id": "Clerk", "name": "Scribe"})).await;
    let in_use = [
        (DELETE, json!({"orchestration_id": "Flow"}), "the agent `Front`"),
        (
            "delete_agent",
            json!({"agent_id": "Scribe"}),
            "a step of `Flow`, and by the agent `Lead`, and by the schedule `Daily`",
        ),
        ("delete_custom_tool", json!({"name": "look"}), "the agent `Scribe`"),
        ("delete_skill", json!({"name": "tone"}), "the agent `Scribe`"),
    ];
    for (tool, thing, users) in &in_use {
        assert_says(mcp.refused(tool, thing.clone(), "in_use").await, users);
    }
    mcp.delete("delete_schedule", json!({"schedule_id": "Daily"})).await;
    for user in ["Front", "Lead"] {
        mcp.delete("delete_agent", json!({"agent_id": user})).await;
    }
    for (tool, thing, _) in in_use {
        mcp.delete(tool, thing.clone()).await;
        mcp.refused(tool, thing, "not_found").await;
    }
}

#[tokio::test]
async fn a_token_is_for_one_tool_and_ends_after_ten_minutes() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Old", json!([])).await;
    mcp.call("create_agent", json!({"name": "Old"})).await;
    let preview = mcp.call(DELETE, json!({"orchestration_id": "Old"})).await;
    assert_eq!(preview["expires_in_seconds"], 600);
    let agent = json!({"agent_id": "Old", "confirm_token": preview["confirm_token"]});
    mcp.refused("delete_agent", agent, "invalid_confirm_token").await;
    let age = synapse_store::install_sql!("UPDATE confirm_tokens SET expires_at = expires_at - 600000");
    server.stop_and_write(|tx| async move { tx.execute(age).await });
    server.kill_and_restart().await.refused(DELETE, named("Old", &preview), "invalid_confirm_token").await;
}
