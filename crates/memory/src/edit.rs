//! One memory, named by its id: reading and correcting it.

use std::collections::HashSet;

use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, json, refuse};
use synapse_search::terms;
use synapse_store::{Db, Tx, WorkspaceId, sql};
use unicode_segmentation::UnicodeSegmentation;

use crate::record::{Analysed, next_generation};
use crate::text::redact;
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
        refuse!(NotFound, "There is no memory {}. It may have been deleted.", quote(id))
    }

    /// Keeps its id. Unless it is only added to, the old text goes as in a delete, with what was drawn from it.
    pub async fn correct(
        tx: &Tx,
        scope: &Scope,
        id: &str,
        text: &str,
        merge: Merge,
        metadata: Option<json::Object>,
    ) -> Result<Self> {
        let generation = next_generation(tx, scope).await?;
        let (_, old) = Self::get(tx, &scope.workspace, &Pins::default(), id).await?;
        let text = redact(text.trim());
        let content = match merge {
            Merge::Replace => text.clone(),
            Merge::Append => format!("{} {text}", old.content),
            Merge::Smart => merge_sentences(&old.content, &text),
        };
        if text.is_empty() || content.chars().count() > MEMORY_CHARS {
            refuse!(
                InvalidArguments,
                "A memory holds 1 to {MEMORY_CHARS} characters. To remove it, delete it; for more, create another."
            );
        }
        if content.contains(&old.content) {
            erase::remove_row(tx, scope, id).await?;
        } else {
            erase::memories(tx, scope, &[id.into()]).await?;
        }
        let metadata = crate::ingest::kept_metadata(metadata.unwrap_or_default())?.or(old.metadata.clone());

        let corrected =
            Analysed::from(Self { content, metadata, updated_at: Timestamp::now(), superseded_on: None, ..old });
        // If the scope has this statement already, the two become one under this id.
        let twin = sql!(
            scope.workspace,
            "DELETE FROM memories WHERE workspace_id = $1 AND scope = $2 AND fingerprint = $3",
            &scope.key,
            corrected.record.fingerprint(),
        );
        tx.execute(twin).await?;
        corrected.save(tx, scope, generation).await?;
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
