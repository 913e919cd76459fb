//! How senders test an address.

use reqwest::Method;
use serde_json::json;

use super::Hook;

#[tokio::test]
async fn slack_gets_its_challenge_back_and_no_run_starts() {
    let hook = Hook::with(json!({})).await;
    let reply = hook.post(&[], r#"{"type": "url_verification", "challenge": "abc"}"#).await;
    assert_eq!(reply, (200, r#"{"challenge":"abc"}"#.into()));
    assert_eq!(hook.runs().await, 0);
}

#[tokio::test]
async fn a_test_that_is_not_signed_passes_before_the_secret_is_set() {
    let hook =
        Hook::with(json!({"verify": {"scheme": "hmac", "header": "X-Hook-Signature", "variable": "LATER"}})).await;
    let none = ("accept", "*/*");
    for (method, query, header, body, answer) in [
        (Method::HEAD, "", none, "", ""),
        (Method::GET, "?hub.mode=subscribe&hub.challenge=1158201444&hub.verify_token=x", none, "", "1158201444"),
        (Method::GET, "?challenge=%3Cb%3E", none, "", "<b>"),
        (Method::GET, "", ("x-okta-verification-challenge", "a1"), "", r#"{"verification":"a1"}"#),
        (Method::GET, "", ("user-agent", "MailChimp.com WebHook Validator"), "", ""),
        (Method::POST, "?validationToken=Validation%3a+Testing+1", none, "", "Validation: Testing 1"),
        (Method::POST, "?validationtoken=abc", none, "", "abc"),
        (Method::POST, "", none, "ssl_check=1&token=abc", ""),
        (Method::POST, "", ("user-agent", "WooCommerce/9.0 Hookshot"), "webhook_id=12", ""),
    ] {
        let request = hook.server.http(method, &format!("{}{query}", hook.path)).header(header.0, header.1);
        let reply = request.body(body).send().await.unwrap();
        if !query.is_empty() {
            assert_eq!(reply.headers()["content-type"], "text/plain; charset=utf-8");
            assert_eq!(reply.headers()["x-content-type-options"], "nosniff");
        }
        assert_eq!((reply.status().as_u16(), reply.text().await.unwrap()), (200, answer.into()), "{query} {header:?}");
    }
    for (method, sent, echoed) in [
        (Method::POST, "x-hook-secret", "x-hook-secret"),
        (Method::POST, "validation-token", "validation-token"),
        (Method::POST, "smartsheet-hook-challenge", "smartsheet-hook-response"),
        (Method::OPTIONS, "webhook-request-origin", "webhook-allowed-origin"),
    ] {
        let reply = hook.server.http(method, &hook.path).header(sent, "b537").send().await.unwrap();
        assert_eq!((reply.status().as_u16(), reply.headers()[echoed].to_str().unwrap()), (200, "b537"));
    }
    for (path, status) in
        [(format!("{}?hub.mode=unsubscribe&hub.challenge=1", hook.path), 405), ("/hooks/none?challenge=1".into(), 404)]
    {
        assert_eq!(hook.server.http(Method::GET, &path).send().await.unwrap().status(), status);
    }
    assert_eq!(hook.runs().await, 0);
}

#[tokio::test]
async fn a_test_in_the_body_is_answered_and_a_delivery_that_looks_like_one_is_not() {
    let hook = Hook::with(json!({})).await;
    let monday = json!({"challenge": "x7".repeat(26)}).to_string();
    let grid =
        r#"[{"eventType": "Microsoft.EventGrid.SubscriptionValidationEvent", "data": {"validationCode": "5d"}}]"#;
    let ping = r#"{"ignored":"It is only a ping."}"#;
    let none = ("accept", "*/*");
    for (header, body, answer) in [
        (none, monday.as_str(), monday.as_str()),
        (none, grid, r#"{"validationResponse":"5d"}"#),
        (("twitch-eventsub-message-type", "webhook_callback_verification"), r#"{"challenge": "pog"}"#, "pog"),
        (("x-github-event", "ping"), r#"{"zen": "Keep it simple.", "hook_id": 1}"#, ping),
        (("x-hook-signature", "00"), r#"{"events": []}"#, ping),
    ] {
        assert_eq!(hook.post(&[header], body.to_owned()).await, (200, answer.into()));
    }
    assert_eq!(hook.post(&[], r#"{"event": "endpoint.url_validation"}"#).await.0, 422);
    assert_eq!(hook.runs().await, 0);
    for (header, body) in [
        (none, r#"{"challenge": "Run a mile"}"#),
        (none, r#"{"type": "ping", "challenge": "abc"}"#),
        (("x-hook-secret", "on every delivery"), r#"{"order": 1}"#),
    ] {
        assert_eq!(hook.post(&[header], body).await.0, 202, "{body}");
    }
}
