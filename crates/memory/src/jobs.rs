//! Queues the work that follows a write. The module `background` does that work.

use serde::{Deserialize, Serialize};
use synapse_base::{Result, json};
use synapse_store::Tx;
use synapse_store::jobs::Queue;

use crate::Scope;
use crate::ids::{IngestionId, MemoryId};

pub(crate) const QUEUE: Queue = Queue("memory");

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Payload {
    /// This gives memories their vectors, and draws facts from them.
    #[serde(rename = "digest")]
    Enrich { ingestion_id: Option<IngestionId>, memory_ids: Vec<MemoryId> },
    /// This prepares the context of a conversation's next turn.
    Anticipate { conversation_id: String },
}

impl Payload {
    /// The job's subject is the scope's key.
    pub(crate) async fn enqueue(&self, tx: &Tx, scope: &Scope) -> Result<()> {
        QUEUE.enqueue(tx, &scope.workspace, &scope.key, json::to_text(self)).await
    }
}
