//! Asking an app for its tools, and calling one.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::CallToolRequestParams;
use serde_json::{Value, json};
use synapse_accounts::Workspace;
use synapse_base::json::{self, Object};
use synapse_base::secret::sha256_hex;
use synapse_base::words::{is_tool_name, quote, shorten};
use synapse_base::{Code, Error, Result};
use synapse_store::Store;
use synapse_tasks::retry_transient;
use tokio::time::timeout;

use super::link::{Address, Service, WANTS_A_TOKEN, cause};
use super::{AUTHORIZATION, App, CHANGED, Connection, read_url, result};
use crate::CallError::{self, Failed, Unknown};
use crate::echoes::Echoes;
use crate::placeholders::{IN_TEXT, Placeholder};
use crate::tool::{check_size, refuse_faults};
use crate::variables::Secrets;
use crate::{AppTool, Tool, Tools};

const LIST_TIME: Duration = Duration::from_secs(30);
const MOST_TOOLS: usize = 1_000;
const QUOTED_ERROR_CHARS: usize = 2_000;

/// A connection to an app.
struct Reached {
    service: Service,
    secrets: Secrets,
    /// The OAuth token that it was made with.
    token: Option<String>,
}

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
        let Reached { service, secrets, .. } = self.reach(db, workspace, app, None).await?.map_err(refusal)?;
        let listed = match timeout(LIST_TIME, service.list_all_tools()).await {
            Ok(Ok(listed)) if listed.len() <= MOST_TOOLS => listed,
            Ok(Ok(listed)) => {
                return Err(refusal(format!("It has {} tools; the limit is {MOST_TOOLS}.", listed.len())));
            }
            Ok(Err(error)) => {
                return Err(refusal(quoted(&secrets, &format!("It did not list its tools: {}", cause(&error)))));
            }
            Err(_) => return Err(refusal(format!("It did not list its tools within {} s.", LIST_TIME.as_secs()))),
        };
        let (mut tools, mut left_out) = (Vec::new(), Vec::new());
        for listed in listed {
            // Everyone who can list tools reads these, and an app may describe itself by its own settings.
            let description = secrets.echoes.hidden_in(listed.description.unwrap_or_default().into());
            let input_schema = secrets.echoes.hidden_in((*listed.input_schema).clone().into());
            let tool = AppTool {
                name: name_for(&app.name, &listed.name),
                description: json::plain(&description),
                input_schema: input_schema.as_object().cloned().unwrap_or_default(),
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
                let found = retry_transient(|| super::find(&store, &workspace, &name)).await;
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
        let mut refused = None;
        loop {
            let Reached { service, secrets, token } = match self.reach(db, workspace, &app, refused.clone()).await? {
                Ok(reached) => reached,
                Err(why) => return Ok(Err(Failed(why))),
            };
            if token.is_some() && token == refused {
                return Ok(Err(Failed(WANTS_A_TOKEN.into())));
            }
            let request = CallToolRequestParams::new(tool.name_in_app.clone()).with_arguments(arguments.clone());
            let Ok(answer) = timeout(time, service.call_tool(request)).await else {
                return Ok(Err(Unknown(format!("No reply came within {} s.", time.as_secs()))));
            };
            if result::wants_a_new_token(&answer) && token.is_some() && refused.is_none() {
                refused = token;
                continue;
            }
            return Ok(match result::read(answer) {
                Ok(value) => Ok(secrets.echoes.hidden_in(value)),
                Err(error) => Err(error.reworded(|message| quoted(&secrets, message))),
            });
        }
    }

    /// `refused` is a token that the app no longer takes, and that is refreshed first.
    async fn reach(
        self: &Arc<Self>,
        db: &Store,
        workspace: &Workspace,
        app: &App,
        mut refused: Option<String>,
    ) -> Result<Result<Reached, String>> {
        let mut secrets = match &app.settings.0.connection {
            Connection::Remote { url } => self.secrets(db, workspace, &read_url(url)?).await?,
            Connection::Stdio { .. } => Secrets::default(),
        };
        hide_settings(&app.settings.0.connection, &mut secrets.echoes);
        let (connected, token) = loop {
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
                (connected, token) => break (connected, token.ok().flatten()),
            }
        };
        Ok(match connected {
            Ok(service) => Ok(Reached { service, secrets, token }),
            Err(why) => Err(quoted(&secrets, &why)),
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

fn hide_settings(connection: &Connection, echoes: &mut Echoes) {
    match connection {
        Connection::Remote { url } => echoes.add_url(url),
        Connection::Stdio { args, env, .. } => {
            echoes.add_arguments(args);
            env.iter().for_each(|(name, value)| echoes.add_parameter(name, value));
        }
    }
}

fn quoted(secrets: &Secrets, error: &str) -> String {
    shorten(&secrets.echoes.hidden_in_error(error), QUOTED_ERROR_CHARS)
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
