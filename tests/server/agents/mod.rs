//! Agents, with a scripted model and a site on loopback.

mod approvals;
mod chats;
mod memory;
mod recovery;
mod steps;
mod teams;
mod wires;

use serde_json::{Value, json};

use crate::support::{Mcp, Provider, Server};

pub struct Office {
    pub model: Provider,
    pub site: Provider,
    pub server: Server,
    pub mcp: Mcp,
}

impl Office {
    /// With the tools `tickets`, which reads, and `send`, which writes; and the agent `Clerk`, who has both.
    pub async fn open() -> Self {
        let (model, server) = Provider::with_server().await;
        let site = Provider::start().await;
        let office = Self { mcp: server.mcp().await, model, site, server };
        let schema = json!({"type": "object", "properties": {"to": {"type": "string"}}, "required": ["to"]});
        let url = |path| format!("{}/{path}", office.site.url);
        office.mcp.call("create_http_tool", json!({"name": "tickets", "url": url("tickets")})).await;
        office
            .mcp
            .call(
                "create_http_tool",
                json!({"name": "send", "method": "POST", "url": url("send"), "input_schema": schema}),
            )
            .await;
        office.hire(json!({"name": "Clerk", "system_prompt": "You are Clerk.", "tools": ["tickets", "send"]})).await;
        office
    }

    pub async fn hire(&self, agent: Value) {
        assert_eq!(self.mcp.call("create_agent", agent).await["warnings"], json!([]));
    }

    pub async fn change_clerk(&self, mut fields: Value) {
        fields["agent_id"] = "Clerk".into();
        self.mcp.call("update_agent", fields).await;
    }

    pub async fn restart(&mut self) {
        self.mcp = self.server.kill_and_restart().await;
    }

    /// Starts a turn without waiting for it.
    pub async fn tell(&self, agent: &str, message: &str) -> Value {
        self.mcp.call("chat_with_agent", json!({"agent": agent, "message": message, "wait_seconds": 0})).await
    }

    /// A whole turn, in which the model just says `reply`. Returns it, and the messages that the model was sent.
    pub async fn exchange(&self, chat: Value, reply: &str) -> (Value, Vec<Value>) {
        let answer = async {
            let request = self.model.next().await;
            let messages = request.messages().to_vec();
            request.say(reply);
            messages
        };
        tokio::join!(self.mcp.call("chat_with_agent", chat), answer)
    }

    /// What waits for a person, once `run` has paused.
    pub async fn waiting(&self, run: &Value) -> Vec<Value> {
        assert_eq!(self.mcp.settled(run).await["status"], "paused");
        self.mcp.call("list_waiting", json!({})).await["items"].as_array().unwrap().clone()
    }

    /// Answers an item of `list_waiting` as it says, without waiting.
    pub async fn decide(&self, item: &Value, approve: bool) -> Value {
        let tool = item["tool"].as_str().unwrap();
        let mut arguments = item["arguments"].clone();
        match tool {
            "answer_run" => arguments["answer"] = json!({"approve": approve}),
            _ => arguments["approve"] = approve.into(),
        }
        arguments["wait_seconds"] = 0.into();
        self.mcp.call(tool, arguments).await
    }

    pub async fn receive(&self, body: Value) {
        let sent = self.site.next().await;
        assert_eq!((sent.path.as_str(), &sent.body), ("/send", &body));
        sent.respond("sent");
    }
}

pub fn send(to: &str) -> (&'static str, Value) {
    ("send", json!({"to": to}))
}

pub fn agent_step(agent: &str) -> Value {
    json!({"id": "work", "type": "agent", "agent_id": agent, "output_key": "result"})
}
