//! An import takes whatever an export writes.

use reqwest::Method;
use serde_json::{Value, json};
use synapse_base::limits::{AGENT_BYTES, BUNDLE_VALUES, JSON_DEPTH, REQUEST_BYTES, WORKFLOW_BYTES};

use super::{call, counting_statements};
use crate::console::Visitor;
use crate::support::{Output, Server, assert_says, each, say};

async fn import(server: &Server, list: &str, entries: Value) -> Value {
    call(server, "import_bundle", json!({"bundle": {"synapse_export": true, list: entries}})).await
}

fn import_by_command(server: &Server, text: &str) -> String {
    let path = server.file("bundle.json");
    std::fs::write(&path, text).unwrap();
    server.cli(&["import", &path])
}

#[tokio::test]
async fn a_bundle_that_is_larger_than_a_request_goes_in_by_every_way() {
    let server = Server::start().await;
    let step = |n: usize| {
        let next = (n < 9).then(|| format!("s{}", n + 1));
        json!({"id": format!("s{n}"), "type": "print", "print_content": "A \"word\", [é]. ".repeat(25), "next_step_id": next})
    };
    let workflow = |n: usize| json!({"name": format!("Flow {n}"), "steps": (0..10).map(step).collect::<Value>()});
    import(&server, "orchestrations", (0..1_000).map(workflow).collect()).await;
    let text = server.cli(&["export"]);
    let bundle: Value = serde_json::from_str(&text).unwrap();
    let least_bytes = bundle.to_string().len();
    assert!(least_bytes > REQUEST_BYTES);
    assert!(text.len() < least_bytes * 105 / 100, "{} bytes for {least_bytes}", text.len());

    let other = Server::start().await;
    assert_eq!(import_by_command(&other, &text).matches("Imported Flow").count(), 1_000);
    assert_eq!(other.cli_json(&["export"])["orchestrations"], bundle["orchestrations"]);

    let request = json!({"bundle": bundle, "selected_orchestration_ids": each(&bundle["orchestrations"], "id")});
    let response = other.http(Method::POST, "/api/import").bearer_auth(&other.key).json(&request).send().await.unwrap();
    let reply: Value = response.json().await.unwrap();
    assert_eq!(each(&reply["results"]["orchestrations"], "name").len(), 1_000);

    let third = Server::start().await;
    let visitor = Visitor::operator(&third).await;
    visitor.send("/workflows", "import_bundle", &[("json/bundle", &text)]).await.error_for_status().unwrap();
    assert_eq!(third.cli_json(&["export"])["orchestrations"], bundle["orchestrations"]);

    let viewer = server.cli(&["keys", "create", "--name", "viewer", "--role", "viewer"]);
    assert_eq!(server.operation(viewer.trim(), "import_bundle", json!({"bundle": bundle})).await.0, 413);
}

#[tokio::test]
async fn the_statements_grow_no_faster_than_the_bundle_however_its_entries_name_each_other() {
    let server = Server::start().await;
    let link = |n: usize| json!({"name": format!("Link {n}"), "steps": [{"id": "next", "type": "workflow", "workflow_id": format!("Link {}", n + 1)}]});
    let (imported, statements) =
        counting_statements(&server, import(&server, "orchestrations", (0..300).map(link).collect())).await;
    assert!(statements < 300 * 25, "{statements}");
    assert_says(&imported["orchestrations"][299]["warnings"], "`Link 300`, which does not exist");

    let agent =
        |n: usize| json!({"name": format!("Agent {n}"), "type": if n < 150 { "delegate" } else { "conversational" }});
    let (_, statements) = counting_statements(&server, import(&server, "agents", (0..300).map(agent).collect())).await;
    assert!(statements < 300 * 25, "{statements}");
    let export = call(&server, "export_bundle", json!({"orchestration_ids": ["Agent 0"]}));
    let (bundle, statements) = counting_statements(&server, export).await;
    assert_eq!(each(&bundle["agents"], "name").len(), 300);
    assert!(statements < 50, "{statements}");
}

#[tokio::test]
async fn definitions_that_are_at_their_limits_come_back() {
    let server = Server::start().await;
    let mut long = json!({"name": "Long", "description": "", "entry_step_id": "a", "steps": [say("a", None)]});
    long["description"] = "x".repeat(WORKFLOW_BYTES - long.to_string().len()).into();
    call(&server, "create_orchestration", long).await;
    let mut wordy = json!({"name": "Wordy", "system_prompt": ""});
    wordy["system_prompt"] = "x".repeat(AGENT_BYTES - wordy.to_string().len()).into();
    call(&server, "create_agent", wordy).await;
    let nested = (1..JSON_DEPTH).fold(json!(1), |inner, _| json!({"a": inner}));
    call(&server, "create_orchestration", json!({"name": "Deep", "steps": [say("a", None)], "trigger": nested})).await;

    let imported = import_by_command(&Server::start().await, &server.cli(&["export"]));
    assert_eq!(imported.matches("Imported").count(), 3);
}

#[tokio::test]
async fn a_bundle_past_the_limit_is_neither_written_nor_read() {
    let server = Server::start().await;
    for name in ["One", "Two"] {
        let workflow = json!({"name": name, "steps": [say("a", None)], "trigger": vec![0; BUNDLE_VALUES / 2]});
        call(&server, "create_orchestration", workflow).await;
    }
    assert_says(Output::of(&mut server.command(&["export"]), "").stderr, "Export it in parts");
    assert_says(import_by_command(&server, &server.cli(&["export", "One"])), "Imported One");

    let dense = json!({"bundle": {"synapse_export": true, "numbers": vec![0; 2 * BUNDLE_VALUES]}});
    let (status, refusal) = server.operation(&server.key, "import_bundle", dense).await;
    assert_eq!(status, 413);
    assert_says(refusal, "Import it in parts");
}
