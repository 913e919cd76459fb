//! The progress of one ingested document, which its sender can ask for.

use std::time::Duration;

use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Json, Store, Tx, WorkspaceId, row, sql};

use crate::ids::{IngestionId, MemoryId};
use crate::{FixedIds, Scope};

row! {
    #[derive(Debug, Clone)]
    pub struct Ingestion {
        pub id: IngestionId,
        pub document_id: String,
        /// This is queued, completed, partial_success or failed.
        pub status: String,
        pub queued_at: Timestamp,
        pub started_at: Option<Timestamp>,
        pub completed_at: Option<Timestamp>,
        pub memory_ids: Json<Vec<MemoryId>>,
        pub error: Option<String>,
    }
}

impl Ingestion {
    /// `memory_ids` are those of the document's memories that are new.
    pub(crate) async fn begin(
        tx: &Tx,
        scope: &Scope,
        id: IngestionId,
        document_id: String,
        memory_ids: Vec<MemoryId>,
        has_work_left: bool,
    ) -> Result<Self> {
        let now = Timestamp::now();
        let (status, completed_at) = if has_work_left { ("queued", None) } else { ("completed", Some(now)) };
        let insert = sql!(
            scope.workspace,
            "INSERT INTO ingestions (workspace_id, id, scope, document_id, status, queued_at, completed_at, memory_ids)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             RETURNING id, document_id, status, queued_at, started_at, completed_at, memory_ids, error",
            id,
            &scope.key,
            document_id,
            status,
            now,
            completed_at,
            Json(memory_ids),
        );
        tx.one(insert).await
    }

    pub async fn get(db: &Db, workspace: &WorkspaceId, fixed_ids: &FixedIds, id: &IngestionId) -> Result<Self> {
        let scope = sql!(workspace, "SELECT scope FROM ingestions WHERE workspace_id = $1 AND id = $2", id);
        let select = sql!(
            workspace,
            "SELECT id, document_id, status, queued_at, started_at, completed_at, memory_ids, error FROM ingestions
             WHERE workspace_id = $1 AND id = $2",
            id,
        );
        if Scope::allowed(db, workspace, fixed_ids, scope).await?.is_some()
            && let Some(ingestion) = db.first(select).await?
        {
            return Ok(ingestion);
        }
        refuse!(NotFound, "There is no ingestion {}. Use the ingestion_id that log_exchange returned.", quote(id))
    }

    /// This is like [`get`](Self::get), but waits up to `timeout` for the ingestion to finish.
    pub async fn finished(
        store: &Store,
        workspace: &WorkspaceId,
        fixed_ids: &FixedIds,
        id: &IngestionId,
        timeout: Duration,
    ) -> Result<Self> {
        let mut finished = store.listen(id.as_str());
        let deadline = tokio::time::Instant::now() + timeout;
        loop {
            let ingestion = Self::get(store, workspace, fixed_ids, id).await?;
            if ingestion.completed_at.is_some() || tokio::time::Instant::now() >= deadline {
                return Ok(ingestion);
            }
            _ = tokio::time::timeout_at(deadline, finished.woken()).await;
        }
    }
}

/// Adds the new `facts` to its memories. A `failure` is the memory model's, which leaves what was said as it is.
pub(crate) async fn complete(
    tx: &Tx,
    workspace: &WorkspaceId,
    id: &IngestionId,
    started: Timestamp,
    facts: Vec<MemoryId>,
    failure: Option<&str>,
) -> Result<()> {
    let select = sql!(workspace, "SELECT memory_ids FROM ingestions WHERE workspace_id = $1 AND id = $2", id);
    let Some(Json(mut memory_ids)) = tx.first::<Json<Vec<MemoryId>>>(select).await? else { return Ok(()) };
    memory_ids.extend(facts);
    let update = sql!(
        workspace,
        "UPDATE ingestions SET status = $3, started_at = $4, completed_at = $5, memory_ids = $6, error = $7
         WHERE workspace_id = $1 AND id = $2",
        id,
        if failure.is_some() { "partial_success" } else { "completed" },
        started,
        Timestamp::now(),
        Json(memory_ids),
        failure,
    );
    tx.execute(update).await?;
    tx.wake(id.as_str());
    Ok(())
}

pub(crate) async fn fail(tx: &Tx, workspace: &WorkspaceId, id: &IngestionId, reason: &str) -> Result<()> {
    let update = sql!(
        workspace,
        "UPDATE ingestions SET status = 'failed', completed_at = $3, error = $4 WHERE workspace_id = $1 AND id = $2",
        id,
        Timestamp::now(),
        format!("What was said is kept, but it was not processed. {reason}"),
    );
    tx.execute(update).await?;
    tx.wake(id.as_str());
    Ok(())
}
