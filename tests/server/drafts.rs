//! Drafts, publishing and going back.

use reqwest::Method;
use serde_json::{Value, json};

use crate::rest::get;
use crate::support::{Mcp, Output, Server, assert_says, each};
use crate::tools::site::{Site, server_for_sites};

pub fn saying(words: &str) -> Value {
    json!([{"id": "say", "type": "print", "print_content": words, "output_key": "result"}])
}

/// The arguments that name the workflow `Pay`, and `more`.
fn pay(mut more: Value) -> Value {
    more["orchestration_id"] = "Pay".into();
    more
}

async fn make_it_say(mcp: &Mcp, words: &str, draft: bool) -> Value {
    mcp.call("update_step", pay(json!({"step_id": "say", "patch": {"print_content": words}, "draft": draft}))).await
}

async fn publish(mcp: &Mcp, more: Value) -> Value {
    mcp.call("publish_orchestration", pay(more)).await
}

fn versions(result: &Value) -> Value {
    json!([result["version"], result["live_version"]])
}

#[tokio::test]
async fn everything_that_starts_a_workflow_takes_the_live_version() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.call("create_orchestration", json!({"name": "Pay", "steps": saying("old"), "offer_to_mcp": true})).await;
    mcp.create("Parent", json!([{"id": "c", "type": "workflow", "workflow_id": "Pay", "output_key": "c"}])).await;
    mcp.call("create_schedule", json!({"name": "Yearly", "target_id": "Pay", "cron_expression": "0 9 1 1 *"})).await;
    let hook = mcp.call("create_webhook", pay(json!({}))).await;
    let all_say = async |server: &Server, words: &str| {
        let mcp = server.mcp().await;
        let delivery = server.http(Method::POST, hook["path"].as_str().unwrap()).json(&json!({})).send().await.unwrap();
        let runs = [
            mcp.run("Pay").await,
            mcp.run("Parent").await,
            mcp.call("run_pay", json!({})).await,
            server.cli_json(&["call", "run_schedule", r#"{"schedule_id": "Yearly"}"#]),
            delivery.json().await.unwrap(),
        ];
        for run in runs {
            assert_eq!(mcp.settled(&run).await["response"], words);
        }
        assert_eq!(server.cli_json(&["export", "Pay"])["orchestrations"][0]["steps"][0]["print_content"], words);
        assert_eq!(get(server, "/orchestrations/Pay").await["steps"][0]["print_content"], words);
    };

    let saved = make_it_say(&mcp, "new", true).await;
    assert_eq!((versions(&saved), &saved["draft"]), (json!([2, 1]), &json!(true)));
    mcp.refused("update_orchestration", pay(json!({"description": "x", "expected_version": 1})), "version_conflict")
        .await;
    let later = mcp.call("update_orchestration", pay(json!({"description": "x", "expected_version": 2}))).await;
    assert_eq!(versions(&later), json!([3, 1]));
    let mcp = server.kill_and_restart().await;
    let read = mcp.call("get_orchestration", pay(json!({}))).await;
    assert_eq!((versions(&read), &read["steps"][0]["print_content"]), (json!([3, 1]), &json!("new")));
    all_say(&server, "old").await;

    assert_eq!(publish(&mcp, json!({})).await["previous_version"], 1);
    all_say(&server, "new").await;
    assert_eq!(server.cli(&["publish", "Pay", "--version", "1"]), "Version 1 of Pay is live, in place of version 3\n");
    all_say(&server, "old").await;
    let log = &server.cli_json(&["call", "list_audit_log", r#"{"action": "publish_orchestration"}"#])["items"][0];
    assert_eq!((&log["metadata"]["target"]["version"], &log["metadata"]["target"]["was"]), (&json!(1), &json!(3)));
}

#[tokio::test]
async fn an_edit_after_going_back_builds_on_what_is_live_and_a_draft_stays_until_it_is_discarded() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Pay", saying("good")).await;
    make_it_say(&mcp, "bad", false).await;
    publish(&mcp, json!({"version": 1})).await;
    let edited = mcp.call("update_orchestration", pay(json!({"description": "x", "expected_version": 1}))).await;
    assert_eq!((versions(&edited), &mcp.run("Pay").await["response"]), (json!([3, 3]), &json!("good")));
    assert_eq!(versions(&make_it_say(&mcp, "good", true).await), json!([3, 3]));

    make_it_say(&mcp, "untried", true).await;
    assert_says(&publish(&mcp, json!({"version": 1})).await["warnings"], "Version 4 is still its draft");
    let listed = mcp.call("list_versions", pay(json!({}))).await;
    let marked = |mark: &str| listed["items"].as_array().unwrap().iter().position(|item| item[mark] == true);
    assert_eq!(
        (each(&listed["items"], "id"), marked("draft"), marked("live")),
        (vec!["4", "3", "2", "1"], Some(0), Some(3))
    );
    assert_says(server.cli(&["versions", "Pay"]), "4        draft");

    assert_eq!(versions(&publish(&mcp, json!({"discard_draft": true})).await), json!([1, 1]));
    let mut read = mcp.call("get_orchestration", pay(json!({}))).await;
    assert_eq!(read.as_object_mut().unwrap().shift_remove("version"), Some(json!(1)));
    assert_eq!(versions(&mcp.call("update_orchestration", pay(read)).await), json!([5, 5]));
    assert_eq!(mcp.run("Pay").await["response"], "good");
    mcp.refused("publish_orchestration", pay(json!({"version": 6})), "not_found").await;
}

#[tokio::test]
async fn a_workflow_that_begins_as_a_draft_is_started_by_nothing() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let new = json!({"name": "First name", "steps": saying("hi"), "offer_to_mcp": true, "draft": true});
    assert_eq!(versions(&mcp.call("create_orchestration", new).await), json!([1, null]));
    mcp.call("update_orchestration", json!({"orchestration_id": "First name", "name": "Pay"})).await;
    mcp.refused("create_orchestration", json!({"name": "Pay"}), "name_taken").await;

    let parent = mcp.create("Parent", json!([{"id": "c", "type": "workflow", "workflow_id": "Pay"}])).await;
    let schedule = json!({"name": "Yearly", "target_id": "Pay", "cron_expression": "0 9 1 1 *"});
    let hook = mcp.call("create_webhook", pay(json!({}))).await;
    let delivery = server.http(Method::POST, hook["path"].as_str().unwrap()).json(&json!({})).send().await.unwrap();
    for told in [
        parent["warnings"].to_string(),
        mcp.call("create_schedule", schedule).await["warnings"].to_string(),
        mcp.refused("run_orchestration", pay(json!({})), "not_runnable").await,
    ] {
        assert_says(told, "no live version");
    }
    assert_eq!(delivery.status(), 422);
    mcp.refused("run_pay", json!({}), "not_found").await;
    assert_eq!(each(&server.cli_json(&["export"])["orchestrations"], "name"), ["Parent"]);
    assert_says(Output::of(&mut server.command(&["export", "Pay"]), "").stderr, "has only a draft");
    assert_eq!(versions(&mcp.call("list_orchestrations", json!({})).await["orchestrations"][1]), json!([2, null]));
    mcp.refused("publish_orchestration", pay(json!({"discard_draft": true})), "wrong_status").await;

    assert_eq!(publish(&mcp, json!({})).await["tool"], "run_pay");
    assert_eq!(mcp.call("run_pay", json!({})).await["response"], "hi");
    assert_eq!(mcp.run("Parent").await["status"], "completed");

    mcp.call("create_orchestration", json!({"name": "Idea", "draft": true})).await;
    mcp.delete("delete_orchestration", json!({"orchestration_id": "Idea"})).await;
    assert_eq!(versions(&mcp.create("Idea", json!([])).await), json!([1, 1]));
}

#[tokio::test]
async fn a_version_is_not_published_if_it_cannot_run_or_would_break_what_starts_it() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Pay", saying("old")).await;
    mcp.create("Parent", json!([{"id": "c", "type": "workflow", "workflow_id": "Pay"}])).await;
    mcp.call("create_schedule", json!({"name": "Yearly", "target_id": "Pay", "cron_expression": "0 9 1 1 *"})).await;
    let refusal = async |code: &str| mcp.refused("publish_orchestration", pay(json!({})), code).await;

    mcp.call("update_step", pay(json!({"step_id": "say", "patch": {"next_step_id": "lost"}, "draft": true}))).await;
    assert_says(refusal("not_runnable").await, "`lost`");
    let needs_a_limit = json!({"steps": saying("new"), "state_schema": {"limit": {"type": "int", "required": true}}});
    mcp.call("update_orchestration", pay(needs_a_limit)).await;
    assert_says(refusal("in_use").await, "The step `c` of `Parent` does not give it `limit`");
    let with_a_limit = json!({"orchestration_id": "Parent", "step_id": "c", "patch": {"inputs": {"limit": 5}}});
    mcp.call("update_step", with_a_limit).await;
    assert_says(refusal("in_use").await, "The schedule `Yearly` could not start it");
    assert_eq!(mcp.run("Pay").await["response"], "old");

    mcp.call("update_schedule", json!({"schedule_id": "Yearly", "enabled": false})).await;
    assert_says(&publish(&mcp, json!({})).await["warnings"], "`Yearly`");
    mcp.call("update_orchestration", pay(json!({"persistent_keys": ["result"], "draft": true}))).await;
    assert_says(refusal("in_use").await, "It is run by `Parent`");
}

#[tokio::test]
async fn a_name_and_a_tool_change_on_publishing_and_change_back() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let id = &mcp
        .call("create_orchestration", json!({"name": "Pay", "steps": saying("hi"), "offer_to_mcp": true}))
        .await["id"];
    let renamed = mcp.call("update_orchestration", pay(json!({"name": "Settle", "draft": true}))).await;
    assert_says(&renamed["warnings"], "It keeps the name `Pay`");
    assert_eq!(renamed["tool"], "run_pay");
    mcp.create("Settle", json!([])).await;
    mcp.refused("publish_orchestration", pay(json!({})), "name_taken").await;
    mcp.delete("delete_orchestration", json!({"orchestration_id": "Settle"})).await;

    assert_eq!(publish(&mcp, json!({})).await["tool"], "run_settle");
    mcp.refused("run_pay", json!({}), "not_found").await;
    let back = mcp.call("publish_orchestration", json!({"orchestration_id": id, "version": 1})).await;
    assert_eq!(back["name"], "Pay");
    assert_eq!(mcp.call("run_pay", json!({})).await["response"], "hi");
}

#[tokio::test]
async fn what_the_live_version_or_the_draft_uses_is_not_deleted() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let running = |child: &str| json!([{"id": "c", "type": "workflow", "workflow_id": child}]);
    let named = |name: &str| json!({"orchestration_id": name});
    mcp.create("Old", saying("old")).await;
    mcp.create("New", saying("new")).await;
    mcp.create("Pay", running("Old")).await;
    mcp.call("update_orchestration", pay(json!({"steps": running("New"), "draft": true}))).await;
    assert_says(mcp.refused("delete_orchestration", named("Old"), "in_use").await, "a step of `Pay`");
    assert_says(mcp.refused("delete_orchestration", named("New"), "in_use").await, "the draft of `Pay`");

    publish(&mcp, json!({})).await;
    mcp.delete("delete_orchestration", named("Old")).await;
    assert_says(
        mcp.refused("publish_orchestration", pay(json!({"version": 1})), "not_runnable").await,
        "does not exist",
    );
    assert_says(mcp.refused("delete_orchestration", named("New"), "in_use").await, "a step of `Pay`");
}

#[tokio::test]
async fn an_import_is_live_and_discards_a_draft_only_if_it_changes_the_workflow() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let import = async |words: &str| {
        let bundle = json!({"synapse_export": true, "orchestrations": [{"name": "Pay", "steps": saying(words)}]});
        server.operation(&server.key, "import_bundle", json!({"bundle": bundle})).await.1
    };
    import("one").await;
    make_it_say(&mcp, "draft", true).await;
    assert_eq!(versions(&import("one").await["orchestrations"][0]), json!([1, 1]));
    assert_eq!(mcp.call("get_orchestration", pay(json!({}))).await["draft_version"], 2);

    assert_says(&import("two").await["warnings"], "The draft of `Pay` was discarded");
    assert_eq!(versions(&mcp.call("get_orchestration", pay(json!({}))).await), json!([3, 3]));
    assert_eq!(mcp.run("Pay").await["response"], "two");
}

#[tokio::test]
async fn an_agent_and_a_tool_go_back_to_an_earlier_version() {
    let (site, server) = (Site::start().await, server_for_sites().await);
    let mcp = server.mcp().await;
    mcp.call("create_agent", json!({"name": "Clerk", "system_prompt": "Be brief."})).await;
    mcp.call("update_agent", json!({"agent_id": "Clerk", "system_prompt": "Ramble.", "max_turns": 2})).await;
    assert_eq!(mcp.call("get_agent", json!({"agent_id": "Clerk", "version": 1})).await["system_prompt"], "Be brief.");
    assert_eq!(mcp.call("revert_to_version", json!({"agent_id": "Clerk", "version": 1})).await["version"], 3);
    let agent = mcp.call("get_agent", json!({"agent_id": "Clerk"})).await;
    assert_eq!((&agent["system_prompt"], &agent["max_turns"]), (&json!("Be brief."), &Value::Null));

    for (path, key) in [("first", "key-one-123456"), ("second", "key-two-123456")] {
        let tool = json!({"name": "look", "url": format!("{}/{path}", site.url), "headers": {"X-Key": key}});
        mcp.call("create_http_tool", tool).await;
    }
    assert_says(server.cli(&["revert", "--tool", "look", "1"]), "is now at version 3");
    mcp.create("Look", json!([{"id": "t", "type": "tool", "forced_tool": "look", "tool_arguments": {}}])).await;
    assert_eq!(mcp.run("Look").await["status"], "completed");
    assert_eq!(site.only_request().header("x-key"), "key-one-123456");
    assert_eq!(mcp.call("list_versions", json!({"tool_name": "look"})).await["live_version"], 3);
    let earlier = server.cli(&["call", "get_tool", r#"{"name": "look", "version": 2}"#]);
    assert!(earlier.contains("/second") && !earlier.contains("key-two"), "{earlier}");

    mcp.refused("revert_to_version", json!({"tool_name": "look", "version": 9}), "not_found").await;
    mcp.refused("revert_to_version", json!({"version": 1}), "invalid_arguments").await;
}
