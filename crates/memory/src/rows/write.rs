//! Inserts, changes and removes the rows of memories.

use synapse_base::{Result, Timestamp, json};
use synapse_search::terms;
use synapse_store::{Json, Tx, sql};

use super::changes::{announce, next_epoch, next_generation};
use super::record::Record;
use crate::Scope;
use crate::ids::MemoryId;

/// A record with what search needs, worked out before the transaction.
#[derive(Clone)]
pub(crate) struct Analysed {
    pub(crate) record: Record,
    fingerprint: String,
    analysis: terms::Analysis,
}

impl From<Record> for Analysed {
    fn from(record: Record) -> Self {
        Self { fingerprint: record.fingerprint(), analysis: terms::analyze(&record.content), record }
    }
}

impl Analysed {
    async fn update_text(&self, tx: &Tx, scope: &Scope, generation: i64) -> Result<()> {
        let update = sql!(
            scope.workspace,
            "UPDATE memories SET generation = $3, updated_at = $4, fingerprint = $5, is_english = $6, metadata = $7,
                                 content = $8, terms = $9, vector = NULL, statement_vectors = NULL, vector_model = ''
             WHERE workspace_id = $1 AND id = $2",
            &self.record.id,
            generation,
            self.record.updated_at,
            &self.fingerprint,
            self.analysis.is_english,
            self.metadata().as_deref(),
            &self.record.content,
            Some(terms::to_bytes(&self.analysis.terms)),
        );
        tx.execute(update).await?;
        Ok(())
    }

    fn metadata(&self) -> Option<String> {
        self.record.metadata.as_ref().map(|Json(metadata)| json::to_text(metadata))
    }

    /// Inserts it, or marks the row of the same statement as said again. Returns the id that it has.
    pub(crate) async fn save(&self, tx: &Tx, scope: &Scope, generation: i64) -> Result<MemoryId> {
        let record = &self.record;
        let upsert = sql!(
            scope.workspace,
            "INSERT INTO memories (workspace_id, scope, generation, id, kind, voice, speaker, thread, said_at, day,
                                   stored_at, updated_at, document_id, source_id, fingerprint, is_english,
                                   vector_model, metadata, content, terms)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, '', $17, $18, $19)
             ON CONFLICT (workspace_id, scope, fingerprint) DO UPDATE SET generation = $3, updated_at = $12,
                 day = CASE WHEN $9 >= memories.said_at THEN $10 ELSE memories.day END,
                 source_id = CASE WHEN $9 >= memories.said_at THEN $14 ELSE memories.source_id END,
                 superseded_on = CASE WHEN $9 >= memories.said_at AND $14 IS NULL THEN NULL
                                      ELSE memories.superseded_on END,
                 said_at = CASE WHEN $9 >= memories.said_at THEN $9 ELSE memories.said_at END
             RETURNING id",
            &scope.key,
            generation,
            &record.id,
            record.kind,
            record.voice,
            &record.speaker,
            &record.conversation,
            record.said_at,
            record.day.0.to_string(),
            record.stored_at,
            record.updated_at,
            &record.document_id,
            record.source_id.as_ref(),
            &self.fingerprint,
            self.analysis.is_english,
            self.metadata().as_deref(),
            &record.content,
            Some(terms::to_bytes(&self.analysis.terms)),
        );
        tx.one(upsert).await
    }
}

/// Changes the text of a row that is there, and nothing of its place among the others. If the scope has this statement
/// already, the two become one under this id.
pub(crate) async fn rewrite(tx: &Tx, scope: &Scope, record: Record) -> Result<()> {
    let changed = Analysed::from(Record { updated_at: Timestamp::now(), ..record });
    let twin = sql!(
        scope.workspace,
        "SELECT id FROM memories WHERE workspace_id = $1 AND scope = $2 AND fingerprint = $3 AND id <> $4",
        &scope.key,
        &changed.fingerprint,
        &changed.record.id,
    );
    // A row that was removed earlier in this transaction must not take over a twin.
    if Record::find(tx, scope, &changed.record.id).await?.is_none() {
        return Ok(());
    }
    if let Some(twin) = tx.first::<MemoryId>(twin).await? {
        take_over(tx, scope, &changed.record.id, &twin).await?;
    }
    announce(tx, &scope.key);
    changed.update_text(tx, scope, next_generation(tx, scope).await?).await
}

/// Removes `twin`, and gives `id` its sources, its facts and its history. If either is current, `id` then is.
async fn take_over(tx: &Tx, scope: &Scope, id: &MemoryId, twin: &MemoryId) -> Result<()> {
    let workspace = &scope.workspace;
    let statements = [
        sql!(
            workspace,
            "INSERT INTO memory_sources (workspace_id, fact_id, turn_id)
             SELECT workspace_id, $2, turn_id FROM memory_sources WHERE workspace_id = $1 AND fact_id = $3
             UNION
             SELECT workspace_id, fact_id, $2 FROM memory_sources WHERE workspace_id = $1 AND turn_id = $3
             ON CONFLICT DO NOTHING",
            id,
            twin,
        ),
        sql!(
            workspace,
            "UPDATE memories SET source_id = $2 WHERE workspace_id = $1 AND scope = $4 AND source_id = $3",
            id,
            twin,
            &scope.key,
        ),
        sql!(
            workspace,
            "UPDATE memories SET superseded_by = NULL, superseded_on = NULL WHERE workspace_id = $1 AND id = $2
             AND EXISTS (SELECT 1 FROM memories twin WHERE workspace_id = $1 AND id = $3 AND superseded_on IS NULL)",
            id,
            twin,
        ),
        sql!(
            workspace,
            "UPDATE memories SET superseded_by = NULLIF($2, id) WHERE workspace_id = $1 AND superseded_by = $3",
            id,
            twin,
        ),
        sql!(
            workspace,
            "UPDATE memories SET said_at = twin.said_at, day = twin.day FROM memories twin
             WHERE memories.workspace_id = $1 AND memories.id = $2
               AND twin.workspace_id = $1 AND twin.id = $3 AND twin.said_at > memories.said_at",
            id,
            twin,
        ),
    ];
    for statement in statements {
        tx.execute(statement).await?;
    }
    remove_row(tx, scope, twin).await
}

pub(crate) async fn remove_row(tx: &Tx, scope: &Scope, id: &MemoryId) -> Result<()> {
    tx.execute(sql!(scope.workspace, "DELETE FROM memories WHERE workspace_id = $1 AND id = $2", id)).await?;
    announce(tx, &scope.key);
    next_epoch(tx, scope).await
}
