//! Calls that wait for a person.

use serde_json::json;

use super::{Office, send};
use crate::support::{assert_says, each};

/// Field case W1.
#[tokio::test]
async fn three_calls_of_one_tool_each_get_their_own_decision() {
    let office = Office::open().await;
    let ask = async { office.model.next().await.call(&[send("A"), send("B"), send("C")]) };
    let (turn, ()) =
        tokio::join!(office.mcp.call("chat_with_agent", json!({"agent": "Clerk", "message": "Write."})), ask);
    assert_eq!(
        (&turn["status"], &turn["pending_call"]["tool_args"]),
        (&json!("awaiting_approval"), &json!({"to": "A"}))
    );
    let session = &turn["session_id"];
    let ids = each(&turn["pending_calls"], "approval_id");
    let decision = |id: &str, approve: bool| json!({"session_id": session, "approval_id": id, "approve": approve, "reason": "Not them.", "wait_seconds": 0});

    let refusal = office
        .mcp
        .refused("answer_tool_approval", json!({"session_id": session, "approve": true}), "invalid_answer")
        .await;
    ids.iter().for_each(|id| assert_says(&refusal, id));
    assert_says(
        office.mcp.refused("chat_with_agent", json!({"session_id": session, "message": "Well?"}), "wrong_status").await,
        "answer_tool_approval",
    );
    office
        .mcp
        .refused(
            "answer_model",
            json!({"run_id": turn["run_id"], "question_id": ids[0], "answer": "yes"}),
            "invalid_answer",
        )
        .await;

    let approver = office.server.mcp_as("approver").await;
    approver.call("answer_tool_approval", decision(ids[2], true)).await;
    office.receive(json!({"to": "C"})).await;
    approver.refused("answer_tool_approval", decision(ids[2], true), "already_answered").await;
    approver.call("answer_tool_approval", decision(ids[0], false)).await;
    assert_eq!(office.waiting(&turn).await.len(), 1);
    office.model.assert_no_more_calls().await;
    approver.call("answer_tool_approval", decision(ids[1], true)).await;
    office.receive(json!({"to": "B"})).await;

    let next = office.model.next().await;
    let sent = json!({"untrusted": true, "result": "sent"});
    assert_eq!(next.results()[1..], [sent.clone(), sent]);
    assert_says(&next.results()[0], "refused this call, so it was not made. Their reason: Not them.");
    assert_eq!(each(&json!(next.messages()[3..]), "tool_call_id"), ["call_0", "call_1", "call_2"]);
    next.say("Two of three.");
    let calls = office.mcp.settled(&turn).await["calls"].take();
    assert_eq!(calls.as_array().unwrap().iter().filter(|call| call["answered_by"] == "approver").count(), 3);
    office.site.assert_no_more_calls().await;
}

#[tokio::test]
async fn the_policy_allows_holds_or_hides_a_tool_and_a_slip_in_it_is_a_fault() {
    let office = Office::open().await;
    office.change_clerk(json!({"tool_policy": {"destructive": "allow", "tickets": "confirm"}})).await;
    let turn = office.tell("Clerk", "Go.").await;
    office.model.next().await.call(&[send("A"), ("tickets", json!({}))]);
    office.receive(json!({"to": "A"})).await;
    assert_eq!(office.waiting(&turn).await[0]["context"]["tool"], "tickets");

    office.change_clerk(json!({"tool_policy": {"destructive": "deny"}})).await;
    office.tell("Clerk", "Go.").await;
    let first = office.model.next().await;
    assert_eq!(first.tools(), ["tickets"]);
    first.call(&[send("A")]);
    assert_says(&office.model.next().await.results()[0], "You may not call `send`");
    office.site.assert_no_more_calls().await;

    let slips = json!({"agent_id": "Clerk", "tool_policy": {"tickts": "deny", "send": "ask"}});
    let refusal = office.mcp.refused("update_agent", slips, "invalid_arguments").await;
    assert_says(&refusal, "Did you mean `tickets`?");
    assert_says(&refusal, "`ask`");
}

#[tokio::test]
async fn a_scheduled_agents_held_call_is_answered_by_its_schedule_and_holds_up_the_next_time() {
    let mut office = Office::open().await;
    let schedule = json!({"name": "Daily", "target_type": "agent", "target_id": "Clerk", "prompt": "Write.", "interval_value": 1, "interval_unit": "days"});
    office.mcp.call("create_schedule", schedule).await;
    office.mcp = office.server.restart_after_days(1).await;
    let first = office.model.next().await;
    assert_eq!(first.messages()[1]["content"], "Write.");
    first.call(&[send("North")]);
    let run = &office.mcp.call("list_runs", json!({"orchestration_id": "Clerk"})).await["runs"][0];
    assert!(office.waiting(run).await[0]["arguments"]["schedule_id"].is_string());
    let again = crate::support::Output::of(
        &mut office.server.command(&["call", "run_schedule", r#"{"schedule_id": "Daily"}"#]),
        "",
    );
    assert_says(again.stderr, "is still paused");

    let finish = async {
        office.receive(json!({"to": "North"})).await;
        office.model.next().await.say("Sent.");
    };
    let decide = office.mcp.call("answer_tool_approval", json!({"schedule_id": "Daily", "approve": "true"}));
    assert_eq!(tokio::join!(decide, finish).0["response"], "Sent.");
}
