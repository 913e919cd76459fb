//! One memory, named by its id: reading and correcting it.

use std::collections::HashSet;
use std::sync::Arc;

use synapse_base::json::{self, Object};
use synapse_base::words::{prefix, quote};
use synapse_base::{Result, Timestamp, refuse};
use synapse_search::terms;
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};
use unicode_segmentation::UnicodeSegmentation;

use crate::ingest::kept_metadata;
use crate::record::{Analysed, next_generation};
use crate::text::{one_line, redact};
use crate::worker::{QUEUE, Task};
use crate::{Pins, Record, Scope, erase};

const MEMORY_CHARS: usize = 4_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Merge {
    /// A new sentence takes the place of an old one that has most of its words; the others stay.
    Smart,
    Replace,
    Append,
}

impl Record {
    pub async fn get(db: &Db, workspace: &WorkspaceId, pins: &Pins, id: &str) -> Result<(Scope, Self)> {
        let select = sql!(workspace, "SELECT scope FROM memories WHERE workspace_id = $1 AND id = $2", id);
        if let Some(scope) = Scope::allowed(db, workspace, pins, select).await?
            && let Some(record) = Self::find(db, &scope, id).await?
        {
            return Ok((scope, record));
        }
        refuse!(NotFound, "There is no memory {}. Fetch the context to see the ids that there are.", quote(id))
    }
}

/// A change to one memory, checked before its transaction.
pub struct Correction {
    text: String,
    merge: Merge,
    metadata: Option<Json<Arc<Object>>>,
}

fn check_length(text: &str) -> Result<()> {
    if text.trim().is_empty() || prefix(text, MEMORY_CHARS).len() < text.len() {
        refuse!(
            InvalidArguments,
            "A memory holds 1 to {MEMORY_CHARS} characters. To remove it, delete it; for more, create another."
        );
    }
    Ok(())
}

impl Correction {
    pub fn new(text: &str, merge: Merge, metadata: Object) -> Result<Self> {
        check_length(text)?;
        Ok(Self { text: redact(text.trim()), merge, metadata: kept_metadata(metadata)? })
    }

    /// The memory keeps its id. Unless it is only added to, its old text goes as in a delete.
    pub async fn apply(self, tx: &Tx, scope: &Scope, id: &str) -> Result<Record> {
        let generation = next_generation(tx, scope).await?;
        let (_, old) = Record::get(tx, &scope.workspace, &Pins::default(), id).await?;
        let content = match self.merge {
            Merge::Replace => self.text,
            Merge::Append => format!("{} {}", old.content, self.text),
            Merge::Smart => merge_sentences(&one_line(&old.content), &one_line(&self.text)),
        };
        check_length(&content)?;
        let is_added_to = content.contains(&old.content);
        let (metadata, superseded_on) = (self.metadata.or(old.metadata), old.superseded_on.filter(|_| is_added_to));
        let corrected =
            Analysed::from(Record { content, metadata, updated_at: Timestamp::now(), superseded_on, ..old });
        // If the scope has this statement already, the two become one under this id.
        let twin = sql!(
            scope.workspace,
            "SELECT id FROM memories WHERE workspace_id = $1 AND scope = $2 AND fingerprint = $3 AND id <> $4",
            &scope.key,
            corrected.record.fingerprint(),
            id,
        );
        if let Some(twin) = tx.first::<String>(twin).await? {
            erase::remove_row(tx, scope, &twin).await?;
        }
        if is_added_to {
            corrected.rewrite(tx, scope, generation).await?;
        } else {
            erase::memories(tx, scope, &[id.into()]).await?;
            corrected.save(tx, scope, generation).await?;
        }
        let task = Task::Digest { ingestion_id: None, memory_ids: vec![id.into()] };
        QUEUE.enqueue(tx, &scope.workspace, &scope.key, json::to_text(&task)).await?;
        Ok(corrected.record)
    }
}

fn merge_sentences(old: &str, new: &str) -> String {
    let words = |sentence: &str| terms::analyze(sentence).terms.into_iter().collect::<HashSet<_>>();
    let new_sentences: Vec<_> = new.unicode_sentences().take(100).map(words).collect();
    let is_restated = |sentence: &&str| {
        let old = words(sentence);
        new_sentences.iter().any(|new| !old.is_empty() && 2 * old.intersection(new).count() >= old.len())
    };
    old.unicode_sentences()
        .filter(|sentence| !is_restated(sentence))
        .map(str::trim)
        .chain([new])
        .collect::<Vec<_>>()
        .join(" ")
}
