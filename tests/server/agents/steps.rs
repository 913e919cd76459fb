//! Agents in workflows.

use axum::Json;
use serde_json::json;

use super::{Office, agent_step, send};
use crate::support::{Provider, Server, assert_says};

#[tokio::test]
async fn on_caller_the_client_plays_the_model_but_cannot_approve() {
    let site = Provider::start().await;
    let server = Server::start_with(&[], &[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1")]).await;
    let mcp = server.mcp().await;
    mcp.call(
        "create_http_tool",
        json!({"name": "send", "method": "POST", "url": format!("{}/to/{{{{client}}}}", site.url)}),
    )
    .await;
    mcp.call("create_agent", json!({"name": "Clerk", "system_prompt": "You are Clerk.", "tools": ["send"]})).await;
    mcp.create("Flow", json!([agent_step("Clerk")])).await;
    let thinking = mcp.run("Flow").await;
    for words in ["You are Clerk.", r#""name":"send""#, r#""properties":{"client":{}}"#, "## Task\nhello"] {
        assert_says(thinking["human_input_required"]["prompt"].as_str().unwrap(), words);
    }
    let held = mcp.answer(&thinking, json!({"tool": "send", "arguments": {"client": "North"}})).await;
    assert_eq!(held["human_input_required"]["kind"], "approval");
    mcp.refused("answer_model", json!({"run_id": held["run_id"], "answer": {"approve": true}}), "invalid_answer").await;
    let receive = async { site.next().await.respond("queued") };
    let (thinking, ()) = tokio::join!(mcp.answer(&held, json!("yes")), receive);
    assert_says(
        thinking["human_input_required"]["prompt"].as_str().unwrap(),
        r#"{"untrusted":true,"result":"queued"}"#,
    );
    assert_eq!(mcp.answer(&thinking, json!("It is sent.")).await["response"], "It is sent.");
}

#[tokio::test]
async fn a_tool_step_without_arguments_has_a_model_write_them_until_they_fit() {
    let office = Office::open().await;
    let step = json!({"id": "s", "type": "tool", "forced_tool": "send", "prompt_template": "Write to North.", "output_key": "sent"});
    assert_eq!(office.mcp.create("Flow", json!([step])).await["warnings"], json!([]));
    let run = office.mcp.start("Flow").await;
    let first = office.model.next().await;
    assert_eq!(first.tools(), ["send"]);
    first.say("Shall I?");
    office.model.next().await.call(&[("send", json!({}))]);
    office.model.next().await.call(&[send("North")]);
    office.decide(&office.waiting(&run).await[0], true).await;
    office.site.next().await.respond(Json(json!({"id": 7})));
    assert_eq!(office.mcp.settled(&run).await["state"]["sent"], json!({"id": 7}));
    office.model.assert_no_more_calls().await;
}

#[tokio::test]
async fn a_run_that_needs_what_is_missing_is_refused_with_every_name() {
    let office = Office::open().await;
    let agent =
        json!({"name": "Scout", "tools": ["tickets", "browse", "crm__find"], "skills": ["maps"], "model": "grok-4"});
    assert_eq!(office.mcp.call("create_agent", agent).await["warnings"].as_array().unwrap().len(), 3);
    office.mcp.create("Flow", json!([agent_step("Scout")])).await;
    for (tool, arguments) in [
        ("run_orchestration", json!({"orchestration_id": "Flow"})),
        ("chat_with_agent", json!({"agent": "Scout", "message": "Go."})),
    ] {
        let refusal = office.mcp.refused(tool, arguments, "not_runnable").await;
        ["`browse`, `crm__find`", "`maps`", "XAI_API_KEY"].iter().for_each(|words| assert_says(&refusal, words));
    }
    assert_eq!(office.mcp.call("list_runs", json!({})).await["runs"], json!([]));
}

#[tokio::test]
async fn what_get_agent_gives_can_be_sent_back_and_a_name_is_one_agents() {
    let office = Office::open().await;
    let read = office.mcp.call("get_agent", json!({"agent_id": "Clerk"})).await;
    office.change_clerk(read.clone()).await;
    let mut again = office.mcp.call("get_agent", json!({"agent_id": read["id"]})).await;
    again["version"] = read["version"].clone();
    assert_eq!(again, read);
    office.mcp.refused("create_agent", json!({"name": "Clerk"}), "name_taken").await;
    assert_says(
        office.mcp.refused("update_agent", json!({"agent_id": "Clerk", "system": true}), "invalid_arguments").await,
        "server's own",
    );
    let other = office.server.mcp_in_new_workspace("other", &[]).await;
    other.refused("get_agent", json!({"agent_id": read["id"]}), "not_found").await;
}
