//! The commands that call a running server.

mod administration;
mod backup;
mod hosting;
mod knowledge;
mod run;

use std::io::{IsTerminal, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use synapse_base::json::plain;

use crate::client::{Client, Refused};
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
    let arguments = serde_json::from_str(&arguments)
        .context("The arguments must be a JSON object, such as '{\"run_id\": \"…\"}'")?;
    let result = client.call(&tool, arguments).await.inspect_err(|error| {
        if let Some(Refused(refusal)) = error.downcast_ref() {
            print_line(&format!("{refusal:#}"));
        }
    })?;
    print_line(&format!("{result:#}"));
    Ok(ExitCode::SUCCESS)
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
    let bundle: Value = serde_json::from_str(&decoded)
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

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Users' text without the control characters by which it could redraw a terminal.
pub fn printable(text: &str) -> String {
    text.replace("\r\n", "\n").replace(|c: char| c.is_control() && !matches!(c, '\n' | '\t'), "\u{fffd}")
}

/// Ends the program if standard output is gone: quietly for a closed pipe, as after `| head`.
pub fn print_line(line: &str) {
    match writeln!(std::io::stdout().lock(), "{line}") {
        Ok(()) => {}
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => std::process::exit(0),
        Err(error) => {
            eprintln!("synapse: Cannot write the output: {error}");
            std::process::exit(1);
        }
    }
}

fn print_items<const N: usize>(all: &[Value], columns: [&str; N]) {
    let cell = |value: &Value| if value.is_null() { "-".into() } else { plain(value) };
    let titles = columns.map(|column| column.replace('_', " ").to_uppercase());
    print_table(
        titles.each_ref().map(String::as_str),
        all.iter().map(|item| columns.map(|column| cell(&item[column]))),
    );
}

fn print_table<const N: usize>(titles: [&str; N], rows: impl Iterator<Item = [String; N]>) {
    let rows: Vec<_> = std::iter::once(titles.map(String::from)).chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    for row in rows {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        print_line(printable(&cells.join("  ")).trim_end());
    }
}
