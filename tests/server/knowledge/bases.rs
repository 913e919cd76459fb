//! Keeping bases and documents.

use reqwest::Method;
use serde_json::{Value, json};

use super::{BASE, files, with_base};
use crate::rest::{get, post, request};
use crate::support::{Server, assert_says, each};

#[tokio::test]
async fn turned_off_its_tools_are_gone_and_its_documents_stay() {
    let (server, mcp) = with_base().await;
    mcp.add("a", "Bees").await;
    mcp.call("create_agent", json!({"name": "Clerk", "knowledge": [BASE]})).await;
    server.cli(&["knowledge", "off"]);
    let tools = mcp.tools().await;
    assert!(each(&tools, "name").iter().all(|name| !name.contains("knowledge") && !name.contains("document")));
    assert_says(mcp.refused("search_knowledge", json!({"query": "bees"}), "forbidden").await, "Knowledge is off");
    assert_says(&mcp.call("update_agent", json!({"agent_id": "Clerk"})).await["warnings"], "Knowledge is off");
    server.cli(&["knowledge", "on"]);
    assert_eq!(mcp.finds(json!({"query": "bees"})).await, ["a"]);
}

#[tokio::test]
async fn another_workspace_finds_nothing() {
    let (server, ours) = with_base().await;
    ours.add("a", "Bees").await;
    let id = &ours.call("list_knowledge_bases", json!({})).await["knowledge_bases"][0]["id"];
    let theirs = server.mcp_in_new_workspace("other", &[]).await;
    theirs.new_base(BASE).await;
    assert_eq!(theirs.passages("bees").await, json!([]));
    theirs
        .refused(
            "search_knowledge",
            json!({"query": "bees", "kb": format!("{BASE} ({})", id.as_str().unwrap())}),
            "not_found",
        )
        .await;
    theirs.refused("add_document", json!({"kb": id, "name": "a", "text": "Wasps"}), "not_found").await;
    theirs.refused("delete_knowledge_base", json!({"kb": id}), "not_found").await;
}

#[tokio::test]
async fn a_delete_is_refused_while_in_use_or_after_a_change() {
    let (_server, mcp) = with_base().await;
    mcp.add("a", "Bees").await;
    let mut document = json!({"kb": BASE, "name": "a"});
    document["confirm_token"] = mcp.call("delete_document", document.clone()).await["confirm_token"].take();
    mcp.add("a", "Wasps").await;
    mcp.refused("delete_document", document, "invalid_confirm_token").await;

    mcp.call("create_agent", json!({"name": "Clerk", "knowledge": [BASE]})).await;
    mcp.create("Ask", json!([{"id": "r", "type": "retrieve", "retrieve": {"kb_ids": [BASE], "query": "x"}}])).await;
    assert_says(
        mcp.refused("delete_knowledge_base", json!({"kb": BASE}), "in_use").await,
        "`Ask`, and by the agent `Clerk`",
    );
    mcp.delete("delete_agent", json!({"agent_id": "Clerk"})).await;
    mcp.delete("delete_orchestration", json!({"orchestration_id": "Ask"})).await;
    mcp.delete("delete_knowledge_base", json!({"kb": BASE})).await;
    mcp.new_base(BASE).await;
    assert_eq!(mcp.passages("wasps").await, json!([]));
}

#[tokio::test]
async fn a_bad_document_is_refused_and_the_last_one_stays() {
    let (_server, mcp) = with_base().await;
    mcp.add("a.json", r#"{"keeps": "bees"}"#).await;
    for (mut arguments, code, words) in [
        (json!({"text": "{"}), "unreadable_document", "not JSON"),
        (json!({"text": " \n"}), "unreadable_document", "no text"),
        (json!({}), "invalid_arguments", "Give the document"),
        (json!({"text": "1", "content_base64": "MQ=="}), "invalid_arguments", "not both"),
        (json!({"content_base64": "not base64!"}), "invalid_arguments", "not base64"),
        (json!({"text": "1", "metadata": {"a": {"b": 1}}}), "invalid_arguments", "`a` must be text"),
        (json!({"text": "1", "metadata": {"path": "b"}}), "invalid_arguments", "set by the server"),
    ] {
        (arguments["kb"], arguments["name"]) = (BASE.into(), "a.json".into());
        assert_says(mcp.refused("add_document", arguments, code).await, words);
    }
    assert_eq!(mcp.passages("bees").await[0]["text"], "keeps: bees");
}

#[tokio::test]
async fn a_program_keeps_them_over_rest() {
    let server = Server::start().await;
    let (_, base) = post(&server, "/knowledge/bases", json!({"name": BASE})).await;
    assert_eq!(post(&server, "/knowledge/bases", json!({"name": BASE})).await.0, 409);
    let path = format!("/knowledge/bases/{}", base["id"].as_str().unwrap());
    let (kind, form) = files::form(&[("metadata", r#"{"year": 2026}"#)], "Übersicht.pdf", &files::pdf(&["Bees"]));
    let upload = server.http(Method::POST, &format!("/api/v1{path}/documents")).bearer_auth(&server.key);
    let added: Value = upload.header("content-type", kind).body(form).send().await.unwrap().json().await.unwrap();
    post(&server, &format!("{path}/documents"), json!({"name": "a/b", "text": "Wasps"})).await;
    assert_eq!(each(&get(&server, &format!("{path}/documents")).await["documents"], "name").len(), 2);

    let document = get(&server, &format!("{path}/documents/{}", added["id"].as_str().unwrap())).await;
    assert_eq!((&document["name"], &document["metadata"]["year"]), (&json!("Übersicht.pdf"), &json!(2026)));
    request(&server, Method::DELETE, &format!("{path}/documents/a%2Fb"), Value::Null).await;
    request(&server, Method::PATCH, &path, json!({"name": "Renamed"})).await;
    let base = &get(&server, "/knowledge/bases").await[0];
    assert_eq!((&base["name"], &base["documents"]), (&json!("Renamed"), &json!(1)));
    request(&server, Method::DELETE, &path, Value::Null).await;
    assert_eq!(get(&server, "/knowledge/bases").await, json!([]));
    let mcp = server.mcp().await;
    mcp.call("create_knowledge_base", json!({"name": BASE, "description": "Staff rules."})).await;
    assert_eq!(
        each(&mcp.call("list_knowledge_bases", json!({})).await["knowledge_bases"], "description"),
        ["Staff rules."]
    );
}
