//! What follows a write in the background: vectors, facts and the next turn's context. All of it is safe to repeat.

mod anticipate;
mod enrich;
mod extract;
mod model;
pub(crate) mod order;
mod proposals;
mod rivals;
mod vectors;

use std::sync::Arc;

use synapse_base::{Error, Result};
use synapse_store::jobs::Job;
use synapse_store::{Node, Store, Tx, sql};
use synapse_tasks::retry_transient;

use self::order::PlaceInLine;
use crate::ids::IngestionId;
use crate::jobs::{Payload, QUEUE};
use crate::{Memory, Scope, ingestion};

/// Most of them only wait for an earlier job of their scope, which must not keep other people's jobs out.
const JOBS_AT_ONCE: usize = 50_000;

impl Memory {
    /// Works until `node` stops.
    pub fn start_working(self: &Arc<Self>, node: &Arc<Node>) {
        let memory = self.clone();
        let perform = move |job: Job| {
            let memory = memory.clone();
            let place = memory.order.join(&job);
            async move { memory.perform(job, place).await }
        };
        let store = self.store.clone();
        QUEUE.start(node, JOBS_AT_ONCE, perform, move |job, reason| give_up(store.clone(), job, reason));
        node.spawn(self.clone().fill_in_vectors(node.clone()));
    }

    async fn perform(&self, job: Job, place: PlaceInLine) -> Result<()> {
        let permit = self.embedding_gates.pass(&job.workspace).await;
        // A scope that is not found was erased.
        let Some(scope) = retry_transient(|| Scope::find(&self.store, &job.workspace, &job.subject)).await? else {
            return job.discard(&self.store).await;
        };
        drop(permit);
        match serde_json::from_str(&job.payload).map_err(Error::internal)? {
            Payload::Enrich { ingestion_id, memory_ids } => {
                retry_transient(|| self.enrich(&job, &place, &scope, ingestion_id.as_ref(), &memory_ids)).await
            }
            Payload::Anticipate { conversation_id } => {
                place.wait().await;
                place.give_way();
                retry_transient(|| self.anticipate(&job, &scope, &conversation_id)).await
            }
        }
    }
}

/// The job's ingestion has failed. What was said is kept, since the commit that accepted it saved it.
async fn give_up(store: Store, job: Job, reason: String) -> Result<()> {
    let fail = move |tx: Tx| async move {
        if !job.finish(&tx).await? {
            return Ok(());
        }
        tx.wake(&job.subject);
        for id in ingestions_of(&tx, &job).await? {
            ingestion::fail(&tx, &job.workspace, &id, &reason).await?;
        }
        Ok(())
    };
    store.write(fail).await
}

async fn ingestions_of(tx: &Tx, job: &Job) -> Result<Vec<IngestionId>> {
    match serde_json::from_str(&job.payload) {
        Ok(Payload::Enrich { ingestion_id, .. }) => Ok(Vec::from_iter(ingestion_id)),
        Ok(Payload::Anticipate { .. }) => Ok(Vec::new()),
        // A damaged payload names no ingestion, so this finds those that no job names any more.
        Err(_) => {
            let select = sql!(
                job.workspace,
                "SELECT id FROM ingestions i WHERE workspace_id = $1 AND scope = $2 AND status = 'queued'
                 AND NOT EXISTS (SELECT 1 FROM jobs
                                 WHERE workspace_id = $1 AND subject = $2 AND payload LIKE '%' || i.id || '%')",
                &job.subject,
            );
            tx.all(select).await
        }
    }
}
