//! What follows a write in the background: vectors, facts and the next turn's context. All of it is safe to repeat.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use synapse_base::{Error, Result, Timestamp};
use synapse_search::{Availability, Priority};
use synapse_store::jobs::{Job, Queue, Then};
use synapse_store::{Json, Node, Store, Tx, WorkspaceId, install_sql, row, sql};
use synapse_tasks::retry_transient;

use crate::extract::Extraction;
use crate::order::Turn;
use crate::record::next_generation_if_kept;
use crate::{Memory, Record, Scope};

pub(crate) const QUEUE: Queue = Queue("memory");

/// Most of them only wait for their scope's turn, which must not keep other people's jobs out.
const JOBS_AT_ONCE: usize = 50_000;
/// These two are for each workspace.
pub(crate) const EMBEDDING_AT_ONCE: usize = 16;
pub(crate) const MODEL_CALLS_AT_ONCE: usize = 64;
/// For the vectors that another node could not make.
const LOOK_UNASKED: Duration = Duration::from_secs(60);
const VECTORS_A_COMMIT: u32 = 32;

/// A job's subject is its scope's key.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Digest { ingestion_id: Option<String>, memory_ids: Vec<String> },
    Anticipate { conversation_id: String },
}

row! {
    pub(crate) struct Unembedded {
        workspace: WorkspaceId,
        scope: String,
        id: String,
        content: String,
    }
}

/// The job's ingestion has failed. What was said is kept, since the commit that accepted it saved it.
async fn give_up(store: Store, job: Job, reason: String) -> Result<()> {
    let fail = move |tx: Tx| async move {
        if !job.finish(&tx).await? {
            return Ok(());
        }
        tx.wake(&job.subject);
        let ingestion_ids = match serde_json::from_str(&job.payload) {
            Ok(Task::Digest { ingestion_id, .. }) => Vec::from_iter(ingestion_id),
            Ok(Task::Anticipate { .. }) => Vec::new(),
            Err(_) => {
                let without_a_job = sql!(
                    job.workspace,
                    "SELECT id FROM ingestions i WHERE workspace_id = $1 AND scope = $2 AND status = 'queued' AND NOT EXISTS
                       (SELECT 1 FROM jobs WHERE workspace_id = $1 AND subject = $2 AND payload LIKE '%' || i.id || '%')",
                    &job.subject,
                );
                tx.all(without_a_job).await?
            }
        };
        for id in ingestion_ids {
            tx.wake(&id);
            let update = sql!(
                job.workspace,
                "UPDATE ingestions SET status = 'failed', completed_at = $3, error = $4 WHERE workspace_id = $1 AND id = $2",
                id,
                Timestamp::now(),
                format!("What was said is kept, but it was not processed. {reason}"),
            );
            tx.execute(update).await?;
        }
        Ok(())
    };
    store.write(fail).await
}

impl Memory {
    /// Works until `node` stops.
    pub fn start_working(self: &Arc<Self>, node: &Arc<Node>) {
        let memory = self.clone();
        let perform = move |job: Job| {
            let (memory, turn) = (memory.clone(), memory.order.join(&job));
            async move { memory.perform(job, turn).await }
        };
        let store = self.store.clone();
        QUEUE.start(node, JOBS_AT_ONCE, perform, move |job, reason| give_up(store.clone(), job, reason));
        node.spawn(self.clone().fill_in_vectors());
    }

    /// `loading` until the model and every stored vector are there, and `off` if the model cannot be had.
    pub async fn embeddings_status(&self) -> &'static str {
        match self.embedder.availability() {
            Availability::Ready(model) if self.unembedded(&model, 1).await.is_ok_and(|rows| rows.is_empty()) => "ready",
            Availability::Off(_) => "off",
            _ => "loading",
        }
    }

    async fn perform(&self, job: Job, turn: Turn) -> Result<()> {
        let place = self.embedding_gates.pass(&job.workspace).await;
        // It was erased.
        let Some(scope) = retry_transient(|| Scope::find(&self.store, &job.workspace, &job.subject)).await? else {
            return job.discard(&self.store).await;
        };
        drop(place);
        match serde_json::from_str(&job.payload).map_err(Error::internal)? {
            Task::Digest { ingestion_id, memory_ids } => {
                retry_transient(|| self.digest(&job, &turn, &scope, ingestion_id.as_deref(), &memory_ids)).await
            }
            Task::Anticipate { conversation_id } => {
                turn.wait().await;
                turn.give_way();
                retry_transient(|| self.anticipate(&job, &scope, &conversation_id)).await
            }
        }
    }

    async fn digest(
        &self,
        job: &Job,
        turn: &Turn,
        scope: &Scope,
        ingestion_id: Option<&str>,
        ids: &[String],
    ) -> Result<()> {
        let (place, started) = (self.embedding_gates.pass(&scope.workspace).await, Timestamp::now());
        let mut records = Vec::new();
        for id in ids {
            records.extend(Record::find(&self.store, scope, id).await?);
        }
        self.embed_records(scope, &records).await?;
        drop(place);
        let extraction = self.extract(job, scope, turn, &records).await?;
        job.keep_trying(&self.store, || self.embed_records(scope, &extraction.facts)).await?;
        // A try that was cut off may have saved facts that this one does not know of.
        if job.attempt > 1 {
            self.vectors_missing.notify_one();
        }
        let finish = || self.finish_digest(job, ingestion_id.unwrap_or_default(), started, &extraction);
        job.keep_trying(&self.store, finish).await
    }

    async fn finish_digest(
        &self,
        job: &Job,
        ingestion_id: &str,
        started: Timestamp,
        extraction: &Extraction,
    ) -> Result<()> {
        let (workspace, scope, ingestion_id) = (job.workspace.clone(), job.subject.clone(), ingestion_id.to_owned());
        let (facts, failure) =
            (extraction.facts.iter().map(|fact| fact.id.clone()).collect::<Vec<_>>(), extraction.failure.clone());
        let finish = move |tx: Tx| async move {
            tx.wake(&scope);
            let select =
                sql!(workspace, "SELECT memory_ids FROM ingestions WHERE workspace_id = $1 AND id = $2", &ingestion_id);
            let Some(Json(mut ids)) = tx.first::<Json<Vec<String>>>(select).await? else {
                return Ok(());
            };
            ids.extend(facts);
            tx.wake(&ingestion_id);
            let update = sql!(
                workspace,
                "UPDATE ingestions SET status = $3, started_at = $4, completed_at = $5, memory_ids = $6, error = $7
                 WHERE workspace_id = $1 AND id = $2",
                ingestion_id,
                if failure.is_some() { "partial_success" } else { "completed" },
                started,
                Timestamp::now(),
                Json(ids),
                failure.as_deref(),
            );
            tx.execute(update).await.map(drop)
        };
        job.fenced(&self.store, Then::Finish, finish).await.map(drop)
    }

    async fn embed_records(&self, scope: &Scope, records: &[Record]) -> Result<()> {
        for records in records.chunks(VECTORS_A_COMMIT as usize) {
            let row = |record: &Record| Unembedded {
                workspace: scope.workspace.clone(),
                scope: scope.key.clone(),
                id: record.id.clone(),
                content: record.content.clone(),
            };
            if !self.embed(records.iter().map(row).collect()).await? {
                self.vectors_missing.notify_one();
                break;
            }
        }
        Ok(())
    }

    /// False if the model is not there, or failed.
    async fn embed(&self, mut rows: Vec<Unembedded>) -> Result<bool> {
        // One order for taking the scopes' locks.
        rows.sort_by(|a, b| a.scope.cmp(&b.scope));
        let embeddings = rows.iter().map(|row| self.embedder.embed(row.content.clone(), Priority::Background));
        let Ok(embeddings) = futures::future::try_join_all(embeddings).await else { return Ok(false) };
        let save = |tx: Tx| async move {
            for (row, embedding) in rows.into_iter().zip(embeddings) {
                let Some(generation) = next_generation_if_kept(&tx, &row.workspace, &row.scope).await? else {
                    continue;
                };
                let update = sql!(
                    row.workspace,
                    "UPDATE memories SET vector = $4, vector_model = $5, generation = $6 WHERE workspace_id = $1 AND id = $2 AND content = $3",
                    row.id,
                    row.content,
                    Some(embedding.vector.to_bytes()),
                    &*embedding.model,
                    generation,
                );
                tx.execute(update).await?;
            }
            Ok(true)
        };
        self.store.write(save).await
    }

    async fn unembedded(&self, model: &str, most: u32) -> Result<Vec<Unembedded>> {
        // Two ranges, so that the index is used.
        let select = install_sql!(
            "SELECT * FROM (SELECT workspace_id, scope, id, content FROM memories WHERE vector_model < $1 ORDER BY vector_model LIMIT $2) a
             UNION ALL
             SELECT * FROM (SELECT workspace_id, scope, id, content FROM memories WHERE vector_model > $1 ORDER BY vector_model LIMIT $2) b",
            model,
            most,
        );
        self.store.all(select).await
    }

    /// Embeds what was stored while the model was away, or under another model.
    async fn fill_in_vectors(self: Arc<Self>) {
        let has_memories = self.store.first::<String>(install_sql!("SELECT id FROM memories LIMIT 1")).await;
        if has_memories.is_ok_and(|any| any.is_some()) {
            self.embedder.availability();
        }
        loop {
            let model = self.embedder.ready().await;
            let pass = async {
                let rows = self.unembedded(&model, VECTORS_A_COMMIT).await?;
                if rows.is_empty() {
                    _ = tokio::time::timeout(LOOK_UNASKED, self.vectors_missing.notified()).await;
                    return Ok(true);
                }
                self.embed(rows).await
            };
            if !pass
                .await
                .inspect_err(|error: &Error| tracing::error!("cannot store vectors: {error}"))
                .unwrap_or_default()
            {
                tokio::time::sleep(Duration::from_secs(5)).await;
            }
        }
    }
}
