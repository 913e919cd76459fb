//! Runs that wait for an event, and state that lasts from run to run.

mod doors;
mod persistent_keys;
mod races;
mod recovery;

use serde_json::{Value, json};

use crate::support::{Mcp, Server, assert_says, each, say};

/// Waits for the event `shipped` of the order that the run was given.
pub fn shipped() -> Value {
    json!({"id": "shipped", "type": "wait", "event": "shipped", "event_key": "{{ state.order }}", "output_key": "parcel"})
}

fn with_deadline(seconds: u32) -> Value {
    let mut wait = shipped();
    (wait["deadline_seconds"], wait["on_deadline_step_id"]) = (json!(seconds), json!("late"));
    json!([wait, say("late", None)])
}

/// Runs the workflow `Order`, which returns as soon as the run can only wait.
pub async fn order(mcp: &Mcp, order: impl Into<Value>) -> Value {
    let inputs = json!({"order": order.into()});
    mcp.call("run_orchestration", json!({"orchestration_id": "Order", "inputs": inputs, "wait_seconds": 120})).await
}

pub async fn ship(mcp: &Mcp, key: impl Into<Value>, data: impl Into<Value>) -> Value {
    mcp.call("send_event", json!({"event": "shipped", "key": key.into(), "data": data.into()})).await
}

async fn shop() -> (Server, Mcp) {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Order", json!([shipped()])).await;
    (server, mcp)
}

fn id_of(run: &Value) -> Value {
    json!({"run_id": run["run_id"]})
}

/// The rows of one table in the workspace's export.
fn exported(server: &Server, workspace: &str, table: &str) -> Vec<Value> {
    let export = server.cli(&["workspaces", "export", workspace]);
    export
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .filter(|row| row["table"] == table)
        .collect()
}

#[tokio::test]
async fn an_event_wakes_all_the_runs_that_wait_for_its_key_and_no_other() {
    let (server, mcp) = shop().await;
    let runs = [order(&mcp, 42).await, order(&mcp, "42").await, order(&mcp, 43).await];
    assert_eq!(runs[0]["status"], "running");
    assert_eq!(runs[0]["waiting_for"], json!([{"step_id": "shipped", "event": "shipped", "key": "42"}]));
    assert_says(&runs[0]["next"], "waits for the event `shipped` with the key `42`");

    let theirs = server.mcp_in_new_workspace("other", &[]).await;
    assert_eq!(ship(&theirs, 42, "theirs").await["woken_runs"], 0);
    for other in [json!({"event": "paid", "key": 42}), json!({"event": "shipped"})] {
        assert_eq!(mcp.call("send_event", other).await["woken_runs"], 0);
    }
    let sent = ship(&mcp, 42, json!({"carrier": "DHL"})).await;
    assert_eq!((&sent["run_ids"], &sent["kept_until"]), (&json!([runs[0]["run_id"], runs[1]["run_id"]]), &Value::Null));
    for run in &runs[..2] {
        assert_eq!(mcp.settled(run).await["state"]["parcel"], json!({"carrier": "DHL"}));
    }
    assert_eq!(mcp.call("get_run", id_of(&runs[2])).await["waiting_for"][0]["key"], "43");
    assert_eq!(order(&mcp, 42).await["status"], "running");

    ship(&mcp, 43, r#"{"sent": "as text"}"#).await;
    assert_eq!(mcp.settled(&runs[2]).await["state"]["parcel"], json!({"sent": "as text"}));
}

#[tokio::test]
async fn early_events_are_kept_in_their_order_each_for_one_run() {
    let server = Server::start().await;
    let mcp = server.mcp_in_new_workspace("shop", &[]).await;
    mcp.create("Order", json!([shipped()])).await;
    assert!(ship(&mcp, "A", "first").await["kept_until"].is_string());
    ship(&mcp, "A", "second").await;
    assert_eq!(exported(&server, "shop", "events")[0]["data"], "first");
    assert_eq!(order(&mcp, "A").await["response"], "first");
    assert_eq!(order(&mcp, "A").await["response"], "second");
    assert_eq!(order(&mcp, "A").await["status"], "running");
    // From here on only the runs have the data, so their retention is all that counts.
    assert!(exported(&server, "shop", "events").iter().all(|event| event["data"].is_null()));

    ship(&mcp, "B", "never taken").await;
    server.cli(&["workspaces", "delete", "shop", "--yes"]);
}

#[tokio::test]
async fn a_repeat_sends_nothing_and_an_empty_key_is_refused() {
    let (server, mcp) = shop().await;
    let waiting = order(&mcp, 1).await;
    let event = |data| json!({"event": "shipped", "key": 1, "data": data, "idempotency_key": "delivery 7"});
    let sent = mcp.call("send_event", event("once")).await;
    assert_eq!(mcp.settled(&waiting).await["response"], "once");
    assert_eq!(mcp.call("send_event", event("once")).await, sent);
    mcp.refused("send_event", event("other"), "idempotency_conflict").await;
    assert_eq!(order(&mcp, 1).await["status"], "running");
    let log = server.cli_json(&["call", "list_audit_log"]);
    assert_eq!(each(&log["items"], "action").iter().filter(|action| **action == "send_event").count(), 1);

    for (event, key) in [("shipped", json!("")), ("shipped", json!(" ")), ("shipped", json!([1])), ("", json!(1))] {
        mcp.refused("send_event", json!({"event": event, "key": key}), "invalid_arguments").await;
    }
    assert_says(&order(&mcp, "").await["error"]["message"], "`event_key` must not be blank");
}

#[tokio::test]
async fn a_deadline_takes_its_route_and_leaves_a_late_event_for_the_next_run() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Order", with_deadline(1)).await;
    assert_eq!(order(&mcp, 1).await["response"], "late");
    assert_eq!(ship(&mcp, 1, "at last").await["woken_runs"], 0);
    assert_eq!(order(&mcp, 1).await["response"], "at last");
}

#[tokio::test]
async fn a_cancelled_run_takes_no_event_until_it_is_retried() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Order", with_deadline(259_200)).await;
    let run = order(&mcp, 1).await;
    assert!(mcp.call("cancel_run", id_of(&run)).await["waiting_for"].is_null());
    assert_eq!(mcp.call("retry_run", id_of(&run)).await["waiting_for"], run["waiting_for"]);
    mcp.call("cancel_run", id_of(&run)).await;
    assert_eq!(ship(&mcp, 1, "meanwhile").await["woken_runs"], 0);
    assert_eq!(mcp.call("retry_run", id_of(&run)).await["response"], "meanwhile");
}

#[tokio::test]
async fn passes_branches_and_children_each_get_their_own_event() {
    let (_server, mcp) = shop().await;
    let steps = json!([
        {"id": "both", "type": "parallel", "parallel_branches": [["each"], ["paid"]]},
        {"id": "each", "type": "loop", "loop_over": "state.orders", "loop_step_ids": ["one"], "concurrency": 30},
        {"id": "one", "type": "workflow", "workflow_id": "Order", "inputs": {"order": "{{ state.loop_item }}"}, "output_key": "parcels"},
        {"id": "paid", "type": "wait", "event": "paid", "output_key": "payment"},
    ]);
    mcp.create("Batch", steps).await;
    let orders: Vec<u32> = (0..40).collect();
    ship(&mcp, 39, 39).await;
    let run = mcp.call("run_orchestration", json!({"orchestration_id": "Batch", "inputs": {"orders": orders}})).await;
    assert_eq!(run["waiting_for"].as_array().unwrap().len(), 20);
    futures::future::join_all((0..39).rev().map(|order| ship(&mcp, order, order))).await;
    assert_eq!(mcp.call("send_event", json!({"event": "paid", "data": "in full"})).await["woken_runs"], 1);
    let state = mcp.settled(&run).await["state"].take();
    let parcels: Vec<_> = state["parcels"].as_array().unwrap().iter().map(|entry| entry["result"].clone()).collect();
    assert_eq!((json!(parcels), &state["payment"]), (json!(orders), &json!("in full")));
}
