//! Webhooks that send an event.

use futures::future::join_all;
use serde_json::{Value, json};

use super::deliver;
use crate::support::{Mcp, Server, assert_says, eventually};

async fn server_with_a_wait() -> (Server, Mcp, String) {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let wait = json!({"id": "wait", "type": "wait", "event": "shipped", "event_key": "7", "output_key": "parcel"});
    mcp.create("Wait", json!([wait])).await;
    let made = mcp.call("create_webhook", json!({"event": "shipped", "key_path": "parcel.order"})).await;
    let path = made["path"].as_str().unwrap().into();
    (server, mcp, path)
}

async fn parcel_of(mcp: &Mcp, run: &Value) -> Value {
    eventually(async || Some(mcp.settled(run).await).filter(|run| run["status"] == "completed")).await["state"]["parcel"].take()
}

#[tokio::test]
async fn a_delivery_wakes_the_run_that_waits_for_its_key() {
    let (server, mcp, path) = server_with_a_wait().await;
    let run = mcp.start("Wait").await;
    for body in ["{}", "text", r#"{"parcel": {"order": [7]}}"#] {
        let (status, refusal) = deliver(&server, &path, &[], body).await;
        assert_eq!(status, 422);
        assert_says(refusal, "`parcel.order`");
    }
    deliver(&server, &path, &[], r#"{"parcel": {"order": 8}}"#).await;
    let form = [("content-type", "application/x-www-form-urlencoded")];
    let reply = deliver(&server, &path, &form, "parcel[order]=7&by=rail").await;
    assert_eq!(reply, (202, r#"{"event":"shipped","key":"7"}"#.into()));
    assert_eq!(parcel_of(&mcp, &run).await, json!({"parcel": {"order": "7"}, "by": "rail"}));
}

#[tokio::test]
async fn an_early_delivery_is_kept_once_however_often_it_comes() {
    let (server, mcp, path) = server_with_a_wait().await;
    let id = [("webhook-id", "msg_1")];
    let replies = join_all((0..12).map(|_| deliver(&server, &path, &id, r#"{"parcel": {"order": 7}, "n": 1}"#))).await;
    assert!(replies.iter().all(|reply| reply.0 == 202), "{replies:?}");
    deliver(&server, &path, &[("webhook-id", "msg_2")], r#"{"parcel": {"order": 7}, "n": 2}"#).await;
    for number in [1, 2] {
        assert_eq!(parcel_of(&mcp, &mcp.start("Wait").await).await["n"], number);
    }
}
