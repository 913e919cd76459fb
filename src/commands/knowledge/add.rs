//! `synapse knowledge add`: sends the files that the base does not have as they are.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use synapse_base::Code;
use synapse_base::json::{self, Object};
use synapse_base::limits::{DOCUMENT_BYTES, MIB};
use synapse_base::token::sha256_hex;
use synapse_documents::ocr::ONLY_A_PICTURE;

use super::documents_of;
use super::files::Files;
use super::skipped::{Reason, Skipped};
use crate::cli::AddFiles;
use crate::client::{Client, is_refusal};
use crate::commands::{items, print_line, printable, text};

const FILES_AT_ONCE: usize = 3;
const LOOK_AGAIN: Duration = Duration::from_millis(200);

struct Upload<'a> {
    client: &'a Client,
    base: String,
    metadata: Object,
    /// The base's documents, by name.
    known: BTreeMap<String, Value>,
}

enum Outcome {
    Unchanged,
    Stored { warnings: Value },
    Failed(String),
}

pub(super) async fn add(
    client: &Client,
    AddFiles { base: named, paths, metadata, prune, no_wait }: AddFiles,
) -> Result<ExitCode> {
    let files = Files::under(&paths)?;
    files.skipped.report().iter().for_each(|line| report(line));
    files.faults.iter().for_each(|fault| report(&format!("Failed: {fault}")));
    ensure!(
        !files.by_name.is_empty(),
        "There is no file there of a kind that is read: {}.",
        synapse_documents::format_names()
    );
    let base: String = text(&base_named(client, &named).await?["id"]).into();
    let known =
        documents_of(client, &base).await?.into_iter().map(|known| (text(&known["name"]).into(), known)).collect();
    let upload = Upload { client, base, metadata: metadata.into_iter().map(typed).collect(), known };

    let bar = bar("Reading", files.by_name.len())?;
    let (mut added, mut replaced, mut unchanged, mut failed) = (0, 0, 0, files.faults.len());
    let send = async |(name, path): (&String, &std::path::PathBuf)| (name.clone(), upload.send(name, path).await);
    let mut outcomes = stream::iter(&files.by_name).map(send).buffered(FILES_AT_ONCE);
    let mut pictures = Skipped::default();
    while let Some((name, outcome)) = outcomes.next().await {
        let is_known = upload.known.contains_key(&name);
        match outcome? {
            Outcome::Unchanged => unchanged += 1,
            Outcome::Stored { warnings } => {
                *(if is_known { &mut replaced } else { &mut added }) += 1;
                items(&warnings)
                    .for_each(|warning| bar.suspend(|| report(&format!("Warning for {name}: {}", text(warning)))));
            }
            // A folder's logos and photos are no failure.
            Outcome::Failed(ref why)
                if !is_known
                    && files.folders.iter().any(|top| name.starts_with(top))
                    && let Some((_, advice)) = why.split_once(ONLY_A_PICTURE) =>
            {
                pictures.add(name, Reason::Picture(advice.trim().into()));
            }
            Outcome::Failed(why) => {
                failed += 1;
                bar.suspend(|| {
                    report(&format!("Failed: {why}{}", if is_known { " Its earlier version stays." } else { "" }))
                });
            }
        }
        bar.inc(1);
    }
    bar.finish_and_clear();
    pictures.report().iter().for_each(|line| report(line));
    let removed = upload.remove_absent(&files, prune).await?;
    if !no_wait {
        upload.wait_for_indexing().await?;
    }
    print_line(&printable(&format!(
        "{named}: {added} added, {replaced} replaced, {unchanged} unchanged, {removed} removed, {failed} failed"
    )));
    Ok(if failed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn report(line: &str) {
    eprintln!("{}", printable(line));
}

fn bar(doing: &'static str, length: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {elapsed}")?;
    Ok(ProgressBar::new(length as u64).with_style(style).with_message(doing))
}

/// `year=2024` gives a number, so that a filter can compare it. `zip=01234` stays text.
fn typed((name, value): (String, String)) -> (String, Value) {
    let parsed =
        serde_json::from_str::<Value>(&value).ok().filter(|parsed| !parsed.is_null() && json::to_text(parsed) == value);
    (name, parsed.unwrap_or(value.into()))
}

async fn base_named(client: &Client, name: &str) -> Result<Value> {
    match client.call("get_knowledge_base", json!({"kb": name})).await {
        Err(error) if is_refusal(&error, &[Code::NotFound]) && !name.starts_with("kb_") => client
            .call("create_knowledge_base", json!({"name": name}))
            .await
            .inspect(|_| report(&format!("Made the base {name}."))),
        found => found,
    }
}

async fn read(path: &Path) -> Result<Vec<u8>> {
    let is_small_enough = tokio::fs::metadata(path).await?.len() <= DOCUMENT_BYTES as u64;
    ensure!(is_small_enough, "It is past the limit of {} MiB. Split it.", DOCUMENT_BYTES / MIB);
    Ok(tokio::fs::read(path).await?)
}

impl Upload<'_> {
    async fn send(&self, name: &str, path: &Path) -> Result<Outcome> {
        let bytes = match read(path).await {
            Ok(bytes) => bytes,
            Err(why) => return Ok(Outcome::Failed(format!("`{name}` was not taken in. {why}"))),
        };
        let known = self.known.get(name).unwrap_or(&Value::Null);
        if known["sha256"] == sha256_hex(&bytes)
            && self.metadata.iter().all(|(key, value)| known["metadata"][key] == *value)
        {
            return Ok(Outcome::Unchanged);
        }
        // A changed file keeps its fields, or it would drop out of the searches that filter by them.
        let mut metadata = known["metadata"].as_object().cloned().unwrap_or_default();
        metadata.retain(|key, _| key != "title" && !synapse_knowledge::RESERVED.contains(&key.as_str()));
        metadata.extend(self.metadata.clone());
        let arguments =
            json!({"kb": self.base, "name": name, "content_base64": STANDARD.encode(bytes), "metadata": metadata});
        match self.client.call("add_document", arguments).await {
            Ok(mut added) => Ok(Outcome::Stored { warnings: added["warnings"].take() }),
            Err(error) if is_refusal(&error, &[Code::UnreadableDocument]) => Ok(Outcome::Failed(error.to_string())),
            Err(error) if is_refusal(&error, &[Code::LimitExceeded, Code::InvalidArguments]) => {
                Ok(Outcome::Failed(format!("`{name}` was not taken in. {error}")))
            }
            // It would meet the next file too.
            Err(error) => Err(error),
        }
    }

    /// Returns how many were removed.
    async fn remove_absent(&self, files: &Files, prune: bool) -> Result<usize> {
        let is_absent = |name: &&String| {
            files.folders.iter().any(|top| name.starts_with(top))
                && !files.by_name.contains_key(*name)
                && !files.skipped.covers(name)
        };
        // A folder that could not be looked into is not an empty one.
        let absent: Vec<_> = self.known.keys().filter(is_absent).filter(|_| files.faults.is_empty()).collect();
        for name in &absent {
            if !prune {
                report(&format!("Kept {name}, whose file is gone. --prune removes it."));
                continue;
            }
            let mut arguments = json!({"kb": self.base, "name": name});
            arguments["confirm_token"] =
                self.client.call("delete_document", arguments.clone()).await?["confirm_token"].take();
            self.client.call("delete_document", arguments).await?;
            report(&format!("Removed {name}"));
        }
        Ok(if prune { absent.len() } else { 0 })
    }

    async fn wait_for_indexing(&self) -> Result<()> {
        let bar = bar("Indexing", 0)?;
        loop {
            let base = self.client.call("get_knowledge_base", json!({"kb": self.base})).await?;
            let [all, pending] = ["documents", "pending_documents"].map(|key| base[key].as_u64().unwrap_or_default());
            if pending == 0 {
                bar.finish_and_clear();
                return Ok(());
            }
            bar.set_length(all);
            bar.set_position(all - pending);
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }
}
