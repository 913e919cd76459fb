//! The jobs that follow a write, and the sweeping up of passages. All of it is safe to repeat.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use synapse_base::{Error, Result, Timestamp, json};
use synapse_store::jobs::{self, Job, Queue};
use synapse_store::{Json, Node, Tx, WorkspaceId, sql};
use synapse_tasks::retry_transient;

use crate::Knowledge;

const QUEUE: Queue = Queue("knowledge");

pub(crate) const PASSAGES_A_COMMIT: u32 = 500;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Embed { revision: String },
    Sweep { revision: String },
    SweepBase { base: String },
}

impl Task {
    pub(crate) async fn enqueue(&self, tx: &Tx, workspace: &WorkspaceId, due_at: Timestamp) -> Result<()> {
        let (Self::Embed { revision: subject } | Self::Sweep { revision: subject } | Self::SweepBase { base: subject }) =
            self;
        QUEUE.enqueue_at(tx, workspace, subject, json::to_text(self), due_at).await
    }
}

/// Removes the passages of a revision that no document has any more: some now, and any others by a job.
pub(crate) async fn sweep(tx: &Tx, workspace: &WorkspaceId, revision: &str) -> Result<()> {
    jobs::drop_jobs_of(tx, workspace, revision).await?;
    tx.scrub_afterwards();
    let delete = sql!(
        workspace,
        "DELETE FROM passages WHERE workspace_id = $1 AND revision = $2 AND position IN
           (SELECT position FROM passages WHERE workspace_id = $1 AND revision = $2 LIMIT $3)",
        revision,
        PASSAGES_A_COMMIT,
    );
    tx.execute(delete).await?;
    // Asked anew, as on PostgreSQL another sweep may have taken the same rows.
    let left =
        sql!(workspace, "SELECT position FROM passages WHERE workspace_id = $1 AND revision = $2 LIMIT 1", revision);
    if tx.first::<u32>(left).await?.is_some() {
        Task::Sweep { revision: revision.into() }.enqueue(tx, workspace, Timestamp(0)).await?;
    }
    Ok(())
}

pub(crate) fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

impl Knowledge {
    /// Works until `node` stops.
    pub fn start_working(self: &Arc<Self>, node: &Arc<Node>) {
        let (knowledge, stops) = (self.clone(), node.stopping.clone());
        let perform = move |job| {
            let (knowledge, stops) = (knowledge.clone(), stops.clone());
            async move { stops.run_until_cancelled(retry_transient(|| knowledge.perform(&job))).await.unwrap_or(Ok(())) }
        };
        let knowledge = self.clone();
        let give_up = move |job, reason| knowledge.clone().give_up(job, reason);
        // Enough to keep the cores busy while some wait for their commit.
        QUEUE.start(node, 4 * cores(), perform, give_up);
        node.spawn(self.clone().fill_in_vectors());
    }

    async fn perform(&self, job: &Job) -> Result<()> {
        let (job, task) = (job.clone(), serde_json::from_str(&job.payload).map_err(Error::internal)?);
        match task {
            Task::Embed { revision } => self.embed(job, revision).await,
            Task::Sweep { revision } => {
                let write = |tx: Tx| async move {
                    if job.finish(&tx).await? { sweep(&tx, &job.workspace, &revision).await } else { Ok(()) }
                };
                self.store.write(write).await
            }
            Task::SweepBase { base } => self.sweep_base(job, base).await,
        }
    }

    async fn give_up(self: Arc<Self>, job: Job, reason: String) -> Result<()> {
        // Nobody waits for a sweep, and deleted text must go. So it is still tried, ever more seldom.
        if let Ok(Task::Sweep { .. } | Task::SweepBase { .. }) = serde_json::from_str(&job.payload) {
            return self.perform(&job).await;
        }
        let fail = |tx: Tx| async move {
            let (workspace, revision) = (&job.workspace, &job.subject);
            if !job.finish(&tx).await? {
                return Ok(());
            }
            let select =
                sql!(workspace, "SELECT warnings FROM documents WHERE workspace_id = $1 AND revision = $2", revision);
            let Some(warnings) = tx.first::<String>(select).await? else { return Ok(()) };
            // They may be the very thing that is damaged.
            let mut warnings: Vec<String> = serde_json::from_str(&warnings).unwrap_or_default();
            warnings.push(format!("It was not indexed for search by meaning; add it again. {reason}"));
            let update = sql!(
                workspace,
                "UPDATE documents SET is_pending = 0, has_failed = 1, warnings = $3 WHERE workspace_id = $1 AND revision = $2",
                revision,
                Json(warnings),
            );
            tx.execute(update).await.map(drop)
        };
        self.store.write(fail).await
    }

    async fn sweep_base(&self, job: Job, base: String) -> Result<()> {
        self.indexes.forget(&job.workspace, &base);
        if let Some(index) = self.store.vector_index(&job.workspace, &base) {
            index.remove().await?;
        }
        loop {
            let delete = sql!(
                job.workspace,
                "DELETE FROM passages WHERE workspace_id = $1 AND (revision, position) IN
                   (SELECT revision, position FROM passages WHERE workspace_id = $1 AND kb_id = $2 LIMIT $3)",
                &base,
                PASSAGES_A_COMMIT,
            );
            self.store.write(|tx| async move { tx.execute(delete).await }).await?;
            let left = sql!(
                job.workspace,
                "SELECT position FROM passages WHERE workspace_id = $1 AND kb_id = $2 LIMIT 1",
                &base
            );
            if self.store.first::<u32>(left).await?.is_none() {
                let finish = |tx: Tx| async move {
                    tx.scrub_afterwards();
                    job.finish(&tx).await.map(drop)
                };
                return self.store.write(finish).await;
            }
        }
    }
}
