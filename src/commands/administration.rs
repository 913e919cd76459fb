//! The owner's settings: keys, variables, providers and apps.

use std::collections::BTreeMap;
use std::io::IsTerminal;

use anyhow::{Result, ensure};
use serde_json::json;

use super::{items, print_all, print_line, printable, text};
use crate::cli::{Apps, Keys, Providers, Variables};
use crate::client::Client;

pub async fn keys(client: &Client, command: Keys, workspace: Option<String>) -> Result<()> {
    match command {
        Keys::Create { name, role, can_build } => {
            let created = client
                .call("create_key", json!({"name": name, "role": role, "can_build": can_build, "workspace": workspace}))
                .await?;
            print_line(text(&created["key"]));
        }
        Keys::List => {
            let columns = ["id", "name", "role", "person", "starts_with", "last_used_at", "revoked_at"];
            print_all(client, "list_keys", json!({"workspace": workspace}), columns).await?;
        }
        Keys::Revoke { key } => {
            let revoked = client.call("revoke_key", json!({"key": key, "workspace": workspace})).await?;
            print_line(&format!("Revoked {} ({})", text(&revoked["name"]), text(&revoked["id"])));
        }
    }
    Ok(())
}

pub async fn variables(client: &Client, command: Variables, workspace: Option<String>) -> Result<()> {
    match command {
        Variables::Set { name, hosts } => {
            let value = read_secret("the value")?;
            client
                .call("set_variable", json!({"name": name, "value": value, "hosts": hosts, "workspace": workspace}))
                .await?;
            print_line(&format!("Set {name}. Tools name it as {{{{global.{name}}}}}."));
        }
        Variables::List => {
            print_all(client, "list_variables", json!({"workspace": workspace}), ["name", "hosts", "updated_at"])
                .await?
        }
        Variables::Delete { name } => {
            client.call("delete_variable", json!({"name": name, "workspace": workspace})).await?;
            print_line(&format!("Deleted {name}"));
        }
    }
    Ok(())
}

pub async fn providers(client: &Client, command: Providers, workspace: Option<String>) -> Result<()> {
    let changed = match command {
        Providers::Set { name, url, model, no_key } => {
            let key = if no_key || name == "ollama" { None } else { Some(read_secret("the key")?) };
            client
                .call(
                    "set_provider",
                    json!({"name": name, "key": key, "url": url, "model": model, "workspace": workspace}),
                )
                .await?
        }
        Providers::List => {
            return print_all(
                client,
                "list_providers",
                json!({"workspace": workspace}),
                ["name", "url", "has_key", "default_model"],
            )
            .await;
        }
        Providers::Delete { name } => {
            client.call("delete_provider", json!({"name": name, "workspace": workspace})).await?
        }
    };
    print_line(&format!("Done. The default model is {}.", text(&changed["default_model"])));
    Ok(())
}

pub async fn apps(client: &Client, command: Apps, workspace: Option<String>) -> Result<()> {
    let (operation, done, mut arguments) = match command {
        Apps::Add { name, url, token, secrets, env, command } => {
            let names: Vec<_> =
                token.then_some("the token").into_iter().chain(secrets.iter().map(String::as_str)).collect();
            let given =
                if names.is_empty() { String::new() } else { read_secret(&names.join(", then on a new line "))? };
            let mut values = given.lines().map(str::trim).filter(|line| !line.is_empty());
            ensure!(
                values.clone().count() == names.len(),
                "Standard input must have one line for each of: {}.",
                names.join(", ")
            );
            let token = token.then(|| values.next());
            let (secrets, env): (BTreeMap<_, _>, BTreeMap<_, _>) =
                (secrets.iter().zip(values).collect(), env.into_iter().collect());
            let (program, args) = command.split_first().unzip();
            (
                "add_app",
                "Added",
                json!({"name": name, "url": url, "token": token, "secrets": secrets, "env": env, "command": program, "args": args}),
            )
        }
        Apps::List => {
            return print_all(
                client,
                "list_apps",
                json!({"workspace": workspace}),
                ["name", "enabled", "secrets", "connection"],
            )
            .await;
        }
        Apps::Enable { name } => ("enable_app", "Turned on", json!({"name": name})),
        Apps::Disable { name } => ("disable_app", "Turned off", json!({"name": name})),
        Apps::Delete { name } => ("delete_app", "Deleted", json!({"name": name})),
    };
    arguments["workspace"] = workspace.into();
    let changed = client.call(operation, arguments).await?;
    print_line(&format!("{done} {}", text(&changed["name"])));
    items(&changed["tools"]).for_each(|tool| print_line(&format!("  {}", text(tool))));
    items(&changed["warnings"]).for_each(|warning| print_line(&printable(&format!("warning: {}", text(warning)))));
    Ok(())
}

fn read_secret(what: &str) -> Result<String> {
    if std::io::stdin().is_terminal() {
        eprintln!("Paste {what}, then press Enter and Ctrl-D.");
    }
    Ok(std::io::read_to_string(std::io::stdin())?.trim_start_matches('\u{feff}').trim().into())
}
