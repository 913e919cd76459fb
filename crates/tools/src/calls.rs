//! Calls a tool of any kind, and tells beforehand what would stop a call.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderValue;
use serde_json::Value;
use synapse_accounts::Workspace;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_store::{Db, Store};
use synapse_workflow::machine::PinnedTool;

use crate::client::Reply;
use crate::error::CallError;
use crate::http::HttpTool;
use crate::service::Tools;
use crate::tool::Tool;
use crate::variables::Secrets;

impl Tools {
    /// Why `tool` could not be called now, as far as that can be told without calling it.
    pub async fn obstacles(&self, db: &Db, workspace: &Workspace, tool: &Tool) -> Result<Vec<String>> {
        match tool {
            Tool::Http(tool) => self.http_obstacles(db, workspace, tool).await,
            Tool::Python(tool) => Ok(tool.obstacle(&self.sandbox, &workspace.id).await.into_iter().collect()),
            Tool::App(_) => Ok(Vec::new()),
        }
    }

    async fn http_obstacles(&self, db: &Db, workspace: &Workspace, tool: &HttpTool) -> Result<Vec<String>> {
        let origin = tool.origin()?;
        let mut obstacles = Vec::new();
        if let Err(why) = self.client(workspace).private_hosts.check_literal(&origin) {
            obstacles.push(why);
        }
        if let Err(why) = tool.opened(&self.key, &workspace.id) {
            obstacles.push(why);
        }
        let names = tool.variables();
        if !names.is_empty() {
            let secrets = self.secrets(db, workspace, &origin).await?;
            obstacles.extend(names.iter().filter_map(|name| secrets.get(name).err()));
        }
        Ok(obstacles)
    }

    /// The outer error is the database's, and means that nothing was sent.
    pub async fn call(
        self: &Arc<Self>,
        db: &Store,
        workspace: &Workspace,
        tool: &Tool,
        arguments: &Object,
        idempotency_key: Option<&str>,
        time: Duration,
    ) -> Result<Result<Value, CallError>> {
        if let Err(why) = tool.check_against_schema(arguments) {
            return Ok(Err(CallError::Failed(why)));
        }
        let reply = match tool {
            Tool::Http(http) => {
                let secrets = self.secrets(db, workspace, &http.origin()?).await?;
                match self.call_http(workspace, http, arguments, secrets, idempotency_key, time).await {
                    // Only a read fails here. A write has had its effect by now, and a failure would send it again.
                    Ok(Reply::Bytes(description)) if tool.only_reads() => Err(CallError::Failed(format!(
                        "It answered with {description}, which is not text, or not in the charset that it names. \
                         A tool reads only JSON and text."
                    ))),
                    reply => reply.map(|reply| http.narrowed(reply.into_value())),
                }
            }
            Tool::Python(tool) => {
                let printed = self.sandbox.run_tool(&workspace.id, tool.code.clone(), arguments.clone()).await;
                printed.map_err(|error| CallError::Failed(error.to_string()))
            }
            Tool::App(tool) => Box::pin(self.call_app(db, workspace, tool, arguments, time)).await?,
        };
        // A call that only reads has no effect to be unsure of.
        Ok(match reply {
            Err(CallError::Unknown(why)) if tool.only_reads() && !tool.is_idempotent() => Err(CallError::Failed(why)),
            Err(CallError::ServerFault(why)) if tool.only_reads() => Err(CallError::Failed(why)),
            reply => reply,
        })
    }

    async fn call_http(
        &self,
        workspace: &Workspace,
        tool: &HttpTool,
        arguments: &Object,
        mut secrets: Secrets,
        idempotency_key: Option<&str>,
        time: Duration,
    ) -> Result<Reply, CallError> {
        let tool = tool.opened(&self.key, &workspace.id).map_err(CallError::Failed)?;
        tool.hide_credentials(&mut secrets.echoes);
        let mut request = tool.request(arguments, &secrets).map_err(CallError::Failed)?;
        // Only a write has a key, and a header that the tool sets itself wins.
        let only_reads = tool.only_reads() && idempotency_key.is_none();
        if let Some(key) = idempotency_key.and_then(|key| HeaderValue::from_str(key).ok()) {
            request.headers_mut().entry("idempotency-key").or_insert(key);
        }
        self.client(workspace).send(request, only_reads, time, &secrets.echoes).await
    }
}
