//! Asking an app for its tools, and calling one.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, Tool as ListedTool};
use serde_json::{Value, json};
use synapse_accounts::Workspace;
use synapse_base::files::NewFile;
use synapse_base::json::{self, Object};
use synapse_base::limits::APP_TOOLS;
use synapse_base::secret::sha256_hex;
use synapse_base::words::{is_tool_name, quote};
use synapse_base::{Code, Error, Result};
use synapse_store::Store;
use synapse_tasks::retry_transient;
use synapse_workflow::machine::ToolResult;
use tokio::time::timeout;

use super::session::Session;
use super::{App, CHANGED};
use crate::checks::{check_size, refuse_faults};
use crate::echoes::Echoes;
use crate::error::CallError::{self, Failed, Unknown};
use crate::mcp::{AppKey, CONNECT_TIME, WANTS_A_TOKEN, cause, result};
use crate::service::Tools;
use crate::tool::{AppTool, Tool};

const LIST_TIME: Duration = Duration::from_secs(30);

impl Tools {
    /// Makes a new connection to the app. Returns its tools, and a warning for each tool that was left out.
    pub async fn ask_for_tools(
        self: &Arc<Self>,
        db: &Store,
        workspace: &Workspace,
        app: &App,
    ) -> Result<(Vec<Tool>, Vec<String>)> {
        let refusal =
            |why| Error::new(Code::AppFailed, format!("The app {} was not turned on. {why}", quote(&app.name)));
        self.connections.close(&workspace.id, &app.name);
        let session = self.open_session(db, workspace, app, None, CONNECT_TIME).await?.map_err(refusal)?;
        let mut tools = Vec::new();
        let mut left_out = Vec::new();
        for listed in list_tools(&session).await.map_err(refusal)? {
            let tool = app_tool(app, listed, &session.secrets.echoes);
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
            for AppKey { workspace, name } in self.connections.apps() {
                let Ok(app) = retry_transient(|| super::find(&store, &workspace, &name)).await else { continue };
                if app.is_none_or(|app| !app.is_enabled()) {
                    self.connections.close(&workspace, &name);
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
    ) -> Result<Result<ToolResult, CallError>> {
        let Some(app) = super::find(db, &workspace.id, &tool.app).await?.filter(App::is_enabled) else {
            return Ok(Err(Failed(format!("The app {} was turned off or removed.", quote(&tool.app)))));
        };
        // If the app refuses its OAuth token, the token is refreshed and the call is made once more.
        let mut refused = None;
        loop {
            let session = match self.open_session(db, workspace, &app, refused.clone(), time).await? {
                Ok(session) => session,
                Err(why) => return Ok(Err(Failed(why))),
            };
            if session.token.is_some() && session.token == refused {
                return Ok(Err(Failed(WANTS_A_TOKEN.into())));
            }
            if !session.connection.knows_header_parameters()
                && has_header_parameters(tool)
                && let Err(why) = list_tools(&session).await
            {
                return Ok(Err(Failed(why)));
            }
            let request = CallToolRequestParams::new(tool.name_in_app.clone()).with_arguments(arguments.clone());
            // The call has all of `time` again. Cut short by a slow start, it would leave a write's outcome unknown.
            let Ok(answer) = session.connection.call_tool(request, time).await else {
                return Ok(Err(Unknown(format!("No reply came within {} s.", time.as_secs()))));
            };
            if result::wants_a_new_token(&answer) && session.token.is_some() && refused.is_none() {
                refused = session.token;
                continue;
            }
            return Ok(match result::read(answer) {
                Ok(result) => Ok(without_secrets(result, &session.secrets.echoes)),
                Err(error) => Err(error.map_message(|message| session.quote_error(message))),
            });
        }
    }
}

fn has_header_parameters(tool: &AppTool) -> bool {
    json::to_text(&tool.input_schema).contains("\"x-mcp-header\"")
}

/// The call may have had its effect by now, so a file that cannot be kept does not fail it.
fn without_secrets(result: ToolResult, echoes: &Echoes) -> ToolResult {
    let check = |new: &NewFile| echoes.check_file(&new.bytes).and(echoes.check_file(new.file.name.as_bytes()));
    match result.files.iter().try_for_each(check) {
        Ok(()) => ToolResult { value: echoes.hidden_in(result.value), ..result },
        Err(why) => Value::from(why).into(),
    }
}

async fn list_tools(session: &Session) -> Result<Vec<ListedTool>, String> {
    let Ok(answer) = timeout(LIST_TIME, session.connection.list_tools()).await else {
        return Err(format!("It did not list its tools within {} s.", LIST_TIME.as_secs()));
    };
    let listed =
        answer.map_err(|error| session.quote_error(&format!("It did not list its tools: {}", cause(&error))))?;
    if listed.len() > APP_TOOLS {
        return Err(format!("It has {} tools; the limit is {APP_TOOLS}.", listed.len()));
    }
    Ok(listed)
}

fn app_tool(app: &App, listed: ListedTool, echoes: &Echoes) -> AppTool {
    // Everyone who can list tools reads these, and an app may describe itself by its own settings.
    let description = echoes.hidden_in(listed.description.unwrap_or_default().into());
    let input_schema = echoes.hidden_in((*listed.input_schema).clone().into());
    AppTool {
        name: name_for(&app.name, &listed.name),
        description: json::plain(&description),
        input_schema: input_schema.as_object().cloned().unwrap_or_default(),
        app: app.name.clone(),
        name_in_app: listed.name.into(),
        annotations: json!(listed.annotations),
    }
}

/// MCP allows names that models' APIs do not. Such a name ends in a digest of itself, so that two never collide.
fn name_for(app: &str, tool: &str) -> String {
    let whole = format!("{app}__{tool}");
    if is_tool_name(&whole) {
        return whole;
    }
    let plain = whole.chars().map(|c| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' });
    format!("{}_{}", plain.take(57).collect::<String>(), &sha256_hex(tool)[..6])
}
