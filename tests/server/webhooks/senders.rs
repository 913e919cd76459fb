//! Signatures, redeliveries and types. `tests/clients/test_webhooks.py` signs with the senders' own libraries.

use futures::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::Method;
use serde_json::{Value, json};
use synapse_base::Timestamp;
use synapse_store::install_sql;

use super::{Hook, deliver, set_variable};
use crate::support::{Server, assert_says, eventually};

const SECRET: &str = "It's a Secret to Everybody";

pub fn hex_signature(secret: &str, text: &str) -> String {
    let mac = Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(text).finalize();
    mac.into_bytes().iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn stripe_signature(secret: &str, body: &str, seconds_ago: i64) -> String {
    let time = Timestamp::now().0 / 1_000 - seconds_ago;
    format!("t={time},v1={}", hex_signature(secret, &format!("{time}.{body}")))
}

async fn signed_with(scheme: &str, mut settings: Value) -> Hook {
    settings["verify"] = json!({"scheme": scheme, "variable": "SECRET"});
    let hook = Hook::with(settings).await;
    set_variable(&hook.server, "SECRET", SECRET, &[]);
    hook
}

async fn from_stripe(server: &Server, path: &str, event: Value) -> (u16, String) {
    let body = event.to_string();
    deliver(server, path, &[("stripe-signature", &stripe_signature(SECRET, &body, 0))], body).await
}

#[tokio::test]
async fn a_webhook_starts_nothing_until_a_person_has_set_its_secret() {
    let hook = Hook::with(json!({"verify": {"scheme": "stripe", "variable": "SECRET"}})).await;
    let event = json!({"id": "evt_1"});
    assert_says(&hook.made["warnings"], "synapse variables set SECRET");
    let (status, refusal) = from_stripe(&hook.server, &hook.path, event.clone()).await;
    assert_eq!(status, 503);
    assert_says(refusal, "secret is not set");
    assert_says(&hook.listed().await["warnings"], "`SECRET` is not set");
    hook.mcp.refused("set_variable", json!({"name": "SECRET", "value": SECRET}), "not_found").await;
    assert_eq!(hook.runs().await, 0);

    set_variable(&hook.server, "SECRET", SECRET, &[]);
    assert_eq!(from_stripe(&hook.server, &hook.path, event).await.0, 202);
    assert!(hook.listed().await["warnings"].is_null());
    assert!(!hook.server.has_on_disk(SECRET) && !hook.server.log().concat().contains(SECRET));
}

#[tokio::test]
async fn a_wrong_or_stale_signature_starts_nothing_and_uses_up_no_id() {
    let hook = signed_with("stripe", json!({})).await;
    let body = r#"{"id":"evt_1"}"#;
    for (signature, why) in [
        (String::new(), "no Stripe-Signature header"),
        (stripe_signature("another", body, 0), "signature is wrong"),
        (stripe_signature(SECRET, "{}", 0), "signature is wrong"),
        (stripe_signature(SECRET, body, 0).replace("v1", "v0"), "signature is wrong"),
        (stripe_signature(SECRET, body, 400), "over 5 minutes"),
    ] {
        let (status, refusal) = hook.post(&[("stripe-signature", &signature)], body).await;
        assert_eq!(status, 401);
        assert_says(refusal, why);
        assert_says(&hook.listed().await["last_refusal"]["reason"], why);
    }
    assert_eq!(hook.runs().await, 0);
    assert_eq!(from_stripe(&hook.server, &hook.path, json!({"id": "evt_1"})).await.0, 202);
    assert_eq!(hook.runs().await, 1);
}

async fn deliver_all_at_once(hook: &Hook, nodes: &[&Server]) {
    for event in 1..=5 {
        let attempt = |attempt: usize| {
            let body = json!({"id": format!("evt_{event}"), "pending_webhooks": attempt});
            from_stripe(nodes[attempt % nodes.len()], &hook.path, body)
        };
        let replies = join_all((0..16).map(attempt)).await;
        assert!(replies.iter().all(|reply| reply.0 == 202 && *reply == replies[0]), "{replies:?}");
        assert_eq!(hook.runs().await, event);
    }
}

#[tokio::test]
async fn an_event_that_arrives_many_times_at_once_starts_one_run() {
    let hook = signed_with("stripe", json!({})).await;
    deliver_all_at_once(&hook, &[&hook.server]).await;

    // A header that the signature does not cover makes no new delivery of it.
    let body = r#"{"id":"evt_1"}"#;
    let signature = stripe_signature(SECRET, body, 0);
    let headers = [("stripe-signature", signature.as_str()), ("idempotency-key", "new"), ("x-shopify-webhook-id", "1")];
    assert_eq!(hook.post(&headers, body).await.0, 202);
    assert_eq!(hook.runs().await, 5);
}

#[tokio::test]
#[ignore = "needs SYNAPSE_TEST_POSTGRES"]
async fn an_event_that_arrives_at_two_nodes_starts_one_run() {
    let hook = signed_with("stripe", json!({})).await;
    deliver_all_at_once(&hook, &[&hook.server, &hook.server.another_node()]).await;
}

#[tokio::test]
async fn a_delivery_is_known_for_a_month_even_without_its_run() {
    let mut hook = Hook::with(json!({"dedupe_by": "order.id"})).await;
    let bodies = [r#"{"order": {"id": 1}}"#, r#"{"order": {"id": 2}}"#];
    let old = hook.post(&[], bodies[0]).await;
    hook.server.stop_and_write(|tx| async move {
        tx.execute(install_sql!("UPDATE webhook_deliveries SET received_at = received_at - $1", 2 * 86_400_000_i64))
            .await
    });
    hook.server.start_again();
    let recent = hook.post(&[], bodies[1]).await;
    hook.server.stop_and_write(|tx| async move {
        tx.execute(install_sql!("DELETE FROM runs")).await?;
        tx.execute(install_sql!("UPDATE webhook_deliveries SET received_at = received_at - $1", 29 * 86_400_000_i64))
            .await
    });
    hook.server.start_again();
    eventually(async || (hook.post(&[], bodies[0]).await != old).then_some(())).await;
    assert_eq!(hook.post(&[], bodies[1]).await, recent);
}

#[tokio::test]
async fn each_well_known_sender_is_known_by_its_own_id() {
    let hook = Hook::with(json!({})).await;
    let zoom = r#"{"event": "meeting.started", "event_ts": ID}"#;
    type Headers = &'static [(&'static str, &'static str)];
    let senders: [(Headers, &str, u16); 13] = [
        (&[], r#"{"object": "event", "id": "evt_ID"}"#, 202),
        (&[], r#"{"type": "event_callback", "event_id": "EvID"}"#, 200),
        (&[], r#"{"specversion": "1.0", "source": "/shop", "id": "ID"}"#, 202),
        (&[], r#"{"subscription": "projects/a/subscriptions/b", "message": {"messageId": "ID"}}"#, 202),
        (&[("x-github-event", "workflow_dispatch"), ("x-github-delivery", "github-ID")], "{}", 202),
        (&[("svix-id", "msg_ID")], "{}", 202),
        (&[("linear-delivery", "linear-ID")], "{}", 200),
        (&[("ce-specversion", "1.0"), ("ce-source", "/a"), ("ce-id", "ID")], "{}", 202),
        (&[("x-shopify-topic", "orders/paid"), ("x-shopify-webhook-id", "ID")], "{}", 200),
        (&[("x-shopify-topic", "orders/ID"), ("x-shopify-event-id", "one action")], "{}", 200),
        (&[("x-shopify-topic", "orders/paid"), ("x-shopify-event-id", "one action")], r#"{"id": ID}"#, 200),
        (&[("x-zm-signature", "v0=")], zoom, 200),
        (&[("paddle-signature", "ts=")], r#"{"event_id": "evt_ID"}"#, 200),
    ];
    for (position, (headers, body, status)) in senders.into_iter().enumerate() {
        let mut replies = Vec::new();
        for id in ["1", "2", "1"] {
            let values: Vec<_> = headers.iter().map(|(_, value)| value.replace("ID", id)).collect();
            let headers: Vec<_> = headers.iter().zip(&values).map(|((name, _), value)| (*name, &**value)).collect();
            replies.push(hook.post(&headers, body.replace("ID", id)).await);
        }
        assert_eq!((replies[0].0, &replies[0]), (status, &replies[2]), "{headers:?} {body}");
        assert_eq!(hook.runs().await, 2 * (position + 1), "{headers:?} {body}");
    }
}

#[tokio::test]
async fn a_body_with_no_id_is_never_taken_for_a_repeat() {
    let hook = Hook::with(json!({"dedupe_by": "order"})).await;
    for body in [r#"{"id": 1}"#, r#"{"order": null}"#, r#"{"order": ""}"#, "text"] {
        assert_ne!(hook.post(&[], body).await, hook.post(&[], body).await);
    }
    assert_eq!(hook.post(&[], r#"{"order": 7, "try": 1}"#).await, hook.post(&[], r#"{"order": "7", "try": 2}"#).await);
    assert_eq!(hook.post(&[("idempotency-key", "k")], "one").await.0, 202);
    assert_eq!(hook.post(&[("idempotency-key", "k")], "another").await.0, 409);
}

#[tokio::test]
async fn github_is_verified_and_only_the_wanted_types_start_a_run() {
    let hook = signed_with("github", json!({"event_types": ["issues.opened", "push", "pull_request*"]})).await;
    // GitHub publishes this signature for testing.
    let published = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    let headers = [("x-hub-signature-256", published), ("x-github-event", "push")];
    assert_eq!(hook.state_after(&headers, "Hello, World!").await["webhook_event_type"], "push");
    assert_eq!(hook.post(&headers, "Hello, World?").await.0, 401);
    for (event, action, status) in [
        ("issues", "opened", 202),
        ("issues", "closed", 200),
        ("pull_request_review", "edited", 202),
        ("pushed", "", 200),
        ("ping", "", 200),
        ("", "", 422),
    ] {
        let body = json!({"action": action}).to_string();
        let signature = format!("sha256={}", hex_signature(SECRET, &body));
        let headers = [("x-hub-signature-256", signature.as_str()), ("x-github-event", event)];
        assert_eq!(hook.post(&headers, body).await.0, status, "{event}");
    }
    assert_eq!(hook.runs().await, 3);
}

#[tokio::test]
async fn a_sender_that_is_not_known_is_described_by_settings() {
    let verify = json!({"scheme": "hmac", "variable": "SECRET", "header": "X-Mac"});
    let hook = Hook::with(json!({
        "verify": verify, "dedupe_by": "header:X-Try-Id", "event_types": ["sent"], "event_type_path": "parcel.status",
        "reply_text": "[accepted]",
    }))
    .await;
    set_variable(&hook.server, "SECRET", SECRET, &["--host", "example.com"]);
    for (id, status) in [("1", "sent"), ("1", "sent"), ("2", "lost"), ("3", "sent")] {
        let body = json!({"parcel": {"status": status}}).to_string();
        let reply = hook.post(&[("x-mac", &hex_signature(SECRET, &body)), ("x-try-id", id)], body.clone()).await;
        assert_eq!(reply, (200, "[accepted]".into()));
    }
    assert_eq!(hook.runs().await, 2);
}

#[tokio::test]
async fn zoom_and_paddle_are_verified_and_zooms_test_signs_nothing_for_a_stranger() {
    let time = (Timestamp::now().0 / 1_000).to_string();
    let hook = signed_with("zoom", json!({})).await;
    let test = r#"{"event": "endpoint.url_validation", "payload": {"plainToken": "qgg8"}}"#;
    let signature = format!("v0={}", hex_signature(SECRET, &format!("v0:{time}:{test}")));
    let answer = json!({"plainToken": "qgg8", "encryptedToken": hex_signature(SECRET, "qgg8")});
    let headers = [("x-zm-signature", signature.as_str()), ("x-zm-request-timestamp", &time)];
    assert_eq!(hook.post(&headers, test).await, (200, answer.to_string()));
    assert_eq!(hook.post(&headers, test.replace("qgg8", "mine")).await.0, 401);
    assert_eq!(hook.runs().await, 0);

    let verify = json!({"scheme": "paddle", "variable": "SECRET"});
    hook.mcp.call("create_webhook", json!({"orchestration_id": "Take", "verify": verify, "keep_address": true})).await;
    let signature = format!("ts={time};h1=00;h1={}", hex_signature(SECRET, &format!("{time}:{{}}")));
    for _replay in 0..2 {
        assert_eq!(hook.post(&[("paddle-signature", &signature)], "{}").await.0, 200);
    }
    assert_eq!(hook.runs().await, 1);
    assert_eq!(hook.server.http(Method::PUT, &hook.path).send().await.unwrap().headers()["allow"], "POST, HEAD");
}

#[tokio::test]
async fn shopify_is_verified() {
    let hook = signed_with("shopify", json!({"event_types": ["orders/paid"]})).await;
    // This is the signature that GitHub publishes, in base64.
    let signature = ("x-shopify-hmac-sha256", "dXEH6g6yUJ/CESIczphLijdXC211hsIsRvQ3nIsEPhc=");
    for (topic, body, status, runs) in [
        ("orders/paid", "Hello", 401, 0),
        ("orders/create", "Hello, World!", 200, 0),
        ("orders/paid", "Hello, World!", 200, 1),
    ] {
        assert_eq!(hook.post(&[signature, ("x-shopify-topic", topic)], body).await.0, status);
        assert_eq!(hook.runs().await, runs);
    }
}
