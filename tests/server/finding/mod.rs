//! Finding runs by their words and dates.

mod erasing;
mod index;

use reqwest::Method;
use serde_json::{Value, json};

use crate::console::{Visitor, words_in};
use crate::support::{Mcp, Output, Provider, Server, approval, assert_says, each, llm, say};

/// A search that finds this many new runs indexes them first.
const ENOUGH_TO_INDEX: usize = 17;

async fn start(mcp: &Mcp, workflow: &str, message: &str) -> Value {
    mcp.call("run_orchestration", json!({"orchestration_id": workflow, "message": message})).await
}

/// The ids of all the runs that fit, from every page.
async fn listed(mcp: &Mcp, mut arguments: Value) -> Vec<Value> {
    let mut ids = Vec::new();
    loop {
        let mut page = mcp.call("list_runs", arguments.clone()).await;
        ids.extend(each(&page["runs"], "run_id").into_iter().map(Value::from));
        arguments["cursor"] = page["next_cursor"].take();
        if arguments["cursor"].is_null() {
            return ids;
        }
    }
}

pub async fn assert_finds(mcp: &Mcp, query: &str, runs: &[&Value]) {
    let expected: Vec<_> = runs.iter().map(|run| run["run_id"].clone()).collect();
    assert_eq!(listed(mcp, json!({"query": query})).await, expected, "{query}");
}

/// Gets all the runs so far into a segment.
pub async fn index_all(mcp: &Mcp) {
    let filler = mcp.create(&synapse_base::ids::new_id("Filler"), json!([say("filler", None)])).await;
    for _ in 0..ENOUGH_TO_INDEX {
        mcp.start(filler["id"].as_str().unwrap()).await;
    }
    assert_finds(mcp, "zeppelin", &[]).await;
}

#[tokio::test]
async fn a_run_is_found_by_its_message_inputs_and_response_and_by_nothing_else() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let steps = json!([
        {"id": "replace", "type": "print", "print_content": "interim", "output_key": "vendor", "next_step_id": "end"},
        {"id": "end", "type": "print", "print_content": "Posted as JE-{{ state.entry }}", "output_key": "posted"},
    ]);
    mcp.create("Post", steps).await;
    let post = async |message: &str, inputs: Value| {
        mcp.call("run_orchestration", json!({"orchestration_id": "Post", "message": message, "inputs": inputs})).await
    };
    let lines = json!([{"to": "ana.lopez@example.com", "amount": 1250.5}]);
    let first = post("Pay INV-2027-0042", json!({"vendor": "Müller GmbH", "entry": 71, "lines": lines})).await;
    let second = post("支付发票 INV-2027-0043", json!({"vendor": "ООО Ромашка", "entry": 72})).await;
    let from_a_sender = post(r#"{"note": "Ship to\nK\u00f6ln"}"#, json!({"entry": 73})).await;
    let padded = |word: &str, times: usize| format!("{}{word}", "and so on ".repeat(times));
    let long = post(&padded("aardvark", 300), json!({"entry": 74})).await;
    let huge = post("", json!({"vendor": padded("quagga", 8_000), "entry": padded("okapi", 8_000)})).await;

    for _ in ["read one by one", "indexed"] {
        for query in ["inv-2027-0042", "MULLER", "Ana.Lopez@example.com", "1250.5", "je-71", "pay gmbh JE71"] {
            assert_finds(&mcp, query, &[&first]).await;
        }
        assert_finds(&mcp, "INV-2027", &[&second, &first]).await;
        assert_finds(&mcp, "发票 ромашка", &[&second]).await;
        assert_finds(&mcp, "köln", &[&from_a_sender]).await;
        assert_finds(&mcp, "aardvark", &[&long]).await;
        assert_finds(&mcp, "quagga okapi posted", &[&huge]).await;
        for query in ["interim", "vendor", "INV-0042", "müller ромашка", "lopez@ana.com"] {
            assert_finds(&mcp, query, &[]).await;
        }
        index_all(&mcp).await;
    }
    assert_finds(&server.mcp_in_new_workspace("other", &[]).await, "müller", &[]).await;

    let rows = mcp.call("list_runs", json!({"orchestration_id": "Post", "query": " "})).await;
    let messages = each(&rows["runs"], "message");
    assert_eq!(messages[..2], ["", &padded("…", 10)]);
    assert_eq!(messages[4], "Pay INV-2027-0042");
}

#[tokio::test]
async fn dates_include_both_ends_and_bad_arguments_say_what_to_write() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Note", json!([say("note", None)])).await;
    let mut runs = Vec::new();
    for _ in 0..3 {
        runs.push(start(&mcp, "Note", "hello").await);
        tokio::time::sleep(std::time::Duration::from_millis(2)).await;
    }
    let time = |position: usize| runs[position]["started_at"].as_str().unwrap();
    for (since, until, expected) in [
        (time(1), "", [2, 1].as_slice()),
        ("", time(1), &[1, 0]),
        (time(1), time(1), &[1]),
        (&time(0)[..10], &time(2)[..10], &[2, 1, 0]),
        ("yesterday", "today", &[2, 1, 0]),
        ("1h", "9999-12-31", &[2, 1, 0]),
        ("", "1 hour ago", &[]),
        ("2999-01-01", "", &[]),
    ] {
        let expected: Vec<_> = expected.iter().map(|position| runs[*position]["run_id"].clone()).collect();
        for query in ["", "hello"] {
            let arguments = json!({"query": query, "since": since, "until": until, "limit": 2});
            assert_eq!(listed(&mcp, arguments.clone()).await, expected, "{arguments}");
        }
    }

    for (arguments, code, words) in [
        (json!({"until": "3/4/2027"}), "invalid_arguments", "`until` is `3/4/2027`, which is no clear day"),
        (json!({"since": "today", "until": "3d"}), "invalid_arguments", "`since` is after `until`"),
        (json!({"query": "%"}), "invalid_arguments", "has no word or number"),
        (json!({"query": "a ".repeat(1_001)}), "limit_exceeded", "2000 characters"),
    ] {
        assert_says(mcp.refused("list_runs", arguments, code).await, words);
    }
}

#[tokio::test]
async fn rest_the_command_line_and_the_console_find_runs_too() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Ask", json!([approval("ask", None)])).await;
    let wanted = start(&mcp, "Ask", "Pay <b>Acme</b>\n4711").await;
    start(&mcp, "Ask", "Pay Globex").await;

    let request = server.http(Method::GET, "/api/v1/orchestrations/runs?query=4711&since=7d").bearer_auth(&server.key);
    let rows: Value = request.send().await.unwrap().json().await.unwrap();
    assert_eq!(each(&rows, "message"), ["Pay <b>Acme</b>\n4711"]);

    let table = server.cli(&["runs", "pay", "ACME", "--of", "Ask", "--status", "paused", "--since", "yesterday"]);
    let [_titles, row] = table.lines().collect::<Vec<_>>()[..] else { panic!("{table}") };
    assert!(row.starts_with(wanted["run_id"].as_str().unwrap()) && row.ends_with("Pay <b>Acme</b> 4711"), "{row}");
    let newest = Output::of(&mut server.command(&["runs", "--limit", "1"]), "");
    assert!(newest.stdout.contains("Globex") && newest.stderr.contains("There are more"), "{newest:?}");

    let visitor = Visitor::operator(&server).await;
    let rows = words_in(&visitor.read("/runs?query=acme&since=2020-01-01&until=").await, "ul.rows");
    assert!(rows.contains("Pay <b>Acme</b>") && !rows.contains("Globex"), "{rows}");
    assert_says(visitor.read("/runs?query=acme&until=2020-01-01").await, "No run fits");
}

#[tokio::test]
async fn a_client_fires_a_schedule_and_reads_what_its_workflow_cost() {
    let (model, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Digest", json!([llm("write", None)])).await;
    let schedule = json!({"name": "Daily", "target_id": "Digest", "interval_value": 1, "interval_unit": "days",
                          "prompt": "Sum up Tuesday"});
    mcp.call("create_schedule", schedule).await;
    let run = server.mcp_as("runner").await.call("run_schedule", json!({"schedule_id": "Daily"})).await;
    let request = model.next().await;
    assert_finds(&mcp, "tuesday", &[&run]).await;
    request.say("All quiet");
    mcp.settled(&run).await;
    assert_finds(&mcp, "tuesday quiet", &[&run]).await;

    let usage = server.mcp_as("viewer").await.call("get_usage", json!({"days": 366})).await;
    assert_eq!((&usage["by_workflow"][0]["name"], &usage["by_workflow"][0]["calls"]), (&json!("Digest"), &json!(1)));
}
