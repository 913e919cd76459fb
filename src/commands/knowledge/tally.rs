//! Counts what happened to each document, and shows the progress.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressStyle};
use synapse_operations::catalog::knowledge::DocumentResult;

use super::skipped::skipped_line;
use crate::output::report;

/// What happened to one file or page.
pub(super) enum Outcome {
    Unchanged,
    Stored {
        warnings: Vec<String>,
    },
    /// This holds the reason, in words that can follow "because".
    Skipped(String),
    /// It is not a document. An example is a page that only redirects to another.
    NotCounted,
    /// This holds the whole message.
    Failed(String),
}

impl From<DocumentResult> for Outcome {
    fn from(document: DocumentResult) -> Self {
        if document.unchanged { Self::Unchanged } else { Self::Stored { warnings: document.warnings } }
    }
}

/// Whether the base had a document of some name when the command began.
#[derive(Clone, Copy)]
pub(super) enum InBase {
    New,
    Known,
}

pub(super) struct Tally {
    bar: ProgressBar,
    added: usize,
    replaced: usize,
    unchanged: usize,
    pub(super) removed: usize,
    pub(super) failed: usize,
    /// The names that were skipped, by reason.
    skipped: BTreeMap<String, Vec<String>>,
}

impl Tally {
    pub(super) fn new() -> Result<Self> {
        let bar = progress_bar("Reading")?;
        Ok(Self { bar, added: 0, replaced: 0, unchanged: 0, removed: 0, failed: 0, skipped: BTreeMap::new() })
    }

    /// Makes the progress bar longer, for documents that will be counted later.
    pub(super) fn expect(&self, documents: usize) {
        self.bar.inc_length(documents as u64);
    }

    /// Prints a line above the progress bar.
    pub(super) fn report(&self, line: &str) {
        self.bar.suspend(|| report(line));
    }

    pub(super) fn count(&mut self, name: &str, outcome: Outcome, in_base: InBase) {
        match outcome {
            Outcome::Unchanged => self.unchanged += 1,
            Outcome::Stored { warnings } => {
                match in_base {
                    InBase::New => self.added += 1,
                    InBase::Known => self.replaced += 1,
                }
                for warning in warnings {
                    self.report(&format!("Warning for {name}: {warning}"));
                }
            }
            Outcome::Skipped(reason) => self.skipped.entry(reason).or_default().push(name.into()),
            Outcome::NotCounted => {}
            Outcome::Failed(why) => {
                self.failed += 1;
                match in_base {
                    InBase::New => self.report(&format!("Failed: {why}")),
                    InBase::Known => self.report(&format!("Failed: {why} Its earlier version stays.")),
                }
            }
        }
        self.bar.inc(1);
    }

    /// Removes the progress bar, and reports what was skipped.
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

/// Makes a bar whose length is not known yet.
pub(super) fn progress_bar(activity: &'static str) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {elapsed}")?;
    Ok(ProgressBar::new(0).with_style(style).with_message(activity))
}
