//! `synapse apps`: the other MCP servers whose tools a workspace's agents can call.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use synapse_base::json::to_text;
use synapse_operations::catalog::apps::{ADD_APP, AddApp, ChangedApp, DELETE_APP, DISABLE_APP, ENABLE_APP, LIST_APPS};
use synapse_operations::catalog::common::{NameInWorkspace, PageInWorkspace};

use crate::cli::{Apps, NewApp};
use crate::client::Client;
use crate::input::read_secret;
use crate::output::{print_line, print_table, print_warnings};

pub async fn apps(client: Client, command: Apps, workspace: Option<String>) -> Result<()> {
    match command {
        Apps::Add(options) => add(&client, options, workspace).await?,
        Apps::List => list(&client, workspace).await?,
        Apps::Enable { name } => {
            let app = client.call(&ENABLE_APP, NameInWorkspace { name, workspace }).await?;
            print_changed("Turned on", &app);
        }
        Apps::Disable { name } => {
            let app = client.call(&DISABLE_APP, NameInWorkspace { name, workspace }).await?;
            print_changed("Turned off", &app);
        }
        Apps::Delete { name } => {
            let app = client.call(&DELETE_APP, NameInWorkspace { name, workspace }).await?;
            print_changed("Deleted", &app);
        }
    }
    Ok(())
}

async fn add(client: &Client, options: NewApp, workspace: Option<String>) -> Result<()> {
    let secrets = read_secrets(&options)?;
    let mut words = options.command.into_iter();
    let program = words.next();
    let arguments = AddApp {
        name: options.name,
        workspace,
        label: String::new(),
        url: options.url,
        token: secrets.token,
        command: program,
        args: words.collect(),
        env: options.env.into_iter().collect(),
        secrets: secrets.by_name,
    };
    print_changed("Added", &client.call(&ADD_APP, arguments).await?);
    Ok(())
}

#[derive(Default)]
struct Secrets {
    token: Option<String>,
    by_name: BTreeMap<String, String>,
}

/// Reads one line of standard input for `--token`, and then one for each `--secret`.
fn read_secrets(options: &NewApp) -> Result<Secrets> {
    let mut expected = options.secrets.clone();
    if options.token {
        expected.insert(0, "the token".into());
    }
    if expected.is_empty() {
        return Ok(Secrets::default());
    }
    let text = read_secret(&expected.join(", then on a new line "))?;
    let mut lines: Vec<_> = text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect();
    ensure!(lines.len() == expected.len(), "Standard input must have one line for each of: {}.", expected.join(", "));
    let token = if options.token { Some(lines.remove(0)) } else { None };
    Ok(Secrets { token, by_name: options.secrets.iter().cloned().zip(lines).collect() })
}

async fn list(client: &Client, workspace: Option<String>) -> Result<()> {
    let apps = client.call_for_all(&LIST_APPS, PageInWorkspace { workspace, ..Default::default() }).await?;
    let rows = apps.into_iter().map(|app| [app.name, app.enabled.to_string(), to_text(&app.secrets), app.connection]);
    print_table(["NAME", "ENABLED", "SECRETS", "CONNECTION"], rows);
    Ok(())
}

fn print_changed(verb: &str, app: &ChangedApp) {
    print_line(&format!("{verb} {}", app.name));
    for tool in &app.tools {
        print_line(&format!("  {tool}"));
    }
    print_warnings(&app.warnings);
}
