//! Import and export.

use serde_json::{Value, json};

use crate::support::{Output, Server, assert_says, each, say};

const FIVE_STEPS: &str = include_str!("../../benches/five-steps.json");

fn import(server: &Server, bytes: impl AsRef<[u8]>) -> Output {
    let path = server.file("bundle.json");
    std::fs::write(&path, bytes).unwrap();
    Output::of(&mut server.command(&["import", &path]), "")
}

fn bundle(workflows: Value) -> String {
    json!({"synapse_export": true, "orchestrations": workflows}).to_string()
}

#[tokio::test]
async fn a_bundle_is_the_same_however_it_was_saved_and_comes_out_as_it_went_in() {
    let server = Server::start().await;
    let utf16: Vec<u8> = format!("\u{feff}{FIVE_STEPS}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [FIVE_STEPS.into(), format!("\u{feff}{}", FIVE_STEPS.replace('\n', "\r\n")).into_bytes(), utf16] {
        assert_eq!(import(&server, bytes).stdout, "Imported Five steps (orch_five_steps, version 1)\n");
    }
    assert_eq!(server.mcp().await.run("Five steps").await["response"], "gold");

    let original: Value = serde_json::from_str(FIVE_STEPS).unwrap();
    let exported = server.cli_json(&["export"]);
    for (field, value) in
        original["orchestrations"][0].as_object().unwrap().iter().filter(|(_, value)| **value != json!({}))
    {
        assert_eq!(&exported["orchestrations"][0][field], value);
    }
}

#[tokio::test]
async fn an_export_brings_its_children_and_runs_on_another_server() {
    let here = Server::start().await;
    let there = Server::start().await;
    let mcp = here.mcp().await;
    mcp.create("Child", json!([say("a", None)])).await;
    mcp.create("Unrelated", json!([])).await;
    mcp.create("Parent", json!([{"id": "c", "type": "workflow", "workflow_id": "Child", "output_key": "c"}])).await;
    let exported = here.cli_json(&["export", "Parent"]);
    assert_eq!(each(&exported["orchestrations"], "name"), ["Parent", "Child"]);
    assert!(!import(&there, exported.to_string()).stdout.contains("warning"));
    assert_eq!(there.mcp().await.run("Parent").await["response"], "a");
}

#[tokio::test]
async fn a_broken_bundle_is_refused_whole() {
    let server = Server::start().await;
    server.mcp().await.create("Taken", json!([])).await;
    let good = json!({"id": "good", "name": "Good", "steps": [say("a", None)]});
    for (file, words) in [
        (
            bundle(json!([good, {"name": "Bad", "steps": [{"id": "x", "type": "nope"}]}])),
            "Workflow `Bad`. Step `x`: `nope` is not a type",
        ),
        (bundle(json!([good, {"id": "other", "name": "Taken"}])), "The name `Taken` belongs to"),
        (bundle(json!([good, good])), "has its `id`"),
        (bundle(json!([good, 7])), "Workflow 2: it must be an object"),
        (good.to_string(), "not a bundle"),
        ("{\n\"synapse_export\": tru".into(), "line 2"),
    ] {
        let output = import(&server, file);
        assert_eq!(output.code, 1);
        assert_says(output.stderr, words);
    }
    assert_eq!(each(&server.cli_json(&["export"])["orchestrations"], "name"), ["Taken"]);
}

#[tokio::test]
async fn what_cannot_work_here_is_named_and_unknown_fields_are_ignored() {
    let server = Server::start().await;
    let steps = json!([
        {"id": "a", "type": "browser", "next_step_id": "b", "cache_ttl": 5},
        {"id": "b", "type": "llm", "model": "cli.claude", "next_step_id": "c"},
        {"id": "c", "type": "transform", "transform_code": "import pandas as pd"},
    ]);
    let workflow = json!({"name": "Old", "steps": steps, "rubric_id": "r"});
    let output = import(
        &server,
        json!({"synapse_export": true, "orchestrations": [workflow], "agents": [{"name": "Helper", "repos": ["r"], "x": 1}]}).to_string(),
    );
    let refusal =
        server.mcp().await.refused("run_orchestration", json!({"orchestration_id": "Old"}), "not_runnable").await;
    for words in ["browser steps", "`cli.claude`", "no module `pandas`"] {
        assert_says(&output.stdout, words);
        assert_says(&refusal, words);
    }
    assert_says(output.stdout, "this server has no `repos`");
}

#[tokio::test]
async fn agents_tools_skills_and_apps_come_out_as_they_went_in_but_for_secrets() {
    let server = Server::start().await;
    let agent = json!({"id": "a1", "name": "Clerk", "description": "", "type": "conversational", "system_prompt": "Be brief.",
        "tools": ["add", "crm__find"], "skills": ["tone"], "repos": [], "model": null, "avatar": "default"});
    let python = json!({"name": "add", "tool_type": "python", "description": "Adds.", "inputSchema": {}, "code": "print(1)", "generalName": "Add"});
    let mut file = json!({
        "synapse_export": true,
        "orchestrations": [{"id": "w", "name": "Flow", "steps": [{"id": "s", "type": "agent", "agent_id": "a1", "output_key": "r"}]}],
        "agents": [agent],
        "custom_tools": [python],
        "skills": [{"name": "tone", "description": "For letters.", "body": "Be kind."}],
        "mcp_servers": [
            {"name": "crm", "label": "CRM", "server_type": "remote", "url": "https://crm.test/mcp", "token": "a-real-token"},
            {"name": "files", "label": "", "server_type": "stdio", "command": "files", "args": ["-r"], "env": {"KEY": "a-real-key"}},
        ],
    });
    let output = import(&server, file.to_string()).stdout;
    assert_says(&output, "The app `files` is off");
    assert_says(&output, "In `Clerk`: It needs tools that do not exist: `crm__find`.");
    (file["mcp_servers"][0]["token"], file["mcp_servers"][1]["env"]["KEY"]) = ("xxxxxxxxx".into(), "".into());
    let exported = server.cli_json(&["export"]);
    for list in ["agents", "custom_tools", "skills", "mcp_servers"] {
        assert_eq!(exported[list], file[list]);
    }
    let part = server.cli_json(&["export", "Flow"]);
    assert_eq!(
        (&part["agents"], &part["skills"], each(&part["mcp_servers"], "name")),
        (&file["agents"], &file["skills"], vec!["crm"])
    );
}
