//! The profile, and the facts that a caller gives. No model of any kind is set.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Agent, NOTHING};
use crate::support::{Server, assert_says, each};

const UNRELATED: &str = "How do volcanoes form?";

async fn profile(agent: &Agent<'_>, user: &str) -> Value {
    agent.mcp.call("recall_context", json!({"user_id": user, "query": UNRELATED})).await["profile"].clone()
}

async fn texts(agent: &Agent<'_>) -> Vec<String> {
    each(&profile(agent, "ana").await, "text").into_iter().map(String::from).collect()
}

async fn tell_with_facts(agent: &Agent<'_>, message: &str, facts: &[&str]) -> Value {
    let exchange = json!({"user_id": "ana", "user_message": message, "facts": facts, "wait_for_processing": true});
    agent.mcp.call("log_exchange", exchange).await
}

#[tokio::test]
async fn it_follows_any_result_with_its_source_and_a_correction_or_an_erasure_changes_it() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let document =
        "User: We land on Friday. I'm allergic to peanuts.\nAssistant: I am vegan, and you use a wheelchair.";
    let ids = agent.create(json!({"user_id": "ana", "document": document, "document_created_at": "2025-01-05"})).await;

    let recalled = agent.mcp.call("recall_context", json!({"user_id": "ana", "query": "a hotel in Rome"})).await;
    assert_eq!(
        recalled["result"].as_str().unwrap().lines().take(3).collect::<Vec<_>>(),
        [
            "Nothing found in memory about that.",
            "Profile, which holds of this person whatever they ask:",
            "* [2025-01-05] I'm allergic to peanuts."
        ]
    );
    let expected = json!([{"text": "I'm allergic to peanuts.", "date": "2025-01-05", "memory_id": ids[0]}]);
    assert_eq!(recalled["profile"], expected);
    assert_eq!(agent.post("/v1/context/user/fetch", json!({"user_id": "ana"})).await["user_profile"], expected);

    let path = format!("/api/v1/memories/{}", ids[0]);
    let correction = json!({"document": "We land on Friday. I'm allergic to cashews.", "merge_strategy": "replace"});
    agent.request(Method::PATCH, &path, correction).await;
    assert_eq!(texts(&agent).await, ["I'm allergic to cashews."]);
    agent.request(Method::DELETE, &path, Value::Null).await;
    assert_eq!(texts(&agent).await, NOTHING);
}

#[tokio::test]
async fn it_holds_only_what_this_user_said() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    agent.tell("ben", "I am diabetic").await;
    agent.mcp.call("log_exchange", json!({"user_message": "I am deaf"})).await;
    agent.create(json!({"document": "I am vegan", "document_type": "document"})).await;
    agent.create(json!({"user_id": "ana", "document": "I have asthma", "document_type": "email"})).await;
    agent.create(json!({"user_id": "ana", "document": "Cy: I keep kosher\nAna: I use a wheelchair"})).await;
    assert_eq!(texts(&agent).await, ["I use a wheelchair"]);
    assert_eq!(each(&profile(&agent, "ben").await, "text"), ["I am diabetic"]);
    assert_eq!(agent.mcp.call("recall_context", json!({"query": UNRELATED})).await["profile"], json!([]));
}

#[tokio::test]
async fn given_facts_are_kept_with_their_turn_and_superseded() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let logged = tell_with_facts(&agent, "Porto is home, and I'm allergic to eggs", &["Lives in Porto", " "]).await;
    assert_says(&logged["result"], "2 new memories");
    tell_with_facts(&agent, "My legs gave out years ago", &["Uses a wheelchair"]).await;
    tell_with_facts(&agent, "We are all unpacked", &["Lives in Graz"]).await;
    let homes = agent.recall("ana", "Where do I live?").await;
    assert_eq!(homes[0], "Lives in Graz");
    assert!(homes[1].starts_with("(history, superseded on") && homes[1].ends_with("Lives in Porto"), "{homes:?}");
    assert_eq!(texts(&agent).await, ["I'm allergic to eggs", "Uses a wheelchair", "Lives in Graz"]);

    let imported_late = json!({
        "user_id": "ana", "document": "User: Snow again", "facts": ["Lives in Oslo"], "document_created_at": "2019-01-01",
    });
    agent.finished(&agent.post("/api/v1/memories/create", imported_late).await).await;
    assert_says(agent.recall("ana", "Oslo").await.join("\n"), "superseded");
    tell_with_facts(&agent, "Back by the Douro", &["Lives in Porto"]).await;
    assert_eq!(agent.recall("ana", "Where do I live?").await[0], "Lives in Porto");

    server.mcp().await.delete("forget_memories", json!({"user_id": "ana", "query": "legs gave out"})).await;
    assert_eq!(texts(&agent).await, ["I'm allergic to eggs", "Lives in Porto"]);
}

#[tokio::test]
async fn a_question_about_oneself_is_not_answered_with_someone_else() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    tell_with_facts(&agent, "All settled", &["Lives in Graz", "Works at Acme"]).await;
    tell_with_facts(&agent, "Family news", &["The user's mother lives in Faro", "Tom works at Hooli"]).await;
    for (question, answer) in [
        ("Where do I live?", "Lives in Graz"),
        ("Where do I work?", "Works at Acme"),
        ("Where does my mother live?", "The user's mother lives in Faro"),
    ] {
        assert_eq!(agent.recall("ana", question).await[0], answer);
    }
}

#[tokio::test]
async fn a_job_leaves_the_profile_when_the_person_leaves_it() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    tell_with_facts(&agent, "All settled", &["Lives in Graz", "Works at Initech"]).await;
    agent.tell("ana", "I quit Initech").await;
    assert_eq!(texts(&agent).await, ["Lives in Graz"]);
}

#[tokio::test]
async fn the_preview_of_forgetting_shows_the_history_that_goes_too() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    tell_with_facts(&agent, "I live in Porto and I use a wheelchair.", &["Lives in Porto"]).await;
    tell_with_facts(&agent, "I moved to Graz.", &["Moved to Graz"]).await;
    let preview = server.mcp().await.call("forget_memories", json!({"user_id": "ana", "query": "Graz"})).await;
    assert_eq!(preview["preview"]["will_delete"]["count"], 2);
    let linked = each(&preview["preview"]["will_delete"]["linked"], "text");
    assert_eq!(linked.len(), 2, "{preview}");
    assert_says(linked.join("\n"), "I use a wheelchair");
}

#[tokio::test]
async fn given_facts_bring_in_no_secret_no_flood_and_nothing_of_the_assistants() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let with = |facts: Value| json!({"user_id": "ana", "user_message": "Notes", "facts": facts});
    agent.mcp.refused("log_exchange", with(json!(vec!["Likes tea"; 21])), "limit_exceeded").await;
    agent.mcp.refused("log_exchange", with(json!(["a".repeat(501)])), "limit_exceeded").await;
    assert_eq!(agent.recent("ana").await, NOTHING);

    let echo = json!({
        "user_id": "ana", "user_message": "hi", "assistant_message": "You must be vegan!", "facts": ["Is vegan"],
    });
    agent.mcp.call("log_exchange", echo).await;
    assert_eq!(texts(&agent).await, NOTHING);
    tell_with_facts(&agent, "ok", &["Pays with the card 4111 1111 1111 1111"]).await;
    assert_eq!(agent.recall("ana", "card").await, ["Pays with the card [redacted]"]);
}
