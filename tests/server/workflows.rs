//! Building workflows, and offering them as tools.

use futures::future::join_all;
use serde_json::json;

use crate::support::{Server, assert_says, each, say};

#[tokio::test]
async fn a_workflow_is_built_step_by_step() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let draft = mcp.create("Draft", json!([say("a", Some("b"))])).await;
    assert_says(&draft["warnings"], "leads to `b`");
    let id = &draft["id"];
    assert_says(
        mcp.refused("run_orchestration", json!({"orchestration_id": id}), "not_runnable").await,
        "leads to `b`",
    );

    let added =
        mcp.call("add_steps", json!({"orchestration_id": id, "steps": [say("b", Some("c")), say("c", None)]})).await;
    assert_eq!((&added["version"], &added["warnings"]), (&json!(2), &json!([])));
    assert_eq!(mcp.run("Draft").await["response"], "c");

    let patch = json!({"print_content": "changed", "next_step_id": null});
    mcp.call("update_step", json!({"orchestration_id": id, "step_id": "b", "patch": patch})).await;
    for step in ["c", "a"] {
        mcp.call("remove_step", json!({"orchestration_id": id, "step_id": step})).await;
    }
    mcp.call("update_orchestration", json!({"orchestration_id": id, "id": id, "name": "Done", "max_run_usd": 1})).await;
    mcp.call("update_orchestration", json!({"orchestration_id": id, "unset": ["max_run_usd"]})).await;
    let step = json!({"id": "b", "type": "print", "print_content": "changed", "output_key": "b"});
    let expected = json!({"id": id, "version": 7, "live_version": 7, "name": "Done", "description": "", "offer_to_mcp": false, "entry_step_id": "b", "state_schema": {}, "steps": [step]});
    assert_eq!(mcp.call("get_orchestration", json!({"orchestration_id": "Done"})).await, expected);
    assert_eq!(mcp.call("get_orchestration", json!({"orchestration_id": id, "version": 1})).await["name"], "Draft");
}

#[tokio::test]
async fn a_refused_edit_saves_nothing() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("One", json!([say("a", None)])).await;
    mcp.create("Two", json!([])).await;
    let before = mcp.call("get_orchestration", json!({"orchestration_id": "One"})).await;
    let broken = json!([say("fine", None), {"id": "x", "type": "nope"}, {"id": "y", "type": "transform", "transform_code": "x = 1\nif x"}]);
    let message =
        mcp.refused("add_steps", json!({"orchestration_id": "One", "steps": broken}), "invalid_workflow").await;
    assert_says(&message, "Step `x`: `nope` is not a type");
    assert_says(&message, "Step `y`: in `transform_code`, line 2");
    for (tool, mut arguments, code) in [
        ("add_steps", json!({"steps": [say("a", None)]}), "invalid_workflow"),
        ("update_step", json!({"step_id": "a", "patch": {"colour": "red"}}), "invalid_workflow"),
        ("update_step", json!({"step_id": "a", "patch": {"id": "b"}}), "invalid_arguments"),
        ("remove_step", json!({"step_id": "z"}), "not_found"),
        ("update_orchestration", json!({"name": "Two"}), "name_taken"),
        ("update_orchestration", json!({"name": " "}), "invalid_workflow"),
        ("update_orchestration", json!({"description": "x", "expected_version": 2}), "version_conflict"),
    ] {
        arguments["orchestration_id"] = "One".into();
        mcp.refused(tool, arguments, code).await;
    }
    assert_eq!(mcp.call("get_orchestration", json!({"orchestration_id": "One"})).await, before);
    assert_eq!(server.cli_json(&["call", "list_audit_log"])["items"].as_array().unwrap().len(), 2);
}

#[tokio::test]
async fn edits_at_once_are_all_kept() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let creations = join_all((0..6).map(|_| mcp.raw("create_orchestration", json!({"name": "Shared"})))).await;
    assert_eq!(creations.iter().filter(|result| result.is_error == Some(false)).count(), 1);
    join_all(
        (0..12).map(|n| {
            mcp.call("add_steps", json!({"orchestration_id": "Shared", "steps": [say(&format!("s{n}"), None)]}))
        }),
    )
    .await;
    let workflow = mcp.call("get_orchestration", json!({"orchestration_id": "Shared"})).await;
    assert_eq!((workflow["steps"].as_array().unwrap().len(), &workflow["version"]), (12, &json!(13)));
}

#[tokio::test]
async fn an_offered_workflow_gets_a_stable_tool_name_of_its_own() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let mut tools = Vec::new();
    let long = "A very long name that goes on and on and on, ";
    for name in [
        "Weekly client summary",
        "weekly-client summary!",
        "Größe 北京",
        "Orchestration",
        "!!!",
        &format!("{long}1"),
        &format!("{long}2"),
    ] {
        let step = json!({"id": "a", "type": "print", "print_content": name, "output_key": "a"});
        let created =
            mcp.call("create_orchestration", json!({"name": name, "steps": [step], "offer_to_mcp": true})).await;
        let tool = created["tool"].as_str().unwrap().to_owned();
        assert!(
            tool.len() <= 40 && tool.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_')),
            "{tool}"
        );
        assert_eq!(mcp.call(&tool, json!({})).await["response"], name);
        tools.push(tool);
    }
    assert_eq!((tools[0].as_str(), tools[2].as_str()), ("run_weekly_client_summary", "run_grosse_bei_jing"));

    mcp.call(
        "update_orchestration",
        json!({"orchestration_id": "Weekly client summary", "name": "Old", "offer_to_mcp": false}),
    )
    .await;
    let edited = mcp
        .call("update_orchestration", json!({"orchestration_id": "weekly-client summary!", "description": "x"}))
        .await;
    assert_eq!(edited["tool"], tools[1]);
    assert!(!each(&mcp.tools().await, "name").contains(&"run_old"));
    mcp.refused("run_old", json!({}), "not_found").await;
}

#[tokio::test]
async fn many_offered_workflows_are_listed_in_pages_that_a_client_takes() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    for n in 0..60 {
        let description = "Does much. ".repeat(500);
        mcp.call(
            "create_orchestration",
            json!({"name": format!("Job {n}"), "description": description, "offer_to_mcp": true}),
        )
        .await;
    }
    let first = mcp.0.list_tools(None).await.unwrap();
    assert!(first.next_cursor.is_some() && json!(first).to_string().len() < 50_000);
    assert_eq!(each(&mcp.tools().await, "name").iter().filter(|name| name.starts_with("run_job_")).count(), 60);
}

#[tokio::test]
async fn an_approval_that_would_be_passed_over_or_misread_keeps_a_workflow_from_running() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let ask = json!({"id": "ask", "type": "human", "approval": true, "output_key": "ask", "next_step_id": "check"});
    let check = |condition| json!({"id": "check", "type": "if_else", "if_condition": condition});
    let each = json!({"id": "each", "type": "loop", "loop_step_ids": ["draft", "check"]});
    for (name, steps, words) in [
        ("Whole", json!([ask, check("state.ask")]), "true even after a no"),
        ("Unlisted", json!([each, say("draft", Some("ask")), ask, check("True")]), "nobody would be asked"),
    ] {
        mcp.create(name, steps).await;
        assert_says(mcp.refused("run_orchestration", json!({"orchestration_id": name}), "not_runnable").await, words);
    }
    mcp.create("Careful", json!([ask, check("state.ask and state.ask.approve")])).await;
    assert_eq!(mcp.run("Careful").await["status"], "paused");
}

#[tokio::test]
async fn a_switch_on_a_boolean_takes_either_spelling() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let pick = json!({"id": "pick", "type": "switch", "switch_expression": "1 < 2", "switch_cases": {"true": "yes"}, "switch_default_step_id": "no"});
    mcp.create("Pick", json!([pick, say("yes", None), say("no", None)])).await;
    assert_eq!(mcp.run("Pick").await["response"], "yes");
}

#[tokio::test]
async fn an_offered_workflow_has_its_own_words_and_only_its_inputs() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let schema = json!({
        "city": {"type": "str", "description": "Where."}, "bare": {"type": "str"},
        "a": {"type": "str", "description": "A step writes it."}, "needed": {"type": "str", "required": true},
    });
    let steps = json!([say("a", None)]);
    let workflow = json!({"name": "Greet", "description": "Greets a client.", "steps": steps, "state_schema": schema, "offer_to_mcp": true});
    mcp.call("create_orchestration", workflow).await;
    let tools = mcp.tools().await;
    let tool = tools.as_array().unwrap().last().unwrap();
    assert_says(&tool["description"], "Greets a client.");
    let arguments: Vec<_> = tool["inputSchema"]["properties"].as_object().unwrap().keys().collect();
    assert_eq!(arguments, ["message", "city", "needed", "wait_seconds", "idempotency_key"]);
}
