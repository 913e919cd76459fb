//! A prompt for the user's own server goes nowhere else.

use serde_json::json;

use super::step_on;
use crate::support::{Provider, assert_says};

#[tokio::test]
async fn an_open_models_name_means_ollama_and_never_its_makers_service() {
    let (provider, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    for model in ["gpt-oss:20b", "gpt-oss", "gemma3:4b", "gemma3"] {
        mcp.create(model, step_on(model)).await;
        let run = mcp.start(model).await;
        let request = provider.next().await;
        assert_eq!((request.path.as_str(), &request.body["model"]), ("/api/chat", &json!(model)));
        mcp.call("cancel_run", json!({"run_id": run["run_id"]})).await;
    }

    server.set("OLLAMA_HOST", "");
    let mcp = server.kill_and_restart().await;
    let refusal = mcp.refused("run_orchestration", json!({"orchestration_id": "gemma3:4b"}), "not_runnable").await;
    assert_says(refusal, "PROVIDER/NAME");
    provider.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_key_that_is_saved_later_does_not_change_the_address() {
    let (provider, server) = Provider::with_server().await;
    let key = json!({"name": "openai", "key": "a-newer-provider-key"});
    assert_eq!(server.operation(&server.key, "set_provider", key).await.0, 200);
    // Before any call is made, which could otherwise go to the public address.
    assert_eq!(server.cli_json(&["call", "list_providers"])["items"][0]["url"], provider.url);

    let mcp = server.mcp().await;
    mcp.create("Ask", step_on("openai/test")).await;
    mcp.start("Ask").await;
    assert_eq!(provider.next().await.headers["authorization"], "Bearer a-newer-provider-key");
}

#[tokio::test]
async fn a_proxy_is_not_shown_the_prompts_for_a_local_server() {
    let proxy = Provider::start().await;
    let (provider, server) = Provider::with_server_and(&[("HTTP_PROXY", &proxy.url)]).await;
    let mcp = server.mcp().await;
    mcp.create("Ask", step_on("ollama/test")).await;
    mcp.start("Ask").await;
    tokio::select! {
        request = provider.next() => assert_eq!(request.path, "/api/chat"),
        request = proxy.next() => panic!("the proxy got {}", request.body),
    }
}

#[tokio::test]
async fn a_model_whose_own_name_starts_with_its_providers_can_be_the_default() {
    let (provider, server) = Provider::with_server().await;
    let settings = json!({"name": "groq", "url": provider.url, "model": "groq/groq/compound"});
    let (_, changed) = server.operation(&server.key, "set_provider", settings).await;
    assert_eq!(changed["default_model"], "groq/groq/compound");
}
