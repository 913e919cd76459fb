//! Each stored run goes to its right end. The outside world said "before" to the old server, and says "after" now.

use serde_json::{Value, json};

use super::outside::page_text;
use super::{AFTER_THE_TIMERS, BEFORE_THE_TIMERS, Upgraded, assert_completed};
use crate::console::{Visitor, YES};
use crate::finding::{assert_finds, index_all};
use crate::support::{assert_says, each, eventually};

/// What leaves by itself at every start, in alphabetical order. The write that was cut off is not among them.
const REPEATED: [&str; 5] = [
    "GET /look?note=cut+off []",
    "model [acme-key] The first is cut off",
    "model [acme-key] The second",
    "model [acme-key] The third",
    "model [lent-key] A call that is cut off",
];

fn response_as_json(run: &Value) -> Value {
    serde_json::from_str(run["response"].as_str().unwrap_or_else(|| panic!("there is no response: {run}"))).unwrap()
}

#[tokio::test]
async fn a_stored_run_is_never_taken_for_the_same_by_a_replay_although_it_has_ended_since() {
    let upgraded = Upgraded::after(BEFORE_THE_TIMERS).await;
    upgraded.finish_cut_off_jobs().await;
    let run = upgraded.settled("Read").await;
    let report = upgraded.mcp.call("replay_runs", json!({"orchestration_id": run["orchestration_id"]})).await;
    assert_eq!(each(&report["runs"], "outcome"), ["incomplete"]);
}

#[tokio::test]
async fn jobs_that_were_cut_off_go_on_and_the_queue_keeps_its_order() {
    let upgraded = Upgraded::after(BEFORE_THE_TIMERS).await;
    upgraded.finish_cut_off_jobs().await;
    let mut sent = upgraded.outside.take_requests();
    let in_line: Vec<_> = sent.iter().filter(|request| request.contains("acme-key")).collect();
    assert_eq!(in_line, REPEATED[1..4]);
    sent.sort();
    assert_eq!(sent, REPEATED);

    assert_completed(&upgraded.settled("Model call").await, "Written after");
    assert_eq!(response_as_json(&upgraded.settled("Read").await), json!({"receipt": "after"}));
    assert_completed(&upgraded.settled("Python").await, "42");
    for name in ["First in line", "Second in line", "Third in line"] {
        assert_completed(&upgraded.acme.settled(&upgraded.run(name)).await, "Written after");
    }

    assert_eq!(each(&upgraded.settled("Write").await["questions"], "kind"), ["unknown_outcome"]);
    let run = upgraded.answer("Write", json!("try_again")).await;
    assert_eq!(response_as_json(&run), json!({"receipt": "after"}));
    upgraded.assert_sent(&[r#"POST /pay [bank-token] {"to":"Write","note":"cut off"}"#]);
}

#[tokio::test]
async fn a_loop_keeps_its_place_its_total_its_cursor_and_its_earlier_results() {
    let upgraded = Upgraded::at_rest().await;
    let mail = |to: &str, total: u32, page: u32| {
        format!("POST /mail [typed-token] {}", json!({"to": to, "total": total, "text": page_text(page)}))
    };
    assert_eq!(upgraded.settled("Loop").await["questions"][0]["context"]["loop_item"]["name"], "Bo");
    let run = upgraded.answer("Loop", json!("yes")).await;
    upgraded.assert_sent(&[&mail("Bo", 21, 2), "GET /pages?cursor=3 []"]);

    assert_eq!(run["questions"][0]["context"]["loop_item"]["name"], "Cy");
    let run = upgraded.answer("Loop", json!("yes")).await;
    upgraded.assert_sent(&[&mail("Cy", 321, 3)]);
    let summary = json!({
        "pages": [["page 1", 2100], ["page 2", 2100], ["page 3", 2100]],
        "totals": [1, 21, 321],
        "receipts": ["before", "after", "after"],
    });
    assert_eq!(response_as_json(&run), summary);
}

#[tokio::test]
async fn questions_in_branches_in_a_child_and_for_the_caller_take_their_answers() {
    let upgraded = Upgraded::at_rest().await;
    assert_eq!(each(&upgraded.settled("Branches").await["questions"], "step_id"), ["ask_left", "ask_right"]);
    upgraded.answer("Branches", json!("yes")).await;
    assert_completed(&upgraded.answer("Branches", json!("no")).await, "after, False, Written before");
    upgraded.assert_sent(&[r#"POST /pay [bank-token] {"to":"Left"}"#]);

    // The child was edited after the run began, and now pays "Nobody".
    assert_completed(&upgraded.answer("Parent", json!({"amount": 40})).await, "The child got after");
    upgraded.assert_sent(&[r#"POST /pay [bank-token] {"to":"Di","amount":40}"#]);

    assert_eq!(upgraded.settled("Draft").await["questions"][0]["context"]["think"], "Written before");
    let run = upgraded.answer("Draft", json!({"approve": true, "corrections": {"think": "Corrected"}})).await;
    assert_eq!(run["status"], "completed");
    upgraded.assert_sent(&[r#"POST /mail [typed-token] {"text":"Corrected"}"#]);

    assert_says(&upgraded.settled("Caller").await["questions"][0]["prompt"], "Name a colour");
    assert_completed(&upgraded.answer("Caller", json!("green")).await, "It is green");
    upgraded.assert_sent(&[]);
}

#[tokio::test]
async fn a_link_that_was_sent_out_still_answers_and_the_app_gets_its_token() {
    let upgraded = Upgraded::at_rest().await;
    Visitor::unknown(&upgraded.server).send(upgraded.secret("answer_link"), "", &[YES]).await;
    assert_completed(&upgraded.settled("App").await, "Closed");
    upgraded.assert_sent(&[r#"app close [app-token] {"ticket":7}"#]);
}

#[tokio::test]
async fn held_calls_are_sent_once_and_their_agents_go_on() {
    let upgraded = Upgraded::at_rest().await;
    assert_completed(&upgraded.answer("Agent", json!("yes")).await, "Written after");
    upgraded.assert_sent(&[
        r#"POST /pay [bank-token] {"to":"Eve"}"#,
        r#"model [lent-key] Pay Eve | calls pay | {"receipt":"after"}"#,
    ]);

    let question = upgraded.settled("Chat").await["questions"][0].take();
    let approval = json!({"session_id": "stored", "approval_id": question["id"], "approve": true});
    assert_completed(&upgraded.mcp.call("answer_tool_approval", approval).await, "Written after");
    upgraded.assert_sent(&[
        r#"POST /pay [bank-token] {"to":"Fay"}"#,
        r#"model [lent-key] Good morning | Written before | Pay Fay | calls pay | {"receipt":"after"}"#,
    ]);
    let next_turn = json!({"session_id": "stored", "user_id": "fay", "message": "Thank you"});
    assert_completed(&upgraded.mcp.call("chat_with_agent", next_turn).await, "Written after");
    let sent = upgraded.outside.take_requests();
    assert_eq!(sent.len(), 1, "{sent:?}");
    assert_says(&sent[0], "Good morning | Written before | Pay Fay | calls pay");
}

#[tokio::test]
async fn a_team_hears_both_of_its_members() {
    let upgraded = Upgraded::at_rest().await;
    let run = upgraded.settled("Team").await;
    let answer = async |payee: &str, answer: Value| {
        let questions = run["questions"].as_array().unwrap();
        let question = questions.iter().find(|question| question["context"]["arguments"]["to"] == payee).unwrap();
        let arguments = json!({"run_id": run["run_id"], "question_id": question["id"], "answer": answer});
        upgraded.mcp.call("answer_run", arguments).await;
        upgraded.settled("Team").await
    };
    assert_eq!(answer("North", json!("yes")).await["status"], "paused");
    upgraded.assert_sent(&[
        r#"POST /pay [bank-token] {"to":"North"}"#,
        r#"model [lent-key] Pay North | calls pay | {"receipt":"after"}"#,
    ]);

    assert_completed(&answer("South", json!({"approve": false, "reason": "Paid already"})).await, "Written after");
    let sent = upgraded.outside.take_requests();
    let [member, lead] = sent.as_slice() else { panic!("two model calls should follow: {sent:?}") };
    assert_says(member, "model [lent-key] Pay South | calls pay | ");
    assert_says(member, "Paid already");
    assert_says(lead, "model [lent-key] Share out the work | calls assign, assign, wait | ");
    assert_eq!(lead.matches("Written after").count(), 2, "{lead}");
}

#[tokio::test]
async fn timers_that_are_not_due_keep_waiting() {
    let upgraded = Upgraded::at_rest().await;
    for name in ["Timer", "Retry"] {
        let run = upgraded.mcp.call("get_run", upgraded.run(name)).await;
        assert!(run["status"] == "running" && run["wakes_at"].is_string(), "{run}");
    }
    assert_eq!(upgraded.answer("Deadline", json!("yes")).await["status"], "completed");
    upgraded.assert_sent(&[r#"POST /pay [bank-token] {"to":"In time"}"#]);
}

#[tokio::test]
async fn timers_and_a_schedule_that_fell_due_fire_once() {
    let upgraded = Upgraded::after(AFTER_THE_TIMERS).await;
    upgraded.finish_cut_off_jobs().await;
    for name in ["Timer", "Retry", "Deadline", "Triggered"] {
        let completed = json!({"orchestration_id": name, "status": "completed"});
        let run = eventually(async || upgraded.mcp.call("list_runs", completed.clone()).await["runs"].get(0).cloned());
        assert_eq!(response_as_json(&upgraded.mcp.settled(&run.await).await), json!({"receipt": "after"}), "{name}");
    }
    let due = [
        r#"POST /mail [typed-token] {"about":"the schedule","vat":25}"#,
        r#"POST /mail [typed-token] {"to":"Too late"}"#,
        r#"POST /pay [bank-token] {"to":"Retry","note":"draws 503"}"#,
        r#"POST /pay [bank-token] {"to":"Timer"}"#,
    ];
    let mut expected = [&REPEATED[..], &due].concat();
    expected.sort_unstable();
    let mut sent = upgraded.outside.take_requests();
    sent.sort();
    assert_eq!(sent, expected);
}

#[tokio::test]
async fn an_error_route_and_unknown_outcomes_go_on_as_a_person_says() {
    let upgraded = Upgraded::at_rest().await;
    assert_says(&upgraded.settled("Error route").await["questions"][0]["context"]["last_error"], "404");
    assert_eq!(upgraded.answer("Error route", json!("yes")).await["status"], "completed");
    upgraded.assert_sent(&[r#"POST /mail [typed-token] {"failed":"look"}"#]);

    assert_completed(&upgraded.answer("Happened", json!("happened")).await, "Paid");
    upgraded.assert_sent(&[]);
    assert_completed(&upgraded.answer("Lost", json!("try_again")).await, "Paid");
    upgraded.assert_sent(&[r#"POST /pay [bank-token] {"to":"Lost","note":"draws 502"}"#]);
}

#[tokio::test]
async fn failed_and_cancelled_runs_are_retried_without_their_finished_steps() {
    let upgraded = Upgraded::at_rest().await;
    assert_eq!(upgraded.settled("Failed").await["error"]["step_id"], "second");
    assert_eq!(upgraded.retry("Failed").await["status"], "completed");
    upgraded.assert_sent(&[r#"POST /pay [bank-token] {"to":"Failed","note":"draws 400"}"#]);

    assert_eq!(each(&upgraded.retry("Cancelled").await["questions"], "kind"), ["approval"]);
    assert_eq!(upgraded.answer("Cancelled", json!("yes")).await["status"], "completed");
    upgraded.assert_sent(&[r#"POST /pay [bank-token] {"to":"Cancelled"}"#]);

    // Its write had left when it was cancelled.
    assert_eq!(each(&upgraded.retry("Cancelled write").await["questions"], "kind"), ["unknown_outcome"]);
    assert_eq!(upgraded.answer("Cancelled write", json!("happened")).await["status"], "completed");
    upgraded.assert_sent(&[]);
}

#[tokio::test]
async fn a_completed_run_keeps_its_history_and_its_idempotency_key() {
    let upgraded = Upgraded::at_rest().await;
    let repeat = json!({"orchestration_id": "Completed", "idempotency_key": "Completed"});
    let run = upgraded.mcp.call("run_orchestration", repeat).await;
    assert_eq!(run["run_id"], upgraded.run("Completed")["run_id"]);
    assert_completed(&run, "Written before, and kept");
    let steps = upgraded.settled("Completed").await["steps"].take();
    assert_eq!(each(&steps, "output"), ["Written before", "Written before, and kept"]);
    upgraded.assert_sent(&[]);
}

#[tokio::test]
async fn stored_runs_are_found_by_their_words() {
    let upgraded = Upgraded::at_rest().await;
    let mcp = &upgraded.mcp;
    for _ in ["as they were stored", "indexed"] {
        assert_finds(mcp, "pay FAY", &[&upgraded.run("Chat")]).await;
        assert_finds(mcp, "written kept", &[&upgraded.run("Completed")]).await;
        assert_finds(mcp, "ana cy 300", &[&upgraded.run("Loop")]).await;
        index_all(mcp).await;
    }
    let turns = mcp.call("list_runs", json!({"orchestration_id": "Clerk"})).await;
    assert_eq!(each(&turns["runs"], "message"), ["Pay Fay", "Good morning"]);

    assert_completed(&upgraded.answer("Caller", json!("mauve")).await, "It is mauve");
    assert_finds(mcp, "mauve", &[&upgraded.run("Caller")]).await;
}
