//! `synapse keys`, `synapse variables` and `synapse workspaces`.

use std::io::IsTerminal;

use anyhow::Result;
use serde_json::{Value, json};
use synapse_base::json::plain;

use super::{items, print_line, print_table, text};
use crate::cli::{Keys, Variables, Workspaces};
use crate::client::Client;

pub async fn keys(client: &Client, command: Keys, workspace: Option<String>) -> Result<()> {
    match command {
        Keys::Create { name, role } => {
            let created =
                client.call("create_key", json!({"name": name, "role": role, "workspace": workspace})).await?;
            print_line(text(&created["key"]));
        }
        Keys::List => {
            let columns = ["id", "name", "role", "starts_with", "last_used_at", "revoked_at"];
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
            if std::io::stdin().is_terminal() {
                eprintln!("Paste the value, then press Enter and Ctrl-D.");
            }
            let value = std::io::read_to_string(std::io::stdin())?;
            let value = value.trim_start_matches('\u{feff}').trim();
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

pub async fn workspaces(client: &Client, command: Workspaces) -> Result<()> {
    match command {
        Workspaces::Create { name, isolation, lend_providers } => {
            let arguments = json!({"name": name, "isolation": isolation, "lend_providers": lend_providers});
            print_line(text(&client.call("create_workspace", arguments).await?["id"]));
            Ok(())
        }
        Workspaces::List => {
            print_all(client, "list_workspaces", json!({}), ["id", "name", "isolation", "lend_providers"]).await
        }
    }
}

async fn print_all<const N: usize>(
    client: &Client,
    operation: &str,
    mut arguments: Value,
    columns: [&str; N],
) -> Result<()> {
    let cell = |value: &Value| {
        if value.is_null() { "-".into() } else { plain(value) }
    };
    let mut rows = Vec::new();
    loop {
        let page = client.call(operation, arguments.clone()).await?;
        rows.extend(items(&page["items"]).map(|item| columns.map(|column| cell(&item[column]))));
        arguments["cursor"] = page["next_cursor"].clone();
        if arguments["cursor"].is_null() {
            let titles = columns.map(|column| column.replace('_', " ").to_uppercase());
            print_table(titles.each_ref().map(String::as_str), rows.into_iter());
            return Ok(());
        }
    }
}
