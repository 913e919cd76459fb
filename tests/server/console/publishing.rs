//! Drafts, publishing and going back in the console.

use serde_json::json;

use super::{Visitor, YES, location, words_in};
use crate::drafts::saying;
use crate::support::{Provider, Server, assert_says, eventually};

#[tokio::test]
async fn an_edit_of_a_workflow_that_is_in_use_waits_to_be_published() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let operator = Visitor::operator(&server).await;
    for (name, operation, arguments) in [
        ("A", "create_schedule", json!({"name": "Yearly", "target_id": "A", "cron_expression": "0 9 1 1 *"})),
        ("B", "create_webhook", json!({"orchestration_id": "B"})),
        ("C", "update_orchestration", json!({"orchestration_id": "C", "offer_to_mcp": true})),
    ] {
        let own = format!("/workflows/{}", mcp.create(name, saying("first")).await["id"].as_str().unwrap());
        let (step, publish) = (format!("{own}/step?id=say"), format!("{own}/publish"));
        let say = async |words| location(&operator.edit(&step, &[("text/step/print_content/text", words)]).await);
        say("old").await;
        mcp.call(operation, arguments).await;
        say("new").await;
        assert_eq!(mcp.run(name).await["response"], "old");
        assert_says(words_in(&operator.read(&own).await, "#draft"), "is a draft");
        let page = operator.read(&publish).await;
        assert_eq!((words_in(&page, "del"), words_in(&page, "ins")), ("old".into(), "new".into()));

        // The button publishes what the page showed, and not what was saved since.
        say("unseen").await;
        location(&operator.send_from(&page, "", "form[action='/do/publish_orchestration']", &[]).await);
        assert_eq!(mcp.run(name).await["response"], "new");
        let asked = operator.send_from(&operator.read(&publish).await, "", "form:has(.danger)", &[]).await;
        location(&operator.send_from(&asked.text().await.unwrap(), "", "main form", &[]).await);
        assert_eq!(words_in(&operator.read(&own).await, "#draft"), "");

        location(&operator.send(&format!("{publish}?version=1"), "publish_orchestration", &[]).await);
        assert_eq!(mcp.run(name).await["response"], "first");
    }

    let id = mcp.call("create_orchestration", json!({"name": "Empty", "draft": true})).await["id"].take();
    let own = format!("/workflows/{}", id.as_str().unwrap());
    let page = operator.read(&format!("{own}/publish")).await;
    assert_says(words_in(&page, ".error"), "cannot be published");
    assert!(!page.contains("/do/publish_orchestration") && !operator.read(&own).await.contains("Run it"));
    let viewer = Visitor::with_role(&server, "viewer").await;
    for end in ["", "/publish", "/versions", "/settings"] {
        viewer.read(&format!("{own}{end}")).await;
    }
}

#[tokio::test]
async fn an_agent_and_a_tool_show_what_going_back_would_change() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let operator = Visitor::operator(&server).await;
    mcp.call("create_agent", json!({"name": "Clerk", "description": "old"})).await;
    mcp.call("update_agent", json!({"agent_id": "Clerk", "description": "new"})).await;
    for description in ["old", "new"] {
        server.cli(&[
            "call",
            "create_python_tool",
            &json!({"name": "apps", "description": description, "code": "print(1)"}).to_string(),
        ]);
    }
    for path in ["/agents/Clerk/versions", "/tools/apps/versions"] {
        assert_eq!(words_in(&operator.read(path).await, "ins"), "old");
        location(&operator.send(path, "revert_to_version", &[]).await);
        assert_eq!(words_in(&operator.read(path).await, "ins"), "new");
    }
    let tool =
        json!({"name": "ping", "description": "Pings", "method": "POST", "url": "http://127.0.0.1:9/", "body": false});
    server.cli(&["call", "create_http_tool", &tool.to_string()]);
    server.cli(&["call", "update_tool", &json!({"name": "ping", "patch": {"body": null}}).to_string()]);
    assert_eq!(words_in(&operator.read("/tools/ping/versions").await, "ins"), "false");
}

#[tokio::test]
async fn synapse_ai_saves_a_draft_and_publishes_only_the_version_that_was_shown() {
    let (model, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.call("create_orchestration", json!({"name": "Pay", "steps": saying("old"), "offer_to_mcp": true})).await;
    mcp.call("update_orchestration", json!({"orchestration_id": "Pay", "steps": saying("bad")})).await;
    mcp.call("publish_orchestration", json!({"orchestration_id": "Pay", "version": 1})).await;
    let builder = Visitor::with_role(&server, "builder").await;
    let chat = location(&builder.send("/ai", "ask_assistant", &[("message", "Change it")]).await);
    let agree_to = async |words: &str| {
        let page = eventually(async || Some(builder.read(&chat).await).filter(|page| page.contains(words))).await;
        assert_eq!((words_in(&page, "del"), words_in(&page, "ins")), ("old".into(), "new".into()));
        builder.send(&chat, "answer_run", &[YES]).await;
    };

    let edit = json!({"orchestration_id": "Pay", "steps": saying("new"), "expected_version": 1});
    model.next().await.call(&[("update_orchestration", edit)]);
    agree_to("It is saved as a draft").await;
    model.next().await.call(&[("publish_orchestration", json!({"orchestration_id": "Pay"}))]);
    let told = model.next().await;
    assert_says(&told.body, "Give `version`");
    assert_eq!(mcp.run("Pay").await["response"], "old");
    told.call(&[("publish_orchestration", json!({"orchestration_id": "Pay", "version": 3}))]);
    agree_to("makes this the live version").await;
    model.next().await;
    assert_eq!(mcp.run("Pay").await["response"], "new");
}
