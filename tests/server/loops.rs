//! Loops over many items, as a client, the command line and the console see them.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use serde_json::{Value, json};

use crate::console::{Visitor, words_in};
use crate::support::{Mcp, Output, Provider, Request, Server, assert_says, each, eventually};
use crate::tools::{call, create_tool};

fn for_each(items: u32, body: &[&str], concurrency: u32) -> Value {
    json!({
        "id": "each", "type": "loop", "loop_over": json!(Vec::from_iter(0..items)).to_string(), "loop_step_ids": body,
        "concurrency": concurrency, "on_item_error": "continue",
    })
}

fn label() -> Value {
    json!({"id": "label", "type": "llm", "prompt_template": "{{ state.loop_item }}", "output_key": "label"})
}

async fn take(provider: &Provider, count: usize) -> Vec<Request> {
    let mut requests = Vec::new();
    for _ in 0..count {
        requests.push(provider.next().await);
    }
    requests
}

async fn until_done(mcp: &Mcp, run: &Value, done: u32) -> Value {
    eventually(async || {
        let run = mcp.call("get_run", json!({"run_id": run["run_id"]})).await;
        (run["progress"][0]["done"] == done).then_some(run)
    })
    .await
}

#[tokio::test]
async fn tickets_are_labelled_side_by_side_through_a_kill_and_no_write_is_sent_twice() {
    let (provider, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    create_tool(&mcp, "save", "POST", format!("{}/tickets/{{{{id}}}}", provider.url)).await;
    let save = call("save", json!({"id": "{{ state.loop_item }}", "label": "{{ state.label }}"}), None);
    mcp.create("Label", json!([for_each(30, &["label", "save"], 10), label(), save])).await;
    let run = mcp.start("Label").await;

    // Two writes and eight calls to the model are under way when the server dies.
    let mut cut_off = take(&provider, 10).await;
    cut_off.sort_by_key(|request| request.task().to_owned());
    for request in cut_off.drain(..2) {
        let reply = format!("label {}", request.task());
        request.say(&reply);
    }
    cut_off.extend(take(&provider, 2).await);
    let mcp = server.kill_and_restart().await;

    let mut saved = BTreeMap::new();
    while saved.len() < 28 {
        let request = provider.next().await;
        let Some(id) = request.path.strip_prefix("/tickets/").map(String::from) else {
            let reply = format!("label {}", request.task());
            request.say(&reply);
            continue;
        };
        assert_eq!(saved.insert(id.clone(), request.body["label"].clone()), None);
        request.respond((if id == "17" { StatusCode::NOT_FOUND } else { StatusCode::OK }, id));
    }
    assert!(saved.iter().all(|(id, label)| *label == format!("label {id}") && id != "0" && id != "1"));
    let paused = mcp.settled(&run).await;
    assert_eq!(each(&paused["questions"], "kind"), ["unknown_outcome"; 2]);
    assert_eq!(["done", "failed", "left"].map(|count| &paused["progress"][0][count]), [27, 1, 2]);
    mcp.answer(&mcp.answer(&paused, json!("happened")).await, json!("happened")).await;

    let ended = mcp.settled(&run).await;
    assert_eq!(each(&ended["state"]["label"], "result"), (0..30).map(|id| format!("label {id}")).collect::<Vec<_>>());
    let errors = &ended["state"]["loop_errors"];
    assert_eq!((&errors[0]["index"], each(errors, "step_id")), (&json!(17), vec!["save"]));
    assert_says(&errors[0]["message"], "404");
    assert_eq!((&ended["status"], &ended["progress"][0]["failed_items"]), (&json!("completed"), errors));
    assert_says(&ended["warning"], "1 of 30 items failed");
    provider.assert_no_more_calls().await;
}

#[tokio::test]
async fn each_item_has_an_agent_of_its_own_whose_write_waits_for_a_person() {
    let (provider, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    create_tool(&mcp, "close", "DELETE", format!("{}/tickets/{{{{id}}}}", provider.url)).await;
    mcp.call("create_agent", json!({"name": "Clerk", "tools": ["close"]})).await;
    let work = json!({"id": "work", "type": "agent", "agent_id": "Clerk", "prompt_template": "{{ state.loop_item }}", "output_key": "work"});
    mcp.create("Close", json!([for_each(6, &["work"], 6), work])).await;
    let run = mcp.start("Close").await;
    let item_of =
        |request: &Request| request.messages()[1]["content"].as_str().unwrap().lines().last().unwrap().to_owned();
    for request in take(&provider, 6).await {
        let id = item_of(&request);
        request.call(&[("close", json!({"id": id}))]);
    }
    let paused = mcp.settled(&run).await;
    let mcp = server.kill_and_restart().await;
    for question in paused["questions"].as_array().unwrap().iter().rev() {
        let answer =
            json!({"run_id": run["run_id"], "question_id": question["id"], "answer": "yes", "wait_seconds": 0});
        mcp.call("answer_run", answer).await;
        let write = provider.next().await;
        let path = write.path.clone();
        write.respond("closed");
        let request = provider.next().await;
        assert_eq!(path, format!("/tickets/{}", item_of(&request)));
        request.say(&path);
    }
    let results = mcp.settled(&run).await["state"]["work"].take();
    assert_eq!(each(&results, "result"), (0..6).map(|id| format!("/tickets/{id}")).collect::<Vec<_>>());
}

#[tokio::test]
async fn progress_reaches_a_waiting_client_the_console_and_the_command_line() {
    let (provider, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Label", json!([for_each(60, &["label"], 60), label()])).await;
    let run = mcp.start("Label").await;
    let mut requests = take(&provider, 60).await;
    requests.sort_by_key(|request| request.task() == "7");
    requests.pop().unwrap().respond((StatusCode::BAD_REQUEST, "Too rude."));
    requests.drain(..9).for_each(|request| request.say("done"));
    until_done(&mcp, &run, 9).await;

    let arguments = json!({"run_id": run["run_id"], "wait_seconds": 60});
    let params = json!({"name": "get_run", "arguments": arguments, "_meta": {"progressToken": "mine"}});
    let waiting = server.post(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}));
    let mut stream = waiting.header("accept", "application/json, text/event-stream").send().await.unwrap();
    let mut events = String::new();
    while !events.contains("9 done, 1 failed, 50 left") {
        events += std::str::from_utf8(&stream.chunk().await.unwrap().unwrap()).unwrap();
    }
    assert_says(&events, "\"total\":60");

    let run_id = run["run_id"].as_str().unwrap();
    let card = words_in(&Visitor::operator(&server).await.read(&format!("/runs/{run_id}")).await, "#progress");
    for words in ["9 done, 1 failed, 50 left", "index 7", "Too rude."] {
        assert_says(&card, words);
    }

    requests.into_iter().for_each(|request| request.say("done"));
    mcp.settled(&run).await;
    let followed = Output::of(&mut server.command(&["run", "--resume", run_id]), "");
    for words in ["59 done, 1 failed, 0 left", "index 7", "Too rude."] {
        assert_says(&followed.stderr, words);
    }
    assert!(followed.code == 0 && followed.stderr.lines().count() < 10, "{}", followed.stderr);
}

#[tokio::test]
async fn results_past_the_states_limit_are_read_after_a_restart_and_a_long_history_is_shown_in_pages() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    let steps = json!([
        {"id": "each", "type": "loop", "loop_over": "[0] * 4000", "loop_step_ids": ["ticket"], "concurrency": 8, "next_step_id": "ask"},
        {"id": "ticket", "type": "print", "print_content": format!("{}{{{{ state.loop_index }}}}", "x".repeat(2_500)), "output_key": "ticket"},
        {"id": "ask", "type": "human", "human_prompt": "Go on?", "next_step_id": "last"},
        {"id": "last", "type": "switch", "switch_expression": "state.ticket[-1].result[-4:]", "output_key": "last"},
    ]);
    mcp.create("Large", steps).await;
    let run = mcp.start("Large").await;
    let paused = mcp.call("get_run", json!({"run_id": run["run_id"], "wait_seconds": 120})).await;
    let mcp = server.kill_and_restart().await;
    assert_eq!(mcp.answer(&paused, json!("yes")).await["response"], "3999");
    assert!(mcp.settled(&run).await.to_string().len() < 50_000);

    let visitor = Visitor::operator(&server).await;
    let page = visitor.read(&format!("/runs/{}?cursor=3900", run["run_id"].as_str().unwrap())).await;
    assert_says(words_in(&page, ".entry"), "pass 3901");
}

#[tokio::test]
async fn what_cannot_work_is_refused_and_no_plain_retry_is_offered() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let add = json!({"id": "add", "type": "transform", "transform_code": "result = (state.sum or 0) + 1", "output_key": "sum"});
    let summing = json!({"name": "Sum", "steps": [for_each(3, &["add"], 2), add]});
    let refusal = mcp.raw("create_orchestration", summing).await.structured_content.unwrap();
    assert_says(&refusal["error"]["message"], "Set `concurrency` to 1");

    let steps = json!([{"id": "each", "type": "loop", "loop_over": "state.items", "loop_step_ids": ["label"]}, {"id": "label", "type": "print", "print_content": "x"}]);
    mcp.create("Many", steps).await;
    let inputs = json!({"items": vec![0; 100_001]});
    let run = mcp.call("run_orchestration", json!({"orchestration_id": "Many", "inputs": inputs})).await;
    assert_says(&run["error"]["message"], "limit of 100000, so none was begun");
    assert_eq!(run["error"]["is_final"], true);
    assert_says(&run["next"], "it would fail in the same way again");
}

#[tokio::test]
async fn the_consoles_form_sets_both_fields() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let looping = json!({"id": "each", "type": "loop", "loop_over": "[1]", "loop_step_ids": ["label"]});
    mcp.create("Label", json!([looping, label()])).await;
    let read = async || mcp.call("get_orchestration", json!({"orchestration_id": "Label"})).await;
    let path = format!("/workflows/{}/step?id=each", read().await["id"].as_str().unwrap());
    let visitor = Visitor::operator(&server).await;
    assert_says(words_in(&visitor.read(&path).await, "select[name*=on_item_error] [value=continue]"), "Go on");
    let typed = [("text/step/concurrency/text", "25"), ("text/step/on_item_error/text", "continue")];
    visitor.edit(&path, &typed).await;
    let saved = read().await["steps"][0].take();
    assert_eq!((&saved["concurrency"], &saved["on_item_error"]), (&json!(25), &json!("continue")));
}

#[tokio::test]
async fn the_example_labels_each_ticket() {
    let server = Server::start().await;
    let imported = server.cli(&["import", concat!(env!("CARGO_MANIFEST_DIR"), "/examples/bulk.bundle.json")]);
    assert!(!imported.contains("warning"), "{imported}");
    let mcp = server.mcp().await;
    let inputs = json!({"tickets": ["Charged twice.", "It crashes."]});
    let mut run = mcp.call("run_orchestration", json!({"orchestration_id": "Label tickets", "inputs": inputs})).await;
    assert_eq!(run["questions"].as_array().unwrap().len(), 2);
    for answer in [json!({"label": "billing"}), json!("unsure"), json!("still unsure")] {
        run = mcp.answer(&run, answer).await;
    }
    let response: Value = serde_json::from_str(run["response"].as_str().unwrap()).unwrap();
    assert_eq!(response["labels"], json!([{"ticket": "Charged twice.", "label": "billing"}]));
    assert_eq!(response["failed"][0]["index"], 1);
}

#[tokio::test]
async fn the_item_that_fails_a_run_is_counted() {
    let server = Server::start().await;
    let divide = json!({"id": "divide", "type": "transform", "transform_code": "result = 1 / (state.loop_index - 1)"});
    let mut looping = for_each(3, &["divide"], 1);
    looping["on_item_error"] = "fail".into();
    server.mcp().await.create("Divide", json!([looping, divide])).await;
    let failed = Output::of(&mut server.command(&["run", "Divide"]), "");
    assert_eq!(failed.code, 1);
    assert_says(failed.stderr, "1 done, 1 failed, 1 left");
}
