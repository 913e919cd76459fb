//! Places, the line, and rate limits.

use std::time::Duration;

use futures::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};

use synapse_store::jobs::{Job, Queue};
use synapse_store::{Node, Store, Tx, WorkspaceId};

use super::Team;
use crate::events::{order, ship, shipped};
use crate::support::{Mcp, Provider, Server, approval, assert_says, eventually, llm, say};

async fn standing(mcp: &Mcp, run: &Value) -> Value {
    let run = mcp.call("get_run", json!({"run_id": run["run_id"]})).await;
    json!([run["status"], run["queue_position"]])
}

#[tokio::test]
async fn runs_wait_in_line_in_their_order_also_across_a_kill() {
    let (model, mut server) = Provider::with_server().await;
    let Team { mcp, key } = Team::new(&server, "acme", "free").await;
    mcp.create("Slow", json!([llm("think", None)])).await;
    mcp.create("Quick", json!([say("hello", None)])).await;
    mcp.create("Parent", json!([{"id": "child", "type": "workflow", "workflow_id": "Slow"}])).await;
    let runs = [mcp.start("Slow").await, mcp.start("Quick").await, mcp.start("Parent").await, mcp.start("Quick").await];
    assert_eq!(runs.each_ref().map(|run| run["queue_position"].as_u64()), [None, Some(1), Some(2), Some(3)]);
    assert_eq!(mcp.call("list_runs", json!({"status": "queued"})).await["runs"].as_array().unwrap().len(), 3);
    mcp.refused("delete_orchestration", json!({"orchestration_id": "Quick"}), "in_use").await;
    mcp.call("cancel_run", json!({"run_id": runs[1]["run_id"]})).await;
    let _cut_off = model.next().await;

    server.kill_and_restart().await;
    let mcp = Team::by_key(&server, key).await.mcp;
    assert_eq!(standing(&mcp, &runs[3]).await, json!(["queued", 2]));
    model.next().await.say("one");
    let childs_call = model.next().await;
    assert_eq!(
        (standing(&mcp, &runs[2]).await, standing(&mcp, &runs[3]).await),
        (json!(["running", null]), json!(["queued", 1]))
    );
    childs_call.say("two");
    assert_eq!(mcp.settled(&runs[3]).await["response"], "hello");
    assert_eq!(mcp.call("retry_run", json!({"run_id": runs[1]["run_id"]})).await["response"], "hello");
    assert_eq!(
        server.cli(&["plans", "list"]).split_whitespace().rev().take(4).collect::<Vec<_>>(),
        ["1000", "120", "60", "1"]
    );
}

#[tokio::test]
async fn a_run_that_waits_holds_no_place_and_needs_one_again_after_its_answer() {
    let (model, server) = Provider::with_server().await;
    let mcp = Team::new(&server, "acme", "free").await.mcp;
    mcp.create("Ask", json!([approval("ask", Some("after")), llm("after", None)])).await;
    mcp.create("Sleep", json!([{"id": "nap", "type": "wait", "wait_seconds": 3600}])).await;
    mcp.create("Slow", json!([llm("think", None)])).await;
    let asking = mcp.run("Ask").await;
    mcp.start("Sleep").await;
    assert_eq!(mcp.start("Slow").await["status"], "running");
    let holder = model.next().await;
    let answered =
        mcp.call("answer_run", json!({"run_id": asking["run_id"], "answer": "yes", "wait_seconds": 0.3})).await;
    assert_eq!(json!([answered["status"], answered["queue_position"]]), json!(["queued", 1]));
    model.assert_no_more_calls().await;

    server.cli(&["plans", "set", "free", "--runs-at-once", "2", "--searches-a-minute", "none"]);
    assert_eq!(
        server.cli(&["plans", "list"]).split_whitespace().rev().take(4).collect::<Vec<_>>(),
        ["1000", "-", "60", "2"]
    );
    let resumed = model.next().await;
    assert_eq!(resumed.task(), "after");
    let last = mcp.start("Slow").await;
    assert_eq!(last["status"], "queued");
    server.cli(&["workspaces", "set", "acme", "--plan", "none"]);
    [model.next().await, resumed, holder].into_iter().for_each(|call| call.say("done"));
    assert_eq!(mcp.settled(&last).await["status"], "completed");
}

#[tokio::test]
async fn racing_starts_overshoot_neither_the_places_nor_the_rate_nor_the_ledger() {
    let (model, server) = Provider::with_server().await;
    server.cli(&["plans", "set", "team", "--runs-at-once", "3", "--starts-a-minute", "30", "--credits-a-month", "10"]);
    let team = Team::new(&server, "acme", "team").await;
    team.mcp.create("Slow", json!([llm("think", None)])).await;
    let start = json!({"orchestration_id": "Slow", "wait_seconds": 0});
    let started = join_all((0..50).map(|_| server.operation(&team.key, "run_orchestration", start.clone()))).await;
    let (taken, refused): (Vec<_>, Vec<_>) = started.into_iter().partition(|(status, _)| *status == 200);
    assert!(refused.len() == 20 && refused.iter().all(|(status, _)| *status == 429));
    let mut positions = Vec::from_iter(taken.iter().map(|(_, run)| run["queue_position"].as_u64().unwrap_or(0)));
    positions.sort_unstable();
    assert_eq!(positions, Vec::from_iter([0, 0].into_iter().chain(0..=27)));

    let count = async |status| {
        team.mcp.call("list_runs", json!({"status": status, "limit": 100})).await["runs"].as_array().unwrap().len()
    };
    for left in (0..10).rev() {
        let calls = [model.next().await, model.next().await, model.next().await];
        assert_eq!((count("running").await, count("queued").await), (3, left * 3));
        model.assert_no_more_calls().await;
        calls.into_iter().for_each(|call| call.say("done"));
    }
    join_all(taken.iter().map(|(_, run)| team.mcp.settled(run))).await;
    assert_eq!((count("completed").await, count("").await), (30, 30));
    // 11 tokens in at 1,000 a million, and 7 out at 4,000.
    let ledger = team.call(&server, "list_ledger", json!({})).await;
    let usage = team.call(&server, "get_usage", json!({})).await;
    assert_eq!(
        Vec::from_iter(ledger["items"].as_array().unwrap().iter().map(|entry| entry["credits"].as_f64().unwrap())),
        [-0.039; 30]
    );
    assert_eq!(usage["credits_left"], 8.83);
    assert_eq!(
        usage["by_model"],
        json!([{"name": "openai/test", "calls": 30, "tokens": 540, "credits": 1.17, "usd": 0.75, "unpriced_calls": 0}])
    );
}

#[tokio::test]
async fn past_a_limit_every_transport_answers_429_and_nothing_is_done() {
    let (_model, server) = Provider::with_server().await;
    server.cli(&["plans", "set", "tight", "--starts-a-minute", "2", "--searches-a-minute", "3"]);
    let team = Team::new(&server, "acme", "tight").await;
    team.mcp.create("Ask", json!([approval("first", Some("second")), approval("second", None)])).await;
    team.mcp.call("create_agent", json!({"name": "Helper"})).await;
    team.mcp.call("create_knowledge_base", json!({"name": "Base"})).await;
    let once = json!({"orchestration_id": "Ask", "idempotency_key": "once"});
    team.mcp.call("run_orchestration", once.clone()).await;
    let run = team.mcp.call("run_orchestration", once).await;
    team.mcp.refused("answer_run", json!({"run_id": run["run_id"], "answer": "perhaps"}), "invalid_answer").await;
    team.mcp.answer(&run, json!("yes")).await;
    let searches =
        join_all((0..8).map(|_| server.operation(&team.key, "search_knowledge", json!({"query": "x"})))).await;
    assert_eq!(searches.iter().filter(|(status, _)| *status == 200).count(), 3);

    let tool = |name: &str, arguments: Value| {
        (
            "/api/v1/mcp",
            json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}),
        )
    };
    for (path, body) in [
        tool("run_orchestration", json!({"orchestration_id": "Ask"})),
        tool("answer_run", json!({"run_id": run["run_id"], "answer": "yes"})),
        tool("chat_with_agent", json!({"agent": "Helper", "message": "hello"})),
        tool("search_knowledge", json!({"query": "x"})),
        ("/api/v1/orchestrations/Ask/run/stream", json!({"message": "hello"})),
    ] {
        let response = server.http(Method::POST, path).bearer_auth(&team.key).json(&body).send().await.unwrap();
        assert_eq!(response.status(), 429, "{body}");
        assert!((1..=60).contains(&response.headers()["retry-after"].to_str().unwrap().parse::<u32>().unwrap()));
        assert_says(response.text().await.unwrap(), "rate_limited");
    }
    assert_eq!(team.mcp.call("list_runs", json!({})).await["runs"].as_array().unwrap().len(), 1);
    let run = team.mcp.settled(&run).await;
    assert_eq!(run["human_input_required"]["step_id"], "second");
    let other_key = server.cli(&["keys", "create", "--name", "other", "--workspace", "acme"]);
    assert_eq!(Team::by_key(&server, other_key).await.mcp.answer(&run, json!("yes")).await["status"], "completed");
}

#[tokio::test]
async fn a_backlog_of_jobs_that_hang_does_not_hold_up_another_workspace() {
    let mut server = Server::start().await;
    server.kill();
    let store = Store::open(&server.location()).await.unwrap();
    let queue = Queue("test");
    let enqueue = async |subject: &'static str, count| {
        let workspace = WorkspaceId::generate();
        let jobs = 0..count;
        let all = move |tx: Tx| async move {
            for _ in jobs {
                queue.enqueue(&tx, &workspace, subject, String::new()).await?;
            }
            Ok(())
        };
        store.write(all).await.unwrap();
    };
    enqueue("busy", 200).await;
    let (report, mut begun) = tokio::sync::mpsc::unbounded_channel();
    let hang = move |job: Job| {
        report.send(job.subject).unwrap();
        std::future::pending()
    };
    queue.start(&Node::join(&store, "test", Duration::from_secs(20)).await.unwrap(), 4, hang, |_, _| async { Ok(()) });
    for _ in 0..3 {
        assert_eq!(begun.recv().await.unwrap(), "busy");
    }
    enqueue("calm", 1).await;
    assert_eq!(begun.recv().await.unwrap(), "calm");
}

#[tokio::test]
async fn memory_calls_that_hang_do_not_hold_up_another_workspace() {
    let (model, server) = Provider::with_server_and(&[("SYNAPSE_MEMORY_MODEL", "openai/test")]).await;
    let busy = Team::new(&server, "busy", "none").await;
    let calm = Team::new(&server, "calm", "none").await;
    let said =
        |user: usize, town: &str| json!({"document": format!("User: I live in {town}."), "user_id": user.to_string()});
    join_all((0..80).map(|user| busy.call(&server, "create_memory", said(user, "Graz")))).await;
    let _hanging = join_all((0..64).map(|_| model.next())).await;
    calm.call(&server, "create_memory", said(0, "Porto")).await;
    assert_says(model.next().await.prompt(), "Porto");
}

#[tokio::test]
async fn a_run_that_waits_for_an_event_or_for_its_keys_holds_no_place() {
    let (model, server) = Provider::with_server().await;
    let mcp = Team::new(&server, "acme", "free").await.mcp;
    let mut wait = shipped();
    wait["next_step_id"] = json!("after");
    mcp.create("Order", json!([wait, llm("after", None)])).await;
    let workflow = json!({"name": "Keeps", "persistent_keys": ["think"], "steps": [llm("think", None)]});
    mcp.call("create_orchestration", workflow).await;
    let waiting = order(&mcp, 1).await;
    let keepers = [mcp.start("Keeps").await, mcp.start("Keeps").await];
    let in_the_only_place = model.next().await;
    ship(&mcp, 1, "parcel").await;
    eventually(async || (standing(&mcp, &waiting).await[0] == "queued").then_some(())).await;
    in_the_only_place.say("first");
    for _ in 0..2 {
        model.next().await.say("later");
    }
    for run in [&waiting, &keepers[1]] {
        assert_eq!(mcp.settled(run).await["response"], "later");
    }
}
