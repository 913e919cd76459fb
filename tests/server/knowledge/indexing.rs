//! Vectors, and replacing a document.

use serde_json::json;
use synapse_store::install_sql;

use super::{BASE, with_base};
use crate::support::embeddings::{KNOWS_DOGS, KNOWS_TEA, health_becomes};
use crate::support::{Provider, assert_says, each};

#[tokio::test]
async fn indexing_outlives_a_kill_keeps_unchanged_vectors_and_follows_the_model() {
    let (mut server, _) = with_base().await;
    let hub = Provider::start().await;
    let cache = server.file("hub");
    for (name, value) in [("SYNAPSE_EMBEDDING_MODEL", "tests/tiny"), ("HF_ENDPOINT", &hub.url), ("HF_HOME", &cache)] {
        server.set(name, value);
    }
    let mcp = server.kill_and_restart().await;
    let chapters = |last: &str| format!("## Pets\n\nA dog\n\n## Drinks\n\nSome tea\n\n## Other\n\n{last}");
    let added = mcp.add("a.md", &chapters("Old")).await;
    let _download = hub.next().await;
    let early = mcp.call("search_knowledge", json!({"query": "dog"})).await;
    assert_eq!((&added["status"], each(&early["passages"], "location")), (&json!("indexing"), vec!["Pets"]));
    assert_says(&early["warning"], "Only words");

    server.set_tiny_model("dogs", KNOWS_DOGS);
    let mcp = server.kill_and_restart().await;
    health_becomes(&server, "ready").await;
    assert_eq!(each(&mcp.passages("puppy").await, "location"), ["Pets"]);
    assert_eq!(mcp.add("a.md", &chapters("Old")).await["unchanged"], true);
    assert_eq!(mcp.add("a.md", &chapters("New")).await["id"], added["id"]);
    health_becomes(&server, "ready").await;
    assert_eq!(each(&mcp.passages("puppy").await, "location"), ["Pets"]);
    let embedded: Vec<String> = server.stop_and_write(|tx| async move {
        tx.all(install_sql!("SELECT text FROM passages WHERE generation > 0")).await
    });
    assert_eq!(embedded, ["Other\n\nNew"]);

    server.set_tiny_model("tea", KNOWS_TEA);
    let mcp = server.kill_and_restart().await;
    health_becomes(&server, "ready").await;
    assert_eq!(each(&mcp.passages("beverage").await, "location"), ["Drinks"]);
}

#[tokio::test]
async fn a_search_sees_one_revision_of_a_document_that_is_being_replaced() {
    let (_server, mcp) = with_base().await;
    // More rows than one commit takes, with a match at each end.
    let revision = |word: &str| format!("Name,Kind\n{word},edge\n{}{word},edge\n", "filler,middle\n".repeat(1_200));
    mcp.add("a.csv", &revision("first")).await;
    let replace = async {
        for word in ["second", "third", "fourth"] {
            mcp.add("a.csv", &revision(word)).await;
        }
    };
    let search = async {
        loop {
            let found = mcp.passages("edge").await;
            let [one, other] = each(&found, "text")[..] else { panic!("{found}") };
            assert_eq!(one, other);
            if one.contains("fourth") {
                return;
            }
        }
    };
    tokio::join!(replace, search);
    assert_eq!(mcp.call("list_knowledge_bases", json!({})).await["knowledge_bases"][0]["passages"], 1_202);
}

/// With pgvector at hand, `SYNAPSE_TEST_PGVECTOR` makes sure that it is used. Without, the base stays in memory.
#[tokio::test]
async fn a_large_base_is_searched_by_meaning_with_and_without_a_filter() {
    let (mut server, _) = with_base().await;
    // A beverage is the opposite of a dog, so that the rows point many ways and none towards the query.
    server.set_tiny_model("dogs", [0., 0., 1., 0., 1., 0., 0., 1., -1., 0.]);
    server.set("SYNAPSE_PGVECTOR_FROM", "100");
    let mcp = server.kill_and_restart().await;
    let rows: String = (0..2_100)
        .map(|number| format!("{}{}1\n", "tea ".repeat(1 + number / 45), "beverage ".repeat(number % 45)))
        .collect();
    // Several, since HNSW may leave a lone outlier with no link that leads to it.
    let dogs: String = (0..10).map(|number| format!("{}tea 1\n", "dog ".repeat(5 + number))).collect();
    mcp.call("add_document", json!({"kb": BASE, "name": "many.csv", "text": rows + &dogs, "metadata": {"size": 2}}))
        .await;
    health_becomes(&server, "ready").await;
    mcp.call("add_document", json!({"kb": BASE, "name": "one", "text": "A dog, and tea", "metadata": {"size": 1}}))
        .await;
    health_becomes(&server, "ready").await;
    for (filters, expected) in
        [("", &["many.csv", "one"][..]), (r#"{"size": 1}"#, &["one"]), (r#"{"size": 2}"#, &["many.csv"])]
    {
        let mut found = mcp.finds(json!({"query": "puppy", "filters": filters, "top_k": 20})).await;
        found.sort();
        found.dedup();
        assert_eq!(found, expected);
    }
    let model: String = server
        .stop_and_write(|tx| async move { tx.one(install_sql!("SELECT vector_index FROM knowledge_bases")).await });
    assert!(!model.is_empty() || std::env::var_os("SYNAPSE_TEST_PGVECTOR").is_none());
}
