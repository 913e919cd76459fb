//! Adding apps, and turning them on and off. None of these is an MCP tool.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_accounts::{Role, workspaces};
use synapse_base::{Result, refuse};
use synapse_engine::in_use;
use synapse_store::WorkspaceId;
use synapse_tools::apps::{self, AUTHORIZATION, App, Connection, NewApp, oauth};

use super::administration::{NamedIn, Page, PageIn};
use crate::operation::{Call, Change};

#[derive(Deserialize, JsonSchema)]
pub(super) struct Add {
    #[serde(flatten)]
    app: NamedIn,
    #[serde(default)]
    label: String,
    /// Of a server that speaks streamable HTTP.
    url: Option<String>,
    /// Sent to `url` as a Bearer token.
    token: Option<String>,
    /// Or a program that speaks on standard input and output.
    command: Option<String>,
    #[serde(default)]
    args: Vec<String>,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// Headers for a `url`, environment variables for a `command`. They are encrypted, and never shown again.
    #[serde(default)]
    secrets: BTreeMap<String, String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub(super) struct Changed {
    name: String,
    tools: Vec<String>,
    warnings: Vec<String>,
}

pub(super) async fn add(
    call: Call,
    Add { app, label, url, token, command, args, env, mut secrets }: Add,
) -> Result<Change<Changed>> {
    let workspace = app.place.resolve(&call).await?;
    let connection = match (url, command) {
        (Some(url), None) if args.is_empty() && env.is_empty() => Connection::Remote { url },
        (None, Some(command)) if token.is_none() => Connection::Stdio { command, args, env },
        _ => refuse!(
            InvalidArguments,
            "Give a `url` and perhaps a `token`; or a `command` and perhaps `args` and `env`."
        ),
    };
    secrets
        .extend(token.filter(|token| !token.is_empty()).map(|token| (AUTHORIZATION.into(), format!("Bearer {token}"))));
    let app =
        NewApp { name: app.name, label, connection, secrets }.checked()?.seal(&call.engine.tools.key, &workspace)?;
    turn_on(call, workspace, app).await
}

pub(super) async fn enable(call: Call, named: NamedIn) -> Result<Change<Changed>> {
    let (workspace, app) = find(&call, named).await?;
    turn_on(call, workspace, app).await
}

async fn find(call: &Call, NamedIn { name, place }: NamedIn) -> Result<(WorkspaceId, App)> {
    let workspace = place.resolve(call).await?;
    apps::get(call.store(), &workspace, &name).await.map(|app| (workspace, app))
}

pub(super) fn described(app: &App) -> Value {
    let connection = match &app.settings.0.connection {
        Connection::Remote { url } => host_of(url),
        Connection::Stdio { command, .. } => command.clone(),
    };
    json!({"type": "app", "name": app.name, "connection": connection})
}

/// All that the audit log gets of an address, whose other parts may hold a secret.
pub(super) fn host_of(url: &str) -> String {
    url::Url::parse(url).ok().and_then(|url| url.host_str().map(String::from)).unwrap_or_default()
}

pub(super) async fn turn_on(call: Call, id: WorkspaceId, app: App) -> Result<Change<Changed>> {
    if app.starts_a_program() && call.caller.role < Role::Operator {
        refuse!(Forbidden, "This app starts a program on the server, which only the operator can allow.");
    }
    let workspace = workspaces::get(call.store(), &id).await?;
    let (tools, mut warnings) = call.engine.tools.tools_of_app(call.store(), &workspace, &app).await?;
    let change = Change::new(move |tx| async move {
        let (name, audited) = (app.name.clone(), described(&app));
        if !app.settings.0.oauth {
            oauth::replace_grant(&tx, &workspace.id, &name, None).await?;
        }
        for gone in app.save(&tx, &workspace.id, Some(&tools)).await? {
            let used = in_use::refuse_for_tool(&tx, &workspace.id, &gone).await.err();
            warnings.extend(used.map(|used| format!("The app no longer has this tool: {used}")));
        }
        Ok((Changed { name, tools: tools.iter().map(|tool| tool.name().into()).collect(), warnings }, audited))
    });
    Ok(change.within(id))
}

/// Nothing may keep an app from being turned off.
pub(super) async fn disable(call: Call, named: NamedIn) -> Result<Change<Changed>> {
    let (workspace, app) = find(&call, named).await?;
    let within = workspace.clone();
    let change = Change::new(move |tx| async move {
        let (name, audited) = (app.name.clone(), described(&app));
        app.save(&tx, &workspace, None).await?;
        Ok((Changed { name, ..Changed::default() }, audited))
    });
    Ok(change.within(within))
}

pub(super) async fn delete(call: Call, named: NamedIn) -> Result<Change<Changed>> {
    let (workspace, app) = find(&call, named).await?;
    let within = workspace.clone();
    let change = Change::new(move |tx| async move {
        for tool in app.delete(&tx, &workspace).await? {
            in_use::refuse_for_tool(&tx, &workspace, &tool).await?;
        }
        Ok((Changed { name: app.name.clone(), ..Changed::default() }, described(&app)))
    });
    Ok(change.within(within))
}

pub(super) async fn list(call: Call, PageIn { place, page }: PageIn) -> Result<Page> {
    let (workspace, rows) = (place.resolve(&call).await?, page.rows(100));
    let item = |App { name, settings, .. }: App| {
        let apps::Settings { label, enabled, connection, secrets, oauth } = settings.0;
        json!({"id": name, "name": name, "label": label, "enabled": enabled, "connection": connection.shown_to(call.caller.role).to_string(), "secrets": secrets, "oauth": oauth})
    };
    Ok(Page::of(
        rows,
        apps::list(call.store(), &workspace, page.cursor().unwrap_or_default(), rows).await?.into_iter().map(item),
    ))
}
