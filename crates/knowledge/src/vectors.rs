//! Giving passages their vectors, and a large base its index.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use synapse_base::json::Object;
use synapse_base::{Result, Timestamp};
use synapse_documents::Location;
use synapse_search::{Availability, Priority};
use synapse_store::jobs::Job;
use synapse_store::{Built, Json, Tx, WorkspaceId, install_sql, sql};
use synapse_tasks::retry_transient;

use crate::adding::in_context;
use crate::worker::{PASSAGES_A_COMMIT, Task, cores};
use crate::{Knowledge, bases};

const VECTORS_A_COMMIT: u32 = 64;
const BUILD_AGAIN: Duration = Duration::from_secs(3_600);
/// For the vectors that another node could not make.
const LOOK_UNASKED: Duration = Duration::from_secs(60);
const LOOK_AGAIN: Duration = Duration::from_secs(1);

impl Knowledge {
    /// Whether a document still waits for vectors that the model could give it.
    pub async fn is_indexing(&self) -> bool {
        let Availability::Ready(model) = self.embedder.availability() else { return false };
        // In this order, as a document that lacks vectors becomes pending.
        let lacking = self.lacking_vectors(&model, 1).await;
        let pending =
            self.store.first::<String>(install_sql!("SELECT kb_id FROM documents WHERE is_pending = 1 LIMIT 1")).await;
        !lacking.is_ok_and(|lacking| lacking.is_empty()) || !matches!(pending, Ok(None))
    }

    pub(crate) async fn embed(&self, job: Job, revision: String) -> Result<()> {
        let select = sql!(
            job.workspace,
            "SELECT kb_id, fields FROM documents WHERE workspace_id = $1 AND revision = $2",
            &revision
        );
        let mut model = None;
        if let Some((base, Json(fields))) = self.store.first::<(String, Json<Object>)>(select).await? {
            model = self
                .embed_passages(&job.workspace, &base, &revision, fields.get("title").and_then(|title| title.as_str()))
                .await?;
            if let Some(model) = &model {
                while !self.index_if_large(&job.workspace, &base, model).await? {}
            }
        }
        let is_missing = model.is_none();
        let finish = |tx: Tx| async move {
            let done = sql!(
                job.workspace,
                "UPDATE documents SET is_pending = 0, vector_model = $3 WHERE workspace_id = $1 AND revision = $2",
                revision,
                model.as_deref().unwrap_or_default()
            );
            // The job first, which is the order in which a replacement takes the two.
            if job.finish(&tx).await? { tx.execute(done).await } else { Ok(0) }
        };
        self.store.write(finish).await?;
        if is_missing {
            self.vectors_missing.notify_one();
        }
        Ok(())
    }

    /// Returns the model that they all have a vector of, or `None` if there is no model.
    async fn embed_passages(
        &self,
        workspace: &WorkspaceId,
        base: &str,
        revision: &str,
        title: Option<&str>,
    ) -> Result<Option<Arc<str>>> {
        let model = loop {
            match self.embedder.availability_shortly().await {
                Availability::Ready(model) => break model,
                Availability::Off(_) => return Ok(None),
                Availability::Loading => tokio::time::sleep(LOOK_AGAIN).await,
            }
        };
        let mut next = 0;
        loop {
            let select = sql!(
                workspace,
                "SELECT position, location, text FROM passages WHERE workspace_id = $1 AND revision = $2 AND position >= $3 AND vector_model <> $4
                 ORDER BY position LIMIT $5",
                revision,
                next,
                &*model,
                VECTORS_A_COMMIT,
            );
            let rows: Vec<(u32, Json<Location>, String)> = self.store.all(select).await?;
            let Some((last, ..)) = rows.last() else { return Ok(Some(model)) };
            let is_last = rows.len() < VECTORS_A_COMMIT as usize;
            next = last + 1;
            let embed = |(position, Json(location), text): (u32, Json<Location>, String)| {
                let embedding = self.embedder.embed(in_context(title, &location, &text), Priority::Background);
                async move { embedding.await.map(|embedding| (position, embedding.vector)) }
            };
            // No more at once than can run, so that a memory's vector does not queue behind a whole book.
            let Ok(vectors) = stream::iter(rows).map(embed).buffer_unordered(cores() + 1).try_collect::<Vec<_>>().await
            else {
                return Ok(None);
            };
            let (workspace, base, revision, of) =
                (workspace.clone(), base.to_owned(), revision.to_owned(), model.clone());
            let save = |tx: Tx| async move {
                let Some(generation) = bases::next_generation(&tx, &workspace, &base).await? else { return Ok(()) };
                for (position, vector) in vectors {
                    let update = sql!(
                        workspace,
                        "UPDATE passages SET vector = $4, vector_model = $5, generation = $6 WHERE workspace_id = $1 AND revision = $2 AND position = $3",
                        &revision,
                        position,
                        Some(vector.to_bytes()),
                        &*of,
                        generation,
                    );
                    tx.execute(update).await?;
                }
                Ok(())
            };
            self.store.write(save).await?;
            if is_last {
                return Ok(Some(model));
            }
        }
    }

    /// A base that this fails for is still searched, in memory. False while another node is building an index.
    async fn index_if_large(&self, workspace: &WorkspaceId, base: &str, model: &str) -> Result<bool> {
        let (Some(index), Ok(mut next_try)) =
            (self.store.vector_index(workspace, base), self.next_index_build.try_lock())
        else {
            return Ok(true);
        };
        let is_due = |base: crate::Base| base.passages >= self.pgvector_from && base.vector_index != model;
        if *next_try > Timestamp::now() || !bases::find(&self.store, workspace, base).await?.is_some_and(is_due) {
            return Ok(true);
        }
        let Ok(sample) = self.embedder.embed("size".into(), Priority::Background).await else { return Ok(true) };
        match index.build(model, sample.vector.dimensions()).await {
            Ok(Built::NotNow) => {
                drop(next_try);
                tokio::time::sleep(LOOK_AGAIN).await;
                return Ok(false);
            }
            Ok(Built::Done) => {
                let built = sql!(
                    workspace,
                    "UPDATE knowledge_bases SET vector_index = $3 WHERE workspace_id = $1 AND id = $2",
                    base,
                    model
                );
                return self.store.write(|tx| async move { tx.execute(built).await.map(|_| true) }).await;
            }
            Ok(Built::NoPgvector) => tracing::warn!(
                "the database has no pgvector 0.8, so large knowledge bases keep their vectors in memory"
            ),
            Err(error) => tracing::warn!(
                "no pgvector index was built, so large knowledge bases keep their vectors in memory: {error}"
            ),
        }
        *next_try = Timestamp::now().plus(BUILD_AGAIN);
        Ok(true)
    }

    async fn lacking_vectors(&self, model: &str, most: u32) -> Result<Vec<(WorkspaceId, String)>> {
        // Two ranges, so that the index is used.
        let select = install_sql!(
            "SELECT * FROM (SELECT workspace_id, revision FROM documents WHERE is_pending = 0 AND has_failed = 0 AND vector_model < $1 LIMIT $2) a
             UNION ALL
             SELECT * FROM (SELECT workspace_id, revision FROM documents WHERE is_pending = 0 AND has_failed = 0 AND vector_model > $1 LIMIT $2) b",
            model,
            most,
        );
        self.store.all(select).await
    }

    /// Sets a job going for what was stored while the model was away, or under another model.
    pub(crate) async fn fill_in_vectors(self: Arc<Self>) {
        if self
            .store
            .first::<String>(install_sql!("SELECT id FROM documents LIMIT 1"))
            .await
            .is_ok_and(|any| any.is_some())
        {
            self.embedder.availability();
        }
        loop {
            let model = self.embedder.ready().await;
            match retry_transient(|| self.enqueue_lacking(&model)).await {
                Ok(true) => continue,
                Ok(false) => {}
                Err(error) => tracing::error!("cannot look for documents without vectors: {error}"),
            }
            _ = tokio::time::timeout(LOOK_UNASKED, self.vectors_missing.notified()).await;
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    /// False if there were none.
    async fn enqueue_lacking(&self, model: &str) -> Result<bool> {
        let lacking = self.lacking_vectors(model, PASSAGES_A_COMMIT).await?;
        if lacking.is_empty() {
            return Ok(false);
        }
        let enqueue = |tx: Tx| async move {
            for (workspace, revision) in lacking {
                // Another node may have come first.
                let pend = sql!(
                    workspace,
                    "UPDATE documents SET is_pending = 1 WHERE workspace_id = $1 AND revision = $2 AND is_pending = 0",
                    &revision
                );
                if tx.execute(pend).await? == 1 {
                    Task::Embed { revision }.enqueue(&tx, &workspace, Timestamp(0)).await?;
                }
            }
            Ok(true)
        };
        self.store.write(enqueue).await
    }
}
