//! `synapse knowledge`: searches and lists knowledge bases, and turns them on and off. Adding documents is in [`add`].

mod add;
mod crawl;
mod documents;
mod fetch;
mod files;
mod site;
mod skipped;
mod tally;
mod upload;

use std::process::ExitCode;

use anyhow::Result;
use synapse_operations::PageRequest;
use synapse_operations::catalog::knowledge::{
    FoundPassages, LIST_KNOWLEDGE_BASES, SEARCH_KNOWLEDGE, SET_KNOWLEDGE, SearchKnowledge, SetKnowledge,
    UPDATE_KNOWLEDGE_BASE, UpdateKnowledgeBase,
};

use super::source::Source;
use crate::cli::Knowledge;
use crate::client::Client;
use crate::output::{print_line, print_table, printable, report};
use documents::documents_of;

#[derive(Clone, Copy, PartialEq)]
enum Switch {
    On,
    Off,
}

pub async fn knowledge(client: Client, command: Knowledge) -> Result<ExitCode> {
    match command {
        Knowledge::Add(options) => return add::add(&client, options).await,
        Knowledge::Search { mut words, kb, filters, top_k } => {
            // The last word is the query. A word before it names the base.
            let query = words.pop().unwrap_or_default();
            let arguments = SearchKnowledge { query, kb: kb.or(words.pop()), filters, top_k: Some(top_k) };
            print_passages(&client.call(&SEARCH_KNOWLEDGE, arguments).await?);
        }
        Knowledge::List { base: None } => list_bases(&client).await?,
        Knowledge::List { base: Some(base) } => list_documents(&client, &base).await?,
        Knowledge::On { base } => turn(&client, base, Switch::On).await?,
        Knowledge::Off { base } => turn(&client, base, Switch::Off).await?,
    }
    Ok(ExitCode::SUCCESS)
}

fn print_passages(found: &FoundPassages) {
    for passage in &found.passages {
        let indented = passage.text.replace('\n', "\n    ");
        print_line(&printable(&format!("{}\n    {indented}\n", Source::of_passage(passage))));
    }
    if found.passages.is_empty() {
        report("Nothing was found.");
    }
    if let Some(warning) = &found.warning {
        report(warning);
    }
}

async fn list_bases(client: &Client) -> Result<()> {
    let bases = client.call_for_all(&LIST_KNOWLEDGE_BASES, PageRequest::default()).await?;
    let rows = bases.into_iter().map(|base| {
        [
            base.id.into(),
            base.name,
            base.active.to_string(),
            base.documents.to_string(),
            base.pending_documents.to_string(),
            base.outdated_documents.to_string(),
            base.passages.to_string(),
        ]
    });
    print_table(["ID", "NAME", "ACTIVE", "DOCUMENTS", "PENDING DOCUMENTS", "OUTDATED DOCUMENTS", "PASSAGES"], rows);
    Ok(())
}

async fn list_documents(client: &Client, base: &str) -> Result<()> {
    let documents = documents_of(client, base).await?;
    let rows = documents.into_iter().map(|document| {
        let outdated = if document.outdated { "true" } else { "-" };
        [document.name, document.status.to_string(), document.passages.to_string(), outdated.into()]
    });
    print_table(["NAME", "STATUS", "PASSAGES", "OUTDATED"], rows);
    Ok(())
}

/// Turns one base on or off. Without a base, it does that for all of the workspace's knowledge.
async fn turn(client: &Client, base: Option<String>, switch: Switch) -> Result<()> {
    let is_on = switch == Switch::On;
    if let Some(base) = &base {
        let arguments = UpdateKnowledgeBase { kb: base.clone(), active: Some(is_on), ..Default::default() };
        client.call(&UPDATE_KNOWLEDGE_BASE, arguments).await?;
    } else {
        client.call(&SET_KNOWLEDGE, SetKnowledge { enabled: is_on, workspace: None }).await?;
    }
    let subject = base.as_deref().unwrap_or("Knowledge");
    let state = if is_on { "on" } else { "off" };
    print_line(&format!("{subject} is {state}."));
    Ok(())
}
