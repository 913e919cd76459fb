//! What the list of runs and the page of a run say.

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Visitor, all_words_in, link_in, location, words_in};
use crate::agents::Office;
use crate::support::{Output, Server, approval, approval_of_each, assert_says, eventually, llm, say};

fn page_of(run: &Value) -> String {
    format!("/runs/{}", run["run_id"].as_str().unwrap())
}

#[tokio::test]
async fn a_row_shows_the_message_and_the_inputs_and_a_day_is_the_browsers() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Pay", json!([say("a", None)])).await;
    let long = json!({"orchestration_id": "Pay", "inputs": {"text": "word ".repeat(1_000)}});
    mcp.call("run_orchestration", long).await;
    let inputs = json!({"to": "Ana", "lines": [{"amount": 250}]});
    let run =
        mcp.call("run_orchestration", json!({"orchestration_id": "Pay", "message": "Train", "inputs": inputs})).await;
    let mut operator = Visitor::operator(&server).await;
    let excerpts = all_words_in(&operator.read("/runs").await, ".excerpt");
    assert_eq!(excerpts[..2], ["Train", "Ana · 250"]);
    assert!(excerpts[2].starts_with("word word"));
    assert_eq!(all_words_in(&operator.read("/runs?query=Ana").await, ".excerpt"), excerpts[..2]);

    // At any moment, exactly one of these zones is on the same day as UTC.
    let day = &run["started_at"].as_str().unwrap()[..10];
    let session = operator.cookie.clone();
    let mut found = Vec::new();
    for zone in ["Etc/GMT-12", "Etc/GMT+12"] {
        operator.cookie = format!("{session}; synapse_zone={zone}");
        let runs = operator.read(&format!("/runs?query=Ana&since={day}&until={day}")).await;
        let log = operator.read(&format!("/settings/audit?action=create+workflow&from={day}&to={day}")).await;
        found.push([all_words_in(&runs, ".rows li").len(), all_words_in(&log, ".entry").len()]);
    }
    found.sort_unstable();
    assert_eq!(found, [[0, 0], [1, 1]]);
}

#[tokio::test]
async fn an_approval_that_got_no_yes_is_not_drawn_as_done() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let operator = Visitor::operator(&server).await;
    let drawn = async |run: &Value, status: &str| {
        let page = operator.read(&page_of(run)).await;
        (
            words_in(&page, &format!("[data-step=ask][data-status={status}] .caption")),
            words_in(&page, "#step-ask .badge"),
        )
    };
    mcp.create("Pay", json!([approval("ask", None)])).await;
    let run = mcp.answer(&mcp.run("Pay").await, json!("no")).await;
    assert_eq!(drawn(&run, "declined").await, ("Approval · declined".into(), "Declined".into()));
    let run = mcp.answer(&mcp.run("Pay").await, json!("yes")).await;
    assert_eq!(drawn(&run, "completed").await, ("Approval · done".into(), String::new()));

    mcp.create("Late", json!([{"id": "ask", "type": "human", "approval": true, "deadline_seconds": 1}])).await;
    let run = mcp.start("Late").await;
    eventually(async || (mcp.settled(&run).await["status"] == "completed").then_some(())).await;
    assert_eq!(drawn(&run, "timed_out").await, ("Approval · timed out".into(), "Timed out".into()));

    mcp.create("Each", approval_of_each(2, json!({}))).await;
    let run = mcp.run("Each").await;
    for (question, answer) in run["questions"].as_array().unwrap().iter().zip(["no", "yes"]) {
        mcp.call("answer_run", json!({"run_id": run["run_id"], "question_id": question["id"], "answer": answer})).await;
    }
    assert_says(drawn(&run, "declined").await.0, "1 of 2 declined");
}

#[tokio::test]
async fn a_failed_call_shows_as_much_of_its_address_as_the_reader_may_see() {
    let Office { site, server, mcp, .. } = Office::open().await;
    mcp.create("Look", json!([{"id": "look", "type": "tool", "forced_tool": "tickets", "tool_arguments": {}}])).await;
    let run = mcp.start("Look").await;
    site.next().await.respond(StatusCode::NOT_FOUND);
    mcp.settled(&run).await;
    mcp.call("create_http_tool", json!({"name": "tickets", "url": format!("{}/mended", site.url)})).await;
    mcp.call("add_steps", json!({"orchestration_id": "Look", "steps": [say("more", None)]})).await;

    let operator = Visitor::operator(&server).await;
    let page = operator.read(&page_of(&run)).await;
    assert_eq!(words_in(&page, ".address"), format!("GET {}/tickets", site.url));
    let as_a_viewer = Visitor::with_role(&server, "viewer").await.read(&page_of(&run)).await;
    assert_eq!(words_in(&as_a_viewer, ".address"), format!("GET {}/[hidden]", site.url));

    let version = operator.read(&link_in(&page, "Version 1").unwrap()).await;
    assert_eq!(all_words_in(&version, ".step .name"), ["look"]);
}

#[tokio::test]
async fn a_queued_run_says_why_and_cancel_asks_first() {
    let Office { model, server, .. } = Office::open().await;
    server.cli(&["plans", "set", "single", "--runs-at-once", "1"]);
    server.cli(&["workspaces", "create", "acme", "--plan", "single", "--lend-providers"]);
    let key = server.cli(&["keys", "create", "--name", "own", "--role", "owner", "--workspace", "acme"]);
    let mcp = crate::support::Mcp::connect(&server.url, key.trim()).await;
    let link = Output::of(server.command(&["open"]).env("SYNAPSE_API_KEY", key.trim()), "").stdout;
    let owner = Visitor::by_link(&server, &link).await;
    mcp.create("Write", json!([llm("write", None)])).await;
    mcp.start("Write").await;
    let _at_work = model.next().await;
    let queued = mcp.start("Write").await;
    let path = page_of(&queued);
    assert_says(
        words_in(&owner.read(&path).await, "#queued"),
        "number 1 in line. The workspace's plan lets 1 run work",
    );

    let asked = owner.send(&path, "cancel_run", &[]).await.text().await.unwrap();
    assert_eq!(words_in(&asked, "h1"), "Cancel this run?");
    assert_eq!(words_in(&owner.read(&path).await, "#status .badge"), "Queued");
    assert_eq!(location(&owner.send_from(&asked, "", "main form", &[]).await), path);
    assert_eq!(mcp.settled(&queued).await["status"], "cancelled");
}

#[tokio::test]
async fn a_failed_runs_value_is_corrected_in_a_field_and_the_rest_of_it_is_kept() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let code = "result = [state.order['total'] // state.order['parts'], state.order['lines'], state.order['paid']]";
    mcp.create("Share", json!([{"id": "share", "type": "transform", "transform_code": code, "output_key": "share"}]))
        .await;
    let order = json!({"total": 12, "parts": 0, "lines": [1], "paid": true});
    let run = mcp.call("run_orchestration", json!({"orchestration_id": "Share", "inputs": {"order": order}})).await;
    let operator = Visitor::operator(&server).await;
    let page = operator.read(&page_of(&run)).await;
    let parts = ("json/state_patch/order/parts", "4");
    location(&operator.send_from(&page, "", &format!("form:has([name='{}'])", parts.0), &[parts]).await);
    assert_eq!(mcp.settled(&run).await["state"]["share"], json!([3, [1], true]));
}

#[tokio::test]
async fn a_step_goes_by_its_name_and_a_key_that_is_spelt_like_its_id_does_not() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let fails = |id: &str, name: &str| json!({"id": id, "name": name, "type": "transform", "transform_code": "raise ValueError('no `bill`')"});
    let each = json!({
        "id": "each", "name": "Each line", "type": "loop", "loop_over": "state.lines", "loop_step_ids": ["cost"],
        "on_item_error": "continue", "next_step_id": "bill",
    });
    mcp.create("Order", json!([each, fails("cost", "Find the cost"), fails("bill", "Write the bill")])).await;
    let run = mcp.call("run_orchestration", json!({"orchestration_id": "Order", "inputs": {"lines": [1, 2]}})).await;
    let page = Visitor::operator(&server).await.read(&page_of(&run)).await;
    assert_says(words_in(&page, "#progress"), "Loop “Each line”: 0 done, 2 failed");
    assert_says(words_in(&page, "#progress"), "failed at “Find the cost”.");
    assert_says(words_in(&page, "#error"), "Step “Write the bill” failed.");
    assert_eq!(all_words_in(&page, "#error code"), ["bill"]);
}
