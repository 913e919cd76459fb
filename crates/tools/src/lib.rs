//! HTTP tools, their secrets, and the guarded client that calls them.

pub mod bundle;
mod client;
mod definition;
mod guard;
mod placeholders;
mod request;
pub mod stored;
pub mod variables;

use std::time::Duration;

use serde_json::Value;
use synapse_accounts::Workspace;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_store::Db;

use client::Client;
pub use definition::HttpTool;
pub use guard::PrivateHosts;
use variables::{SecretKey, Secrets};

#[derive(Debug, PartialEq)]
pub enum CallError {
    /// The request was not sent, or the other side refused it.
    Failed(String),
    /// It may have had its effect.
    Unknown(String),
}

pub struct Tools {
    pub key: SecretKey,
    public_only: Client,
    /// For workspaces that are lent the install's private hosts.
    lent: Client,
}

impl Tools {
    pub fn new(key: SecretKey, private_hosts: PrivateHosts) -> Self {
        Self { key, public_only: Client::new(PrivateHosts::default()), lent: Client::new(private_hosts) }
    }

    fn client(&self, workspace: &Workspace) -> &Client {
        if workspace.lent_providers { &self.lent } else { &self.public_only }
    }

    /// Why `tool` could not be called now, as far as that can be told without calling it.
    pub async fn obstacles(&self, db: &Db, workspace: &Workspace, tool: &HttpTool) -> Result<Vec<String>> {
        let (secrets, client) = (self.secrets(db, workspace, tool).await?, self.client(workspace));
        let missing = tool.variables().into_iter().filter_map(|name| secrets.get(&name).err());
        Ok(client.private_hosts.check_literal(&tool.origin()?).err().into_iter().chain(missing).collect())
    }

    /// An outer error is the database's, and nothing was sent.
    pub async fn call(
        &self,
        db: &Db,
        workspace: &Workspace,
        tool: &HttpTool,
        arguments: &Object,
        time: Duration,
    ) -> Result<Result<Value, CallError>> {
        let secrets = self.secrets(db, workspace, tool).await?;
        let reply = match request::build(tool, arguments, &secrets) {
            Ok(request) => self.client(workspace).send(request, time, &secrets).await,
            Err(why) => Err(CallError::Failed(why)),
        };
        Ok(reply.map_err(|error| match error {
            CallError::Unknown(why) if tool.only_reads() => CallError::Failed(why),
            other => other,
        }))
    }

    async fn secrets(&self, db: &Db, workspace: &Workspace, tool: &HttpTool) -> Result<Secrets> {
        let origin = tool.origin()?;
        let is_private_line = origin.scheme() == "https" || self.client(workspace).private_hosts.names(&origin);
        Secrets::load(db, &workspace.id, &self.key, &origin, is_private_line).await
    }
}
