//! Charges, and running out.

use axum::Json;
use serde_json::{Value, json};
use synapse_store::install_sql;

use super::{Team, member};
use crate::console::{Visitor, words_in};
use crate::support::{Provider, Server, assert_says, eventually, llm, openai_reply, say};

/// Each of the provider's replies then costs 11 credits.
fn set_prices(server: &Server, credits_a_month: &str) {
    server.cli(&["plans", "set", "small", "--credits-a-month", credits_a_month]);
    server.cli(&["prices", "set", "openai/*", "1", "1"]);
    server.cli(&["prices", "set", "OpenAI/test", "1000000", "0"]);
}

async fn ledger(server: &Server, team: &Team) -> Value {
    team.call(server, "list_ledger", json!({})).await["items"]
        .as_array()
        .unwrap()
        .iter()
        .map(|entry| entry["credits"].clone())
        .collect()
}

#[tokio::test]
async fn a_reply_is_charged_once_across_a_kill_and_the_run_stops_where_it_can_be_retried() {
    let (model, mut server) = Provider::with_server().await;
    set_prices(&server, "20");
    // Only replies cost here, so the prompt that the kill cuts off is free.
    server.cli(&["prices", "set", "openai/test", "0", "1000000"]);
    let reply = |text: &str| {
        let mut reply = openai_reply(text, "stop");
        reply["usage"]["completion_tokens"] = 11.into();
        Json(reply)
    };
    let team = Team::new(&server, "acme", "small").await;
    let mut third = llm("third", None);
    third["on_error_step_id"] = "fallback".into();
    team.mcp
        .create(
            "Three",
            json!([llm("first", Some("second")), llm("second", Some("third")), third, say("fallback", None)]),
        )
        .await;
    let run = team.mcp.start("Three").await;
    model.next().await.respond(reply("one"));
    let _cut_off = model.next().await;
    server.kill_and_restart().await;
    let team = Team::by_key(&server, team.key).await;
    model.next().await.respond(reply("two"));

    let stopped = team.mcp.settled(&run).await;
    assert_eq!((&stopped["status"], &stopped["error"]["step_id"]), (&json!("failed"), &json!("third")));
    assert_says(&stopped["error"]["message"], "no credits left");
    assert_eq!(ledger(&server, &team).await, json!([-11.0, -11.0]));
    assert_eq!(server.operation(&team.key, "run_orchestration", json!({"orchestration_id": "Three"})).await.0, 402);
    team.mcp.refused("retry_run", json!({"run_id": run["run_id"]}), "out_of_credits").await;

    assert_says(server.cli(&["workspaces", "grant", "acme", "30"]), "28");
    team.mcp.call("retry_run", json!({"run_id": run["run_id"], "wait_seconds": 0})).await;
    let call = model.next().await;
    assert_eq!(call.task(), "third");
    call.respond(reply("three"));
    assert_eq!(team.mcp.settled(&run).await["response"], "three");
    let page = member(&server, "acme", "finance", "viewer").await.read("/settings/usage").await;
    assert_eq!(words_in(&page, "#plan h2"), "17 credits left");
    assert_says(words_in(&page, ".chart"), "33 credits");

    server.stop_and_write(|tx| async move {
        tx.execute(synapse_store::install_sql!("UPDATE balances SET month = '2000-01'")).await
    });
    server.start_again();
    assert_eq!(team.call(&server, "get_usage", json!({})).await["credits_left"], 37.0);
}

#[tokio::test]
async fn a_debt_is_paid_once() {
    let (model, mut server) = Provider::with_server().await;
    set_prices(&server, "20");
    let team = Team::new(&server, "acme", "small").await;
    team.mcp.create("One", json!([llm("only", None)])).await;
    for (calls, left_next_month) in [(2, 18.0), (1, 20.0)] {
        let mcp = Team::by_key(&server, team.key.clone()).await.mcp;
        for _ in 0..calls {
            tokio::join!(mcp.run("One"), async { model.next().await.say("done") });
        }
        server.stop_and_write(|tx| async move {
            tx.execute(synapse_store::install_sql!("UPDATE balances SET month = '2000-01'")).await
        });
        server.start_again();
        assert_eq!(team.call(&server, "get_usage", json!({})).await["credits_left"], left_next_month);
    }
}

#[tokio::test]
async fn an_agent_stops_between_its_calls_and_goes_on_from_there() {
    let (model, server) = Provider::with_server().await;
    set_prices(&server, "5");
    let team = Team::new(&server, "acme", "small").await;
    team.call(&server, "create_python_tool", json!({"name": "count", "description": "Counts.", "code": "print(42)"}))
        .await;
    team.mcp.call("create_agent", json!({"name": "Helper", "tools": ["count"]})).await;
    let turn =
        team.mcp.call("chat_with_agent", json!({"agent": "Helper", "message": "Count.", "wait_seconds": 0})).await;
    model.next().await.call(&[("count", json!({}))]);
    assert_says(&team.mcp.settled(&turn).await["error"], "no credits left");
    server.cli(&["workspaces", "grant", "acme", "100"]);
    team.mcp.call("retry_run", json!({"run_id": turn["run_id"], "wait_seconds": 0})).await;
    assert_says(json!(model.next().await.results()), "42");
}

#[tokio::test]
async fn a_run_s_own_limit_holds_memory_s_calls_are_charged_and_no_plan_means_no_ledger() {
    let (model, server) = Provider::with_server_and(&[("SYNAPSE_MEMORY_MODEL", "openai/test")]).await;
    set_prices(&server, "100");
    let team = Team::new(&server, "acme", "small").await;
    let unlimited = Team::new(&server, "own", "none").await;
    let workflow =
        json!({"name": "Two", "max_run_credits": 10, "steps": [llm("first", Some("second")), llm("second", None)]});
    for (team, calls, status) in [(&team, 1, "failed"), (&unlimited, 2, "completed")] {
        team.mcp.call("create_orchestration", workflow.clone()).await;
        let run = team.mcp.start("Two").await;
        for _ in 0..calls {
            model.next().await.say("done");
        }
        assert_eq!(team.mcp.settled(&run).await["status"], status);
    }
    team.mcp
        .call(
            "log_exchange",
            json!({"user_id": "one", "user_message": "I live in Porto.", "assistant_message": "Noted."}),
        )
        .await;
    model.next().await.say(r#"{"memories": []}"#);
    eventually(async || (ledger(&server, &team).await == json!([-11.0, -11.0])).then_some(())).await;
    assert_eq!(ledger(&server, &unlimited).await, json!([]));
}

#[tokio::test]
async fn the_smallest_limit_allows_one_call() {
    let (model, server) = Provider::with_server().await;
    set_prices(&server, "1000");
    let team = Team::new(&server, "acme", "small").await;
    let workflow = json!({"name": "One", "max_run_credits": 1e-9, "steps": [llm("only", None)]});
    team.mcp.call("create_orchestration", workflow).await;
    let run = team.mcp.start("One").await;
    model.next().await.say("done");
    assert_eq!(team.mcp.settled(&run).await["status"], "completed");
}

#[tokio::test]
async fn the_ledger_does_not_name_a_run_of_the_assistant_even_when_that_is_gone() {
    let (model, mut server) = Provider::with_server().await;
    set_prices(&server, "1000");
    let team = Team::new(&server, "acme", "small").await;
    let link = team.call(&server, "create_sign_in_link", json!({})).await;
    let visitor = Visitor::by_link(&server, link["url"].as_str().unwrap()).await;
    visitor.send("/ai", "ask_assistant", &[("message", "Hello")]).await;
    model.next().await.say("Hello");
    eventually(async || (ledger(&server, &team).await == json!([-11.0])).then_some(())).await;

    server.stop_and_write(|tx| async move { tx.execute(install_sql!("DELETE FROM runs")).await });
    server.start_again();
    assert_eq!(team.call(&server, "list_ledger", json!({})).await["items"][0]["run_id"], Value::Null);
}

#[tokio::test]
async fn a_workflows_limits_hold_as_a_child_and_behind_an_orchestrator() {
    let (model, server) = Provider::with_server().await;
    set_prices(&server, "1000");
    for (limit, most) in [("max_run_credits", 10.0), ("max_run_usd", 0.01)] {
        let mcp = Team::new(&server, limit, "small").await.mcp;
        let steps = json!([llm("first", Some("second")), llm("second", None)]);
        mcp.call("create_orchestration", json!({"name": "Limited", limit: most, "steps": steps})).await;
        mcp.call("create_agent", json!({"name": "Front", "type": "orchestrator", "orchestration_id": "Limited"})).await;
        mcp.create("Parent", json!([{"id": "child", "type": "workflow", "workflow_id": "Limited"}])).await;
        mcp.create("Asker", json!([{"id": "ask", "type": "agent", "agent_id": "Front"}])).await;
        for (tool, arguments) in [
            ("run_orchestration", json!({"orchestration_id": "Parent", "message": "Go.", "wait_seconds": 0})),
            ("run_orchestration", json!({"orchestration_id": "Asker", "message": "Go.", "wait_seconds": 0})),
            ("chat_with_agent", json!({"agent": "Front", "message": "Go.", "wait_seconds": 0})),
        ] {
            let run = mcp.call(tool, arguments.clone()).await;
            model.next().await.say("done");
            tokio::select! {
                run = mcp.settled(&run) => assert_says(&run["error"]["message"], limit),
                _ = model.next() => panic!("{limit} did not hold for {arguments}"),
            }
        }
    }
}

/// A team whose workflow `Long` has a prompt of at least 1,000 tokens, which passes its cost limit.
async fn with_a_long_prompt(server: &Server, timeout_seconds: u32) -> Team {
    set_prices(server, "100000");
    let team = Team::new(server, "acme", "small").await;
    let step =
        json!({"id": "ask", "type": "llm", "prompt_template": "word ".repeat(800), "timeout_seconds": timeout_seconds});
    team.mcp.call("create_orchestration", json!({"name": "Long", "max_run_usd": 0.5, "steps": [step]})).await;
    team
}

async fn assert_the_prompt_was_charged_once(server: &Server, team: &Team) {
    let entries = team.call(server, "list_ledger", json!({})).await["items"].take();
    let [entry] = entries.as_array().unwrap().as_slice() else { panic!("the ledger has {entries}") };
    assert!((1_000.0..1_200.0).contains(&-entry["credits"].as_f64().unwrap()), "{entry}");
    assert_eq!(entry["details"]["estimated"], true);
}

#[tokio::test]
async fn a_call_that_times_out_is_charged_by_an_estimate() {
    let (_model, server) = Provider::with_server().await;
    let team = with_a_long_prompt(&server, 1).await;
    let run = team.mcp.run("Long").await;
    assert_the_prompt_was_charged_once(&server, &team).await;
    let retried = team.mcp.call("retry_run", json!({"run_id": run["run_id"]})).await;
    assert_says(&retried["error"]["message"], "max_run_usd");
}

#[tokio::test]
async fn a_call_that_a_cancel_cuts_off_is_charged_by_an_estimate() {
    let (model, server) = Provider::with_server().await;
    let team = with_a_long_prompt(&server, 600).await;
    let run = team.mcp.start("Long").await;
    let _cut_off = model.next().await;
    team.mcp.call("cancel_run", json!({"run_id": run["run_id"]})).await;
    eventually(async || team.mcp.settled(&run).await["usage"]["usd"].as_f64()).await;
    assert_the_prompt_was_charged_once(&server, &team).await;
    let retried = team.mcp.call("retry_run", json!({"run_id": run["run_id"]})).await;
    assert_says(&retried["error"]["message"], "max_run_usd");
}

#[tokio::test]
async fn a_call_that_a_crash_cuts_off_is_charged_with_its_repeat() {
    let (model, mut server) = Provider::with_server().await;
    let team = with_a_long_prompt(&server, 600).await;
    let run = team.mcp.start("Long").await;
    let _cut_off = model.next().await;
    server.kill_and_restart().await;
    let team = Team::by_key(&server, team.key).await;
    model.next().await.say("done");
    team.mcp.settled(&run).await;
    assert_the_prompt_was_charged_once(&server, &team).await;
}

#[tokio::test]
async fn usage_is_counted_without_a_plan() {
    let (model, server) = Provider::with_server_and(&[("SYNAPSE_MEMORY_MODEL", "openai/test")]).await;
    let mcp = server.mcp().await;
    let unpriced = json!({"id": "third", "type": "llm", "model": "openai/other"});
    mcp.create("Three", json!([llm("first", Some("second")), llm("second", Some("third")), unpriced])).await;
    tokio::join!(mcp.run("Three"), async {
        for _ in 0..3 {
            model.next().await.say("done");
        }
    });
    let said = json!({"user_id": "one", "user_message": "I live in Porto.", "wait_for_processing": true});
    tokio::join!(mcp.call("log_exchange", said), async { model.next().await.say(r#"{"memories": []}"#) });

    let usage = server.cli_json(&["call", "get_usage"]);
    let sum = |name: &str, calls: u32, usd: f64, unpriced_calls: u32| json!({"name": name, "calls": calls, "tokens": 18 * calls, "credits": 0.0, "usd": usd, "unpriced_calls": unpriced_calls});
    assert_eq!(usage["by_workflow"], json!([sum("Three", 3, 0.05, 1), sum("Memory", 1, 0.025, 0)]));
    assert_eq!(usage["by_model"], json!([sum("openai/test", 3, 0.075, 0), sum("openai/other", 1, 0.0, 1)]));
    let operator = Visitor::operator(&server).await;
    assert_eq!(words_in(&operator.read("/settings").await, "a[href='/settings/usage']"), "Usage");
    let page = words_in(&operator.read("/settings/usage").await, "main");
    for words in ["Three 3 calls, 54 tokens", "$0.0500 and 1 call without a price", "$0.0750", "no price in dollars"] {
        assert_says(&page, words);
    }
}
