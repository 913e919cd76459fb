//! The job that gives a revision's passages their vectors.

use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::Value;
use synapse_base::Result;
use synapse_base::ids::KnowledgeBaseId;
use synapse_base::json::Object;
use synapse_search::{Availability, Priority, Vector};
use synapse_store::jobs::Job;
use synapse_store::{Json, Tx, WorkspaceId, sql};

use crate::passages::{Passage, text_in_context};
use crate::{Knowledge, bases};

const VECTORS_PER_COMMIT: u32 = 64;
const MODEL_POLL_INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

#[derive(Clone)]
struct Revision {
    workspace: WorkspaceId,
    base: KnowledgeBaseId,
    id: String,
}

struct PassageVector {
    position: u32,
    vector: Vector,
}

impl Knowledge {
    pub(super) async fn embed(&self, job: Job, revision: String) -> Result<()> {
        let model = self.embed_revision(&job.workspace, &revision).await?;
        let lacks_vectors = model.is_none();
        let finish = |tx: Tx| async move {
            // The job is locked before the document, which is the order in which a replacement takes the two.
            if job.finish(&tx).await? {
                let update = sql!(
                    job.workspace,
                    "UPDATE documents SET is_pending = 0, vector_model = $3 WHERE workspace_id = $1 AND revision = $2",
                    revision,
                    model.as_deref().unwrap_or_default()
                );
                tx.execute(update).await?;
            }
            Ok(())
        };
        self.store.write(finish).await?;
        if lacks_vectors {
            self.vectors_missing.notify_one();
        }
        Ok(())
    }

    /// Returns the model that every passage now has a vector of. `None` means that the model or the document is gone.
    async fn embed_revision(&self, workspace: &WorkspaceId, id: &str) -> Result<Option<Arc<str>>> {
        let select =
            sql!(workspace, "SELECT kb_id, fields FROM documents WHERE workspace_id = $1 AND revision = $2", id);
        let Some((base, Json(fields))) = self.store.first::<(KnowledgeBaseId, Json<Object>)>(select).await? else {
            return Ok(None);
        };
        let Some(model) = self.wait_for_model().await else { return Ok(None) };
        let title = fields.get("title").and_then(Value::as_str);
        let revision = Revision { workspace: workspace.clone(), base, id: id.into() };
        let mut next_position = 0;
        loop {
            let passages = self.passages_without_vector(&revision, &model, next_position).await?;
            let Some(last) = passages.last() else { break };
            next_position = last.position + 1;
            let is_last_batch = passages.len() < VECTORS_PER_COMMIT as usize;
            let Ok(vectors) = self.embed_passages(title, passages).await else { return Ok(None) };
            self.save_vectors(revision.clone(), model.clone(), vectors).await?;
            if is_last_batch {
                break;
            }
        }
        self.index_if_large(workspace, &revision.base, &model).await?;
        Ok(Some(model))
    }

    /// Returns `None` if the model is unavailable.
    async fn wait_for_model(&self) -> Option<Arc<str>> {
        loop {
            match self.embedder.availability_shortly().await {
                Availability::Ready(model) => return Some(model),
                Availability::Off(_) => return None,
                Availability::Loading => tokio::time::sleep(MODEL_POLL_INTERVAL).await,
            }
        }
    }

    async fn passages_without_vector(&self, revision: &Revision, model: &str, from: u32) -> Result<Vec<Passage>> {
        let select = sql!(
            revision.workspace,
            "SELECT position, location, text FROM passages
             WHERE workspace_id = $1 AND revision = $2 AND position >= $3 AND vector_model <> $4
             ORDER BY position LIMIT $5",
            &revision.id,
            from,
            model,
            VECTORS_PER_COMMIT,
        );
        self.store.all(select).await
    }

    async fn embed_passages(
        &self,
        title: Option<&str>,
        passages: Vec<Passage>,
    ) -> Result<Vec<PassageVector>, Availability> {
        let embed = |passage: Passage| async move {
            let text = text_in_context(title, &passage.location.0, &passage.text);
            let embedding = self.embedder.embed(text, Priority::Background).await?;
            Ok(PassageVector { position: passage.position, vector: embedding.vector })
        };
        // No more start at once than can run, so that a memory's vector does not queue behind a whole book.
        stream::iter(passages).map(embed).buffer_unordered(cores() + 1).try_collect().await
    }

    async fn save_vectors(&self, revision: Revision, model: Arc<str>, vectors: Vec<PassageVector>) -> Result<()> {
        let save = |tx: Tx| async move {
            let Some(generation) = bases::next_generation(&tx, &revision.workspace, &revision.base).await? else {
                return Ok(());
            };
            for PassageVector { position, vector } in vectors {
                let update = sql!(
                    revision.workspace,
                    "UPDATE passages SET vector = $4, vector_model = $5, generation = $6
                     WHERE workspace_id = $1 AND revision = $2 AND position = $3",
                    &revision.id,
                    position,
                    Some(vector.to_bytes()),
                    &*model,
                    generation,
                );
                tx.execute(update).await?;
            }
            Ok(())
        };
        self.store.write(save).await
    }
}
