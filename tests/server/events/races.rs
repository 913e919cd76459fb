//! Sends that race waits, cancels and deadlines. On PostgreSQL they come from another node.

use futures::future::join_all;
use serde_json::json;
use synapse_store::Location;

use super::{id_of, order, ship, shipped, with_deadline};
use crate::support::{Mcp, Server};

/// The leases are long, so no node finds by chance what it was not told of.
pub async fn two_doors() -> (Vec<Server>, Mcp, Mcp) {
    let mut nodes = vec![Server::start_with(&[], &[("SYNAPSE_LEASE_SECONDS", "3600")]).await];
    if let Location::Postgres(_) = nodes[0].location() {
        nodes.push(nodes[0].another_node());
    }
    let (here, there) = (nodes[0].mcp().await, nodes.last().unwrap().mcp().await);
    (nodes, here, there)
}

#[tokio::test(flavor = "multi_thread")]
async fn no_wake_up_is_lost_when_the_send_races_the_wait() {
    let (_nodes, here, there) = two_doors().await;
    here.create("Order", json!([shipped()])).await;
    let race = async |key: u32| {
        let (run, _) = tokio::join!(order(&here, key), ship(&there, key, key));
        assert_eq!(here.settled(&run).await["state"]["parcel"], key);
    };
    for round in 0..25 {
        join_all((0..4).map(|racer| race(4 * round + racer))).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_that_races_a_cancel_is_taken_once() {
    let (_nodes, here, there) = two_doors().await;
    here.create("Order", json!([shipped()])).await;
    for key in 0..20 {
        let run = order(&here, key).await;
        let (_, cancel) = tokio::join!(ship(&there, key, "parcel"), here.raw("cancel_run", id_of(&run)));
        let next = order(&here, key).await;
        let was_cancelled = cancel.is_error == Some(false);
        assert_eq!(next["response"] == "parcel", was_cancelled, "{next}");
        assert_eq!(here.settled(&run).await["response"] == "parcel", !was_cancelled);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_event_that_races_a_deadline_is_taken_or_kept_as_its_sender_is_told() {
    let (_nodes, here, there) = two_doors().await;
    here.create("Order", with_deadline(1)).await;
    let race = async |key: u64| {
        let start = json!({"orchestration_id": "Order", "inputs": {"order": key}, "wait_seconds": 0});
        let run = here.call("run_orchestration", start).await;
        tokio::time::sleep(std::time::Duration::from_millis(800 + 10 * key)).await;
        let was_in_time = ship(&there, key, "parcel").await["woken_runs"] == 1;
        assert_eq!(here.settled(&run).await["response"], if was_in_time { "parcel" } else { "late" });
        assert_eq!(order(&here, key).await["response"], if was_in_time { "late" } else { "parcel" });
    };
    join_all((0..25).map(race)).await;
}
