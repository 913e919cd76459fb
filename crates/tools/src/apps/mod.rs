//! Apps: other MCP servers, whose tools become the workspace's under the name `<app>__<tool>`.

mod calls;
mod health;
pub mod oauth;
mod session;

use std::collections::BTreeMap;
use std::fmt;

pub use health::Health;
use reqwest::header::HeaderName;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::limits::{APP_NAME_CHARS, APP_SETTINGS_BYTES, KIB};
use synapse_base::words::{is_tool_name, list as quoted_list, quote};
use synapse_base::{NextStep, Problem, Result, json, refuse};
use synapse_secrets::SecretKey;
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};
use url::Url;

use crate::guard::is_a_plain_web_address;
use crate::http::HIDDEN;
use crate::placeholders::{IN_TEXT, variables_in};
use crate::tool::{TOOLS, Tool, tools_of_app};

pub const AUTHORIZATION: &str = "Authorization";
/// This channel is woken when an app may have been turned off or removed.
pub const CHANGED: &str = "apps";

row! {
    #[derive(Clone)]
    pub struct App {
        pub name: String,
        pub settings: Json<Settings>,
        sealed: String,
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Settings {
    pub label: String,
    pub enabled: bool,
    #[serde(flatten)]
    pub connection: Connection,
    /// The names of its secret headers, or of its secret environment variables.
    pub secrets: Vec<String>,
    /// Whether someone signed in to it.
    #[serde(default)]
    pub oauth: bool,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(tag = "server_type", rename_all = "snake_case")]
pub enum Connection {
    Remote { url: String },
    Stdio { command: String, args: Vec<String>, env: BTreeMap<String, String> },
}

impl Connection {
    /// A URL, arguments and an environment may hold a token, so only those who can set them see them.
    pub fn shown_to(self, role: Role) -> Self {
        match self {
            Self::Remote { .. } if role < Role::Admin => Self::Remote { url: HIDDEN.into() },
            Self::Stdio { command, .. } if role < Role::Operator => {
                let command = if role < Role::Admin { HIDDEN.into() } else { command };
                Self::Stdio { command, args: vec![HIDDEN.into()], env: BTreeMap::new() }
            }
            whole => whole,
        }
    }
}

impl fmt::Display for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Remote { url } => f.write_str(url),
            Self::Stdio { command, args, .. } => {
                let words = std::iter::once(command).chain(args).map(String::as_str);
                f.write_str(&shlex::try_join(words).unwrap_or_default())
            }
        }
    }
}

pub struct NewApp {
    pub name: String,
    pub label: String,
    pub connection: Connection,
    pub secrets: BTreeMap<String, String>,
}

impl NewApp {
    pub fn checked(self) -> Result<Self> {
        if !is_tool_name(&self.name) || self.name.len() > APP_NAME_CHARS {
            refuse!(InvalidArguments, "An app's name is 1 to {APP_NAME_CHARS} of a-z, A-Z, 0-9, `_` and `-`.");
        }
        if json::byte_size(&(&self.label, &self.connection, &self.secrets)) > APP_SETTINGS_BYTES {
            refuse!(LimitExceeded, "An app's settings are limited to {} KiB.", APP_SETTINGS_BYTES / KIB);
        }
        if let Connection::Remote { url } = &self.connection {
            read_url(url)?;
            if let Some(name) = self.secrets.keys().find(|name| HeaderName::try_from(*name).is_err()) {
                refuse!(InvalidArguments, "{} is not the name of a header.", quote(name));
            }
        }
        Ok(self)
    }

    /// Encrypts the secrets. The new app is turned off.
    pub fn seal(self, key: &SecretKey, workspace: &WorkspaceId) -> Result<App> {
        let Self { name, label, connection, secrets } = self;
        let settings = Json(Settings {
            label,
            enabled: false,
            connection,
            secrets: secrets.keys().cloned().collect(),
            oauth: false,
        });
        let mut app = App { name, settings, sealed: String::new() };
        app.sealed = key.seal_json(&secrets, &app.binding(workspace))?;
        Ok(app)
    }
}

fn read_url(written: &str) -> Result<Url> {
    if let Ok(url) = Url::parse(written)
        && is_a_plain_web_address(&url)
    {
        return Ok(url);
    }
    refuse!(InvalidArguments, "An app's URL starts with http:// or https://, and holds no user or password.")
}

impl App {
    pub fn starts_a_program(&self) -> bool {
        matches!(self.settings.0.connection, Connection::Stdio { .. })
    }

    fn is_enabled(&self) -> bool {
        self.settings.0.enabled
    }

    fn uses_oauth(&self) -> bool {
        self.settings.0.oauth
    }

    /// Its secrets open only for the address or the program that they were given for.
    fn binding(&self, workspace: &WorkspaceId) -> String {
        json::to_text(&("app", workspace.to_string(), &self.name, &self.settings.0.connection))
    }

    fn secrets(&self, key: &SecretKey, workspace: &WorkspaceId) -> Result<BTreeMap<String, String>, String> {
        let secrets: BTreeMap<String, String> = key
            .open_json(&self.sealed, &self.binding(workspace))
            .ok_or("Its secrets were encrypted with another SYNAPSE_SECRET_KEY. Restore that key, or add it again.")?;
        let blank: Vec<_> = secrets.iter().filter(|(_, value)| value.is_empty()).map(|(name, _)| name).collect();
        if !blank.is_empty() {
            let cause = format!("It came with no value for {}.", quoted_list(blank));
            return Err(Problem::new(cause, NextStep::AddAppAgain).into());
        }
        Ok(secrets)
    }

    /// The names of the variables in its secrets.
    pub fn variables(&self, key: &SecretKey, workspace: &WorkspaceId) -> Vec<String> {
        let secrets = self.secrets(key, workspace).unwrap_or_default();
        secrets.values().flat_map(|secret| variables_in(secret, &IN_TEXT)).map(String::from).collect()
    }

    /// Saves it as on with these tools, or as off with none. Returns the names of the tools that are gone.
    pub async fn save(mut self, tx: &Tx, workspace: &WorkspaceId, tools: Option<&[Tool]>) -> Result<Vec<String>> {
        self.settings.0.enabled = tools.is_some();
        if tools.is_none() {
            tx.wake(CHANGED);
        }
        let tools = tools.unwrap_or_default();
        for tool in tools {
            tool.store(tx, workspace).await?;
        }
        let gone = retire_tools(tx, workspace, &self.name, tools).await?;
        let upsert = sql!(
            workspace,
            "INSERT INTO apps (workspace_id, name, settings, sealed) VALUES ($1, $2, $3, $4)
             ON CONFLICT (workspace_id, name) DO UPDATE SET settings = $3, sealed = $4",
            self.name,
            self.settings,
            self.sealed,
        );
        tx.execute(upsert).await?;
        Ok(gone)
    }

    /// Returns the names of its tools.
    pub async fn delete(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<Vec<String>> {
        tx.execute(sql!(workspace, "DELETE FROM apps WHERE workspace_id = $1 AND name = $2", &self.name)).await?;
        tx.wake(CHANGED);
        retire_tools(tx, workspace, &self.name, &[]).await
    }
}

async fn retire_tools(tx: &Tx, workspace: &WorkspaceId, app: &str, except: &[Tool]) -> Result<Vec<String>> {
    let mut retired = tools_of_app(tx, workspace, app).await?;
    retired.retain(|name| except.iter().all(|tool| tool.name() != name));
    for name in &retired {
        TOOLS.retire(tx, workspace, &TOOLS.get(tx, workspace, name).await?).await?;
    }
    Ok(retired)
}

pub async fn find(db: &Db, workspace: &WorkspaceId, name: &str) -> Result<Option<App>> {
    let select = sql!(workspace, "SELECT name, settings, sealed FROM apps WHERE workspace_id = $1 AND name = $2", name);
    db.first(select).await
}

pub async fn get(db: &Db, workspace: &WorkspaceId, name: &str) -> Result<App> {
    match find(db, workspace, name).await? {
        Some(app) => Ok(app),
        None => refuse!(NotFound => ListApps, "There is no app {}.", quote(name)),
    }
}

/// Lists apps in the order of their names.
pub async fn list(db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<App>> {
    let select = sql!(
        workspace,
        "SELECT name, settings, sealed FROM apps WHERE workspace_id = $1 AND name > $2 ORDER BY name LIMIT $3",
        after,
        most
    );
    db.all(select).await
}
