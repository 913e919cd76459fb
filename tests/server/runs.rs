//! Starting, answering, listing, cancelling and retrying.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::support::{Provider, Server, approval, assert_says, each, llm, say};

#[tokio::test]
async fn of_many_answers_at_once_exactly_one_is_taken() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Twice", json!([approval("first", Some("second")), approval("second", None)])).await;
    let run = mcp.run("Twice").await;
    let answer = json!({"run_id": run["run_id"], "question_id": run["questions"][0]["id"], "answer": "yes"});
    let results = join_all((0..16).map(|_| mcp.raw("answer_run", answer.clone()))).await;
    let codes: Vec<_> =
        results.into_iter().map(|result| result.structured_content.unwrap()["error"]["code"].clone()).collect();
    assert_eq!(codes.iter().filter(|code| **code == "already_answered").count(), 15, "{codes:?}");
    let run = mcp.settled(&run).await;
    assert_eq!(
        (each(&run["questions"], "step_id"), each(&run["steps"], "answered_by")),
        (vec!["second"], vec!["operator"])
    );

    mcp.answer(&run, json!("no")).await;
    mcp.refused("answer_run", json!({"run_id": run["run_id"], "answer": "yes"}), "already_answered").await;
}

#[tokio::test]
async fn an_answer_reaches_only_the_question_that_it_is_for() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let both = json!({"id": "all", "type": "parallel", "parallel_branches": [["a"], ["b"], ["think"]]});
    mcp.create("Many", json!([both, approval("a", None), approval("b", None), llm("think", None)])).await;
    let run = mcp.run("Many").await;
    let other = mcp.run("Many").await;
    let ids = each(&run["questions"], "id");
    let answer = |id: Option<&str>, answer: &str| json!({"run_id": run["run_id"], "question_id": id, "answer": answer});

    let several = mcp.refused("answer_run", answer(None, "yes"), "invalid_answer").await;
    assert!(several.contains(ids[0]) && several.contains(ids[1]));
    assert_says(mcp.refused("answer_model", answer(Some(ids[0]), "yes"), "invalid_answer").await, "with answer_run");
    assert_says(mcp.refused("answer_run", answer(Some(ids[2]), "yes"), "invalid_answer").await, "with answer_model");
    mcp.refused("answer_run", answer(other["questions"][0]["id"].as_str(), "yes"), "not_found").await;
    mcp.refused("answer_run", answer(Some(ids[0]), "perhaps"), "invalid_answer").await;
    assert_eq!(mcp.settled(&run).await["questions"], run["questions"]);

    mcp.call("answer_run", answer(Some(ids[1]), "no")).await;
    mcp.call("answer_model", answer(None, "yes")).await;
    mcp.refused("answer_model", answer(None, "yes"), "invalid_answer").await;
    mcp.call("answer_run", answer(None, "yes")).await;
    let state = &mcp.settled(&run).await["state"];
    assert_eq!(json!([state["a"], state["b"], state["think"]]), json!([{"approve": true}, {"approve": false}, "yes"]));
}

#[tokio::test]
async fn an_idempotency_key_starts_one_run() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Once", json!([approval("ask", None)])).await;
    let start = |inputs: Value| json!({"orchestration_id": "Once", "inputs": inputs, "idempotency_key": "order-1"});
    let runs = join_all((0..8).map(|_| mcp.call("run_orchestration", start(json!({"a": 1, "b": 2}))))).await;
    let reordered = mcp.call("run_orchestration", start(json!({"b": 2, "a": 1}))).await;
    assert!(runs.iter().all(|run| run["run_id"] == reordered["run_id"]));
    mcp.refused("run_orchestration", start(json!({"a": 2})), "idempotency_conflict").await;
    assert_eq!(
        each(&mcp.call("list_waiting", json!({})).await["items"], "run_id"),
        [reordered["run_id"].as_str().unwrap()]
    );
}

#[tokio::test]
async fn cancelling_hangs_up_on_the_model_and_a_retry_takes_the_run_up_again() {
    let (provider, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    let both = json!({"id": "both", "type": "parallel", "parallel_branches": [["slow"], ["ask"]]});
    mcp.create("Slow", json!([say("first", Some("both")), both, llm("slow", None), approval("ask", None)])).await;
    let run = mcp.call("run_orchestration", json!({"orchestration_id": "Slow", "wait_seconds": 0.05})).await;
    assert_eq!(run["status"], "running");
    let id = json!({"run_id": run["run_id"]});
    let mut request = provider.next().await;
    mcp.refused("retry_run", id.clone(), "wrong_status").await;

    assert_eq!(mcp.call("cancel_run", id.clone()).await["status"], "cancelled");
    request.reply.closed().await;
    assert_eq!(mcp.call("list_waiting", json!({})).await["items"], json!([]));
    mcp.refused("answer_run", json!({"run_id": run["run_id"], "answer": "yes"}), "already_answered").await;

    let retried = mcp.call("retry_run", json!({"run_id": run["run_id"], "wait_seconds": 0})).await;
    provider.next().await.say("done");
    mcp.answer(&retried, json!("yes")).await;
    let mut steps = each(&mcp.settled(&run).await["steps"], "step_id").join(" ");
    steps = steps.replace("ask slow", "slow ask");
    assert_eq!(steps, "first slow ask both");
    mcp.refused("cancel_run", id, "wrong_status").await;
}

#[tokio::test]
async fn lists_are_filtered_and_paged() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Waits", json!([approval("ask", None)])).await;
    mcp.create("Ends", json!([say("a", None)])).await;
    let mut waiting = Vec::new();
    for _ in 0..5 {
        waiting.push(mcp.run("Waits").await["run_id"].as_str().unwrap().to_owned());
        mcp.run("Ends").await;
    }
    let all = async |tool: &str, list: &str, mut arguments: Value| {
        let mut ids = Vec::new();
        arguments["limit"] = 2.into();
        loop {
            let page = mcp.call(tool, arguments.clone()).await;
            ids.extend(each(&page[list], "run_id").into_iter().map(String::from));
            arguments["cursor"] = page["next_cursor"].clone();
            if arguments["cursor"].is_null() {
                return ids;
            }
        }
    };
    assert_eq!(all("list_waiting", "items", json!({})).await, waiting);
    waiting.reverse();
    assert_eq!(all("list_runs", "runs", json!({"status": "paused"})).await, waiting);
    assert_eq!(all("list_runs", "runs", json!({"orchestration_id": "Waits"})).await, waiting);
    for (filter, count) in [
        (json!({}), 10),
        (json!({"status": "completed"}), 5),
        (json!({"orchestration_id": "Ends", "status": "paused"}), 0),
    ] {
        assert_eq!(all("list_runs", "runs", filter).await.len(), count);
    }

    let item = &mcp.call("list_waiting", json!({})).await["items"][0];
    let mut arguments = item["arguments"].clone();
    arguments["answer"] = json!({"approve": true});
    assert_eq!(mcp.call(item["tool"].as_str().unwrap(), arguments).await["status"], "completed");
}

#[tokio::test]
async fn a_run_that_cannot_work_is_refused_and_leaves_nothing() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Agent", json!([{"id": "bot", "type": "agent", "agent_id": "x"}])).await;
    mcp.create("Parent", json!([{"id": "child", "type": "workflow", "workflow_id": "Agent"}])).await;
    mcp.create("Keyless", json!([{"id": "ask", "type": "llm", "model": "claude-sonnet-4-6"}])).await;
    mcp.create("Fine", json!([say("a", None)])).await;
    for (arguments, code, words) in [
        (json!({"orchestration_id": "Parent"}), "not_runnable", "In `Agent`: Step `bot`: the agent `x` does not exist"),
        (json!({"orchestration_id": "Keyless"}), "not_runnable", "with ANTHROPIC_API_KEY"),
        (json!({"orchestration_id": "fine\u{0}"}), "not_found", "list_orchestrations"),
        (json!({"orchestration_id": "Fine", "inputs": {"_loop_total": 1}}), "invalid_arguments", "`_loop_total`"),
        (json!({"message": "hi"}), "invalid_arguments", "needs `orchestration_id`"),
    ] {
        assert_says(mcp.refused("run_orchestration", arguments, code).await, words);
    }
    assert_eq!(mcp.call("list_runs", json!({})).await["runs"], json!([]));
}

#[tokio::test]
async fn any_text_and_any_number_come_back_as_they_went_in() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    let echo = json!({"id": "echo", "type": "transform", "transform_code": "result = state.odd", "output_key": "echo"});
    mcp.create("Echo", json!([approval("ask", Some("echo")), echo])).await;
    let odd = json!({"z\u{0}": "nul \u{0} '); DROP TABLE runs; -- $1 🧪".repeat(50), "a": [0.1, 1e-7, 1.0, u64::MAX, i64::MIN]});
    let run = mcp.call("run_orchestration", json!({"orchestration_id": "Echo", "inputs": {"odd": odd}})).await;
    assert_eq!(server.kill_and_restart().await.answer(&run, json!("yes")).await["response"], odd.to_string());
}

#[tokio::test]
async fn an_answered_run_is_running_at_once() {
    let (_provider, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Ask", json!([approval("ask", Some("think")), llm("think", None)])).await;
    let answer = json!({"run_id": mcp.run("Ask").await["run_id"], "answer": "yes", "wait_seconds": 0});
    assert_eq!(mcp.call("answer_run", answer).await["status"], "running");
}
