//! The job that follows an ingestion or a correction. It adds vectors and facts, and then completes the ingestion.

use synapse_base::{Result, Timestamp};
use synapse_store::Tx;
use synapse_store::jobs::{Job, Then};

use super::extract::Extraction;
use super::order::PlaceInLine;
use crate::ids::{IngestionId, MemoryId};
use crate::{Memory, Record, Scope, ingestion};

impl Memory {
    pub(super) async fn enrich(
        &self,
        job: &Job,
        place: &PlaceInLine,
        scope: &Scope,
        ingestion_id: Option<&IngestionId>,
        ids: &[MemoryId],
    ) -> Result<()> {
        let permit = self.embedding_gates.pass(&scope.workspace).await;
        let started = Timestamp::now();
        let records = Record::find_all(&self.store, scope, ids).await?;
        // A correction has no ingestion, and changes no memory's place in the history.
        if ingestion_id.is_some() {
            self.supersede_rivals(job, scope, &records).await?;
        }
        self.embed_records(scope, &records).await?;
        drop(permit);
        let extraction = self.extract(job, scope, place, &records).await?;
        job.keep_trying(&self.store, || self.embed_records(scope, &extraction.facts)).await?;
        // A try that was cut off may have saved facts that this one does not know of.
        if job.attempt > 1 {
            self.vectors_missing.notify_one();
        }
        let finish = || self.finish_enriching(job, ingestion_id.cloned(), started, &extraction);
        job.keep_trying(&self.store, finish).await
    }

    async fn finish_enriching(
        &self,
        job: &Job,
        ingestion_id: Option<IngestionId>,
        started: Timestamp,
        extraction: &Extraction,
    ) -> Result<()> {
        let workspace = job.workspace.clone();
        let scope = job.subject.clone();
        let facts: Vec<_> = extraction.facts.iter().map(|fact| fact.id.clone()).collect();
        let failure = extraction.failure.clone();
        let finish = move |tx: Tx| async move {
            tx.wake(&scope);
            let Some(id) = ingestion_id else { return Ok(()) };
            ingestion::complete(&tx, &workspace, &id, started, facts, failure.as_deref()).await
        };
        job.fenced(&self.store, Then::Finish, finish).await?;
        Ok(())
    }
}
