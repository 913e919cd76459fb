//! Schedules. Days pass while the server is down.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Mcp, Server, approval, assert_says, each, llm, say};

/// The first schedule, once it has fired `count` times.
async fn fired(mcp: &Mcp, count: usize) -> Value {
    for _ in 0..1_200 {
        let schedule = mcp.call("list_schedules", json!({})).await["schedules"][0].clone();
        if schedule["recent_firings"].as_array().unwrap().len() >= count {
            return schedule;
        }
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    panic!("the schedule did not fire");
}

#[tokio::test]
async fn it_fires_once_for_what_it_missed_and_does_not_pile_up_behind_a_question() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    let mut ask = approval("ask", None);
    ask["input_keys"] = json!(["user_input", "team"]);
    mcp.create("Weekly", json!([ask])).await;
    let new = json!({"name": "Daily", "target_id": "Weekly", "interval_value": 1, "interval_unit": "days", "prompt": "Go", "inputs": {"team": "Sales"}});
    let created = mcp.call("create_schedule", new).await;

    let mcp = server.restart_after_days(30).await;
    let schedule = fired(&mcp, 1).await;
    assert_eq!(schedule["next_times"], created["next_times"]);
    let first = mcp.settled(&schedule["recent_firings"][0]).await;
    assert_eq!(first["questions"][0]["context"], json!({"user_input": "Go", "team": "Sales"}));
    assert_says(&first["started_by"], "schedule Daily");

    let mcp = server.restart_after_days(1).await;
    assert_says(&fired(&mcp, 2).await["recent_firings"][0]["skipped"], "is still paused");
    mcp.answer(&first, json!("yes")).await;
    let mcp = server.restart_after_days(1).await;
    fired(&mcp, 3).await;
    assert_eq!(each(&mcp.call("list_runs", json!({})).await["runs"], "status"), ["paused", "completed"]);
}

#[tokio::test]
async fn with_overlap_allowed_an_open_question_stops_no_later_run() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Intake", json!([approval("ask", None)])).await;
    let new = json!({"name": "Daily", "target_id": "Intake", "interval_value": 1, "interval_unit": "days", "overlap": "allow"});
    mcp.call("create_schedule", new).await;
    mcp.call("update_schedule", json!({"schedule_id": "Daily", "prompt": "Go"})).await;
    fired(&server.restart_after_days(1).await, 1).await;
    let mcp = server.restart_after_days(1).await;
    assert_eq!(fired(&mcp, 2).await["overlap"], "allow");
    assert_eq!(each(&mcp.call("list_runs", json!({})).await["runs"], "status"), ["paused", "paused"]);
    let unnamed = json!({"schedule_id": "Daily", "approve": true});
    assert_says(mcp.refused("answer_tool_approval", unnamed, "invalid_answer").await, "list_waiting");

    mcp.call("update_schedule", json!({"schedule_id": "Daily", "overlap": "skip"})).await;
    let mcp = server.restart_after_days(1).await;
    assert_says(&fired(&mcp, 3).await["recent_firings"][0]["skipped"], "is still paused");
}

#[tokio::test]
async fn a_firing_that_starts_nothing_says_why() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Draft", json!([say("one", Some("missing"))])).await;
    let new = json!({"name": "Often", "target_id": "Draft", "interval_value": 7, "interval_unit": "hours"});
    assert_says(&mcp.call("create_schedule", new).await["warnings"], "cannot run yet");
    let mcp = server.restart_after_days(1).await;
    assert_says(&fired(&mcp, 1).await["recent_firings"][0]["skipped"], "`missing`");
    mcp.call("update_schedule", json!({"schedule_id": "Often", "missed_run_policy": "skip"})).await;
    let mcp = server.restart_after_days(1).await;
    assert_says(&fired(&mcp, 2).await["recent_firings"][0]["skipped"], "was not running");
    assert_eq!(mcp.call("list_runs", json!({})).await["runs"], json!([]));
}

#[tokio::test]
async fn it_takes_the_servers_zone_and_can_be_changed_paused_and_deleted() {
    let server = Server::start_with(&[], &[("TZ", "Asia/Tokyo")]).await;
    let mcp = server.mcp().await;
    mcp.create("Think", json!([llm("write", None)])).await;
    let new = json!({"name": "Mondays", "target_type": "orchestration", "target_id": "Think", "schedule_type": "cron", "cron_expression": "0 9 * * mon"});
    let created = mcp.call("create_schedule", new.clone()).await;
    assert_says(&created["warnings"], "`caller`");
    assert_eq!(created["next_times"].to_string().matches("T09:00:00+09:00").count(), 3);
    mcp.refused("create_schedule", new, "name_taken").await;

    let moved = mcp.call("update_schedule", json!({"schedule_id": created["id"], "timezone": "Asia/Kolkata"})).await;
    assert_says(&moved["next_run_at"], "T09:00:00+05:30");
    let paused = mcp.call("update_schedule", json!({"schedule_id": "Mondays", "enabled": false})).await;
    assert_eq!((&paused["next_times"], &paused["timezone"]), (&json!([]), &json!("Asia/Kolkata")));

    assert_says(mcp.refused("delete_orchestration", json!({"orchestration_id": "Think"}), "in_use").await, "`Mondays`");
    let token = mcp.call("delete_schedule", json!({"schedule_id": "Mondays"})).await["confirm_token"].clone();
    mcp.call("delete_schedule", json!({"schedule_id": "Mondays", "confirm_token": token})).await;
    assert_eq!(mcp.call("list_schedules", json!({})).await["schedules"], json!([]));
}

#[tokio::test]
async fn a_schedule_that_cannot_work_is_not_saved() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let workflow = json!({"name": "Typed", "steps": [say("one", None)], "state_schema": {"n": {"type": "int"}}});
    mcp.call("create_orchestration", workflow).await;
    for (mut fields, words) in [
        (json!({}), "Say when it runs"),
        (json!({"cron_expression": "0 0 9 * * MON"}), "five fields"),
        (json!({"cron_expression": "0 9 30 2 *"}), "never comes"),
        (json!({"cron_expression": "@daily", "timezone": "Oslo"}), "is no time zone"),
        (json!({"cron_expression": "@daily", "interval_value": 1}), "not both"),
        (json!({"cron_expression": "@daily", "inputs": {"n": "many"}}), "`n`"),
        (json!({"cron_expression": "@daily", "missed_run_policy": "later"}), "run_immediately"),
        (json!({"interval_value": 0, "interval_unit": "days"}), "from 1 to"),
        (json!({"interval_value": 5, "interval_unit": "seconds"}), "minutes, hours or days"),
    ] {
        (fields["name"], fields["target_id"]) = (json!("Broken"), json!("Typed"));
        assert_says(mcp.refused("create_schedule", fields, "invalid_arguments").await, words);
    }
    assert_eq!(mcp.call("list_schedules", json!({})).await["schedules"], json!([]));
}
