//! Forgetting.

use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Agent, NOTHING};
use crate::support::{Server, assert_says, each};

/// All the bytes of the data folder. On PostgreSQL that holds no data, and the tests show only that reads find none.
fn files(server: &Server) -> String {
    let read = |file: std::io::Result<std::fs::DirEntry>| std::fs::read(file.unwrap().path()).unwrap();
    String::from_utf8_lossy(&std::fs::read_dir(server.data_dir()).unwrap().flat_map(read).collect::<Vec<_>>()).into()
}

#[tokio::test]
async fn forget_memories_shows_what_it_will_erase_and_takes_its_copies_along() {
    let server = Server::start_with(&[], &[("MCP_STREAM_EVENTS", "true")]).await;
    let agent = Agent::of(&server).await;
    let builder = server.mcp().await;
    for (user, message, reply) in [
        ("ana", "I take Zanubrex for my migraines", "Noted: I take Zanubrex for my migraines."),
        ("ana", "I take the bus to work", ""),
        ("ben", "I get migraines too", ""),
    ] {
        agent
            .mcp
            .call(
                "log_exchange",
                json!({"user_id": user, "conversation_id": user, "user_message": message, "assistant_message": reply}),
            )
            .await;
    }
    let mut forget = json!({"user_id": "ana", "query": "migraines"});
    let preview = builder.call("forget_memories", forget.clone()).await;
    assert_eq!(preview["preview"]["will_delete"]["count"], 2);
    assert_eq!(agent.recent("ana").await.len(), 3);

    forget["confirm_token"] = preview["confirm_token"].clone();
    assert_eq!(builder.call("forget_memories", forget).await["status"], "deleted");
    assert_eq!(agent.recent("ana").await, ["User: I take the bus to work"]);
    assert_eq!(
        each(&agent.get("/v1/conversations/ana/messages").await["turns"], "content"),
        ["I take the bus to work"]
    );
    assert!(!files(&server).contains("Zanubrex"));

    let bens =
        &agent.mcp.call("recall_context", json!({"user_id": "ben", "query": "migraines"})).await["memories"][0]["id"];
    builder.refused("forget_memories", json!({"user_id": "ana", "memory_ids": [bens]}), "not_found").await;
    builder.refused("forget_memories", json!({}), "invalid_arguments").await;
    let preview = builder.call("forget_memories", json!({"user_id": "ben"})).await;
    builder
        .refused(
            "forget_memories",
            json!({"user_id": "ana", "confirm_token": preview["confirm_token"]}),
            "invalid_confirm_token",
        )
        .await;
    builder.call("forget_memories", json!({"user_id": "ben", "confirm_token": preview["confirm_token"]})).await;
    assert_eq!(agent.recent("ben").await, NOTHING);
}

#[tokio::test]
async fn what_is_erased_is_in_no_file_however_the_rows_were_mixed() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let mut dice = StdRng::seed_from_u64(7);
    let mut people: Vec<_> = (100..160).map(|n| format!("person{n}x")).collect();
    for round in 0..25 {
        let document = |person: &String| {
            let padding = "and so on ".repeat(dice.random_range(0..40));
            json!({"user_id": person, "document": format!("User: Secret of {person} number {round} {padding}")})
        };
        agent
            .post("/api/v1/memories/batch", json!({"documents": people.iter().map(document).collect::<Vec<_>>()}))
            .await;
    }
    people.shuffle(&mut dice);
    let kept = people.pop().unwrap();
    for person in &people {
        let receipt =
            agent.post("/v1/data/delete", json!({"scope": "user", "user_id": person, "confirm": person})).await;
        assert_eq!(receipt["counts"]["memories"], 25);
        assert!(!files(&server).contains(person), "{person} is still in a file");
    }
    assert_eq!(agent.recent(&kept).await.len(), 25);
    assert_eq!(files(&server).contains(&kept), server.summary.contains("SQLite"));
}

#[tokio::test]
async fn the_api_forgets_by_description() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let ids = agent
        .create(json!({"user_id": "ana", "document": "User: My old address is Elm Street\nUser: My old car is red"}))
        .await;
    let forget = |mode: &str, description: &str| {
        agent.post(
            "/api/v1/memories/forget",
            json!({"user_id": "ana", "description": description, "mode": mode, "scope": null}),
        )
    };
    assert_eq!(forget("direct", "my passport").await["status"], "nothing_matches");
    assert_eq!(each(&forget("preview", "my old address").await["candidates"], "memory_id"), [&ids[0]]);
    assert_eq!(forget("direct", "my old address").await["deleted_ids"], json!([ids[0]]));
    assert_eq!(agent.recent("ana").await, ["User: My old car is red"]);
    assert_eq!(agent.request(Method::POST, "/api/v1/memories/forget", json!({"description": "my car"})).await.0, 400);
}

#[tokio::test]
async fn a_conversation_a_user_and_a_customer_are_each_erased_only_when_confirmed() {
    let server = Server::start().await;
    server.cli(&["workspaces", "create", "b2b", "--isolation", "strict"]);
    let mut agent = Agent::with(&server, "b2b", &[]).await;
    for (customer, user) in [("acme", "ana"), ("acme", "ben"), ("other", "ana")] {
        agent.post("/v1/conversations/ingest", json!({"customer_id": customer, "user_id": user, "conversation_id": "c", "transcript": "User: I like tea"})).await;
    }
    let erase = async |agent: &Agent<'_>, body: Value| agent.request(Method::POST, "/v1/data/delete", body).await;
    let mut conversation =
        json!({"scope": "conversation", "customer_id": "acme", "user_id": "ana", "conversation_id": "c"});
    assert_says(&erase(&agent, conversation.clone()).await.1["detail"]["fix"], "Set `confirm`");
    conversation["confirm"] = "c".into();
    let receipt = erase(&agent, conversation).await.1;
    assert_eq!(receipt["counts"], json!({"memories": 0, "conversations": 1, "messages": 1, "ingestions": 0}));
    assert_eq!(
        agent.get(&format!("/v1/data/delete/{}?instance_id=x", receipt["deletion_id"].as_str().unwrap())).await,
        receipt
    );

    let customer = json!({"scope": "customer", "customer_id": "acme", "confirm": "acme"});
    assert_eq!(erase(&agent, customer.clone()).await.0, 403);
    agent.key = server.cli(&["keys", "create", "--name", "manager", "--workspace", "b2b"]).trim().into();
    assert_eq!(
        erase(&agent, json!({"scope": "customer", "customer_id": "acme", "dry_run": true})).await.1["counts"]["memories"],
        2
    );
    assert_eq!(erase(&agent, customer).await.1["counts"]["memories"], 2);
    for (customer, left) in [("acme", 0), ("other", 1)] {
        assert_eq!(
            agent.lines("list_recent_memories", json!({"customer_id": customer, "user_id": "ana"})).await.len(),
            left
        );
    }
    assert!(!files(&server).contains("acme"));
}

#[tokio::test]
async fn a_delete_takes_only_whole_quotations() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let document = "User: I am in room 1\nAssistant: You said: I am in room 1.\nAssistant: I am in room 12";
    let ids = agent.create(json!({"user_id": "ana", "document": document})).await;
    agent.request(Method::DELETE, &format!("/api/v1/memories/{}", ids[0]), Value::Null).await;
    assert_eq!(agent.recent("ana").await, ["Assistant: I am in room 12"]);
}

#[tokio::test]
async fn the_assistants_paraphrase_goes_with_what_it_retells() {
    let server = Server::start_with(&[], &[("MCP_STREAM_EVENTS", "true")]).await;
    let agent = Agent::of(&server).await;
    let mut logged = Vec::new();
    for (message, reply) in [
        ("I take Zanubrex for migraines", "Sorry about those headaches."),
        ("Can I drink wine?", "Not while you take Zanubrex."),
        ("My sister gets migraines at work", "Your sister could take a break when migraines start."),
    ] {
        let exchange =
            json!({"user_id": "ana", "conversation_id": "c", "user_message": message, "assistant_message": reply});
        logged.push(agent.mcp.call("log_exchange", exchange).await);
    }
    let id = agent.finished(&logged[0]).await["memory_ids"][0].clone();
    agent.request(Method::DELETE, &format!("/api/v1/memories/{}", id.as_str().unwrap()), Value::Null).await;

    let kept = [
        "Can I drink wine?",
        "My sister gets migraines at work",
        "Your sister could take a break when migraines start.",
    ];
    let recent = agent.recent("ana").await;
    assert_eq!(recent.iter().rev().map(|line| line.split_once(": ").unwrap().1).collect::<Vec<_>>(), kept);
    assert_eq!(each(&agent.get("/v1/conversations/c/messages").await["turns"], "content"), kept);
    assert!(!files(&server).contains("Zanubrex"));
}
