//! Asking an app for its tools, and calling one.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult};
use rmcp::service::ServiceError;
use serde_json::{Value, json};
use synapse_accounts::Workspace;
use synapse_base::json::{self, Object};
use synapse_base::token::sha256_hex;
use synapse_base::words::{is_tool_name, quote, shorten};
use synapse_base::{Code, Error, Result};
use synapse_store::Store;
use synapse_store::jobs::patiently;
use tokio::time::timeout;

use super::link::{Address, Service, WANTS_A_TOKEN, cause};
use super::{AUTHORIZATION, App, CHANGED, Connection, read_url};
use crate::CallError::{self, Failed, Unknown};
use crate::placeholders::{IN_TEXT, Placeholder};
use crate::tool::{check_size, refuse_faults};
use crate::variables::Secrets;
use crate::{AppTool, Tool, Tools};

const LIST_TIME: Duration = Duration::from_secs(30);
const MOST_TOOLS: usize = 1_000;
const QUOTED_ERROR_CHARS: usize = 2_000;

impl Tools {
    /// Connects. Returns its tools, and why any were left out.
    pub async fn tools_of_app(
        self: &Arc<Self>,
        db: &Store,
        workspace: &Workspace,
        app: &App,
    ) -> Result<(Vec<Tool>, Vec<String>)> {
        let refusal =
            |why| Error::new(Code::AppFailed, format!("The app {} was not turned on. {why}", quote(&app.name)));
        self.links.close(&workspace.id, &app.name);
        let (service, secrets) = self.reach(db, workspace, app).await?.map_err(refusal)?;
        let listed = match timeout(LIST_TIME, service.list_all_tools()).await {
            Ok(Ok(listed)) if listed.len() <= MOST_TOOLS => listed,
            Ok(Ok(listed)) => {
                return Err(refusal(format!("It has {} tools; the limit is {MOST_TOOLS}.", listed.len())));
            }
            Ok(Err(error)) => {
                return Err(refusal(hidden(&secrets, format!("It did not list its tools: {}", cause(&error)))));
            }
            Err(_) => return Err(refusal(format!("It did not list its tools within {} s.", LIST_TIME.as_secs()))),
        };
        let (mut tools, mut left_out) = (Vec::new(), Vec::new());
        for listed in listed {
            let tool = AppTool {
                name: name_for(&app.name, &listed.name),
                description: hidden(&secrets, listed.description.unwrap_or_default().into()),
                input_schema: (*listed.input_schema).clone(),
                app: app.name.clone(),
                name_in_app: listed.name.into(),
                annotations: json!(listed.annotations),
            };
            match check_size(&tool).and_then(|()| refuse_faults(&tool.name, &tool.input_schema, Vec::new())) {
                Ok(()) => tools.push(Tool::App(tool)),
                Err(why) => left_out.push(format!("{} was left out. {why}", quote(&tool.name))),
            }
        }
        Ok((tools, left_out))
    }

    /// Closes this node's connection to each app that any node turns off or removes.
    pub async fn keep_closing_unwanted_apps(self: Arc<Self>, store: Store) {
        let mut changes = store.listen(CHANGED);
        loop {
            changes.woken().await;
            for (workspace, name) in self.links.apps() {
                let found = patiently(|| super::find(&store, &workspace, &name)).await;
                if found.is_ok_and(|app| app.is_none_or(|app| !app.settings.0.enabled)) {
                    self.links.close(&workspace, &name);
                }
            }
        }
    }

    pub(crate) async fn call_app(
        self: &Arc<Self>,
        db: &Store,
        workspace: &Workspace,
        tool: &AppTool,
        arguments: &Object,
        time: Duration,
    ) -> Result<Result<Value, CallError>> {
        let Some(app) = super::find(db, &workspace.id, &tool.app).await?.filter(|app| app.settings.0.enabled) else {
            return Ok(Err(Failed(format!("The app {} was turned off or removed.", quote(&tool.app)))));
        };
        let (service, secrets) = match self.reach(db, workspace, &app).await? {
            Ok(reached) => reached,
            Err(why) => return Ok(Err(Failed(why))),
        };
        let request = CallToolRequestParams::new(tool.name_in_app.clone()).with_arguments(arguments.clone());
        let quoted = |text: String| shorten(&hidden(&secrets, text), QUOTED_ERROR_CHARS);
        Ok(match timeout(time, service.call_tool(request)).await {
            Ok(Ok(result)) if result.is_error == Some(true) => Err(Failed(quoted(json::plain(&read(result))))),
            Ok(Ok(result)) => Ok(secrets.hidden_in(read(result))),
            Ok(Err(ServiceError::McpError(error))) => Err(Failed(quoted(error.message.into()))),
            Ok(Err(error)) => Err(Unknown(quoted(format!("The connection to the app broke: {}", cause(&error))))),
            Err(_) => Err(Unknown(format!("No reply came within {} s.", time.as_secs()))),
        })
    }

    /// The connection, and what must not come back over it.
    async fn reach(
        self: &Arc<Self>,
        db: &Store,
        workspace: &Workspace,
        app: &App,
    ) -> Result<Result<(Service, Secrets), String>> {
        let mut secrets = match &app.settings.0.connection {
            Connection::Remote { url } => self.secrets(db, workspace, &read_url(url)?).await?,
            Connection::Stdio { .. } => Secrets::default(),
        };
        let mut refused = None;
        let connected = loop {
            let token = if app.uses_oauth() {
                self.access_token(db, workspace, app, refused.as_deref()).await?
            } else {
                Ok(None)
            };
            let connect = async {
                let address = self.address(workspace, app, token.clone()?, &mut secrets)?;
                self.links.open(&workspace.id, &app.name, address, self.client(workspace).http()?).await
            };
            match (connect.await, token) {
                (Err(why), Ok(Some(token))) if why == WANTS_A_TOKEN && refused.is_none() => refused = Some(token),
                (connected, _) => break connected,
            }
        };
        Ok(match connected {
            Ok(service) => Ok((service, secrets)),
            Err(why) => Err(shorten(&hidden(&secrets, why), QUOTED_ERROR_CHARS)),
        })
    }

    fn address(
        &self,
        workspace: &Workspace,
        app: &App,
        token: Option<String>,
        secrets: &mut Secrets,
    ) -> Result<Address, String> {
        let mut own = app.secrets(&self.key, &workspace.id)?;
        for (name, value) in &mut own {
            for found in IN_TEXT.find_iter(&value.clone()) {
                match Placeholder::of(found.as_str()) {
                    Placeholder::Variable(_) if app.starts_a_program() => {
                        return Err(
                            "A variable goes only to its hosts, so no program gets one. Give the value itself.".into(),
                        );
                    }
                    Placeholder::Variable(variable) => *value = value.replace(found.as_str(), secrets.get(variable)?),
                    _ => {}
                }
            }
            secrets.also_hide(name, value.strip_prefix("Bearer ").unwrap_or(value));
        }
        // After the variables, as the app wrote it and must not name one.
        if let Some(token) = token {
            secrets.also_hide(AUTHORIZATION, &token);
            own.insert(AUTHORIZATION.into(), format!("Bearer {token}"));
        }
        match app.settings.0.connection.clone() {
            Connection::Stdio { command, args, mut env } => {
                env.extend(own);
                Ok(Address::Program { command, args, env })
            }
            Connection::Remote { url } => {
                let parsed = read_url(&url).map_err(|error| error.message)?;
                self.client(workspace).private_hosts.check_literal(&parsed)?;
                if !own.is_empty() && !self.is_private_line(workspace, &parsed) {
                    return Err("A secret is not sent over plain HTTP, unless SYNAPSE_ALLOW_PRIVATE_HOSTS names the host. Use https.".into());
                }
                Ok(Address::Remote { url, headers: own, is_lent: workspace.lent_providers })
            }
        }
    }
}

fn hidden(secrets: &Secrets, text: String) -> String {
    json::plain(&secrets.hidden_in(text.into()))
}

/// MCP allows names that models' APIs do not. Such a name ends in a digest of itself, so that two never meet.
fn name_for(app: &str, tool: &str) -> String {
    let whole = format!("{app}__{tool}");
    if is_tool_name(&whole) {
        return whole;
    }
    let plain = whole.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    format!("{}_{}", plain.take(57).collect::<String>(), &sha256_hex(tool)[..6])
}

/// Its structure if it has one, or else its text, as JSON if that is JSON.
fn read(result: CallToolResult) -> Value {
    if let Some(structure) = result.structured_content {
        return structure;
    }
    let text =
        |block: Value| match (block["text"].as_str().or(block["resource"]["text"].as_str()), block["uri"].as_str()) {
            (Some(text), _) => text.to_owned(),
            (None, Some(link)) => format!("[link: {link}]"),
            (None, None) => format!("[{}, not shown]", json::plain(&block["type"])),
        };
    let text = result.content.iter().map(|block| text(json!(block))).collect::<Vec<_>>().join("\n");
    serde_json::from_str(&text)
        .ok()
        .filter(|value: &Value| value.is_object() || value.is_array())
        .unwrap_or_else(|| text.into())
}
