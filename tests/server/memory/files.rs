//! Erased text and SQLite's files, also while another program reads them.

use std::time::Duration;

use reqwest::Method;
use serde_json::{Value, json};

use super::{Agent, NOTHING};
use crate::support::{Server, assert_says};

fn on_sqlite(settings: &[(&str, &str)]) -> Server {
    let mut server = Server::in_folder(&std::env::temp_dir(), settings);
    server.start_again();
    server
}

/// Another program in the middle of a read. It is read-only, so it cannot empty the log itself when it ends.
///
/// While it lives, this process must not open the files: closing one would let go of SQLite's locks on it.
fn reader_of(server: &Server) -> rusqlite::Connection {
    let read_only = rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY;
    let reader = rusqlite::Connection::open_with_flags(server.data_dir().join("synapse.db"), read_only).unwrap();
    reader.execute_batch("BEGIN").unwrap();
    reader.query_row("SELECT COUNT(*) FROM memories", [], |_| Ok(())).unwrap();
    reader
}

async fn leaves_the_files(server: &Server, text: &str) {
    // Each look reads the whole folder, so there are few of them.
    for _ in 0..120 {
        if !server.has_on_disk(text) {
            return;
        }
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    panic!("{text} is still in a file");
}

#[tokio::test]
async fn an_erase_during_another_programs_read_says_what_is_left_and_finishes_later() {
    let server = on_sqlite(&[]);
    let agent = Agent::of(&server).await;
    let builder = server.mcp().await;
    for user in ["ana", "ben"] {
        agent.tell(user, "I take Zanubrex").await;
    }
    let id = agent.create(json!({"user_id": "cleo", "document": "User: I take Zanubrex"})).await.remove(0);
    let reader = reader_of(&server);

    let receipt = agent.post("/v1/data/delete", json!({"scope": "user", "user_id": "ana", "confirm": "ana"})).await;
    assert_eq!((&receipt["status"], &receipt["fully_removed"]), (&json!("complete"), &json!(false)));
    let (status, deleted) = agent.request(Method::DELETE, &format!("/api/v1/memories/{id}"), Value::Null).await;
    assert_eq!((status, &deleted["still_present_in"][0]), (200, &json!("synapse.db")));
    let mut forget = json!({"user_id": "ben"});
    forget["confirm_token"] = builder.call("forget_memories", forget.clone()).await["confirm_token"].clone();
    let forgotten = builder.call("forget_memories", forget).await;
    assert_eq!(forgotten["status"], "deleted");
    assert_says(&forgotten["next"], "another program");
    assert_eq!(agent.recent("ana").await, NOTHING);
    assert_eq!(agent.tell("dan", "I am new here").await["status"], "completed");

    drop(reader);
    leaves_the_files(&server, "Zanubrex").await;
    let receipt = agent.get(&format!("/v1/data/delete/{}", receipt["deletion_id"].as_str().unwrap())).await;
    assert_eq!(receipt["fully_removed"], true);
}

#[tokio::test]
async fn the_next_server_finishes_an_erase_that_a_reader_held_up() {
    let mut server = on_sqlite(&[]);
    let agent = Agent::of(&server).await;
    agent.tell("ana", "I take Zanubrex").await;
    let reader = reader_of(&server);
    agent.request(Method::POST, "/v1/data/delete", json!({"scope": "user", "user_id": "ana", "confirm": "ana"})).await;
    drop(agent);
    server.kill();
    drop(reader);
    assert!(server.has_on_disk("Zanubrex"));

    server.start_again();
    leaves_the_files(&server, "Zanubrex").await;
}

#[tokio::test]
async fn a_deleted_document_base_or_workspace_leaves_the_files() {
    let server = on_sqlite(&[]);
    let builder = server.mcp().await;
    builder.call("create_knowledge_base", json!({"name": "Notes"})).await;
    for (name, text) in [("one", "Zanubrex is a drug."), ("two", "Quillfish is a fish.")] {
        builder.call("add_document", json!({"kb": "Notes", "name": name, "text": text})).await;
    }
    builder.delete("delete_document", json!({"kb": "Notes", "name": "one"})).await;
    assert!(!server.has_on_disk("Zanubrex") && server.has_on_disk("Quillfish"));
    builder.delete("delete_knowledge_base", json!({"kb": "Notes"})).await;
    leaves_the_files(&server, "Quillfish").await;

    server.cli(&["workspaces", "create", "guest"]);
    Agent::with(&server, "guest", &[]).await.tell("ana", "I live in Tromsdalen").await;
    let reader = reader_of(&server);
    let mut delete = json!({"workspace": "guest"});
    delete["confirm_token"] =
        server.operation(&server.key, "delete_workspace", delete.clone()).await.1["confirm_token"].clone();
    assert_eq!(server.operation(&server.key, "delete_workspace", delete).await.1["status"], "deleted");
    drop(reader);
    leaves_the_files(&server, "Tromsdalen").await;
}

#[tokio::test]
async fn a_run_that_is_past_its_retention_leaves_the_files() {
    let server = on_sqlite(&[("SYNAPSE_RETENTION_DAYS", "0.00002")]);
    let builder = server.mcp().await;
    builder.create("Say", json!([{"id": "say", "type": "print", "print_content": "Done"}])).await;
    builder.call("run_orchestration", json!({"orchestration_id": "Say", "message": "Zanubrex"})).await;
    leaves_the_files(&server, "Zanubrex").await;
}
