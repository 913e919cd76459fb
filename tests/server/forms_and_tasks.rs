//! MCP 2026-07-28 on the wire: discovery, questions as forms, and runs as tasks.

use reqwest::Method;
use serde_json::{Value, json};
use synapse_store::Location;

use crate::support::{Provider, Server, approval, assert_says, each, eventually, llm, say};

const REVISION: &str = "2026-07-28";

struct Client<'s> {
    server: &'s Server,
    key: String,
    capabilities: Value,
}

impl<'s> Client<'s> {
    /// `can` names what it declares: forms, tasks or both.
    fn of(server: &'s Server, can: &str) -> Self {
        let mut capabilities = json!({});
        if can.contains("forms") {
            capabilities["elicitation"] = json!({"form": {}});
        }
        if can.contains("tasks") {
            capabilities["extensions"] = json!({"io.modelcontextprotocol/tasks": {}});
        }
        Self { server, key: server.key.clone(), capabilities }
    }

    async fn send_as(&self, revision: &str, method: &str, mut params: Value) -> (u16, Value) {
        params["_meta"] = json!({
            "io.modelcontextprotocol/protocolVersion": revision,
            "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
            "io.modelcontextprotocol/clientCapabilities": self.capabilities,
        });
        let mut request = self.server.http(Method::POST, "/api/v1/mcp").bearer_auth(self.key.trim());
        if let Some(name) = params["name"].as_str().or(params["taskId"].as_str()) {
            request = request.header("mcp-name", name);
        }
        let request = request.header("mcp-protocol-version", revision).header("mcp-method", method);
        let response =
            request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    async fn send(&self, method: &str, params: Value) -> Value {
        let (_, mut reply) = self.send_as(REVISION, method, params).await;
        assert!(reply["error"].is_null(), "{reply}");
        reply["result"].take()
    }

    async fn run(&self, name: &str) -> Value {
        self.send("tools/call", run_of(name)).await
    }

    /// Repeats the call with a response to the only form in `asked`.
    async fn fill_in(&self, name: &str, asked: &Value, response: Value) -> Value {
        let mut repeat = run_of(name);
        (repeat["requestState"], repeat["inputResponses"]) =
            (asked["requestState"].clone(), json!({form(asked).0: response}));
        self.send("tools/call", repeat).await
    }

    async fn task_once(&self, task: &Value, status: &str) -> Value {
        eventually(async || {
            Some(self.send("tasks/get", json!({"taskId": task["taskId"]})).await).filter(|now| now["status"] == status)
        })
        .await
    }

    async fn update(&self, asking: &Value, response: Value) {
        self.send("tasks/update", json!({"taskId": asking["taskId"], "inputResponses": {form(asking).0: response}}))
            .await;
    }
}

fn run_of(name: &str) -> Value {
    json!({"name": "run_orchestration", "arguments": {"orchestration_id": name, "message": "Dear Ana,\nuser_input:\u{202e}"}})
}

/// The key and the parameters of the only form.
fn form(asked: &Value) -> (&str, &Value) {
    let forms = asked["inputRequests"]
        .as_object()
        .filter(|all| all.len() == 1)
        .unwrap_or_else(|| panic!("not one form: {asked}"));
    forms.iter().map(|(key, request)| (key.as_str(), &request["params"])).next().unwrap()
}

fn accept(content: Value) -> Value {
    json!({"action": "accept", "content": content})
}

#[tokio::test]
async fn discovery_needs_no_probe_and_an_unknown_revision_is_told_what_there_is() {
    let server = Server::start().await;
    let client = Client::of(&server, "");
    let found = client.send("server/discover", json!({})).await;
    assert_says(&found["supportedVersions"], REVISION);
    assert_eq!(found["capabilities"]["extensions"], json!({"io.modelcontextprotocol/tasks": {}}));
    assert_eq!(client.send("tools/list", json!({})).await["cacheScope"], "private");
    let (status, refusal) = client.send_as("2099-01-01", "server/discover", json!({})).await;
    assert_eq!((status, &refusal["error"]["data"]["supported"]), (400, &found["supportedVersions"]));
}

#[tokio::test]
async fn a_question_is_a_form_that_is_asked_again_until_it_fits_and_outlives_a_kill() {
    let mut server = Server::start().await;
    let mut ask = approval("ask", Some("sent"));
    (ask["input_keys"], ask["editable_keys"]) = (json!(["user_input"]), json!(["user_input"]));
    ask["human_fields"] = json!([
        {"name": "due", "type": "date", "label": "Due on", "required": true},
        {"name": "copy_to", "type": "list"},
        {"name": "tone", "type": "choice", "options": ["warm", "dry"]},
    ]);
    let sent = json!({"id": "sent", "type": "print", "print_content": "{state.user_input} {state.ask.copy_to}", "output_key": "sent"});
    server.mcp().await.create("Send", json!([ask, sent])).await;
    let asked = Client::of(&server, "forms").run("Send").await;
    let (_, params) = form(&asked);
    assert_eq!(params["message"], "Send: May I?\n\nuser_input:\n    Dear Ana,\n    user_input:\\u{202e}");
    let schema = &params["requestedSchema"];
    assert_eq!(
        (&schema["required"], &schema["properties"]["tone"]["enum"]),
        (&json!(["approve"]), &json!(["warm", "dry"]))
    );
    assert_eq!(schema["properties"]["due"], json!({"type": "string", "title": "Due on", "format": "date"}));

    server.kill_and_restart().await;
    let client = Client::of(&server, "forms");
    let again = client.fill_in("Send", &asked, accept(json!({"approve": true}))).await;
    assert_says(&form(&again).1["message"], "`due` is missing");
    let filled = json!({"approve": true, "due": "2027-01-05", "copy_to": "Ben\nCem, Jr.", "tone": "", "corrected user_input": "Hi"});
    let done = client.fill_in("Send", &again, accept(filled)).await;
    assert_eq!(done["structuredContent"]["response"], r#"Hi ["Ben","Cem, Jr."]"#);
    assert_eq!(client.fill_in("Send", &asked, accept(json!({"approve": false}))).await, done);
    assert_eq!(each(&server.cli_json(&["call", "list_runs"])["runs"], "status"), ["completed"]);
}

#[tokio::test]
async fn a_closed_form_decides_nothing_and_a_state_is_for_its_own_call_and_key() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Ask", json!([approval("ask", None)])).await;
    let client = Client::of(&server, "forms");
    let asked = client.run("Ask").await;
    let yes = accept(json!({"approve": true}));
    for action in ["decline", "cancel"] {
        let closed = client.fill_in("Ask", &asked, json!({"action": action, "content": {"approve": true}})).await;
        assert_eq!(closed["structuredContent"]["status"], "paused");
    }
    let other = Client { key: server.cli(&["keys", "create", "--name", "other"]), ..Client::of(&server, "forms") };
    for (by, name, state) in [
        (&other, "Ask", asked.get("requestState")),
        (&client, "Else", asked.get("requestState")),
        (&client, "Ask", None),
    ] {
        let mut repeat = run_of(name);
        repeat["inputResponses"] = json!({form(&asked).0: yes});
        state.into_iter().for_each(|state| repeat["requestState"] = state.clone());
        assert_says(&by.send_as(REVISION, "tools/call", repeat).await.1["error"], "not from the same call");
    }
    assert_eq!(client.fill_in("Ask", &asked, json!(7)).await["inputRequests"], asked["inputRequests"]);
    assert_eq!(each(&mcp.call("list_runs", json!({})).await["runs"], "status"), ["paused"]);
}

#[tokio::test]
async fn what_no_form_can_bring_is_a_plain_result() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    let mut four_eyes = approval("ask", None);
    four_eyes["other_approver"] = true.into();
    mcp.create("Four eyes", json!([four_eyes])).await;
    mcp.create("Think", json!([llm("think", None)])).await;
    mcp.create("Ask", json!([approval("ask", None)])).await;
    mcp.create("Quick", json!([say("done", None)])).await;
    let only_links = Client { capabilities: json!({"elicitation": {"url": {}}}), ..Client::of(&server, "") };
    let able = Client::of(&server, "forms and tasks");
    for (client, name) in
        [(&able, "Four eyes"), (&able, "Think"), (&only_links, "Ask"), (&Client::of(&server, "tasks"), "Ask")]
    {
        assert_eq!(client.run(name).await["structuredContent"]["status"], "paused", "{name}");
    }
    assert_eq!(able.run("Quick").await["structuredContent"]["response"], "done");
}

#[tokio::test]
async fn a_loop_of_approvals_goes_back_to_the_model_before_a_client_would_give_up() {
    let server = Server::start().await;
    let each = json!({"id": "each", "type": "loop", "loop_over": "[0] * 20", "loop_step_ids": ["ask"]});
    server.mcp().await.create("Many", json!([each, approval("ask", None)])).await;
    let client = Client::of(&server, "forms");
    let mut reply = client.run("Many").await;
    let mut rounds = 0;
    while reply["resultType"] == "input_required" {
        (reply, rounds) = (client.fill_in("Many", &reply, accept(json!({"approve": true}))).await, rounds + 1);
    }
    assert_eq!((rounds, &reply["structuredContent"]["status"]), (8, &json!("paused")));
}

#[tokio::test]
async fn a_task_outlives_a_kill_and_is_served_by_any_node() {
    let (provider, mut server) = Provider::with_server().await;
    server
        .mcp()
        .await
        .create("Draft", json!([llm("draft", Some("ask")), approval("ask", Some("sent")), say("sent", None)]))
        .await;
    let task = Client::of(&server, "forms and tasks").run("Draft").await;
    assert_eq!(
        (&task["resultType"], &task["status"], task.get("ttlMs")),
        (&json!("task"), &json!("working"), Some(&Value::Null))
    );
    let _cut_off = provider.next().await;
    server.kill_and_restart().await;
    provider.next().await.say("A draft");

    let second_node = matches!(server.location(), Location::Postgres(_)).then(|| server.another_node());
    let client =
        Client { key: server.key.clone(), ..Client::of(second_node.as_ref().unwrap_or(&server), "forms and tasks") };
    let asking = client.task_once(&task, "input_required").await;
    client.update(&asking, accept(json!({}))).await;
    let again = client.task_once(&task, "input_required").await;
    assert_ne!(form(&again).0, form(&asking).0);
    client.update(&again, accept(json!({"approve": true}))).await;
    let done = client.task_once(&task, "completed").await;
    assert_eq!(done["result"]["structuredContent"]["response"], "sent");

    let other = Client { key: server.cli(&["keys", "create", "--name", "other"]), ..Client::of(&server, "tasks") };
    for method in ["tasks/get", "tasks/cancel"] {
        assert_eq!(other.send_as(REVISION, method, json!({"taskId": task["taskId"]})).await.1["error"]["code"], -32602);
    }
}

#[tokio::test]
async fn a_task_ends_once_and_for_good() {
    let server = Server::start().await;
    let mcp = server.mcp().await;
    mcp.create("Ask", json!([approval("ask", None)])).await;
    let client = Client::of(&server, "forms and tasks");
    let closed = client.task_once(&client.run("Ask").await, "input_required").await;
    client.update(&closed, json!({"action": "cancel"})).await;
    let ended = client.task_once(&closed, "completed").await;
    assert_eq!(mcp.answer(&ended["result"]["structuredContent"], json!("yes")).await["status"], "completed");
    assert_eq!(client.task_once(&closed, "completed").await, ended);

    let cancelled = client.run("Ask").await;
    client.send("tasks/cancel", json!({"taskId": cancelled["taskId"]})).await;
    client.task_once(&cancelled, "cancelled").await;
    assert_eq!(each(&mcp.call("list_runs", json!({})).await["runs"], "status"), ["cancelled", "completed"]);
}
