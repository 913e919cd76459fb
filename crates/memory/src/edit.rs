//! One memory, named by its id: reading and correcting it.

use std::sync::Arc;

use synapse_base::json::{self, Object};
use synapse_base::words::{prefix, quote};
use synapse_base::{Result, refuse};
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};
use unicode_segmentation::UnicodeSegmentation;

use crate::ingest::kept_metadata;
use crate::mend::{Mender, Spread};
use crate::record::{next_generation, rewrite};
use crate::text::words::{Class, Word, content_stems, words};
use crate::text::{one_line, redact};
use crate::worker::{QUEUE, Task};
use crate::{FixedIds, Memory, Record, Scope};

const MEMORY_CHARS: usize = 4_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Merge {
    /// A new sentence takes the place of an old one that has most of its words; the others stay.
    Smart,
    Replace,
    Append,
}

impl Record {
    pub async fn get(db: &Db, workspace: &WorkspaceId, pins: &FixedIds, id: &str) -> Result<(Scope, Self)> {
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

pub struct Corrected {
    pub record: Record,
    /// For the chats, which memory does not keep.
    pub menders: Vec<Mender>,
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

    /// The memory keeps its id, its date and its place in the history.
    pub async fn apply(self, memory: Arc<Memory>, tx: &Tx, scope: &Scope, id: &str) -> Result<Corrected> {
        next_generation(tx, scope).await?;
        let (_, old) = Record::get(tx, &scope.workspace, &FixedIds::default(), id).await?;
        let content = match self.merge {
            Merge::Replace => self.text,
            Merge::Append => format!("{} {}", old.content, self.text),
            Merge::Smart => {
                let (old, new) = (one_line(&old.content), one_line(&self.text));
                swap_identifier(&old, &new).unwrap_or_else(|| merge_sentences(&old, &new))
            }
        };
        check_length(&content)?;
        let mut menders = Vec::new();
        if self.merge != Merge::Append && content != old.content {
            menders = Spread::new(scope, old.clone(), &content).mend(tx).await?;
            // The copies that were mended have lost their vectors.
            tx.report(move || memory.vectors_missing.notify_one());
        }
        let metadata = self.metadata.or(old.metadata);
        rewrite(tx, scope, Record { content, metadata, ..old }).await?;
        let task = Task::Digest { ingestion_id: None, memory_ids: vec![id.into()] };
        QUEUE.enqueue(tx, &scope.workspace, &scope.key, json::to_text(&task)).await?;
        let (_, record) = Record::get(tx, &scope.workspace, &FixedIds::default(), id).await?;
        Ok(Corrected { record, menders })
    }
}

/// For a correction that only gives another number or address for something that `old` names. The sentence around that
/// may say much more, which must neither hide the old value nor be lost.
fn swap_identifier(old: &str, new: &str) -> Option<String> {
    let (identifiers, others): (Vec<Word>, Vec<Word>) =
        words(new).into_iter().filter(Word::has_content).partition(|word| word.class == Class::Identifier);
    let ([identifier], [_, ..]) = (&identifiers[..], &others[..]) else { return None };
    let mut places = Vec::new();
    for (start, sentence) in old.split_sentence_bound_indices() {
        let said = content_stems(sentence);
        if !others.iter().all(|word| said.contains(word.stem())) {
            continue;
        }
        for word in words(sentence) {
            if word.class == Class::Identifier && word.is_long_number() == identifier.is_long_number() {
                places.push(start + word.place.start..start + word.place.end);
            }
        }
    }
    let [place] = &places[..] else { return None };
    Some(format!("{}{}{}", &old[..place.start], &new[identifier.place.clone()], &old[place.end..]))
}

fn merge_sentences(old: &str, new: &str) -> String {
    // A phone number is one word here. Its many parts would outweigh the words that say what it is.
    let new_sentences: Vec<_> = new.unicode_sentences().take(100).map(content_stems).collect();
    let is_restated = |sentence: &&str| {
        let old = content_stems(sentence);
        new_sentences.iter().any(|new| !old.is_empty() && 2 * old.intersection(new).count() >= old.len())
    };
    old.unicode_sentences()
        .filter(|sentence| !is_restated(sentence))
        .map(str::trim)
        .chain([new])
        .collect::<Vec<_>>()
        .join(" ")
}
