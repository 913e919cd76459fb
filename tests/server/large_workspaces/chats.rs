//! Erasing and correcting reach a long chat in few statements.

use serde_json::json;
use synapse_store::install_sql;

use super::{call, counting_statements};
use crate::support::{Provider, Server};

/// The user `ann` has one chat, of 1,000 turns that are copies of the first.
async fn with_a_long_chat() -> Server {
    let (model, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.call("create_agent", json!({"name": "Helper"})).await;
    let chat = mcp.call("chat_with_agent", json!({"agent": "Helper", "message": "Hello", "user_id": "ann"}));
    tokio::join!(chat, async { model.next().await.say("Good day") });
    server.stop_and_write(|tx| async move {
        let more_turns = install_sql!(
            "WITH RECURSIVE numbers (n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < 1000)
             INSERT INTO chat_turns (workspace_id, session_id, position, run_id, user_id, message)
             SELECT workspace_id, session_id, n, run_id || n, user_id, message FROM numbers, chat_turns"
        );
        tx.execute(more_turns).await?;
        let their_runs = install_sql!(
            "INSERT INTO runs (workspace_id, id, workflow_id, workflow_name, workflow_version, status, revision,
                               history_length, actor_id, actor_name, created_at, updated_at, pins, summary, snapshot,
                               session_id, kind)
             SELECT r.workspace_id, run_id, workflow_id, workflow_name, 1, status, 1, 0, actor_id, actor_name,
                    created_at, updated_at, pins, summary, snapshot, r.session_id, kind
             FROM runs r, chat_turns WHERE position > 1"
        );
        tx.execute(their_runs).await
    });
    server.start_again();
    server
}

#[tokio::test]
async fn a_turn_costs_no_statement_of_its_own() {
    let server = with_a_long_chat().await;
    call(&server, "log_exchange", json!({"user_id": "ann", "user_message": "My locker is number 4417."})).await;
    let recalled = call(&server, "list_recent_memories", json!({"user_id": "ann"})).await;
    let memory_id = &recalled["memories"][0]["id"];

    let correction =
        json!({"memory_id": memory_id, "document": "My locker is number 9021.", "merge_strategy": "replace"});
    for (operation, arguments) in [("update_memory", correction), ("delete_memory", json!({"memory_id": memory_id}))] {
        let (_, statements) = counting_statements(&server, call(&server, operation, arguments)).await;
        assert!(statements < 200, "{operation} took {statements} statements");
    }

    let erasure = call(&server, "erase_data", json!({"scope": "user", "user_id": "ann", "confirm": "ann"}));
    let (receipt, statements) = counting_statements(&server, erasure).await;
    assert!(receipt["counts"]["messages"].as_u64().unwrap() >= 1_000, "{receipt}");
    assert!(statements < 200, "erasing took {statements} statements");
    assert_eq!(call(&server, "list_runs", json!({})).await["runs"], json!([]));
}
