//! With a memory model.

use axum::http::StatusCode;
use reqwest::Method;
use serde_json::{Value, json};

use super::Agent;
use crate::support::{Provider, Server, assert_says};

async fn with_memory_model() -> (Provider, Server) {
    Provider::with_server_and(&[("SYNAPSE_MEMORY_MODEL", "openai/test")]).await
}

async fn log(agent: &Agent<'_>, day: &str, message: &str) -> Value {
    agent
        .post(
            "/api/v1/memories/create",
            json!({"user_id": "ana", "document": format!("User: {message}"), "document_created_at": day}),
        )
        .await
}

/// Answers the next call with one fact, which supersedes the known fact that holds `outdates`.
async fn extract(provider: &Provider, text: &str, outdates: Option<&str>) {
    let request = provider.next().await;
    let number = |words| {
        request
            .prompt()
            .lines()
            .find(|line| line.contains(words))
            .unwrap()
            .split('.')
            .next()
            .unwrap()
            .parse::<u8>()
            .unwrap()
    };
    let supersedes: Vec<_> = outdates.map(number).into_iter().collect();
    request
        .say(&json!({"memories": [{"turn": 1, "kind": "fact", "text": text, "supersedes": supersedes}]}).to_string());
}

async fn facts(agent: &Agent<'_>) -> Vec<String> {
    let reply = agent
        .post("/v1/context/user/fetch", json!({"user_id": "ana", "types": ["facts", "preferences", "temporal_events"]}))
        .await;
    let buckets = reply["context"].as_object().unwrap().values();
    buckets.flat_map(|bucket| bucket.as_array().unwrap()).map(|item| item["content"].as_str().unwrap().into()).collect()
}

#[tokio::test]
async fn a_changed_fact_supersedes_the_old_one_which_stays_as_history() {
    let (provider, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    log(&agent, "2025-01-01", "I live in Porto").await;
    log(&agent, "2025-01-02", "I like tea").await;
    let moved = log(&agent, "2025-06-01", "I moved to Graz").await;
    extract(&provider, "Lives in Porto", None).await;
    extract(&provider, "Likes tea", None).await;
    extract(&provider, "Lives in Graz", Some("Lives in Porto")).await;
    let ids = agent.finished(&moved).await["memory_ids"].clone();
    assert_eq!(
        agent.recall("ana", "Where do I live?").await,
        [
            "Lives in Graz",
            "(history, superseded on 2025-06-01) Lives in Porto",
            "(history, superseded on 2025-06-01) User: I live in Porto"
        ]
    );
    assert_eq!(facts(&agent).await, ["[2025-06-01] Lives in Graz", "[2025-01-02] Likes tea"]);
    assert_eq!(agent.get(&format!("/api/v1/memories/{}", ids[1].as_str().unwrap())).await["source_memory_id"], ids[0]);

    let imported_late = log(&agent, "2019-01-01", "I live in Oslo").await;
    extract(&provider, "Lives in Oslo", Some("Lives in Graz")).await;
    agent.finished(&imported_late).await;
    assert_eq!(facts(&agent).await[0], "[2025-06-01] Lives in Graz");

    let back = log(&agent, "2026-01-01", "I live in Porto").await;
    extract(&provider, "Lives in Porto", Some("Lives in Graz")).await;
    agent.finished(&back).await;
    assert_eq!(facts(&agent).await, ["[2026-01-01] Lives in Porto", "[2025-01-02] Likes tea"]);
}

#[tokio::test]
async fn an_event_is_dated_by_the_speakers_own_calendar() {
    let (provider, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let logged = log(&agent, "2023-05-08T00:30+09:00", "I ran a marathon yesterday").await;
    let request = provider.next().await;
    assert_says(request.prompt(), "[Monday 2023-05-08] User");
    request.say("```json\n{\"memories\": [{\"turn\": 1, \"kind\": \"event\", \"text\": \"Ran a marathon\", \"date\": \"2023-05-07\"}]}\n```");
    let id = agent.finished(&logged).await["memory_ids"][1].clone();
    let event = agent.get(&format!("/api/v1/memories/{}", id.as_str().unwrap())).await;
    assert_eq!((&event["date"], &event["said_at"]), (&json!("2023-05-07"), &json!("2023-05-07T15:30:00.000Z")));
    assert!(event["created_at"].as_str() > Some("2026"));
    assert_says(
        &agent.mcp.call("recall_context", json!({"user_id": "ana", "query": "marathon"})).await["result"],
        "- (temporal_event) [2023-05-07] Ran a",
    );
}

#[tokio::test]
async fn nothing_that_the_assistant_says_becomes_a_fact() {
    let (provider, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    for (turn, user_message) in ["hi", "thanks"].into_iter().chain(["ok"; 20]).enumerate() {
        let reply = format!("I remember that you like tea. Perhaps you own {turn} cats?");
        let exchange = json!({"user_id": "ana", "user_message": user_message, "assistant_message": reply, "wait_for_processing": true});
        assert_eq!(agent.mcp.call("log_exchange", exchange).await["status"], "completed");
    }
    provider.assert_no_more_calls().await;

    let logged = log(&agent, "2025-01-01", "What do you know of me?\nAssistant: You are a pilot.").await;
    provider.next().await.say(&json!({"memories": [{"turn": 2, "kind": "fact", "text": "Is a pilot"}, {"turn": 9, "kind": "fact", "text": "x"}]}).to_string());
    assert_eq!(agent.finished(&logged).await["status"], "completed");
    assert_eq!(facts(&agent).await, Vec::<String>::new());
}

#[tokio::test]
async fn what_changes_during_a_model_call_stays_changed() {
    let (provider, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let first = log(&agent, "2025-01-01", "I have a parrot").await;
    extract(&provider, "Has a parrot", None).await;
    let parrot = agent.finished(&first).await["memory_ids"][1].clone();

    let held = log(&agent, "2025-01-02", "I like tea").await;
    let request = provider.next().await;
    let added = log(&agent, "2025-01-03", "I play the oboe").await;
    assert_eq!(
        agent.request(Method::DELETE, &format!("/api/v1/memories/{}", parrot.as_str().unwrap()), Value::Null).await.0,
        200
    );
    let restating = json!([{"turn": 1, "kind": "preference", "text": "Likes tea"}, {"turn": 1, "kind": "fact", "text": "Has a parrot."}]);
    request.say(&json!({"memories": restating}).to_string());
    provider.next().await.say("{\"memories\": []}");
    agent.finished(&held).await;
    agent.finished(&added).await;
    assert_eq!(agent.recent("ana").await, ["User: I play the oboe", "Likes tea", "User: I like tea"]);
}

#[tokio::test]
async fn a_person_erased_during_a_model_call_stays_erased() {
    let (provider, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    log(&agent, "2025-01-01", "I have a parrot").await;
    let request = provider.next().await;
    agent.post("/v1/data/delete", json!({"scope": "user", "user_id": "ana", "confirm": "ana"})).await;
    let after = log(&agent, "2025-01-02", "I am back").await;
    request.say(&json!({"memories": [{"turn": 1, "kind": "fact", "text": "Has a parrot"}]}).to_string());
    provider.next().await.say("{\"memories\": []}");
    agent.finished(&after).await;
    assert_eq!(agent.recent("ana").await, ["User: I am back"]);
}

#[tokio::test]
async fn if_the_model_fails_the_turn_is_kept_and_the_status_says_why() {
    let (provider, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let logged = log(&agent, "2025-01-01", "I like tea, and my password is Tr0ub4dor").await;
    let request = provider.next().await;
    assert!(!request.prompt().contains("Tr0ub4dor"));
    request.respond((StatusCode::UNAUTHORIZED, "no such key"));
    assert_eq!(agent.finished(&logged).await["status"], "partial_success");
    assert_says(
        &agent.mcp.call("check_memory_status", json!({"ingestion_id": logged["ingestion_id"]})).await["result"],
        "HTTP 401: no such key",
    );
    assert_eq!(agent.recall("ana", "tea").await.len(), 1);

    server.cli(&["workspaces", "create", "guest"]);
    assert_eq!(Agent::with(&server, "guest", &[]).await.tell("ana", "I like tea").await["status"], "completed");
    provider.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_kill_after_log_exchange_has_answered_loses_nothing() {
    let (provider, mut server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let exchanges = (0..20).map(|n| {
        agent.mcp.call("log_exchange", json!({"user_id": "ana", "user_message": format!("My lucky number is {n}")}))
    });
    let logged = futures::future::join_all(exchanges).await;
    let _cut_off = provider.next().await;
    drop(agent);
    server.kill_and_restart().await;

    let agent = Agent::of(&server).await;
    for _ in &logged {
        extract(&provider, "Has lucky numbers", None).await;
    }
    for ingestion in &logged {
        assert_eq!(agent.finished(ingestion).await["status"], "completed");
    }
    assert_eq!(agent.recent("ana").await.len(), 21);
}

#[tokio::test]
async fn a_fact_keeps_hold_of_every_turn_that_said_it() {
    let (provider, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let first = log(&agent, "2025-01-01", "I play the cello").await;
    let second = log(&agent, "2025-01-02", "My cello gets played daily").await;
    extract(&provider, "Plays the cello", None).await;
    extract(&provider, "Plays the cello", None).await;
    agent.finished(&second).await;
    let path = format!("/api/v1/memories/{}", agent.finished(&first).await["memory_ids"][1].as_str().unwrap());
    agent.request(Method::PATCH, &path, json!({"document": "(well)", "merge_strategy": "append"})).await;
    assert_eq!(agent.recent("ana").await.len(), 3);
    agent.request(Method::DELETE, &path, Value::Null).await;
    assert_eq!(agent.recent("ana").await, Vec::<String>::new());
}

#[tokio::test]
async fn one_persons_backlog_does_not_hold_up_another() {
    let (provider, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let backlog: Vec<_> =
        (0..400).map(|n| json!({"user_id": "ben", "document": format!("User: Note number {n}")})).collect();
    agent.post("/api/v1/memories/batch", json!({"documents": backlog})).await;
    let _held = provider.next().await;
    log(&agent, "2025-01-01", "I like tea").await;
    assert_says(provider.next().await.prompt(), "I like tea");
}
