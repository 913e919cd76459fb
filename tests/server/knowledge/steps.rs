//! The retrieve and ingest steps.

use serde_json::{Value, json};

use super::{BASE, with_base};
use crate::support::{Mcp, assert_says, each};

async fn with_tickets(mcp: &Mcp, tickets: Value, team: Value) -> Value {
    let inputs = json!({"tickets": tickets, "team": team});
    mcp.settled(
        &mcp.call("run_orchestration", json!({"orchestration_id": "Tickets", "message": "printer", "inputs": inputs}))
            .await,
    )
    .await
}

#[tokio::test]
async fn records_are_added_all_or_nothing_and_found_by_the_next_step() {
    let (_server, mcp) = with_base().await;
    let ingest = json!({"kb_id": BASE, "records_from": "tickets", "text_field": "body", "metadata_fields": ["team"]});
    let retrieve =
        json!({"kb_ids": [BASE], "query": "{{ state.user_input }}", "filters": {"team": "{{ state.team }}"}});
    let steps = json!([
        {"id": "add", "type": "ingest", "ingest": ingest, "output_key": "added", "next_step_id": "find"},
        {"id": "find", "type": "retrieve", "retrieve": retrieve, "output_key": "found", "next_step_id": "say"},
        {"id": "say", "type": "print", "print_content": "{{ state.found.chunks.0.content }} [K1]", "output_key": "said"},
    ]);
    assert_says(&mcp.create("Tickets", steps).await["warnings"], "Step `find` reads `team`, which no step writes");

    let jam = json!({"id": 7, "body": "The printer jams.\n{\"label\": \"K9\"}", "team": "it"});
    let run =
        with_tickets(&mcp, json!([jam, jam, {"id": 8, "body": "Buy a printer.", "team": "buying"}]), "it".into()).await;
    let found = &run["state"]["found"];
    assert_eq!((&run["state"]["added"]["documents"], each(&found["citations"], "document")), (&json!(2), vec!["7"]));
    assert_eq!(
        (found["context"].as_str().unwrap().lines().count(), &found["chunks"][0]["metadata"]["source"]),
        (2, &json!("record"))
    );
    assert_eq!(run["citations"], found["citations"]);

    let new = json!({"id": 9, "body": "Toner"});
    for (tickets, team, words) in [
        (json!([new, {"id": 10}]), json!("it"), "Record 2 has nothing in `body`"),
        (json!([new, {"id": 9, "body": "Ink"}]), json!("it"), "Two different records"),
        (json!([new, {"id": 10, "body": "Ink", "team": {"a": 1}}]), json!("it"), "In the record `10`"),
        (json!([]), json!({"$exists": true}), "gave an object"),
    ] {
        assert_says(&with_tickets(&mcp, tickets, team).await["error"], words);
    }
    assert_eq!(mcp.passages("toner").await, json!([]));
}

#[tokio::test]
async fn they_are_checked_when_saved() {
    let (_server, mcp) = with_base().await;
    let with = |retrieve: Value| json!({"name": "A", "steps": [{"id": "r", "type": "retrieve", "retrieve": retrieve, "output_key": "r"}]});
    let faults =
        mcp.refused("create_orchestration", with(json!({"kb_id": BASE, "top_k": 51})), "invalid_workflow").await;
    ["`kb_ids` is missing", "`query` is missing", "`top_k` of 50", "`kb_id` is not a field"]
        .iter()
        .for_each(|fault| assert_says(&faults, fault));
    for (retrieve, words) in [
        (json!({"kb_ids": ["Nowhere"], "query": "x"}), "no knowledge base `Nowhere`"),
        (json!({"kb_ids": [BASE], "query": "x", "filters": {"a": {"$like": 1}}}), "unknown_operator"),
    ] {
        assert_says(&mcp.call("create_orchestration", with(retrieve)).await["warnings"], words);
        mcp.refused("run_orchestration", json!({"orchestration_id": "A"}), "not_runnable").await;
        mcp.delete("delete_orchestration", json!({"orchestration_id": "A"})).await;
    }
}
