//! The progress of one ingested document, which its sender can ask for.

use std::time::Duration;

use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Json, Store, WorkspaceId, row, sql};

use crate::ids::{IngestionId, MemoryId};
use crate::{FixedIds, Scope};

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub(crate) enum Status {
    Queued,
    Completed,
    /// What was said is kept, but the memory model failed.
    PartialSuccess,
    Failed,
}

impl Status {
    pub(crate) fn name(self) -> &'static str {
        self.into()
    }
}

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
