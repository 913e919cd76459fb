//! Waits and events across a kill, a restore, a week and a damaged run.

use serde_json::json;
use synapse_base::Timestamp;
use synapse_base::ids::id_at;
use synapse_base::limits::EVENT_KEPT;
use synapse_store::install_sql;

use super::{exported, id_of, order, ship, shipped, shop, with_deadline};
use crate::support::{Mcp, Server, assert_says, each, eventually};

/// Leaves the database as a kill right after the commit of a send would. The event was kept, so no job has run.
fn hand_over_and_kill(server: &mut Server, then: &'static str) {
    server.stop_and_write(move |tx| async move {
        tx.execute(install_sql!("UPDATE events SET status = 'handed', event_key = '1'")).await?;
        tx.execute(install_sql!("UPDATE event_waits SET event_id = (SELECT id FROM events)")).await?;
        tx.execute(synapse_store::Query { sql: then, parameters: Vec::new() }).await
    });
}

#[tokio::test]
async fn waits_and_early_events_outlive_a_kill_and_a_restore() {
    let (mut server, mcp) = shop().await;
    let runs = [order(&mcp, 1).await, order(&mcp, 2).await];
    ship(&mcp, 3, "early").await;
    ship(&mcp, 1, "just before the kill").await;
    let mcp = server.kill_and_restart().await;
    assert_eq!(mcp.settled(&runs[0]).await["response"], "just before the kill");

    let file = server.file("backup");
    server.cli(&["backup", &file]);
    let mut new = Server::not_started(&[], &[("SYNAPSE_SECRET_KEY", &server.secret_key())]).await;
    new.must(&["restore", &file]);
    new.start_again();
    let mcp = Mcp::connect(&new.url, &server.key).await;
    assert_eq!(order(&mcp, 3).await["response"], "early");
    ship(&mcp, 2, "after the restore").await;
    assert_eq!(mcp.settled(&runs[1]).await["response"], "after the restore");
}

#[tokio::test]
async fn an_event_that_came_in_time_wins_over_a_deadline_that_passed_while_the_server_was_down() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Order", with_deadline(3_600)).await;
    let run = order(&mcp, 1).await;
    ship(&mcp, "kept", "in time").await;
    hand_over_and_kill(&mut server, "UPDATE jobs SET due_at = 1");
    assert_eq!(server.kill_and_restart().await.settled(&run).await["response"], "in time");
}

#[tokio::test]
async fn an_event_that_a_cancel_overtakes_goes_to_the_next_run_that_waits() {
    let (mut server, mcp) = shop().await;
    let cancelled = order(&mcp, 1).await;
    ship(&mcp, "kept", "handed on").await;
    hand_over_and_kill(&mut server, "UPDATE jobs SET due_at = due_at");
    let mcp = server.kill_and_restart().await;
    let next = order(&mcp, 1).await;
    mcp.call("cancel_run", id_of(&cancelled)).await;
    assert_eq!(mcp.settled(&next).await["response"], "handed on");
}

#[tokio::test]
async fn a_run_that_is_given_up_gives_its_event_back() {
    let (mut server, mcp) = shop().await;
    let run = order(&mcp, 1).await;
    server.stop_and_write(
        |tx| async move { tx.execute(install_sql!("UPDATE runs SET snapshot = '!' || snapshot")).await },
    );
    let mcp = server.kill_and_restart().await;
    assert_eq!(ship(&mcp, 1, "not lost").await["woken_runs"], 1);
    let failed = mcp.call("get_run", json!({"run_id": run["run_id"], "wait_seconds": 60})).await;
    assert_says(&failed["error"]["message"], "gave up");
    let repair = install_sql!("UPDATE runs SET snapshot = SUBSTR(snapshot, 2)");
    server.stop_and_write(|tx| async move { tx.execute(repair).await });
    assert_eq!(server.kill_and_restart().await.call("retry_run", id_of(&run)).await["response"], "not lost");
}

#[tokio::test]
async fn an_event_is_gone_after_a_week() {
    let mut server = Server::start().await;
    server.cli(&["workspaces", "create", "shop"]);
    let key = server.cli(&["keys", "create", "--name", "test", "--workspace", "shop"]);
    let mcp = Mcp::connect(&server.url, key.trim()).await;
    mcp.create("Order", json!([shipped()])).await;
    ship(&mcp, "old", "old").await;
    ship(&mcp, "new", "new").await;
    let sent_at = Timestamp::now().minus(EVENT_KEPT);
    let age =
        install_sql!("UPDATE events SET sent_at = $1, id = $2 WHERE event_key = 'old'", sent_at, id_at("evt", sent_at));
    server.stop_and_write(|tx| async move { tx.execute(age).await });
    server.start_again();
    let mcp = Mcp::connect(&server.url, key.trim()).await;
    assert_eq!(order(&mcp, "old").await["status"], "running");
    eventually(async || (each(&json!(exported(&server, "shop", "events")), "event_key") == ["new"]).then_some(()))
        .await;
}
