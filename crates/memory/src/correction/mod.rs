//! Corrects one memory, and the other places that hold its old value.

mod corrector;
mod merge;
mod spread;

use std::sync::Arc;

use synapse_base::json::Object;
use synapse_base::limits::MEMORY_CHARS;
use synapse_base::{Result, refuse};
use synapse_store::{Json, Tx};

pub use self::corrector::Corrector;
pub use self::merge::Merge;
use self::spread::Spread;
use crate::ids::MemoryId;
use crate::ingest::kept_metadata;
use crate::jobs::Payload;
use crate::rows::changes::next_generation;
use crate::rows::write::rewrite;
use crate::text::redact;
use crate::{FixedIds, Memory, Record, Scope};

/// A change to one memory, checked before its transaction.
pub struct Correction {
    text: String,
    merge: Merge,
    metadata: Option<Json<Arc<Object>>>,
}

pub struct Corrected {
    pub record: Record,
    /// The caller applies these to the chats, which this crate does not keep.
    pub correctors: Vec<Corrector>,
}

fn check_length(text: &str) -> Result<()> {
    if text.trim().is_empty() || text.chars().count() > MEMORY_CHARS {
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
    pub async fn apply(self, memory: Arc<Memory>, tx: &Tx, scope: &Scope, id: &MemoryId) -> Result<Corrected> {
        next_generation(tx, scope).await?;
        let (_, old) = Record::get(tx, &scope.workspace, &FixedIds::default(), id).await?;
        let content = self.merge.apply(&old.content, &self.text);
        check_length(&content)?;
        let mut correctors = Vec::new();
        if self.merge != Merge::Append && content != old.content {
            correctors = Spread::new(scope, old.clone(), &content).apply(tx).await?;
            // The copies that were corrected have lost their vectors.
            tx.report(move || memory.vectors_missing.notify_one());
        }
        let metadata = self.metadata.or(old.metadata);
        rewrite(tx, scope, Record { content, metadata, ..old }).await?;
        Payload::Enrich { ingestion_id: None, memory_ids: vec![id.clone()] }.enqueue(tx, scope).await?;
        let (_, record) = Record::get(tx, &scope.workspace, &FixedIds::default(), id).await?;
        Ok(Corrected { record, correctors })
    }
}
