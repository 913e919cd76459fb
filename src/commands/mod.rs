//! The commands that call a running server.

mod administration;
mod backup;
mod hosting;
mod knowledge;
mod run;

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::CommandFactory;
use serde_json::{Value, json};
use synapse_base::json::{items, text};

use crate::cli::Cli;
use crate::client::{Client, Refused};
use crate::output::{print_items, print_line, print_table, printable};
pub use administration::{apps, keys, providers, variables};
pub use backup::{backup, restore};
pub use hosting::{members, plans, prices, workspaces};
pub use knowledge::knowledge;
pub use run::{chat, run};

pub async fn call(client: &Client, tool: Option<String>, arguments: Option<String>) -> Result<ExitCode> {
    let Some(tool) = tool else {
        let listed = client.operations().await?;
        let summary =
            |operation: &Value| text(&operation["description"]).split_inclusive(". ").next().unwrap_or_default().into();
        print_table(
            ["OPERATION", "WHAT IT DOES"],
            items(&listed["operations"]).map(|o| [text(&o["name"]).into(), summary(o)]),
        );
        return Ok(ExitCode::SUCCESS);
    };
    let arguments = match arguments.as_deref() {
        Some("-") => std::io::read_to_string(std::io::stdin())?,
        given => given.unwrap_or("{}").to_owned(),
    };
    let arguments = synapse_base::json::parse(&arguments)
        .context("The arguments must be a JSON object, such as '{\"run_id\": \"…\"}'")?;
    let result = client.call(&tool, arguments).await.inspect_err(|error| {
        if let Some(Refused(refusal)) = error.downcast_ref() {
            print_line(&format!("{refusal:#}"));
        }
    })?;
    print_line(&format!("{result:#}"));
    Ok(ExitCode::SUCCESS)
}

pub fn completions(shell: clap_complete::Shell) {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "synapse", &mut script);
    print_line(&String::from_utf8_lossy(&script));
}

pub async fn open(client: &Client) -> Result<()> {
    let link = client.call("create_sign_in_link", json!({})).await?;
    print_line(text(&link["url"]));
    // On a machine with no browser, the printed link serves.
    if std::io::stdout().is_terminal() && text(&link["url"]).starts_with("http") {
        _ = open::that_detached(text(&link["url"]));
    }
    Ok(())
}

pub async fn import(client: &Client, file: &Path) -> Result<()> {
    let bytes = std::fs::read(file).with_context(|| format!("Cannot read {}", file.display()))?;
    let (decoded, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    anyhow::ensure!(!is_malformed, "{} is not UTF-8. Save it as UTF-8; nothing was imported.", file.display());
    let bundle: Value = synapse_base::json::parse(decoded.as_bytes())
        .with_context(|| format!("{} is not JSON, so nothing was imported", file.display()))?;
    let imported = client.call("import_bundle", json!({"bundle": bundle})).await?;
    let mut count = 0;
    for (key, kind) in [
        ("orchestrations", ""),
        ("agents", "the agent "),
        ("tools", "the tool "),
        ("skills", "the skill "),
        ("apps", "the app "),
    ] {
        for one in items(&imported[key]).inspect(|_| count += 1) {
            let versioned = || format!("{} ({}, version {})", text(&one["name"]), text(&one["id"]), one["version"]);
            print_line(&format!("Imported {kind}{}", one.as_str().map_or_else(versioned, String::from)));
            items(&one["warnings"])
                .for_each(|warning| print_line(&printable(&format!("  warning: {}", text(warning)))));
        }
    }
    if count == 0 {
        print_line("The bundle holds no workflows, nor anything else that is new here.");
    }
    items(&imported["warnings"]).for_each(|warning| print_line(&printable(&format!("warning: {}", text(warning)))));
    Ok(())
}

pub async fn export(client: &Client, names: Vec<String>) -> Result<()> {
    print_line(&format!("{:#}", client.call("export_bundle", json!({"orchestration_ids": names})).await?));
    Ok(())
}

async fn print_all<const N: usize>(
    client: &Client,
    operation: &str,
    arguments: Value,
    columns: [&str; N],
) -> Result<()> {
    print_items(&client.call_for_all(operation, arguments, "items").await?, columns);
    Ok(())
}
