//! Adding, listing and deleting apps, and turning them on and off.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::{Role, workspaces};
use synapse_base::{Result, refuse};
use synapse_deletion::ensure_tool_unused;
use synapse_store::WorkspaceId;
use synapse_tools::apps::{self, AUTHORIZATION, App, Connection, NewApp, oauth};

use crate::catalog::common::{NameInWorkspace, PageInWorkspace, host_of, resolve_workspace};
use crate::catalog::uses::Uses;
use crate::pipeline::{
    AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, Page, PageBuilder, ReplaceGuard,
    define, non_empty,
};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct ChangedApp {
    pub name: String,
    /// The names of its tools, if it was turned on.
    pub tools: Vec<String>,
    pub warnings: Vec<String>,
}

impl ChangedApp {
    fn without_tools(app: &App) -> Self {
        Self { name: app.name.clone(), tools: Vec::new(), warnings: Vec::new() }
    }
}

pub(super) fn audit_target(app: &App) -> AuditTarget {
    let connection = match &app.settings.0.connection {
        Connection::Remote { url } => host_of(url),
        Connection::Stdio { command, .. } => command.clone(),
    };
    AuditTarget::App { name: app.name.clone(), connection }
}

pub static ADD_APP: Operation<AddApp, ChangedApp> = define(
    "add_app",
    Role::Admin,
    Effect::Replaces,
    "Connect another MCP server and take in its tools, or replace the app of this name. Only the operator can add \
     one that starts a program.",
)
.not_over_mcp()
.changes(&add_app);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct AddApp {
    pub name: String,
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
    #[serde(default)]
    pub label: String,
    /// Of a server that speaks streamable HTTP.
    pub url: Option<String>,
    /// Sent to `url` as a Bearer token.
    pub token: Option<String>,
    /// Or a program that speaks on standard input and output.
    pub command: Option<String>,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// Headers for a `url`, environment variables for a `command`. They are encrypted, and never shown again.
    #[serde(default)]
    pub secrets: BTreeMap<String, String>,
}

async fn add_app(context: OperationContext, arguments: AddApp) -> Result<Change<ChangedApp>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let AddApp { name, label, url, token, command, args, env, mut secrets, .. } = arguments;
    let connection = match (url, command) {
        (Some(url), None) if args.is_empty() && env.is_empty() => Connection::Remote { url },
        (None, Some(command)) if token.is_none() => Connection::Stdio { command, args, env },
        _ => refuse!(
            InvalidArguments,
            "Give a `url` and perhaps a `token`; or a `command` and perhaps `args` and `env`."
        ),
    };
    if let Some(token) = non_empty(token) {
        secrets.insert(AUTHORIZATION.into(), format!("Bearer {token}"));
    }
    let app = NewApp { name, label, connection, secrets }.checked()?.seal(context.secret_key(), &workspace)?;
    turn_on(&context, workspace, app, context.replace_guard.clone()).await
}

pub static ENABLE_APP: Operation<NameInWorkspace, ChangedApp> =
    define("enable_app", Role::Admin, Effect::Writes, "Turn an app on, and take in its tools as they are now.")
        .not_over_mcp()
        .changes(&enable_app);

async fn enable_app(context: OperationContext, arguments: NameInWorkspace) -> Result<Change<ChangedApp>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let app = apps::get(context.store(), &workspace, &arguments.name).await?;
    turn_on(&context, workspace, app, None).await
}

/// Asks the app for its tools, and returns the change that saves it with them. A `replace_guard` is for a new app,
/// which may take the place of another.
pub(super) async fn turn_on(
    context: &OperationContext,
    workspace_id: WorkspaceId,
    app: App,
    replace_guard: Option<Arc<ReplaceGuard>>,
) -> Result<Change<ChangedApp>> {
    if app.starts_a_program() && context.caller.role < Role::Operator {
        refuse!(Forbidden, "This app starts a program on the server, which only the operator can allow.");
    }
    let workspace = workspaces::get(context.store(), &workspace_id).await?;
    let (tools, mut warnings) = context.services.tools.ask_for_tools(context.store(), &workspace, &app).await?;
    Ok(Change::in_workspace(workspace_id, move |tx, workspace| async move {
        let name = app.name.clone();
        let target = audit_target(&app);
        if let Some(guard) = replace_guard
            && apps::find(&tx, &workspace, &name).await?.is_some()
        {
            guard.note(Existing::app(&name));
        }
        if !app.settings.0.oauth {
            oauth::replace_grant(&tx, &workspace, &name, None).await?;
        }
        for removed_tool in app.save(&tx, &workspace, Some(&tools)).await? {
            if let Err(in_use) = ensure_tool_unused(&tx, &workspace, &removed_tool).await {
                warnings.push(format!("The app no longer has this tool: {in_use}"));
            }
        }
        let tools = tools.iter().map(|tool| tool.name().into()).collect();
        Ok(Audited::new(ChangedApp { name, tools, warnings }, target))
    }))
}

pub static DISABLE_APP: Operation<NameInWorkspace, ChangedApp> =
    define("disable_app", Role::Admin, Effect::Writes, "Turn an app off. Its tools are gone until it is on again.")
        .not_over_mcp()
        .changes(&disable_app);

/// This only warns if the app's tools are in use, because nothing must keep an app from being turned off.
async fn disable_app(context: OperationContext, arguments: NameInWorkspace) -> Result<Change<ChangedApp>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let app = apps::get(context.store(), &workspace, &arguments.name).await?;
    let warnings = Uses::of_app(&context, &workspace, &app.name).await?.warnings();
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        let audited = Audited::new(ChangedApp { warnings, ..ChangedApp::without_tools(&app) }, audit_target(&app));
        app.save(&tx, &workspace, None).await?;
        Ok(audited)
    }))
}

pub static DELETE_APP: Operation<NameInWorkspace, ChangedApp> =
    define("delete_app", Role::Admin, Effect::Deletes, "Delete an app and its secrets, at once.")
        .not_over_mcp()
        .changes(&delete_app);

async fn delete_app(context: OperationContext, arguments: NameInWorkspace) -> Result<Change<ChangedApp>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let app = apps::get(context.store(), &workspace, &arguments.name).await?;
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        for tool in app.delete(&tx, &workspace).await? {
            ensure_tool_unused(&tx, &workspace, &tool).await?;
        }
        Ok(Audited::new(ChangedApp::without_tools(&app), audit_target(&app)))
    }))
}

pub static LIST_APPS: Operation<PageInWorkspace, Page<AppSummary>> =
    define("list_apps", Role::Admin, Effect::Reads, "List the apps, without their secrets.")
        .not_over_mcp()
        .calls(&list_apps);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct AppSummary {
    /// An app's id is its name.
    pub id: String,
    pub name: String,
    pub label: String,
    pub enabled: bool,
    /// Its address or its command, as far as the caller may see that.
    pub connection: String,
    /// The names of its secrets.
    pub secrets: Vec<String>,
    /// Someone has signed in to it.
    pub oauth: bool,
}

async fn list_apps(context: OperationContext, arguments: PageInWorkspace) -> Result<Page<AppSummary>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let after = arguments.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(arguments.limit, 100);
    for app in apps::list(context.store(), &workspace, &after, page.rows_to_fetch()).await? {
        let apps::Settings { label, enabled, connection, secrets, oauth } = app.settings.0;
        let connection = connection.shown_to(context.caller.role).to_string();
        let summary =
            AppSummary { id: app.name.clone(), name: app.name.clone(), label, enabled, connection, secrets, oauth };
        page.push(app.name, summary);
    }
    Ok(page.finish())
}
