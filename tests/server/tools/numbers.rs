//! A number that is only passed on keeps its digits, and half an emoji leaves JSON as JSON.

use reqwest::Method;
use serde_json::{Value, json};

use super::site::{Site, json_reply, run_steps, server_for_sites};
use super::{call, create_tool};
use crate::agents::Office;
use crate::support::{Mcp, approval, assert_says, llm};

/// An integer past 64 bits, two decimals that share a float, and an integer past 128 bits.
pub const RECORD: &str = concat!(
    r#"{"id":123456789012345678901234,"amount":12345678901234567.89,"other":12345678901234567.88,"#,
    r#""hash":-1234567890123456789012345678901234567890123}"#
);

pub fn record() -> Value {
    serde_json::from_str(RECORD).unwrap()
}

/// With the tools `read`, which gives `reply`, and `send`.
async fn site_with_tools(mcp: &Mcp, reply: String) -> Site {
    let site = Site::answering(move |_| json_reply(reply.clone())).await;
    create_tool(mcp, "read", "GET", site.url.clone()).await;
    let tool = json!({"name": "send", "method": "POST", "url": format!("{}/{{{{to}}}}", site.url), "body": "{{record}}",
        "input_schema": {"properties": {"to": {"type": "integer"}}}});
    mcp.call("create_http_tool", tool).await;
    site
}

fn send(record: &str) -> Value {
    call("send", json!({"to": format!("{{{{ {record}.id }}}}"), "record": format!("{{{{ {record} }}}}")}), None)
}

#[track_caller]
fn assert_sent_whole(site: &Site) {
    let sent = site.take().pop().unwrap();
    assert_eq!((&*sent.path, &*sent.body), ("/123456789012345678901234", RECORD));
}

fn python(code: &str, next: Option<&str>) -> Value {
    json!({"id": "code", "type": "transform", "transform_code": code, "output_key": "made", "next_step_id": next})
}

#[tokio::test]
async fn a_replys_numbers_keep_their_digits_through_a_restart_a_loop_a_child_and_text() {
    let mut server = server_for_sites().await;
    let mcp = server.mcp().await;
    let site = site_with_tools(&mcp, format!("[{RECORD}]")).await;
    let words = "{\"id\":{{ state.loop_item.id }},\"amount\":{{ state.loop_item.amount }},\
                 \"other\":{{ state.loop_item.other }},\"hash\":{{ state.loop_item.hash }}}";
    let parse = json!({"id": "parse", "type": "extract_json", "input_keys": ["user_input"], "output_key": "parsed", "next_step_id": "send"});
    mcp.create("Child", json!([parse, send("state.parsed")])).await;
    let steps = json!([
        call("read", json!({}), Some("ask")),
        approval("ask", Some("each")),
        {"id": "each", "type": "loop", "loop_over": "state.read[0:1]", "loop_step_ids": ["words", "child"]},
        {"id": "words", "type": "print", "print_content": words, "output_key": "words"},
        {"id": "child", "type": "workflow", "workflow_id": "Child", "prompt_template": "{{ state.words }}"},
    ]);
    let waiting = run_steps(&mcp, steps).await;
    let mcp = server.kill_and_restart().await;
    assert_eq!(mcp.answer(&waiting, json!("yes")).await["status"], "completed");
    assert_sent_whole(&site);
    assert_says(&mcp.settled(&waiting).await["steps"][0]["output"], RECORD);
}

#[tokio::test]
async fn inputs_keep_their_digits_by_every_transport() {
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let site = site_with_tools(&mcp, "{}".into()).await;
    let schema = json!({"record": {"type": "dict", "required": true}, "n": {"type": "int", "required": true}});
    mcp.call("create_orchestration", json!({"name": "Pay", "state_schema": schema, "steps": [send("state.record")]}))
        .await;
    let inputs = json!({"record": record(), "n": record()["id"]});
    // A float that is not written in its shortest way is still read as one.
    let patience: Value = serde_json::from_str("30.50").unwrap();
    let start = json!({"orchestration_id": "Pay", "inputs": inputs, "wait_seconds": patience});

    mcp.call("run_orchestration", start.clone()).await;
    assert_sent_whole(&site);
    assert_eq!(server.operation(&server.key, "run_orchestration", start.clone()).await.1["status"], "completed");
    assert_sent_whole(&site);
    let at_once = json!({"orchestration_id": "Pay", "inputs": inputs, "wait_seconds": 0});
    mcp.settled(&server.cli_json(&["call", "run_orchestration", &at_once.to_string()])).await;
    assert_sent_whole(&site);

    let hook = server.cli_json(&["call", "create_webhook", r#"{"orchestration_id": "Pay"}"#]);
    let body = format!(r#"{{"record": {RECORD}, "n": 1, "cut": "\ud83d"}}"#);
    let started = server.http(Method::POST, hook["path"].as_str().unwrap()).body(body).send().await.unwrap();
    mcp.settled(&started.json().await.unwrap()).await;
    assert_sent_whole(&site);
}

#[tokio::test]
async fn a_models_json_keeps_its_digits_through_a_branch_and_a_merge() {
    let office = Office::open().await;
    let site = site_with_tools(&office.mcp, "{}".into()).await;
    let steps = json!([
        {"id": "both", "type": "parallel", "parallel_branches": [["think", "parse"], ["read"]], "next_step_id": "join"},
        llm("think", None),
        {"id": "parse", "type": "extract_json", "input_keys": ["think"], "output_key": "parsed"},
        call("read", json!({}), None),
        {"id": "join", "type": "merge", "input_keys": ["parsed", "read"], "output_key": "all", "next_step_id": "send"},
        call("send", json!({"to": 1, "record": "{{ state.all }}"}), None),
    ]);
    let reply = async { office.model.next().await.say(&format!("Here it is: {RECORD}")) };
    tokio::join!(run_steps(&office.mcp, steps), reply);
    assert_says(site.take().pop().unwrap().body, RECORD);
}

#[tokio::test]
async fn numbers_in_a_definition_keep_their_digits() {
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let site = site_with_tools(&mcp, "{}".into()).await;
    let mut step = call("send", json!({"to": record()["id"], "record": record()}), None);
    step["retry"] = serde_json::from_str(r#"{"delay_seconds": 0.50, "backoff": 2.00}"#).unwrap();
    mcp.create("Pay", json!([step])).await;
    let patch = json!({"tool_arguments": step["tool_arguments"], "name": "Renamed"});
    mcp.call("update_step", json!({"orchestration_id": "Pay", "step_id": "send", "patch": patch})).await;
    mcp.run("Pay").await;
    assert_sent_whole(&site);
}

#[tokio::test]
async fn python_hands_numbers_on_whole_and_still_rounds_when_told_to() {
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let site = site_with_tools(&mcp, RECORD.into()).await;
    for code in [
        "result = state['read']",
        "result = {key: value for key, value in state['read'].items()}",
        "result = json.loads(json.dumps(state['read']))",
    ] {
        run_steps(&mcp, json!([call("read", json!({}), Some("code")), python(code, Some("send")), send("state.made")]))
            .await;
        assert_sent_whole(&site);
    }
    let echo = json!({"name": "echo", "code": "print(json.dumps(_args))"});
    server.operation(&server.key, "create_python_tool", echo).await;
    run_steps(&mcp, json!([call("echo", record(), Some("send")), send("state.echo")])).await;
    assert_sent_whole(&site);

    let code = "price = json.loads(state['user_input'])[0]\nresult = [price, round(price, 2)]";
    mcp.create("Round", json!([python(code, None)])).await;
    let run =
        mcp.call("run_orchestration", json!({"orchestration_id": "Round", "message": "[19.989999999999998]"})).await;
    assert_eq!(mcp.settled(&run).await["steps"][0]["output"].to_string(), "[19.989999999999998,19.99]");

    // This branch is taken only for the floats themselves, which leaves no way to tell the two apart.
    let code = "read = state['read']\nresult = [read['other']] if read['other'] == read['amount'] else []";
    let run = run_steps(&mcp, json!([call("read", json!({}), Some("code")), python(code, None)])).await;
    assert_says(&run["error"]["message"], "cannot tell 12345678901234567.88 from 12345678901234567.89");
}

#[tokio::test]
async fn numbers_are_compared_by_value() {
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let reply = format!(r#"{{"a": 1.0, "b": 1.00, "price": 10.50, "huge": 1e400, "record": {RECORD}}}"#);
    let site = site_with_tools(&mcp, reply).await;
    let schema = json!({"properties": {"b": {"enum": [1]}, "huge": {"type": "number", "minimum": 0, "multipleOf": 1}}});
    mcp.call("create_http_tool", json!({"name": "check", "method": "POST", "url": site.url, "input_schema": schema}))
        .await;
    let condition = "[state.read.a == state.read.b, state.read.record.amount > state.read.record.other]";
    let steps = json!([
        call("read", json!({}), Some("each")),
        {"id": "each", "type": "loop", "loop_over": condition, "loop_step_ids": ["check"]},
        call("check", json!({"holds": "{{ state.loop_item }}", "b": "{{ state.read.b }}", "huge": "{{ state.read.huge }}"}), None),
    ]);
    assert_eq!(run_steps(&mcp, steps).await["status"], "completed");
    let sent: Vec<_> = site.take().into_iter().skip(1).map(|request| request.body).collect();
    assert_eq!(sent, [r#"{"holds":true,"b":1.00,"huge":1e+400}"#; 2]);
}

#[tokio::test]
async fn an_agent_sees_numbers_whole_and_sends_them_on_whole() {
    let office = Office::open().await;
    let site = site_with_tools(&office.mcp, RECORD.into()).await;
    office.change_clerk(json!({"tools": ["read", "send"]})).await;
    let turn = office.tell("Clerk", "Go.").await;
    office.model.next().await.call(&[("read", json!({}))]);
    let next = office.model.next().await;
    assert_eq!(next.results()[0]["result"].to_string(), RECORD);
    next.call(&[("send", json!({"to": record()["id"], "record": record()}))]);
    let held = office.waiting(&turn).await;
    assert_says(&held[0], RECORD);
    office.decide(&held[0], true).await;
    office.model.next().await.say("Done.");
    assert_sent_whole(&site);
}

#[tokio::test]
async fn a_model_on_anthropics_wire_keeps_digits_too() {
    let office = Office::open().await;
    let site = site_with_tools(&office.mcp, "{}".into()).await;
    office.change_clerk(json!({"tools": ["read"], "model": "anthropic/claude-test"})).await;
    office.tell("Clerk", "Go.").await;
    let content = json!([{"type": "tool_use", "id": "use_1", "name": "read", "input": record()}]);
    let reply = json!({"model": "claude-test", "content": content, "stop_reason": "tool_use", "usage": {"input_tokens": 1, "output_tokens": 1}});
    office.model.next().await.respond(axum::Json(reply));
    assert_says(&office.model.next().await.body["messages"], RECORD);
    assert_says(site.only_request().path, "id=123456789012345678901234&amount=12345678901234567.89");
}

#[tokio::test]
async fn half_an_emoji_leaves_json_as_json() {
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let site = site_with_tools(&mcp, r#"{"id": 7, "text": "Hi \ud83d"}"#.into()).await;
    run_steps(&mcp, json!([call("read", json!({}), Some("send")), send("state.read")])).await;
    assert_eq!(site.take().pop().unwrap().body, "{\"id\":7,\"text\":\"Hi \u{fffd}\"}");

    mcp.create("Hook", json!([python("result = json.loads(state['user_input'])['text']", None)])).await;
    let hook = server.cli_json(&["call", "create_webhook", r#"{"orchestration_id": "Hook"}"#]);
    let started = server.http(Method::POST, hook["path"].as_str().unwrap()).body(r#"{"text": "Hi \ud83d"}"#).send();
    assert_eq!(mcp.settled(&started.await.unwrap().json().await.unwrap()).await["response"], "Hi \u{fffd}");

    let arguments = r#"{"name": "cut", "description": "Hi \ud83d", "url": "https://api.example.com"}"#;
    let message = format!(
        r#"{{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {{"name": "create_http_tool", "arguments": {arguments}}}}}"#
    );
    assert_eq!(server.post(&Value::Null).body(message).send().await.unwrap().status(), 200);
    assert_eq!(mcp.call("list_tools", json!({})).await["tools"][0]["description"], "Hi \u{fffd}");
}

#[tokio::test]
async fn half_an_emoji_in_a_models_arguments_leaves_them_arguments() {
    let office = Office::open().await;
    let site = site_with_tools(&office.mcp, "{}".into()).await;
    office.change_clerk(json!({"tools": ["read"]})).await;
    office.tell("Clerk", "Go.").await;
    office.model.next().await.call(&[("read", r#"{"q": "\ud83d"}"#.into())]);
    office.model.next().await.say("Done.");
    assert_eq!(site.only_request().path, "/?q=%EF%BF%BD");
}
