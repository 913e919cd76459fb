//! Calls a tool of any kind, and tells beforehand what would stop a call.

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use synapse_accounts::Workspace;
use synapse_base::json::Object;
use synapse_base::{Problem, Result};
use synapse_files::Contents;
use synapse_store::jobs::Worker;
use synapse_store::{Db, Store};
use synapse_workflow::machine::{PinnedTool, ToolResult};

use crate::error::CallError;
use crate::http::{HttpCall, HttpTool, Permissions, Progress, Sender, files_to_send};
use crate::service::Tools;
use crate::tool::Tool;
use crate::variables::Keyring;

/// What a run gives to one call of a tool.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub arguments: &'a Object,
    /// Only a write has one. It has the form of a UUID.
    pub idempotency_key: Option<&'a str>,
    /// Each request has this long.
    pub time: Duration,
    /// It has claimed the call's job, and gives each further request its turn.
    pub worker: &'a Worker,
}

impl Tools {
    /// Why `tool` could not be called now, as far as that can be told without calling it.
    pub fn obstacles<'a>(
        &'a self,
        db: &'a Db,
        workspace: &'a Workspace,
        tool: &'a Tool,
    ) -> BoxFuture<'a, Result<Vec<Problem>>> {
        Box::pin(async move {
            match tool {
                Tool::Http(tool) => self.http_obstacles(db, workspace, tool).await,
                Tool::Python(tool) => {
                    Ok(tool.obstacle(&self.sandbox, &workspace.id).await.into_iter().map(Problem::from).collect())
                }
                Tool::App(_) => Ok(Vec::new()),
            }
        })
    }

    async fn http_obstacles(&self, db: &Db, workspace: &Workspace, tool: &HttpTool) -> Result<Vec<Problem>> {
        let mut keyring = Keyring::empty(&workspace.id, &self.key);
        if !tool.needs_no_variable() {
            tool.read_variables(db, &mut keyring).await?;
        }
        Ok(match tool.opened(&self.key, &workspace.id) {
            Ok(tool) => tool.obstacles(self.permissions(workspace, &keyring)),
            Err(why) => vec![why.into()],
        })
    }

    pub(crate) fn permissions<'a>(&'a self, workspace: &'a Workspace, keyring: &'a Keyring<'a>) -> Permissions<'a> {
        Permissions { workspace: &workspace.id, keyring, private_hosts: &self.client(workspace).private_hosts }
    }

    /// An HTTP call starts where `progress` says, and leaves there how far it came. The outer error is the
    /// database's, and means that nothing was sent.
    pub fn call<'a>(
        self: &'a Arc<Self>,
        db: &'a Store,
        workspace: &'a Workspace,
        tool: &'a Tool,
        call: Invocation<'a>,
        progress: &'a mut Progress,
    ) -> BoxFuture<'a, Result<Result<ToolResult, CallError>>> {
        Box::pin(async move {
            let arguments = &*tool.under_own_names(call.arguments);
            let call = Invocation { arguments, ..call };
            let time = call.time;
            if let Err(why) = tool.check_against_schema(arguments) {
                return Ok(Err(CallError::Failed(why)));
            }
            let reply = match tool {
                Tool::Http(tool) => {
                    let mut keyring = Keyring::empty(&workspace.id, &self.key);
                    tool.read_variables(db, &mut keyring).await?;
                    match files_to_send(db, &workspace.id, tool, arguments).await {
                        Ok(files) => self.call_http(workspace, &keyring, tool, call, &files, progress).await,
                        Err(error) if error.code.is_the_servers_fault() => return Err(error),
                        Err(refusal) => Err(CallError::Failed(refusal.message)),
                    }
                }
                Tool::Python(tool) => {
                    let printed = self.sandbox.run_tool(&workspace.id, tool.code.clone(), arguments.clone()).await;
                    printed.map(ToolResult::from).map_err(|error| CallError::Failed(error.to_string()))
                }
                Tool::App(tool) => Box::pin(self.call_app(db, workspace, tool, arguments, time)).await?,
            };
            // A call that only reads has no effect to be unsure of.
            Ok(match reply {
                Err(CallError::Unknown(why)) if tool.only_reads() && !tool.is_idempotent() => {
                    Err(CallError::Failed(why))
                }
                Err(CallError::ServerFault(why)) if tool.only_reads() => Err(CallError::Failed(why)),
                reply => reply,
            })
        })
    }

    async fn call_http(
        &self,
        workspace: &Workspace,
        keyring: &Keyring<'_>,
        tool: &HttpTool,
        call: Invocation<'_>,
        files: &Contents,
        progress: &mut Progress,
    ) -> Result<ToolResult, CallError> {
        let Invocation { arguments, idempotency_key, time, worker } = call;
        let prepared = tool.prepared(&self.key, &workspace.id).map_err(CallError::Failed)?;
        let sender = Sender { client: self.client(workspace), worker, workspace: &workspace.id, time };
        let call = HttpCall { prepared, arguments, files, idempotency_key, tokens: &self.tokens, sender };
        call.make(self.permissions(workspace, keyring), progress).await
    }
}
