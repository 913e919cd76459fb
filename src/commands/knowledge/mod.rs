//! `synapse knowledge`.

mod add;
mod crawl;
mod files;
mod site;
mod skipped;
mod upload;

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::{items, print_items, print_line, printable, text};
use crate::cli::Knowledge;
use crate::client::Client;

pub async fn knowledge(client: &Client, command: Knowledge) -> Result<ExitCode> {
    match command {
        Knowledge::Add(options) => return add::add(client, options).await,
        Knowledge::Search { mut words, kb, filters, top_k } => {
            let arguments = json!({"query": words.pop(), "kb": kb.or(words.pop()), "filters": filters, "top_k": top_k});
            print_passages(&client.call("search_knowledge", arguments).await?);
        }
        Knowledge::List { base: None } => {
            let bases = client.call_for_all("list_knowledge_bases", json!({}), "knowledge_bases").await?;
            print_items(
                &bases,
                ["id", "name", "active", "documents", "pending_documents", "outdated_documents", "passages"],
            );
        }
        Knowledge::List { base: Some(base) } => {
            print_items(&documents_of(client, &base).await?, ["name", "status", "passages", "outdated"])
        }
        Knowledge::On { base } => switch(client, base, true).await?,
        Knowledge::Off { base } => switch(client, base, false).await?,
    }
    Ok(ExitCode::SUCCESS)
}

async fn documents_of(client: &Client, base: &str) -> Result<Vec<Value>> {
    client.call_for_all("list_documents", json!({"kb": base, "limit": 200}), "documents").await
}

async fn switch(client: &Client, base: Option<String>, is_on: bool) -> Result<()> {
    match &base {
        Some(base) => client.call("update_knowledge_base", json!({"kb": base, "active": is_on})).await?,
        None => client.call("set_knowledge", json!({"enabled": is_on})).await?,
    };
    print_line(&format!("{} is {}.", base.as_deref().unwrap_or("Knowledge"), if is_on { "on" } else { "off" }));
    Ok(())
}

/// Of a passage or a citation.
pub(super) fn source_of(found: &Value) -> String {
    let [label, kb, document, location] = ["label", "kb", "document", "location"].map(|key| text(&found[key]));
    format!("[{label}] {kb}: {document}{}{location}", if location.is_empty() { "" } else { ", " })
}

fn print_passages(found: &Value) {
    for passage in items(&found["passages"]) {
        print_line(&printable(&format!(
            "{}\n    {}\n",
            source_of(passage),
            text(&passage["text"]).replace('\n', "\n    ")
        )));
    }
    if items(&found["passages"]).next().is_none() {
        eprintln!("Nothing was found.");
    }
    if let Some(warning) = found["warning"].as_str() {
        eprintln!("{warning}");
    }
}
