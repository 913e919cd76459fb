//! The links between facts and the episodes that they were drawn from.

use synapse_base::Result;
use synapse_store::{Db, Tx, sql};

use crate::Scope;
use crate::ids::MemoryId;

pub(crate) async fn facts_of(db: &Db, scope: &Scope, episode_id: &MemoryId) -> Result<Vec<MemoryId>> {
    let select = sql!(
        scope.workspace,
        "SELECT fact_id FROM memory_sources WHERE workspace_id = $1 AND turn_id = $2",
        episode_id
    );
    db.all(select).await
}

pub(crate) async fn episodes_of(db: &Db, scope: &Scope, fact_id: &MemoryId) -> Result<Vec<MemoryId>> {
    let select =
        sql!(scope.workspace, "SELECT turn_id FROM memory_sources WHERE workspace_id = $1 AND fact_id = $2", fact_id);
    db.all(select).await
}

pub(crate) async fn link(tx: &Tx, scope: &Scope, fact_id: &MemoryId, episode_id: &MemoryId) -> Result<()> {
    let insert = sql!(
        scope.workspace,
        "INSERT INTO memory_sources (workspace_id, fact_id, turn_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        fact_id,
        episode_id,
    );
    tx.execute(insert).await?;
    Ok(())
}
