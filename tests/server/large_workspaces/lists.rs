//! A filter finds its few rows by an index. Otherwise SQLite would read megabytes of the others from its file.

use serde_json::json;

use super::call;
use crate::support::{Server, say};

#[tokio::test]
async fn a_filter_does_not_read_the_rows_that_it_leaves_out() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Rare", json!([say("a", None)])).await;
    mcp.run("Rare").await;
    mcp.create("Busy", json!([say("a", None)])).await;
    mcp.run("Busy").await;
    server.stop_and_write(|tx| async move {
        let newer_runs = many_times!(
            "INSERT INTO runs (workspace_id, id, workflow_id, workflow_name, workflow_version, status, revision,
                               history_length, actor_id, actor_name, created_at, updated_at, pins, summary, snapshot)
             SELECT workspace_id, 'run_f' || n, 'other', 'Other', 1, status, 1, 0, actor_id, actor_name, created_at,
                    updated_at, pins, summary, '{}' FROM numbers, runs WHERE workflow_name = 'Rare'"
        );
        tx.execute(newer_runs).await?;
        let newest_runs = many_times!(
            "INSERT INTO runs (workspace_id, id, workflow_id, workflow_name, workflow_version, status, revision,
                               history_length, actor_id, actor_name, created_at, updated_at, pins, summary, snapshot)
             SELECT workspace_id, 'run_ff' || n, workflow_id, workflow_name, 1, 'cancelled', 1, 0, actor_id, actor_name,
                    created_at, updated_at, pins, summary, '{}' FROM numbers, runs WHERE workflow_name = 'Busy'"
        );
        tx.execute(newest_runs).await?;
        let turns_of_others = many_times!(
            "INSERT INTO chat_turns (workspace_id, session_id, position, run_id, user_id, message)
             SELECT id, 'chat_' || n, 1, 'run_f' || n, 'user ' || n, 'Hello' FROM numbers, workspaces"
        );
        tx.execute(turns_of_others).await?;
        let newer_entries = many_times!(
            "INSERT INTO audit_log (workspace_id, id, at, actor_id, actor_name, key_id, action, metadata)
             SELECT id, 'aud_0fffffffffff' || n, 17592186044415, 'a', 'A', '', 'other', '{}' FROM numbers, workspaces"
        );
        tx.execute(newer_entries).await
    });
    server.start_again();

    for (operation, arguments, list, length) in [
        ("list_runs", json!({"orchestration_id": "Rare"}), "runs", 1),
        ("list_runs", json!({"orchestration_id": "Rare", "status": "completed"}), "runs", 1),
        ("list_runs", json!({"orchestration_id": "Rare", "status": "failed"}), "runs", 0),
        ("list_runs", json!({"orchestration_id": "Busy", "status": "completed"}), "runs", 1),
        ("list_runs", json!({"status": "failed"}), "runs", 0),
        ("list_runs", json!({"status": "completed"}), "runs", 10),
        ("list_audit_log", json!({"action": "create_orchestration"}), "items", 2),
        ("list_audit_log", json!({"actor": "act_operator"}), "items", 2),
        ("list_audit_log", json!({"actor": "nobody@example.com"}), "items", 0),
        ("list_audit_log", json!({"who": "OPERAT"}), "items", 2),
        ("list_audit_log", json!({"who": "act_operator"}), "items", 2),
        ("list_audit_log", json!({"who": "nobody"}), "items", 0),
        ("list_audit_log", json!({"via": "mcp"}), "items", 2),
        ("list_audit_log", json!({"to": "2100-01-01"}), "items", 2),
    ] {
        let before = server.bytes_read();
        let result = call(&server, operation, arguments.clone()).await;
        let read = server.bytes_read() - before;
        assert_eq!(result[list].as_array().unwrap().len(), length, "{arguments}: {result}");
        assert!(read < 400_000, "{operation} with {arguments} read {read} bytes");
    }

    let before = server.bytes_read();
    let preview =
        call(&server, "erase_data", json!({"scope": "user", "user_id": "user 100007", "dry_run": true})).await;
    let read = server.bytes_read() - before;
    assert_eq!(preview["counts"]["messages"], 1, "{preview}");
    assert!(read < 400_000, "finding the chats of a user read {read} bytes");
}
