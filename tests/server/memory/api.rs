//! The memory API's routes.

use reqwest::Method;
use serde_json::{Value, json};

use super::{Agent, NOTHING, eventually};
use crate::knowledge::files;
use crate::support::{Provider, Server, assert_says, each};

fn has_null(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_null),
        Value::Object(members) => members.values().any(has_null),
        other => other.is_null(),
    }
}

#[tokio::test]
async fn a_fetch_has_the_shape_that_the_sdk_and_the_adapter_need() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let messages =
        json!({"messages": [{"role": "user", "content": "I drink\ntea"}, {"role": "user", "content": "I run daily"}]});
    agent.create(json!({"user_id": "ana", "customer_id": null, "document": messages, "document_created_at": "2025-02-03 10:00:00", "metadata": {"app": "x", "api_key": "abc123XYZ"}, "mode": "fast"})).await;
    let request = json!({"user_id": "ana", "search_query": ["run", "tea"], "types": ["all"], "conversation_id": null, "precision_level": "medium"});
    let reply = agent.post("/v1/context/user/fetch", request).await;
    assert!(!has_null(&reply) && reply["ttl_seconds"] == -1 && reply["context"].as_object().unwrap().len() == 5);
    assert!(!reply.to_string().contains("abc123XYZ"));
    let episodes = &reply["context"]["episodes"];
    assert_eq!(each(episodes, "content"), ["[2025-02-03] User: I run daily", "[2025-02-03] User: I drink tea"]);
    assert_eq!(
        (&episodes[1]["source"], &episodes[1]["metadata"]["app"], &episodes[1]["metadata"]["rank_score"]),
        (&json!("user"), &json!("x"), &json!(0.5))
    );
    assert_eq!(
        agent.post("/v1/context/user/fetch", json!({"user_id": "ana", "types": ["emotions"]})).await["context"]["episodes"],
        json!([])
    );
}

#[tokio::test]
async fn a_batch_judges_each_document_or_all_together() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let documents = json!([
        {"user_id": "ana", "document": "I like tea", "document_id": "d1"},
        {"user_id": "ben", "document": "I like rain", "document_created_at": "03/04/2025"},
        {"user_id": "ben", "document": "I like snow"},
    ]);
    let (status, refusal) =
        agent.request(Method::POST, "/api/v1/memories/batch", json!({"documents": documents, "fail_fast": true})).await;
    assert_says(&refusal["detail"]["message"], "Document 2: `document_created_at` must be a time");
    assert_eq!((status, agent.recent("ana").await.len()), (400, 0));
    let reply = agent.post("/api/v1/memories/batch", json!({"documents": documents})).await;
    assert_eq!(
        (each(&reply["results"], "status"), &reply["results"][0]["document_id"]),
        (vec!["queued", "failed", "queued"], &json!("d1"))
    );
    assert_eq!(agent.recent("ben").await, ["I like snow"]);
}

#[tokio::test]
async fn a_memory_is_corrected_under_its_own_id() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let id =
        agent.create(json!({"user_id": "ana", "document": "User: My dog is called Rex. He is four."})).await.remove(0);
    let path = format!("/api/v1/memories/{id}");
    for (strategy, document, content) in [
        (json!(null), "My dog is called Max.", "He is four. My dog is called Max."),
        (json!("append"), "He bites.", "He is four. My dog is called Max. He bites."),
        (json!("replace"), "I have a cat.", "I have a cat."),
    ] {
        let (_, memory) =
            agent.request(Method::PATCH, &path, json!({"document": document, "merge_strategy": strategy})).await;
        assert_eq!((&memory["memory_id"], &memory["content"]), (&json!(id), &json!(content)));
        assert_eq!(agent.recent("ana").await, [format!("User: {content}")]);
    }
    assert_eq!(agent.recall("ana", "dog").await, NOTHING);
    assert_eq!(agent.request(Method::DELETE, &path, Value::Null).await.1["memory_id"], id);
    assert_eq!(agent.request(Method::GET, &path, Value::Null).await.0, 404);
}

#[tokio::test]
async fn conversations_keep_their_order_and_their_owners_apart() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let message = |user: &str, role: &str, content: &str| json!({"user_id": user, "conversation_id": "1", "role": role, "content": content});
    let messages = json!([
        message("ana", "user", "One"),
        message("ana", "robot", "x"),
        json!({"conversation_id": "1", "role": "assistant", "content": "Two"})
    ]);
    let reply = agent.post("/v1/conversations/messages/batch", json!({"messages": messages})).await;
    assert_eq!(
        (&reply["succeeded"], &reply["errors"][0]["index"], &reply["results"][1]["conversation_message_count"]),
        (&json!(2), &json!(1), &json!(2))
    );
    assert_eq!(each(&agent.get("/v1/conversations/1/messages?start=2&limit=5").await["turns"], "content"), ["Two"]);
    assert_eq!(
        agent.get("/v1/conversations/1/context-for-prompt?style=structured").await["formatted_context"],
        "user: One\nassistant: Two"
    );

    agent.post("/v1/conversations/messages", message("ben", "user", "Mine")).await;
    assert_eq!(agent.request(Method::GET, "/v1/conversations/1/messages", Value::Null).await.0, 400);
    assert_eq!(each(&agent.get("/v1/conversations/1/messages?user_id=ben").await["turns"], "content"), ["Mine"]);
    assert_eq!(agent.recent("ana").await, NOTHING);
}

#[tokio::test]
async fn a_transcript_is_ingested_once() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let call = |content: &str| {
        let transcript = json!([{"role": "user", "speaker": "Ana", "content": content, "timestamp": "2025-05-05T09:00:00Z"}, {"role": "assistant", "content": "Thanks!"}]);
        agent.request(
            Method::POST,
            "/v1/conversations/ingest",
            json!({"user_id": "ana", "conversation_id": "call-7", "transcript": transcript}),
        )
    };
    let first = call("I sell boats").await.1;
    let again = call("I sell boats").await.1;
    let other = call("I sell cars").await;
    assert_eq!(
        (&first["turns_recorded"], &again["status"], &again["ingestion_id"]),
        (&json!(2), &json!("duplicate"), &first["ingestion_id"])
    );
    assert_eq!((other.0, &other.1["detail"]["code"]), (409, &json!("transcript_conflict")));
    assert_eq!(agent.recent("ana").await, ["Ana: I sell boats"]);
}

#[tokio::test]
async fn a_reported_turn_joins_the_history_and_prepares_the_next_context() {
    let (provider, server) = Provider::with_server_and(&[("SYNAPSE_MEMORY_MODEL", "openai/test")]).await;
    let agent = Agent::of(&server).await;
    for fact in ["Flies from Oslo", "Holds a Danish passport", "Keeps bees"] {
        agent.create(json!({"user_id": "ana", "document": fact, "document_type": "document"})).await;
    }
    let event = json!({"event_type": "user_message", "role": "user", "content": "I want to fly in May", "conversation_id": "c", "user_id": "ana", "event_id": "e1"});
    let reply = agent
        .post(
            "/v1/events/batch",
            json!({"events": [event, event, {"role": "user", "content": "x", "conversation_id": "c"}]}),
        )
        .await;
    assert_eq!(each(&reply["results"], "status"), ["accepted", "duplicate", "rejected"]);
    provider.next().await.say("{\"queries\": [\"passport\"]}");

    let fetch = async || {
        agent.post("/v1/context/conversation/fetch", json!({"conversation_id": "c", "search_query": null})).await
    };
    let context =
        eventually(async || Some(fetch().await).filter(|context| !context.to_string().contains("bees"))).await;
    let prepared = each(&context["context"]["facts"], "content").join(" ");
    assert!(prepared.contains("Oslo") && prepared.contains("Danish"), "{context}");
    assert_eq!(each(&context["conversation_context"]["recent_turns"], "content"), ["I want to fly in May"]);
    assert_eq!(agent.recent("ana").await.len(), 3);
}

#[tokio::test]
async fn what_is_not_there_says_so() {
    let server = Server::start().await;
    let mut agent = Agent::of(&server).await;
    for path in ["/v1/users/ana/profile", "/v1/conversations/compact", "/v1/credits/balance"] {
        let (status, refusal) = agent.request(Method::POST, path, json!({})).await;
        assert_eq!((status, &refusal["error"]), (400, &json!("not_supported")));
    }
    agent.post("/v1/telemetry/batch", json!({"events": []})).await;
    let too_many: String = (0..10_001).map(|n| format!("A: {n}\n")).collect();
    assert_eq!(agent.request(Method::POST, "/api/v1/memories/create", json!({"document": too_many})).await.0, 413);
    agent.key = "synap_wrong".into();
    assert_eq!(agent.request(Method::POST, "/v1/context/client/fetch", json!({})).await.0, 401);
}

#[tokio::test]
async fn an_upload_is_read_as_a_document_is() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    let upload = |kind: &str, body: Vec<u8>| {
        let request = server.http(Method::POST, "/api/v1/memories/upload").bearer_auth(&agent.key);
        request.header("content-type", kind).body(body).send()
    };
    let fields =
        [("user_id", "ana"), ("relationship_type", "b2c"), ("mode", "fast"), ("metadata", r#"{"from": "hr"}"#)];
    let (kind, form) = files::form(&fields, "cv.pdf", &files::pdf(&["Ana keeps bees in Graz."]));
    assert_eq!(upload(kind, form).await.unwrap().status(), 200);
    let text = b"user_id=ana&mode=fast&text=Ana+speaks+Danish%21".to_vec();
    assert_eq!(upload("application/x-www-form-urlencoded", text).await.unwrap().status(), 200);
    assert_eq!(agent.recall("ana", "bees").await, ["Ana keeps bees in Graz."]);
    assert_eq!(agent.recall("ana", "Danish").await, ["Ana speaks Danish!"]);
    assert_eq!(agent.recall("bo", "bees").await, NOTHING);

    let (kind, form) = files::form(&fields, "scan.pdf", &files::pdf(&[""]));
    let refusal = upload(kind, form).await.unwrap();
    assert_eq!(refusal.status(), 400);
    assert_says(refusal.text().await.unwrap(), "scanned");
}
