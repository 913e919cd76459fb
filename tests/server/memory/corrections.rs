//! Correcting a memory: its old value goes everywhere, and all else stays.

use reqwest::Method;
use serde_json::{Value, json};

use super::Agent;
use crate::support::{Provider, Server, each};

async fn exchange(agent: &Agent<'_>, user: &str, message: &str, reply: &str) -> Value {
    let exchange =
        json!({"user_id": user, "conversation_id": user, "user_message": message, "assistant_message": reply});
    agent.mcp.call("log_exchange", exchange).await
}

async fn first_id(agent: &Agent<'_>, ingestion: &Value) -> String {
    agent.finished(ingestion).await["memory_ids"][0].as_str().unwrap().into()
}

async fn correct(agent: &Agent<'_>, id: &str, document: &str, strategy: &str) -> Value {
    let correction = json!({"document": document, "merge_strategy": strategy});
    let (status, memory) = agent.request(Method::PATCH, &format!("/api/v1/memories/{id}"), correction).await;
    assert_eq!(status, 200, "{memory}");
    memory
}

async fn oldest_first(agent: &Agent<'_>, user: &str) -> Vec<String> {
    agent.recent(user).await.into_iter().rev().collect()
}

/// Logs `message`, and has the memory model draw `facts` from it. Returns the turn's id, and then theirs.
async fn say(agent: &Agent<'_>, model: &Provider, day: &str, message: &str, facts: &[(&str, &[u8])]) -> Vec<String> {
    let body = json!({"user_id": "ana", "document": format!("User: {message}"), "document_created_at": day});
    let logged = agent.post("/api/v1/memories/create", body).await;
    let proposal = |(text, old): &(&str, &[u8])| json!({"turn": 1, "kind": "fact", "text": text, "supersedes": old});
    model.next().await.say(&json!({"memories": facts.iter().map(proposal).collect::<Vec<_>>()}).to_string());
    serde_json::from_value(agent.finished(&logged).await["memory_ids"].clone()).unwrap()
}

async fn with_memory_model() -> (Provider, Server) {
    Provider::with_server_and(&[("SYNAPSE_MEMORY_MODEL", "openai/test")]).await
}

#[tokio::test]
async fn the_old_number_leaves_the_assistants_replies_and_the_conversation() {
    for strategy in ["replace", "smart-merge"] {
        let server = Server::start_with(&[], &[("MCP_STREAM_EVENTS", "true")]).await;
        let agent = Agent::of(&server).await;
        let said = exchange(&agent, "ana", "My phone is +1 415 555 0100", "Saved (415) 555-0100. Open till six.").await;
        exchange(&agent, "ana", "How will you reach me?", "By text to 415-555-0100, or by fax to 415-555-0177.").await;
        exchange(&agent, "ben", "My phone is +1 415 555 0100", "").await;

        correct(&agent, &first_id(&agent, &said).await, "My phone is +44 20 7946 0958", strategy).await;
        let turns = [
            "User: My phone is +44 20 7946 0958",
            "Assistant: Saved [corrected]. Open till six.",
            "User: How will you reach me?",
            "Assistant: By text to [corrected], or by fax to 415-555-0177.",
        ];
        assert_eq!(oldest_first(&agent, "ana").await, turns);
        assert_eq!(
            each(&agent.get("/v1/conversations/ana/messages").await["turns"], "content"),
            turns.map(|turn| turn.split_once(": ").unwrap().1)
        );
        assert_eq!(agent.recent("ben").await, ["User: My phone is +1 415 555 0100"]);
        assert!(!server.has_on_disk("555-0100"));
    }
}

#[tokio::test]
async fn a_smart_merge_changes_a_number_in_the_middle_of_a_long_sentence() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let message = "I keep bees near the river, my phone is 555-0100, and I work nights.";
    let said = exchange(&agent, "ana", message, "").await;
    let corrected = correct(&agent, &first_id(&agent, &said).await, "My phone is 555-0199", "smart-merge").await;
    assert_eq!(corrected["content"], message.replace("0100", "0199"));
}

#[tokio::test]
async fn the_same_word_stays_where_it_is_about_something_else() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let said = exchange(&agent, "ana", "I live in Porto", "Porto is lovely.").await;
    exchange(&agent, "ana", "My brother lives in Porto", "So your brother is in Porto.").await;
    exchange(&agent, "ana", "Name a wine town", "Try Porto.").await;
    exchange(&agent, "ana", "Where do I live?", "In Porto.").await;

    correct(&agent, &first_id(&agent, &said).await, "I live in Graz", "replace").await;
    let replies: Vec<_> = oldest_first(&agent, "ana").await.into_iter().filter(|line| line.starts_with('A')).collect();
    assert_eq!(
        replies,
        ["[corrected] is lovely.", "So your brother is in Porto.", "Try Porto.", "In [corrected]."]
            .map(|reply| format!("Assistant: {reply}"))
    );
}

#[tokio::test]
async fn a_shared_memorys_old_number_leaves_the_replies_to_its_readers() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let ids = agent.create(json!({"document": "The support line is 555-0100", "document_type": "document"})).await;
    exchange(&agent, "ana", "Whom do I call?", "Call support on 555 0100.").await;

    correct(&agent, &ids[0], "The support line is 555-0199", "replace").await;
    assert_eq!(
        oldest_first(&agent, "ana").await,
        ["The support line is 555-0199", "User: Whom do I call?", "Assistant: Call support on [corrected]."]
    );
}

#[tokio::test]
async fn a_corrected_fact_leaves_the_rest_of_its_turn() {
    let (model, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let message = "I live in Porto, my brother lives in Porto too, and I keep bees";
    let ids =
        say(&agent, &model, "2025-01-01", message, &[("Lives in Porto", &[]), ("Brother lives in Porto", &[])]).await;

    assert_eq!(correct(&agent, &ids[1], "Lives in Graz", "replace").await["source_memory_id"], ids[0]);
    assert_eq!(
        oldest_first(&agent, "ana").await,
        [
            "User: I live in Graz, my brother lives in Porto too, and I keep bees",
            "Lives in Graz",
            "Brother lives in Porto"
        ]
    );
    model.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_corrected_turn_keeps_the_facts_that_it_still_says() {
    let (model, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let message = "Call me on 555-0100. I eat no meat.";
    let ids = say(&agent, &model, "2025-01-01", message, &[("Phone is 555-0100", &[]), ("Is vegetarian", &[])]).await;

    correct(&agent, &ids[0], "Call me on 555-0199. I eat no meat.", "replace").await;
    assert_eq!(oldest_first(&agent, "ana").await[1..], ["Phone is 555-0199", "Is vegetarian"]);
    correct(&agent, &ids[0], "I love steak.", "replace").await;
    assert_eq!(agent.recent("ana").await, ["User: I love steak."]);
}

#[tokio::test]
async fn history_stays_history_and_is_not_lost() {
    let (model, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let old = say(&agent, &model, "2025-01-01", "I liev in Protto", &[("Lives in Protto", &[])]).await;
    let new = say(&agent, &model, "2025-06-01", "I live in Grz now", &[("Lives in Grz", &[1])]).await;

    assert_eq!(correct(&agent, &old[1], "Lives in Porto", "replace").await["superseded_on"], "2025-06-01");
    correct(&agent, &old[0], "I live in Porto", "replace").await;
    correct(&agent, &new[1], "Lives in Graz", "replace").await;
    assert_eq!(
        oldest_first(&agent, "ana").await,
        [
            "(history, superseded on 2025-06-01) User: I live in Porto",
            "(history, superseded on 2025-06-01) Lives in Porto",
            "User: I live in Graz now",
            "Lives in Graz"
        ]
    );
    model.assert_no_more_calls().await;
}

#[tokio::test]
async fn two_facts_that_become_the_same_keep_both_their_turns() {
    let (model, server) = with_memory_model().await;
    let agent = Agent::of(&server).await;
    let first = say(&agent, &model, "2025-01-01", "I play the chello", &[("Plays the chello", &[])]).await;
    say(&agent, &model, "2025-02-01", "My cello gets played daily", &[("Plays the cello", &[])]).await;

    assert_eq!(correct(&agent, &first[1], "Plays the cello", "replace").await["date"], "2025-02-01");
    assert_eq!(agent.recent("ana").await.len(), 3);
    agent.request(Method::DELETE, &format!("/api/v1/memories/{}", first[1]), Value::Null).await;
    assert_eq!(agent.recent("ana").await, super::NOTHING);
}
