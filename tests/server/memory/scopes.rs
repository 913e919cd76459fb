//! Who can read what.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use reqwest::Method;
use serde_json::{Value, json};

use super::{Agent, NOTHING};
use crate::support::{Server, assert_says, each};

#[derive(Debug, Clone, Copy, PartialEq)]
struct Whose {
    workspace: usize,
    customer: Option<&'static str>,
    user: Option<&'static str>,
}

impl Whose {
    fn with(self, mut arguments: Value) -> Value {
        (arguments["user_id"], arguments["customer_id"]) = (json!(self.user), json!(self.customer));
        arguments
    }

    /// The rule, written apart from the code that it tests.
    fn reads(self, writer: Self, is_document: bool) -> bool {
        self.workspace == writer.workspace
            && match (writer.customer, writer.user) {
                (None, None) => is_document || self == writer,
                (Some(_), None) => self == writer || (is_document && self.customer == writer.customer),
                (_, Some(_)) => self == writer,
            }
    }
}

#[tokio::test]
async fn no_read_crosses_a_scope() {
    // Ids that would collide if they were joined, trimmed or folded.
    const IDS: [&str; 8] = ["a", "A", "a ", "a:b", "b", "a\",\"b", "client", "%"];
    let server = Server::start().await;
    for name in ["one", "two"] {
        server.cli(&["workspaces", "create", name, "--isolation", "strict"]);
    }
    let agents =
        [Agent::of(&server).await, Agent::with(&server, "one", &[]).await, Agent::with(&server, "two", &[]).await];
    let mut dice = StdRng::seed_from_u64(2026);
    let mut written = Vec::new();
    for number in 0..400 {
        let workspace = dice.random_range(0..3);
        let depth = dice.random_range(0..5);
        let customer = IDS[..4].choose(&mut dice).copied();
        let user = IDS.choose(&mut dice).copied();
        let whose = Whose {
            workspace,
            customer: customer.filter(|_| workspace > 0 && depth > 0),
            user: user.filter(|_| depth > 1),
        };
        let agent = &agents[workspace];
        let text = format!("Secret number {number}");
        match dice.random_range(0..8) {
            0 => {
                agent.create(whose.with(json!({"document": text, "document_type": "document"}))).await;
                written.push((whose, true, text));
            }
            1 | 2 => {
                agent
                    .mcp
                    .call("log_exchange", whose.with(json!({"user_message": text, "conversation_id": "same"})))
                    .await;
                written.push((whose, false, format!("User: {text}")));
            }
            kind => {
                let (tool, query) =
                    if kind % 2 == 0 { ("recall_context", Some("secret")) } else { ("list_recent_memories", None) };
                let mut read = agent.lines(tool, whose.with(json!({"query": query, "max_results": 100}))).await;
                let readable = written.iter().filter(|(writer, is_document, _)| whose.reads(*writer, *is_document));
                let mut expected: Vec<_> = readable.map(|(.., text)| text.clone()).collect();
                read.sort();
                expected.sort();
                assert_eq!(read, expected, "{whose:?}");
            }
        }
    }
}

#[tokio::test]
async fn an_id_that_is_blank_unfilled_or_misspelt_is_refused_and_nothing_is_shared() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    for id in
        ["", "  ", "{{ $json.id }}", "undefined", "null", "None", "${user}", "{user_id}", "[object Object]", "a\nb"]
    {
        agent
            .mcp
            .refused("log_exchange", json!({"user_id": id, "user_message": "I have asthma"}), "invalid_scope")
            .await;
        agent.mcp.refused("recall_context", json!({"user_id": id, "query": "asthma"}), "invalid_scope").await;
    }
    let misspelt = agent
        .mcp
        .refused("log_exchange", json!({"userId": "ana", "user_message": "I have asthma"}), "invalid_arguments")
        .await;
    assert_says(misspelt, "Did you mean `user_id`?");
    for extra in [json!({"userId": "ana"}), json!({"user_id": ""}), json!({"scope": {"team": "a"}})] {
        let mut body = extra;
        body["document"] = "I have asthma".into();
        assert_eq!(agent.request(Method::POST, "/api/v1/memories/create", body).await.0, 400);
    }
    assert_eq!(agent.lines("list_recent_memories", json!({})).await, NOTHING);
}

#[tokio::test]
async fn each_mode_says_which_ids_it_takes() {
    let server = Server::start().await;
    server.cli(&["workspaces", "create", "b2b", "--isolation", "strict"]);
    let b2c = Agent::of(&server).await;
    let b2b = Agent::with(&server, "b2b", &[]).await;
    assert_eq!(b2b.get("/api/v1/auth/whoami").await["user_context_isolation"], "strict");
    assert_says(
        b2b.mcp.refused("list_recent_memories", json!({"user_id": "ana"}), "invalid_scope").await,
        "Send `customer_id`",
    );
    let both = json!({"user_id": "ana", "customer_id": "acme"});
    assert_says(
        b2c.mcp.refused("list_recent_memories", both, "customer_id_not_accepted_on_b2c").await,
        "leave `customer_id` out",
    );
    let (status, refusal) = b2c.request(Method::POST, "/v1/context/customer/fetch", json!({})).await;
    assert_eq!(
        (status, &refusal["error"], &refusal["detail"]["code"]),
        (400, &json!("customer_id_not_accepted_on_b2c"), &refusal["error"])
    );
    assert_says(&refusal["detail"]["fix"], "Send `user_id`");
    assert_eq!(b2c.request(Method::POST, "/v1/context/user/fetch", json!({})).await.0, 400);
    for (path, mut body) in
        [("/api/v1/memories/create", json!({"document": "x"})), ("/v1/context/user/fetch", json!({}))]
    {
        (body["user_id"], body["customer_id"]) = ("ana".into(), "acme".into());
        assert_eq!(b2c.request(Method::POST, path, body).await.0, 400);
    }
}

#[tokio::test]
async fn the_narrower_scope_wins_a_conflict() {
    let server = Server::start().await;
    let agent = Agent::of(&server).await;
    agent.tell("ana", "Invoices go by post").await;
    agent.create(json!({"document": "Invoices go by email, as a PDF file with the order number", "document_type": "document"})).await;
    assert_eq!(agent.recall("ana", "How do invoices go?").await[0], "User: Invoices go by post");
    assert_says(
        &agent.mcp.call("list_recent_memories", json!({"user_id": "ana"})).await["result"],
        "order number (shared)",
    );
}

#[tokio::test]
async fn headers_pin_a_connection_to_one_person() {
    let server = Server::start().await;
    let free = Agent::of(&server).await;
    let pinned = Agent::with(&server, "default", &[("X-User-Id", "ana")]).await;
    assert!(!pinned.mcp.tools().await.to_string().contains("\"user_id\":"));
    pinned.mcp.call("log_exchange", json!({"user_message": "I play the oboe"})).await;
    assert_eq!(free.recent("ana").await, ["User: I play the oboe"]);
    assert_eq!(free.lines("list_recent_memories", json!({})).await, NOTHING);

    let bens =
        free.post("/api/v1/memories/create", json!({"user_id": "ben", "document": "User: I play the tuba"})).await;
    free.post(
        "/v1/conversations/messages",
        json!({"user_id": "ben", "conversation_id": "c", "role": "user", "content": "tuba"}),
    )
    .await;
    pinned.mcp.refused("recall_context", json!({"user_id": "ben", "query": "play"}), "invalid_scope").await;
    pinned.mcp.refused("check_memory_status", json!({"ingestion_id": bens["ingestion_id"]}), "not_found").await;
    let memory = format!("/api/v1/memories/{}", bens["memory_ids"][0].as_str().unwrap());
    for method in [Method::GET, Method::PATCH, Method::DELETE] {
        assert_eq!(pinned.request(method, &memory, json!({"document": "x"})).await.0, 404);
    }
    assert_eq!(pinned.get("/v1/conversations/c/messages").await["turns"], json!([]));
    assert!(
        !pinned
            .post("/v1/context/conversation/fetch", json!({"conversation_id": "c"}))
            .await
            .to_string()
            .contains("tuba")
    );

    let unfilled =
        server.http(Method::POST, "/mcp").bearer_auth(&free.key).header("X-User-Id", "{{ $json.id }}").json(&json!({}));
    assert_says(unfilled.send().await.unwrap().text().await.unwrap(), "X-User-Id");
}

#[tokio::test]
async fn a_pinned_connection_lists_its_own_scope_wherever_that_stands_among_the_others() {
    let server = Server::start().await;
    let free = Agent::of(&server).await;
    for user in ["ana", "ben", "cleo", "dev", "eli"] {
        free.post("/api/v1/memories/create", json!({"user_id": user, "document": "I play the tuba"})).await;
    }
    let request = server.http(Method::POST, "/api/v1/operations/list_memory_scopes").bearer_auth(&server.key);
    let response = request.header("X-User-Id", "dev").json(&json!({"limit": 1})).send().await.unwrap();
    let page: Value = response.json().await.unwrap();
    assert_eq!(each(&page["items"], "user_id"), ["dev"]);
    assert!(page["next_cursor"].is_null(), "{page}");
}

#[tokio::test]
async fn a_pin_without_its_customer_reaches_no_customers_conversation() {
    let server = Server::start().await;
    server.cli(&["workspaces", "create", "b2b", "--isolation", "strict"]);
    let free = Agent::with(&server, "b2b", &[]).await;
    let pinned = Agent::with(&server, "b2b", &[("X-User-Id", "ana")]).await;
    free.post(
        "/v1/conversations/ingest",
        json!({"customer_id": "acme", "user_id": "ana", "conversation_id": "c", "transcript": "User: I like tea"}),
    )
    .await;
    assert_eq!(pinned.get("/v1/conversations/c/messages").await["turns"], json!([]));
    assert_eq!(
        pinned.request(Method::POST, "/v1/context/conversation/fetch", json!({"conversation_id": "c"})).await.0,
        400
    );
}

#[tokio::test]
async fn an_exchange_with_a_forgotten_user_id_reaches_no_user_of_its_customer() {
    let server = Server::start().await;
    let builder = server.mcp_in_new_workspace("b2b", &["--isolation", "strict"]).await;
    let agent = Agent::with(&server, "b2b", &[]).await;
    let pinned = Agent::with(&server, "b2b", &[("X-Customer-Id", "acme")]).await;
    agent.create(json!({"customer_id": "acme", "document": "User: We pay by invoice"})).await;
    agent.mcp.call("log_exchange", json!({"customer_id": "acme", "user_message": "I am pregnant"})).await;
    pinned.mcp.call("log_exchange", json!({"user_message": "I want to resign"})).await;
    // As Synap's adapter sends it.
    let metadata = json!({"source": "mcp-server"});
    agent.create(json!({"customer_id": "acme", "document": "User: I am in debt", "metadata": metadata})).await;

    assert_eq!(pinned.recent("ben").await, ["User: We pay by invoice"]);
    let without_user = async || pinned.lines("list_recent_memories", json!({})).await;
    assert_eq!(without_user().await.len(), 4);
    builder.delete("forget_memories", json!({"customer_id": "acme", "query": "pregnant"})).await;
    assert_eq!(without_user().await.len(), 3);
    builder.delete("forget_memories", json!({"customer_id": "acme"})).await;
    assert_eq!(without_user().await, NOTHING);
}
