//! Queues the work that follows a write. The module `background` does that work.

use serde::{Deserialize, Serialize};
use synapse_base::ids::KnowledgeBaseId;
use synapse_base::{Result, Timestamp, json};
use synapse_store::jobs::{Queue, drop_jobs_of};
use synapse_store::{Tx, WorkspaceId, sql};

pub(crate) const QUEUE: Queue = Queue("knowledge");

pub(crate) const PASSAGES_PER_COMMIT: u32 = 500;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Payload {
    /// This gives a revision's passages their vectors.
    Embed { revision: String },
    /// This deletes the passages of a revision that no document has.
    Sweep { revision: String },
    /// This deletes the passages of a deleted base.
    SweepBase { base: KnowledgeBaseId },
}

impl Payload {
    pub(crate) async fn enqueue(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        self.enqueue_at(tx, workspace, Timestamp(0)).await
    }

    pub(crate) async fn enqueue_at(&self, tx: &Tx, workspace: &WorkspaceId, due_at: Timestamp) -> Result<()> {
        let subject = match self {
            Self::Embed { revision } | Self::Sweep { revision } => revision.as_str(),
            Self::SweepBase { base } => base.as_str(),
        };
        QUEUE.enqueue_at(tx, workspace, subject, json::to_text(self), due_at).await
    }
}

/// Removes the passages of a revision that no document has any more: some now, and any others by a job.
pub(crate) async fn sweep(tx: &Tx, workspace: &WorkspaceId, revision: &str) -> Result<()> {
    drop_jobs_of(tx, workspace, revision).await?;
    tx.scrub_afterwards();
    let delete = sql!(
        workspace,
        "DELETE FROM passages WHERE workspace_id = $1 AND revision = $2 AND position IN
           (SELECT position FROM passages WHERE workspace_id = $1 AND revision = $2 LIMIT $3)",
        revision,
        PASSAGES_PER_COMMIT,
    );
    tx.execute(delete).await?;
    // The count of deleted rows does not tell what is left: on PostgreSQL another sweep may have taken the same rows.
    let left =
        sql!(workspace, "SELECT position FROM passages WHERE workspace_id = $1 AND revision = $2 LIMIT 1", revision);
    if tx.first::<u32>(left).await?.is_some() {
        Payload::Sweep { revision: revision.into() }.enqueue(tx, workspace).await?;
    }
    Ok(())
}
