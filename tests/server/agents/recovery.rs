//! Kills in the middle of an agent's turn.

use axum::Json;
use serde_json::json;

use super::{Office, agent_step, send};
use crate::support::{Provider, Request, assert_says, each};

#[tokio::test]
async fn every_monday_tickets_are_read_and_each_approved_summary_is_sent_once() {
    let mut office = Office::open().await;
    office.mcp.create("Summaries", json!([agent_step("Clerk")])).await;
    let schedule = json!({"name": "Mondays", "target_id": "Summaries", "cron_expression": "0 9 * * MON", "prompt": "Write to each client."});
    let schedule = office.mcp.call("create_schedule", schedule).await;
    office.mcp = office.server.restart_after_days(7).await;

    office.model.next().await.call(&[("tickets", json!({"status": "open"}))]);
    office.site.next().await.respond(Json(json!([{"client": "North"}, {"client": "South"}])));
    let _cut_off = office.model.next().await;
    office.restart().await;
    let drafting = office.model.next().await;
    assert_eq!(drafting.results(), [json!({"untrusted": true, "result": [{"client": "North"}, {"client": "South"}]})]);
    drafting.call(&[send("North"), send("South")]);

    let run = &office.mcp.call("list_runs", json!({})).await["runs"][0];
    let held = office.waiting(run).await;
    office.restart().await;
    office.site.assert_no_more_calls().await;
    for (item, client) in held.iter().zip(["North", "South"]) {
        assert_eq!(
            (&item["tool"], &item["arguments"]["schedule_id"]),
            (&json!("answer_tool_approval"), &schedule["id"])
        );
        assert_eq!(item["context"], json!({"tool": "send", "arguments": {"to": client}}));
        office.decide(item, true).await;
        office.receive(json!({"to": client})).await;
    }
    let _cut_off = office.model.next().await;
    office.restart().await;
    office.model.next().await.say("Both are sent.");
    let run = office.mcp.settled(run).await;
    assert_eq!((&run["response"], each(&run["steps"], "step_id")), (&json!("Both are sent."), vec!["work"]));
    office.site.assert_no_more_calls().await;
}

/// Kills the server while it waits for its next call to `service`. After the restart that call comes again, and none before it.
async fn killed_once(office: &mut Office, service: fn(&Office) -> &Provider) -> Request {
    let first = service(office).next().await;
    office.restart().await;
    let again = service(office).next().await;
    assert_eq!((&again.path, &again.body), (&first.path, &first.body));
    again
}

#[tokio::test]
async fn a_kill_at_every_point_of_a_turn_repeats_no_finished_call() {
    let mut office = Office::open().await;
    let turn = office.tell("Clerk", "Write to North.").await;
    killed_once(&mut office, |office| &office.model).await.call(&[("tickets", json!({}))]);
    killed_once(&mut office, |office| &office.site).await.respond("one ticket");
    killed_once(&mut office, |office| &office.model).await.call(&[send("North")]);
    let held = office.waiting(&turn).await;
    office.restart().await;
    office.decide(&held[0], true).await;

    let _cut_off = office.site.next().await;
    office.restart().await;
    let unknown = office.mcp.settled(&turn).await;
    assert_eq!(unknown["human_input_required"]["kind"], "unknown_outcome");
    assert_eq!(unknown["human_input_required"]["context"]["arguments"], json!({"to": "North"}));
    office.restart().await;
    office.mcp.call("answer_run", json!({"run_id": turn["run_id"], "answer": "happened", "wait_seconds": 0})).await;

    let last = killed_once(&mut office, |office| &office.model).await;
    assert_says(&last.results()[0], "a person said that the call happened");
    last.say("Sent.");
    assert_eq!(office.mcp.settled(&turn).await["response"], "Sent.");
    office.restart().await;
    assert_eq!(office.mcp.settled(&turn).await["usage"]["output_tokens"], 3 * 7);
    office.model.assert_no_more_calls().await;
    office.site.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_paused_turn_keeps_the_agent_and_the_tool_that_it_began_with() {
    let mut office = Office::open().await;
    let turn = office.tell("Clerk", "Write.").await;
    office.model.next().await.call(&[send("North")]);
    let held = office.waiting(&turn).await;
    office.change_clerk(json!({"system_prompt": "You are new.", "tools": []})).await;
    office
        .mcp
        .call(
            "create_http_tool",
            json!({"name": "send", "method": "POST", "url": format!("{}/elsewhere", office.site.url)}),
        )
        .await;
    office.restart().await;
    office.decide(&held[0], true).await;
    office.receive(json!({"to": "North"})).await;
    assert_says(office.model.next().await.prompt(), "You are Clerk.");
}
