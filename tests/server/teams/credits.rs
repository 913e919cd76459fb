//! Charges, and running out.

use serde_json::{Value, json};

use super::{Team, member};
use crate::console::words_in;
use crate::support::{Provider, Server, assert_says, eventually, llm, say};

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
async fn a_call_is_charged_once_across_a_kill_and_the_run_stops_where_it_can_be_retried() {
    let (model, mut server) = Provider::with_server().await;
    set_prices(&server, "20");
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
    model.next().await.say("one");
    let _cut_off = model.next().await;
    server.kill_and_restart().await;
    let team = Team::by_key(&server, team.key).await;
    model.next().await.say("two");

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
    call.say("three");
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
    let (team, unlimited) = (Team::new(&server, "acme", "small").await, Team::new(&server, "own", "none").await);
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
