//! Builds a pgvector index for a base that has grown large.

use std::time::Duration;

use synapse_base::ids::KnowledgeBaseId;
use synapse_base::{Result, Timestamp};
use synapse_search::Priority;
use synapse_store::{Built, WorkspaceId, sql};

use crate::{Base, Knowledge, bases};

const PAUSE_AFTER_FAILED_BUILD: Duration = Duration::from_secs(3_600);
const OTHER_NODE_POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(PartialEq)]
enum Attempt {
    /// The index was built, is not needed, or cannot be built.
    Over,
    OtherNodeIsBuilding,
}

impl Knowledge {
    /// If no index can be built, the base is still searched, in memory.
    pub(super) async fn index_if_large(
        &self,
        workspace: &WorkspaceId,
        base: &KnowledgeBaseId,
        model: &str,
    ) -> Result<()> {
        while self.try_to_index(workspace, base, model).await? == Attempt::OtherNodeIsBuilding {
            tokio::time::sleep(OTHER_NODE_POLL_INTERVAL).await;
        }
        Ok(())
    }

    async fn try_to_index(&self, workspace: &WorkspaceId, base: &KnowledgeBaseId, model: &str) -> Result<Attempt> {
        let Some(index) = self.store.vector_index(workspace, base) else { return Ok(Attempt::Over) };
        let Ok(mut next_build) = self.next_index_build.try_lock() else { return Ok(Attempt::Over) };
        let needs_index = |base: Base| base.passages >= self.pgvector_from && base.vector_index != model;
        if *next_build > Timestamp::now() || !bases::find(&self.store, workspace, base).await?.is_some_and(needs_index)
        {
            return Ok(Attempt::Over);
        }
        // Any text shows how many dimensions the model's vectors have.
        let Ok(sample) = self.embedder.embed("size".into(), Priority::Background).await else {
            return Ok(Attempt::Over);
        };
        match index.build(model, sample.vector.dimensions()).await {
            Ok(Built::NotNow) => return Ok(Attempt::OtherNodeIsBuilding),
            Ok(Built::Done) => {
                let update = sql!(
                    workspace,
                    "UPDATE knowledge_bases SET vector_index = $3 WHERE workspace_id = $1 AND id = $2",
                    base,
                    model
                );
                self.store.write(|tx| async move { tx.execute(update).await }).await?;
                return Ok(Attempt::Over);
            }
            Ok(Built::NoPgvector) => tracing::warn!(
                "the database has no pgvector 0.8, so large knowledge bases keep their vectors in memory"
            ),
            Err(error) => tracing::warn!(
                "no pgvector index was built, so large knowledge bases keep their vectors in memory: {error}"
            ),
        }
        *next_build = Timestamp::now().plus(PAUSE_AFTER_FAILED_BUILD);
        Ok(Attempt::Over)
    }
}
