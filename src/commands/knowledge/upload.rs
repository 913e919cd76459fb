//! Sends one document to a base, and keeps count of how that went.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use synapse_base::Code;
use synapse_base::json::Object;
use synapse_base::limits::{DOCUMENT_BYTES, MIB};
use synapse_base::secret::sha256_hex;
use url::Url;

use super::documents_of;
use super::skipped::skipped_line;
use crate::client::{Client, is_refusal};
use crate::commands::{items, printable, text};

const LOOK_AGAIN: Duration = Duration::from_millis(200);

pub(super) struct Upload<'a> {
    pub(super) client: &'a Client,
    pub(super) base: String,
    metadata: Object,
    /// The base's documents, by name.
    known: BTreeMap<String, Value>,
}

pub(super) enum Outcome {
    Unchanged,
    Stored {
        warnings: Value,
    },
    /// With the reason, as the end of a sentence.
    Skipped(String),
    /// Such as a page that only leads to another.
    NotCounted,
    Failed(String),
}

impl Outcome {
    pub(super) fn of(mut document: Value) -> Self {
        if document["unchanged"] == true {
            Self::Unchanged
        } else {
            Self::Stored { warnings: document["warnings"].take() }
        }
    }
}

/// The message for an error that is this document's alone. Any other would meet the next document too.
pub(super) fn failure(name: &str, error: anyhow::Error) -> Result<String> {
    if is_refusal(&error, &[Code::UnreadableDocument]) {
        Ok(error.to_string())
    } else if is_refusal(&error, &[Code::LimitExceeded, Code::InvalidArguments]) {
        Ok(format!("`{name}` was not taken in. {error}"))
    } else {
        Err(error)
    }
}

pub(super) fn report(line: &str) {
    eprintln!("{}", printable(line));
}

fn bar(doing: &'static str, length: usize) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {elapsed}")?;
    Ok(ProgressBar::new(length as u64).with_style(style).with_message(doing))
}

async fn read(path: &Path) -> Result<Vec<u8>> {
    let is_small_enough = tokio::fs::metadata(path).await?.len() <= DOCUMENT_BYTES as u64;
    ensure!(is_small_enough, "It is past the limit of {} MiB. Split it.", DOCUMENT_BYTES / MIB);
    Ok(tokio::fs::read(path).await?)
}

impl<'a> Upload<'a> {
    pub(super) async fn to(client: &'a Client, base: &str, metadata: Object) -> Result<Self> {
        let documents = documents_of(client, base).await?;
        let known = documents.into_iter().map(|known| (text(&known["name"]).into(), known)).collect();
        Ok(Self { client, base: base.into(), metadata, known })
    }

    pub(super) fn knows(&self, name: &str) -> bool {
        self.known.contains_key(name)
    }

    pub(super) fn known_names(&self) -> impl Iterator<Item = &str> {
        self.known.keys().map(String::as_str)
    }

    /// A changed document keeps its fields, or it would drop out of the searches that filter by them.
    pub(super) fn metadata_for(&self, name: &str) -> Object {
        let known = self.known.get(name).and_then(|known| known["metadata"].as_object());
        let mut metadata = known.cloned().unwrap_or_default();
        metadata.retain(|key, _| key != "title" && !synapse_knowledge::RESERVED.contains(&key.as_str()));
        metadata.extend(self.metadata.clone());
        metadata
    }

    pub(super) async fn send(&self, name: &str, path: &Path) -> Result<Outcome> {
        let bytes = match read(path).await {
            Ok(bytes) => bytes,
            Err(why) => return Ok(Outcome::Failed(format!("`{name}` was not taken in. {why}"))),
        };
        let known = self.known.get(name).unwrap_or(&Value::Null);
        let needs_reading_again = known["outdated"] == true || known["status"] == "failed";
        if known["sha256"] == sha256_hex(&bytes)
            && self.metadata.iter().all(|(key, value)| known["metadata"][key] == *value)
            && !needs_reading_again
        {
            return Ok(Outcome::Unchanged);
        }
        self.add(name, "content_base64", STANDARD.encode(bytes)).await
    }

    pub(super) async fn fetch(&self, url: &Url) -> Result<Outcome> {
        self.add(url.as_str(), "url", url.to_string()).await
    }

    async fn add(&self, name: &str, argument: &str, content: String) -> Result<Outcome> {
        let arguments = json!({"kb": self.base, "name": name, argument: content, "metadata": self.metadata_for(name)});
        match self.client.call("add_document", arguments).await {
            Ok(document) => Ok(Outcome::of(document)),
            Err(error) => failure(name, error).map(Outcome::Failed),
        }
    }

    pub(super) async fn remove(&self, name: &str) -> Result<()> {
        let mut arguments = json!({"kb": self.base, "name": name});
        let mut preview = self.client.call("delete_document", arguments.clone()).await?;
        arguments["confirm_token"] = preview["confirm_token"].take();
        self.client.call("delete_document", arguments).await.map(drop)
    }

    pub(super) async fn wait_for_indexing(&self) -> Result<()> {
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

/// The counts so far, and the progress bar.
pub(super) struct Tally {
    bar: ProgressBar,
    added: usize,
    replaced: usize,
    unchanged: usize,
    pub(super) removed: usize,
    pub(super) failed: usize,
    /// The names, by reason.
    skipped: BTreeMap<String, Vec<String>>,
}

impl Tally {
    pub(super) fn new() -> Result<Self> {
        let bar = bar("Reading", 0)?;
        Ok(Self { bar, added: 0, replaced: 0, unchanged: 0, removed: 0, failed: 0, skipped: BTreeMap::new() })
    }

    pub(super) fn expect(&self, more: usize) {
        self.bar.inc_length(more as u64);
    }

    pub(super) fn say(&self, line: &str) {
        self.bar.suspend(|| report(line));
    }

    pub(super) fn add(&mut self, name: &str, was_known: bool, outcome: Outcome) {
        match outcome {
            Outcome::Unchanged => self.unchanged += 1,
            Outcome::Stored { warnings } => {
                if was_known {
                    self.replaced += 1
                } else {
                    self.added += 1
                }
                items(&warnings).for_each(|warning| self.say(&format!("Warning for {name}: {}", text(warning))));
            }
            Outcome::Skipped(reason) => self.skipped.entry(reason).or_default().push(name.into()),
            Outcome::NotCounted => {}
            Outcome::Failed(why) => {
                self.failed += 1;
                self.say(&format!("Failed: {why}{}", if was_known { " Its earlier version stays." } else { "" }));
            }
        }
        self.bar.inc(1);
    }

    pub(super) fn finish(&self) {
        self.bar.finish_and_clear();
        for (reason, names) in &self.skipped {
            report(&skipped_line(&format!("because {reason}"), names));
        }
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { added, replaced, unchanged, removed, failed, .. } = self;
        write!(f, "{added} added, {replaced} replaced, {unchanged} unchanged, {removed} removed, {failed} failed")
    }
}
