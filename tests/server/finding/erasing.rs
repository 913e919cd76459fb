//! A run's words go when the run does, and are for those who may see the run.

use serde_json::{Value, json};
use synapse_store::install_sql;

use super::{assert_finds, index_all, start};
use crate::agents::Office;
use crate::support::{Mcp, Server, eventually, say};

fn from(user: &str, message: &str) -> Value {
    json!({"agent": "Clerk", "message": message, "user_id": user})
}

/// A message that is too long for its run's own row.
fn at_length(message: &str) -> String {
    format!("{message}{}", " And so on.".repeat(200))
}

#[tokio::test]
async fn a_correction_changes_what_is_found_and_an_erasure_leaves_nothing() {
    let office = Office::open().await;
    let Office { mcp, server, .. } = &office;
    let said = "I keep bees, and my phone is 555-0100.";
    mcp.call("log_exchange", json!({"user_id": "u1", "user_message": said, "wait_for_processing": true})).await;
    let (short, _) = office.exchange(from("u1", said), "Noted.").await;
    let (long, _) = office.exchange(from("u1", &at_length(said)), "Noted.").await;
    let (replied, _) = office.exchange(from("u1", "What is my phone?"), "Your phone is 555-0100.").await;
    let (of_another, _) = office.exchange(from("u2", "I keep goats."), "Noted.").await;
    index_all(mcp).await;
    assert_finds(mcp, "555-0100", &[&replied, &long, &short]).await;

    let recalled = mcp.call("recall_context", json!({"user_id": "u1", "query": "keep bees"})).await;
    let correction = json!({"memory_id": recalled["memories"][0]["id"], "document": said.replace("0100", "0199")});
    assert_eq!(server.operation(&server.key, "update_memory", correction).await.0, 200);
    assert_finds(mcp, "555-0100", &[]).await;
    assert_finds(mcp, "555-0199", &[&long, &short]).await;
    assert_finds(mcp, "corrected", &[&replied]).await;
    assert!(!server.has_on_disk("555-0100"));

    mcp.delete("forget_memories", json!({"user_id": "u1"})).await;
    assert_finds(mcp, "keep", &[&of_another]).await;
    assert!(!server.has_on_disk("keep bees"));
    // The id is in the segment for as long as the run's terms are.
    let is_gone = async || (!server.has_on_disk(&format!("{}\n", short["run_id"].as_str().unwrap()))).then_some(());
    eventually(is_gone).await;
    assert_finds(mcp, "keep", &[&of_another]).await;
}

#[tokio::test]
async fn retention_and_the_deletion_of_a_workspace_take_the_words_too() {
    let mut server = Server::start().await;
    for mcp in [server.mcp().await, server.mcp_in_new_workspace("other", &[]).await] {
        mcp.create("Note", json!([say("note", None)])).await;
        let run = start(&mcp, "Note", &at_length("Zanzibar")).await;
        index_all(&mcp).await;
        assert_finds(&mcp, "zanzibar", &[&run]).await;
    }
    let (_, preview) = server.operation(&server.key, "delete_workspace", json!({"workspace": "other"})).await;
    let deletion = json!({"workspace": "other", "confirm_token": preview["confirm_token"]});
    assert_eq!(server.operation(&server.key, "delete_workspace", deletion).await.1["status"], "deleted");

    server.set("SYNAPSE_RETENTION_DAYS", "0.00001");
    let mcp = server.kill_and_restart().await;
    eventually(async || (mcp.call("list_runs", json!({})).await["runs"] == json!([])).then_some(())).await;
    assert_finds(&mcp, "zanzibar", &[]).await;
    eventually(async || (!server.has_on_disk("Zanzibar")).then_some(())).await;
    let count = install_sql!(
        "SELECT (SELECT COUNT(*) FROM run_requests), (SELECT COUNT(*) FROM run_segments WHERE is_stale = 0)"
    );
    assert_eq!(server.stop_and_write(|tx| async move { tx.one::<(u32, u32)>(count).await }), (0, 0));
}

#[tokio::test]
async fn a_connection_that_is_pinned_to_a_user_learns_nothing_of_what_others_said() {
    let office = Office::open().await;
    let (own, _) = office.exchange(from("u1", "My order is late."), "Sorry.").await;
    for _ in 0..3 {
        office.exchange(from("u2", "My order is a secret."), "Noted.").await;
    }
    let endpoint = format!("{}/api/v1/mcp", office.server.url);
    let pinned = Mcp::connect_to(&endpoint, &office.server.key, &[("X-User-Id", "u1")]).await;
    assert_eq!(pinned.call("list_runs", json!({"query": "secret", "limit": 1})).await, json!({"runs": []}));
    let page = pinned.call("list_runs", json!({"query": "order", "limit": 1})).await;
    assert_eq!((&page["runs"][0]["run_id"], &page["next_cursor"]), (&own["run_id"], &Value::Null));
}
