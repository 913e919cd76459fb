//! What agents and tool steps call: HTTP tools, Python tools and the tools of apps, with their secrets.

pub mod apps;
pub mod bundle;
mod client;
pub mod downloads;
mod echoes;
mod guard;
mod http;
mod placeholders;
mod schema;
pub mod signed;
mod tool;
pub mod variables;

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde_json::Value;
use synapse_accounts::Workspace;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_sandbox::Sandbox;
use synapse_secrets::SecretKey;
use synapse_store::{Db, Store};
use synapse_workflow::machine::ToolCard;
use url::Url;

use client::{Client, Reply};
pub use guard::PrivateHosts;
pub use http::{HIDDEN, HttpTool, openapi, seal_stored_headers};
pub use tool::{AppTool, PythonTool, TOOLS, Tool};
use variables::Secrets;

const FETCH_TIME: Duration = Duration::from_secs(15);

#[derive(Debug, PartialEq)]
pub enum CallError {
    /// The request was not sent, or the other side refused it.
    Failed(String),
    /// The other side answered that it broke, perhaps after the call had its effect.
    ServerFault(String),
    /// No answer says what happened, so it may have had its effect.
    Unknown(String),
}

impl CallError {
    /// For a status other than 2xx. `said` is the start of the reply.
    fn of_status(status: StatusCode, said: &str) -> Self {
        match status {
            // A form that was taken often answers so.
            _ if status.is_redirection() => {
                Self::Unknown(format!("It answered {status}, and redirects are not followed. Give the final URL."))
            }
            // A proxy gave up on the server behind it, which may have gone on.
            StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT => Self::Unknown(format!("It answered {status}.")),
            _ if status.is_server_error() => Self::ServerFault(format!("It answered {status}: {said}")),
            _ => Self::Failed(format!("It answered {status}: {said}")),
        }
    }

    fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        let (Self::Failed(message) | Self::ServerFault(message) | Self::Unknown(message)) = &mut self;
        *message = reword(message);
        self
    }

    fn into_message(self) -> String {
        let (Self::Failed(message) | Self::ServerFault(message) | Self::Unknown(message)) = self;
        message
    }
}

pub struct Tools {
    pub key: SecretKey,
    sandbox: Arc<Sandbox>,
    public_only: Client,
    /// For workspaces that are lent the install's private hosts.
    lent: Client,
    links: apps::Links,
}

impl Tools {
    pub fn new(key: SecretKey, private_hosts: PrivateHosts, sandbox: Arc<Sandbox>) -> Self {
        let [public_only, lent] = [PrivateHosts::default(), private_hosts].map(Client::new);
        Self { key, sandbox, public_only, lent, links: apps::Links::default() }
    }

    fn client(&self, workspace: &Workspace) -> &Client {
        if workspace.lent_providers { &self.lent } else { &self.public_only }
    }

    /// Why `tool` could not be called now, as far as that can be told without calling it.
    pub async fn obstacles(&self, db: &Db, workspace: &Workspace, tool: &Tool) -> Result<Vec<String>> {
        match tool {
            Tool::Http(tool) => {
                let (origin, names) = (tool.origin()?, tool.variables());
                let mut obstacles = Vec::from_iter(self.client(workspace).private_hosts.check_literal(&origin).err());
                obstacles.extend(tool.opened(&self.key, &workspace.id).err());
                if !names.is_empty() {
                    let secrets = self.secrets(db, workspace, &origin).await?;
                    obstacles.extend(names.iter().filter_map(|name| secrets.get(name).err()));
                }
                Ok(obstacles)
            }
            Tool::Python(tool) => Ok(tool.obstacle(&self.sandbox).await.into_iter().collect()),
            Tool::App(_) => Ok(Vec::new()),
        }
    }

    /// An outer error is the database's, and nothing was sent.
    pub async fn call(
        self: &Arc<Self>,
        db: &Store,
        workspace: &Workspace,
        tool: &Tool,
        arguments: &Object,
        idempotency_key: Option<&str>,
        time: Duration,
    ) -> Result<Result<Value, CallError>> {
        if let Err(why) = tool.check(arguments) {
            return Ok(Err(CallError::Failed(why)));
        }
        let reply = match tool {
            Tool::Http(http) => {
                let secrets = self.secrets(db, workspace, &http.origin()?).await?;
                match self.call_http(workspace, http, arguments, secrets, idempotency_key, time).await {
                    // A write has had its effect by now. Were it to fail, it would be sent again.
                    Ok(Reply::Bytes(description)) if tool.only_reads() => Err(CallError::Failed(format!(
                        "It answered with {description}, which is not text, or not in the charset that it names. \
                         A tool reads only JSON and text."
                    ))),
                    reply => reply.map(|reply| http.narrowed(reply.into_value())),
                }
            }
            Tool::Python(tool) => {
                let printed = self.sandbox.run_tool(tool.code.clone(), arguments.clone()).await;
                printed.map_err(|error| CallError::Failed(error.to_string()))
            }
            Tool::App(tool) => self.call_app(db, workspace, tool, arguments, time).await?,
        };
        // A call that only reads has no effect to be unsure of.
        Ok(reply.map_err(|error| if tool.only_reads() { CallError::Failed(error.into_message()) } else { error }))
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
        // A header that the tool sets itself wins.
        if let Some(key) = idempotency_key.and_then(|key| HeaderValue::from_str(key).ok()) {
            request.headers_mut().entry("idempotency-key").or_insert(key);
        }
        self.client(workspace).send(request, time, &secrets.echoes).await
    }

    /// JSON from an address that anyone may have chosen, so the error says nothing of what is there.
    pub async fn read_document(&self, workspace: &Workspace, url: &Url) -> Result<Value, String> {
        match self.fetch(workspace, (Method::GET, url), |request| request.header("accept", "application/json")).await? {
            (response, document) if response.status() == 200 && document.is_object() => Ok(document),
            _ => Err("It did not answer with a JSON object.".into()),
        }
    }

    /// A request of the server's own, to an address that a user chose. It is never sent in the clear to a stranger.
    async fn fetch(
        &self,
        workspace: &Workspace,
        (method, url): (Method, &Url),
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<(Response, Value), String> {
        let client = self.client(workspace);
        self.check_address(workspace, url)?;
        let request =
            fill(client.http()?.request(method, url.clone())).build().map_err(|error| client::cause(&error))?;
        let (response, reply) = client.exchange(request, FETCH_TIME).await.map_err(CallError::into_message)?;
        Ok((response, reply.into_value()))
    }

    fn check_address(&self, workspace: &Workspace, url: &Url) -> Result<(), String> {
        self.client(workspace).private_hosts.check_literal(url)?;
        if !matches!(url.scheme(), "http" | "https") || !self.is_private_line(workspace, url) {
            return Err(
                "The address must start with https://, unless SYNAPSE_ALLOW_PRIVATE_HOSTS names its host.".into()
            );
        }
        Ok(())
    }

    fn is_private_line(&self, workspace: &Workspace, url: &Url) -> bool {
        url.scheme() == "https" || self.client(workspace).private_hosts.names(url)
    }

    async fn secrets(&self, db: &Db, workspace: &Workspace, url: &Url) -> Result<Secrets> {
        Secrets::load(db, &workspace.id, &self.key, url, self.is_private_line(workspace, url)).await
    }
}
