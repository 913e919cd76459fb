//! Exporting a workspace, and deleting it.

use serde_json::{Value, json};

use super::{PASSWORD, Team, exported, member};
use crate::console::Visitor;
use crate::support::{Output, Provider, Server, assert_says, each, eventually};

/// In all that a filled workspace holds.
pub const CONTENT: &str = "quokka";
const SECRET: &str = "a-variable-s-value";

/// A workspace with one of everything, and their ids under the names that arguments have.
pub async fn filled(server: &Server, model: &Provider, name: &str) -> (Team, Value) {
    let team = Team::new(server, name, "free").await;
    member(server, name, &format!("{name}-admin"), "admin").await;
    let made = async |operation, arguments, key: &str| team.call(server, operation, arguments).await[key].take();
    let steps = json!([{"id": "ask", "type": "human", "human_prompt": CONTENT}]);
    let workflow =
        made("create_orchestration", json!({"name": CONTENT, "steps": steps, "offer_to_mcp": true}), "id").await;
    let run = team.mcp.run(CONTENT).await;
    let agent = made("create_agent", json!({"name": "Helper", "system_prompt": CONTENT}), "id").await;
    let chat = json!({"agent": agent, "message": CONTENT});
    let (session, ()) =
        tokio::join!(made("chat_with_agent", chat, "session_id"), async { model.next().await.say(CONTENT) });
    let base = made("create_knowledge_base", json!({"name": "Base", "description": CONTENT}), "id").await;
    let document =
        made("add_document", json!({"kb": base, "name": "notes.md", "text": format!("A {CONTENT} at home.")}), "id")
            .await;
    let schedule = json!({"name": "Yearly", "target_id": workflow, "interval_value": 365, "interval_unit": "days", "prompt": CONTENT});
    let schedule = made("create_schedule", schedule, "id").await;
    let memory = json!({"document": format!("I keep a {CONTENT} at home."), "user_id": "someone"});
    let ingestion = made("create_memory", memory, "ingestion_id").await;
    let memories = eventually(async || {
        Some(made("get_ingestion", json!({"ingestion_id": ingestion}), "memory_ids").await)
            .filter(|ids| ids[0].is_string())
    })
    .await;
    made("set_variable", json!({"name": "theirs", "value": SECRET, "hosts": ["example.com"]}), "name").await;
    made("create_skill", json!({"name": "theirs", "description": CONTENT, "body": CONTENT}), "name").await;
    made("create_webhook", json!({"orchestration_id": workflow}), "path").await;
    team.mcp.call("log_exchange", json!({"user_id": "someone", "conversation_id": "talk", "user_message": format!("My {CONTENT} is at home."), "assistant_message": "Good."})).await;
    let erasure =
        made("erase_data", json!({"scope": "user", "user_id": "gone", "confirm": "gone"}), "deletion_id").await;
    let question = &run["human_input_required"]["id"];
    let ids = json!({
        "user_id": "someone", "conversation_id": "talk", "query": "home",
        "workspace": name, "email": format!("{name}-admin@example.com"), "key": made("list_keys", json!({}), "items").await[0]["id"],
        "orchestration_id": workflow, "orchestration_ids": [workflow], "target_id": workflow,
        "run_id": run["run_id"], "run_ids": [run["run_id"]], "question_id": question, "approval_id": question,
        "agent": agent, "agent_id": agent, "delegate_agent_ids": [agent], "session_id": session, "schedule_id": schedule,
        "kb": base, "kb_ids": [base], "document": document, "document_id": document,
        "scope": made("list_memory_scopes", json!({}), "items").await[0]["scope"],
        "deletion_id": erasure, "ingestion_id": ingestion, "memory_id": memories[0], "memory_ids": memories,
    });
    (team, ids)
}

#[tokio::test]
async fn an_export_has_everything_once_and_no_secret() {
    let (model, server) = Provider::with_server().await;
    let (team, _) = filled(&server, &model, "acme").await;
    server.cli(&["workspaces", "set", "acme", "--plan", "none"]);
    futures::future::join_all((0..60).map(|_| team.mcp.run(CONTENT))).await;
    server.mcp().await.create("The operator's", json!([])).await;

    let rows = exported(&server, "acme");
    let of = |table: &str| Value::from_iter(rows.iter().filter(|row| row["table"] == table).cloned());
    for table in [
        "workspace",
        "workflow_versions",
        "definitions",
        "schedules",
        "runs",
        "questions",
        "chat_turns",
        "memories",
        "passages",
        "audit_log",
    ] {
        assert_says(of(table), CONTENT);
    }
    let runs = of("runs");
    assert_eq!((each(&runs, "id").len(), std::collections::BTreeSet::from_iter(each(&runs, "id")).len()), (62, 62));
    assert_says(of("members"), "acme-admin@example.com");
    let all = json!(rows).to_string();
    assert!(["hash", "sealed", SECRET, &team.key, "operator's"].iter().all(|secret| !all.contains(secret)));

    let file = member(&server, "acme", "owner", "owner").await.read("/settings/export").await;
    assert_eq!(file.lines().filter(|line| line.starts_with(r#"{"table":"runs""#)).count(), 62);
    server.cli(&["workspaces", "create", "copy"]);
    let copy = server.cli(&["keys", "create", "--name", "copy", "--workspace", "copy"]);
    assert_eq!(
        server.operation(&copy, "import_bundle", json!({"bundle": rows[0]["bundle"]})).await.1["orchestrations"][0]["name"],
        CONTENT
    );
}

#[tokio::test]
async fn a_deleted_workspace_leaves_nothing_behind_even_with_a_call_under_way() {
    let (model, server) = Provider::with_server().await;
    let (team, ids) = filled(&server, &model, "acme").await;
    team.call(&server, "chat_with_agent", json!({"agent": ids["agent"], "message": CONTENT, "wait_seconds": 0})).await;
    let call = model.next().await;
    for (arguments, why) in [
        (&["workspaces", "delete", "acme"][..], "--yes"),
        (&["workspaces", "delete", "default", "--yes"], "cannot be deleted"),
    ] {
        assert_says(Output::of(&mut server.command(arguments), "").stderr, why);
    }
    server.cli(&["workspaces", "delete", "acme", "--yes"]);
    call.say(CONTENT);

    assert_eq!(server.operation(&team.key, "list_runs", json!({})).await.0, 401);
    let typed = [("email", "acme-admin@example.com"), ("password", PASSWORD)];
    assert_eq!(
        Visitor::unknown(&server)
            .post("/sign-in", &typed.map(|(name, value)| (name.into(), value.into())))
            .send()
            .await
            .unwrap()
            .status(),
        401
    );
    assert!(!server.has_on_disk(CONTENT) && !server.has_on_disk("$argon2id"));
    assert_eq!(server.cli_json(&["call", "list_audit_log"])["items"][0]["action"], "delete_workspace");
    Team::new(&server, "acme", "free").await;
}
