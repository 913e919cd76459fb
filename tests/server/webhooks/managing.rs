//! Making, changing and listing webhooks, over MCP, on the command line and in the console.

use serde_json::json;

use super::{Hook, deliver};
use crate::console::{Visitor, path_of, words_in};
use crate::support::assert_says;

#[tokio::test]
async fn settings_that_could_never_work_are_refused_and_replace_nothing() {
    let hook = Hook::with(json!({})).await;
    for (mut arguments, why) in [
        (json!({"event": "shipped"}), "Give either"),
        (json!({"orchestration_id": "", "event": "shipped"}), "needs `key_path`"),
        (json!({"key_path": "id"}), "goes with `event`"),
        (json!({"dedupe_by": "{{ state.id }}"}), "no template"),
        (json!({"event_types": [" "]}), "must not be blank"),
        (json!({"verify": {"scheme": "strype", "variable": "A"}}), "`stripe`"),
        (json!({"verify": {"scheme": "stripe"}}), "`variable`"),
        (json!({"verify": {"scheme": "stripe", "secret": "whsec_abc"}}), "`secret`"),
        (json!({"verify": {"scheme": "stripe", "variable": "whsec_abc"}}), "never the secret"),
        (json!({"verify": {"scheme": "hmac", "variable": "A"}}), "needs `header`"),
        (json!({"verify": {"scheme": "hmac", "variable": "A", "header": "X Mac"}}), "name of a header"),
    ] {
        arguments.as_object_mut().unwrap().entry("orchestration_id").or_insert("Take".into());
        let refusal = hook.mcp.refused("create_webhook", arguments, "invalid_arguments").await;
        assert!(refusal.contains(why) && !refusal.contains("whsec_abc"), "{refusal}");
    }
    assert_eq!(hook.post(&[], "").await.0, 202);
}

#[tokio::test]
async fn a_workflow_has_one_webhook_of_each_name_and_they_go_with_it() {
    let hook = Hook::with(json!({})).await;
    let create = ["webhooks", "create", "Take", "--name", "shop"];
    let url = hook.server.cli(&[&create[..], &["--verify", "github", "--variable", "GITHUB"]].concat());
    let second = path_of(url.trim());
    assert_says(hook.server.cli(&["webhooks", "list"]), "github with GITHUB");
    assert_eq!(deliver(&hook.server, second, &[], "").await.0, 503);

    let kept = json!({"orchestration_id": "Take", "name": "shop", "keep_address": true});
    assert_says(&hook.mcp.call("create_webhook", kept.clone()).await["warnings"], "no signature");
    let id = [("webhook-id", "1")];
    assert_ne!(deliver(&hook.server, second, &id, "").await, hook.post(&id, "").await);
    assert_eq!(hook.runs().await, 2);
    let first_page = hook.mcp.call("list_webhooks", json!({"limit": 1})).await;
    let next = hook.mcp.call("list_webhooks", json!({"cursor": first_page["next_cursor"]})).await;
    assert_eq!([&next["items"][0]["name"], &next["items"][0]["orchestration_name"]], ["shop", "Take"]);
    assert!(!next.to_string().contains("hook_"));

    hook.server.cli(&["webhooks", "delete", "Take", "--name", "shop"]);
    hook.mcp.refused("create_webhook", kept, "not_found").await;
    hook.server.cli(&create);
    hook.mcp.delete("delete_orchestration", json!({"orchestration_id": "Take"})).await;
    assert_eq!(hook.mcp.call("list_webhooks", json!({})).await["items"], json!([]));
}

#[tokio::test]
async fn the_console_makes_a_webhook_and_edits_it_at_the_same_address() {
    let hook = Hook::with(json!({})).await;
    hook.server.cli(&["webhooks", "delete", "Take"]);
    let operator = Visitor::operator(&hook.server).await;
    let typed = [
        ("event", "shipped"),
        ("key_path", "order"),
        ("optional/verify/scheme", "token"),
        ("optional/verify/variable", "CARRIER"),
        ("lines/event_types", "sent\nlost"),
    ];
    let page = operator.read("/webhooks").await;
    let shown = operator.send_from(&page, "", "form:has([name=event])", &typed).await.text().await.unwrap();
    assert_says(words_in(&shown, ".warning"), "CARRIER");
    let url = words_in(&shown, ".copyable pre");
    assert_eq!(deliver(&hook.server, path_of(&url), &[], "").await.0, 503);

    let page = operator.read("/webhooks").await;
    assert_says(words_in(&page, "dl"), "secret was not set");
    operator.send_from(&page, "", "form:has([name='json/keep_address'])", &[("optional/dedupe_by", "id")]).await;
    let listed = hook.listed().await;
    assert_eq!(listed["verify"], json!({"scheme": "token", "variable": "CARRIER"}));
    assert_eq!([&listed["dedupe_by"], &listed["key_path"], &listed["event_types"][1]], ["id", "order", "lost"]);
    assert_eq!(deliver(&hook.server, path_of(&url), &[], "").await.0, 503);
}
