//! `synapse mcp`: carries MCP between standard input and output and the server's endpoint.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use futures::StreamExt;
use reqwest::{Method, StatusCode, header};
use serde_json::{Value, json};
use synapse_http::MCP_PATH;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::task::{AbortHandle, JoinSet};

use crate::client::{Client, Refused};

const PARSE_ERROR: i32 = -32700;
const SERVER_ERROR: i32 = -32000;

struct Relay {
    client: Client,
    /// As agreed in `initialize`. Over HTTP it travels in a header.
    protocol_version: OnceLock<String>,
}

/// Requests run side by side, so a long wait holds up no other call. Those under way are answered before it returns.
pub async fn relay(client: Client) -> Result<()> {
    let relay = Arc::new(Relay { client, protocol_version: OnceLock::new() });
    let mut lines = BufReader::new(tokio::io::stdin()).split(b'\n');
    let mut tasks = JoinSet::new();
    let mut under_way: HashMap<String, AbortHandle> = HashMap::new();
    while let Some(line) = lines.next_segment().await? {
        while tasks.try_join_next().is_some() {}
        under_way.retain(|_, task| !task.is_finished());
        match synapse_base::json::parse::<Value>(&line) {
            _ if line.trim_ascii().is_empty() => {}
            Err(error) => emit(&failure(&Value::Null, PARSE_ERROR, &format!("The line is not JSON: {error}."))),
            // Over HTTP, hanging up is how a request is cancelled.
            Ok(message) if message["method"] == "notifications/cancelled" => {
                under_way.remove(&message["params"]["requestId"].to_string()).inspect(|task| task.abort());
            }
            Ok(message) => _ = under_way.insert(message["id"].to_string(), tasks.spawn(relay.clone().carry(message))),
        }
    }
    while tasks.join_next().await.is_some() {}
    Ok(())
}

impl Relay {
    async fn carry(self: Arc<Self>, message: Value) {
        if let Err(error) = self.exchange(&message).await {
            tracing::warn!("{error}");
            let awaits_a_reply = !message.is_object() || (!message["id"].is_null() && !message["method"].is_null());
            if awaits_a_reply {
                emit(&failure(&message["id"], SERVER_ERROR, &error.to_string()));
            }
        }
    }

    async fn exchange(&self, message: &Value) -> Result<()> {
        let params = &message["params"];
        let own_version = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str();
        let agreed_version = self.protocol_version.get().filter(|_| message["method"] != "initialize");
        let headers = [
            ("accept", Some("application/json, text/event-stream")),
            ("mcp-protocol-version", own_version.or(agreed_version.map(String::as_str))),
            ("mcp-method", message["method"].as_str()),
            ("mcp-name", params["name"].as_str().or(params["uri"].as_str()).or(params["taskId"].as_str())),
        ];
        let headers = headers
            .into_iter()
            .filter_map(|(name, value)| Some((header::HeaderName::from_static(name), value?.parse().ok()?)));
        let headers = headers.collect();
        let response =
            self.client.send(Method::POST, MCP_PATH, |request| request.headers(headers).json(message)).await?;
        let status = response.status();
        if status == StatusCode::ACCEPTED {
            return Ok(());
        }
        if response
            .headers()
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"))
        {
            return pass_on_events(response).await;
        }
        let body = response.text().await?;
        match serde_json::from_str::<Value>(&body) {
            Ok(mut reply) if reply["jsonrpc"] == "2.0" => {
                if let Some(version) = reply["result"]["protocolVersion"].as_str() {
                    _ = self.protocol_version.set(version.into());
                }
                reply["id"] = message["id"].clone();
                emit(&reply);
                Ok(())
            }
            Ok(refusal) => Err(Refused(refusal).into()),
            Err(_) => bail!("The server answered {status}: {}", synapse_base::words::shorten(&body, 300)),
        }
    }
}

async fn pass_on_events(response: reqwest::Response) -> Result<()> {
    let mut events = sse_stream::SseStream::from_bytes_stream(response.bytes_stream());
    while let Some(Ok(event)) = events.next().await {
        let Some(message) = event.data.and_then(|data| serde_json::from_str::<Value>(&data).ok()) else { continue };
        emit(&message);
        if message["method"].is_null() {
            return Ok(());
        }
    }
    bail!("The server went away before it answered. A run that had started carries on when it is back: see list_runs.")
}

fn failure(id: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

fn emit(message: &Value) {
    crate::output::print_line(&message.to_string());
}
