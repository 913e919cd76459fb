//! The official Rust SDK's client, with a few shorthands.

use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::RunningService;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

pub struct Mcp(pub RunningService<RoleClient, ()>);

impl Mcp {
    pub async fn connect(url: &str, key: &str) -> Self {
        Self::connect_to(&format!("{url}/api/v1/mcp"), key, &[]).await
    }

    pub async fn connect_to(endpoint: &str, key: &str, headers: &[(&str, &str)]) -> Self {
        let headers =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.as_bytes().try_into().unwrap())).collect();
        let http = reqwest::Client::builder().no_proxy().tls_certs_only([]).default_headers(headers).build().unwrap();
        let config = StreamableHttpClientTransportConfig::with_uri(endpoint).auth_header(key);
        Self(().serve(StreamableHttpClientTransport::with_client(http, config)).await.unwrap())
    }

    pub async fn tools(&self) -> Value {
        json!(self.0.list_all_tools().await.unwrap())
    }

    pub async fn raw(&self, tool: &str, arguments: Value) -> CallToolResult {
        let request =
            CallToolRequestParams::new(tool.to_owned()).with_arguments(arguments.as_object().unwrap().clone());
        self.0.call_tool(request).await.unwrap()
    }

    /// The result of a call that must succeed.
    pub async fn call(&self, tool: &str, arguments: Value) -> Value {
        let result = self.raw(tool, arguments).await;
        assert_eq!(result.is_error, Some(false), "{tool}: {:?}", result.structured_content);
        result.structured_content.unwrap()
    }

    /// The message of a call that must be refused with `code`.
    pub async fn refused(&self, tool: &str, arguments: Value, code: &str) -> String {
        let result = self.raw(tool, arguments).await;
        let content = result.structured_content.unwrap();
        assert_eq!((result.is_error, content["error"]["code"].as_str()), (Some(true), Some(code)), "{tool}: {content}");
        content["error"]["message"].as_str().unwrap().into()
    }

    /// Both calls of a delete.
    pub async fn delete(&self, tool: &str, mut thing: Value) {
        thing["confirm_token"] = self.call(tool, thing.clone()).await["confirm_token"].take();
        assert_eq!(self.call(tool, thing).await["status"], "deleted");
    }

    pub async fn create(&self, name: &str, steps: Value) -> Value {
        self.call("create_orchestration", json!({"name": name, "steps": steps})).await
    }

    pub async fn run(&self, name: &str) -> Value {
        self.call("run_orchestration", json!({"orchestration_id": name, "message": "hello"})).await
    }

    /// Starts a run without waiting for it.
    pub async fn start(&self, name: &str) -> Value {
        self.call("run_orchestration", json!({"orchestration_id": name, "wait_seconds": 0})).await
    }

    /// Answers the first open question of `run`, with the tool that it names.
    pub async fn answer(&self, run: &Value, answer: Value) -> Value {
        let question = &run["human_input_required"];
        let arguments = json!({"run_id": run["run_id"], "question_id": question["id"], "answer": answer});
        self.call(question["tool"].as_str().unwrap_or_else(|| panic!("nothing is asked: {run}")), arguments).await
    }

    /// The run once it has paused or ended, with its steps and state.
    pub async fn settled(&self, run: &Value) -> Value {
        self.call("get_run", json!({"run_id": run["run_id"], "wait_seconds": 60, "include_steps": true})).await
    }
}
