//! Synapse AI.

use serde_json::{Value, json};

use super::{NO, Visitor, YES, form_in, location, words_in};
use crate::rest::{get, request};
use crate::support::{Provider, Server, assert_says, eventually, say};

async fn proposal(visitor: &Visitor<'_>, chat: &str) -> String {
    eventually(async || Some(visitor.read(chat).await).filter(|page| page.contains("Do not save"))).await
}

async fn names(server: &Server) -> Value {
    get(server, "/orchestrations").await.as_array().unwrap().iter().map(|workflow| workflow["name"].clone()).collect()
}

#[tokio::test]
async fn it_corrects_its_own_faults_and_saves_only_on_a_yes() {
    let (model, server) = Provider::with_server().await;
    let builder = Visitor::with_role(&server, "builder").await;
    let chat = location(&builder.send("/ai", "ask_assistant", &[("message", "Greet people")]).await);
    let request = model.next().await;
    assert!(
        request.tools().contains(&"list_tools")
            && request.tools().iter().all(|tool| !["delete", "run_", "answer", "forget", "add_doc"]
                .iter()
                .any(|verb| tool.starts_with(verb)))
    );
    request.call(&[("create_orchestration", json!({"name": "Greet", "steps": [{"id": "a", "type": "prnt"}]}))]);
    let request = model.next().await;
    assert_says(&request.results()[0]["error"], "Did you mean `print`?");
    request.call(&[("create_orchestration", json!({"name": "Greet", "steps": [say("hello", None)]}))]);

    assert_says(words_in(&proposal(&builder, &chat).await, ".question svg"), "hello");
    assert_eq!(names(&server).await, json!([]));
    builder.send(&chat, "answer_run", &[YES]).await;
    let mut edit = json!({"orchestration_id": "Greet", "step_id": "hello", "patch": {"print_content": "bye"}});
    model.next().await.call(&[("update_step", edit.clone())]);
    let told = model.next().await;
    assert_says(&told.body, "Give `expected_version`");
    edit["expected_version"] = 1.into();
    told.call(&[("update_step", edit)]);
    let page = proposal(&builder, &chat).await;
    assert_eq!((words_in(&page, "del"), words_in(&page, "ins")), ("hello".into(), "bye".into()));
    builder.send(&chat, "answer_run", &[NO, ("text/answer/reason", "Keep it")]).await;
    assert_says(&model.next().await.results()[0], "Keep it");

    let log = &server.cli_json(&["call", "list_audit_log"])["items"][0];
    assert_eq!(
        (&log["action"], &log["actor"]["name"], &log["metadata"]["via"]),
        (&json!("create_orchestration"), &json!("builder"), &json!("console"))
    );
    assert_eq!(server.cli_json(&["call", "get_orchestration", r#"{"orchestration_id": "Greet"}"#])["version"], 1);
}

#[tokio::test]
async fn it_is_served_to_nobody_else_and_loses_its_rights_with_its_person() {
    let (model, server) = Provider::with_server().await;
    let builder = Visitor::with_role(&server, "builder").await;
    let mcp = server.mcp().await;
    let chat = location(&builder.send("/ai", "ask_assistant", &[("message", "Greet people")]).await);
    model.next().await.call(&[("create_orchestration", json!({"name": "Greet"}))]);
    let (_, fields) = form_in(&proposal(&builder, &chat).await, "form[action='/do/answer_run']");
    let run_id: Value =
        serde_json::from_str(&fields.iter().find(|(name, _)| name == "json/run_id").unwrap().1).unwrap();
    let session_id = chat.trim_start_matches("/ai/");
    // Nothing in the id tells this run from any other, so only its kind can keep it private.
    assert!(run_id.as_str().unwrap().starts_with("run_"), "{run_id}");
    let export = server.cli(&["workspaces", "export", "default"]);
    for private in [run_id.as_str().unwrap(), session_id, "Greet people"] {
        assert!(!export.contains(private), "{export}");
    }

    for (tool, list) in [
        ("list_runs", "runs"),
        ("list_waiting", "items"),
        ("list_agents", "agents"),
        ("list_orchestrations", "orchestrations"),
    ] {
        assert_eq!(mcp.call(tool, json!({})).await[list], json!([]));
    }
    assert_eq!(mcp.call("list_waiting", json!({"cursor": "a:0"})).await["items"], json!([]));
    for (tool, arguments) in [
        ("get_run", json!({"run_id": run_id})),
        ("answer_run", json!({"run_id": run_id, "answer": "yes"})),
        ("cancel_run", json!({"run_id": run_id})),
        ("retry_run", json!({"run_id": run_id})),
        ("answer_tool_approval", json!({"session_id": session_id, "approve": true})),
        ("chat_with_agent", json!({"session_id": session_id, "message": "Hello"})),
        ("chat_with_agent", json!({"agent": "Synapse AI", "message": "Hello"})),
        ("ask_assistant", json!({"message": "Hello"})),
    ] {
        mcp.refused(tool, arguments, "not_found").await;
    }
    for path in
        ["", "/events", "/events/stream"].map(|end| format!("/orchestrations/runs/{}{end}", run_id.as_str().unwrap()))
    {
        assert_eq!(request(&server, reqwest::Method::GET, &path, Value::Null).await.status(), 404);
    }
    assert_eq!(Visitor::operator(&server).await.get(&chat).await.status(), 404);
    assert_eq!(mcp.call("list_runs", json!({"query": "Greet people"})).await, json!({"runs": []}));
    mcp.call("create_agent", json!({"name": "Synapse AI"})).await;
    mcp.refused("update_agent", json!({"agent_id": "Synapse AI", "system": true}), "invalid_arguments").await;

    builder.send(&chat, "answer_run", &[NO]).await;
    let request = model.next().await;
    server.cli(&["keys", "revoke", "builder"]);
    request.call(&[("list_agents", json!({}))]);
    assert_says(&model.next().await.results()[0]["error"], "no access any more");
    assert_eq!(names(&server).await, json!([]));
}
