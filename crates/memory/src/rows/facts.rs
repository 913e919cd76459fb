//! What ties a fact to other memories: the episodes that it was drawn from, and the fact that superseded it.

use synapse_base::Result;
use synapse_store::{Db, Tx, sql};

use super::record::Day;
use super::write::Analysed;
use crate::Scope;
use crate::ids::MemoryId;

/// Returns the id that it has, which is an older one if it was known.
pub(crate) async fn save_fact(
    tx: &Tx,
    scope: &Scope,
    generation: i64,
    fact: &Analysed,
    episode_id: &MemoryId,
) -> Result<MemoryId> {
    let id = fact.save(tx, scope, generation).await?;
    link(tx, scope, &id, episode_id).await?;
    revive_if_said_again(tx, scope, &id).await?;
    Ok(id)
}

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

async fn link(tx: &Tx, scope: &Scope, fact_id: &MemoryId, episode_id: &MemoryId) -> Result<()> {
    let insert = sql!(
        scope.workspace,
        "INSERT INTO memory_sources (workspace_id, fact_id, turn_id) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
        fact_id,
        episode_id,
    );
    tx.execute(insert).await?;
    Ok(())
}

/// The episodes that said the old fact become history with it, except one that says the new fact too.
pub(crate) async fn supersede(
    tx: &Tx,
    scope: &Scope,
    generation: i64,
    old: &MemoryId,
    new: &MemoryId,
    Day(day): Day,
) -> Result<()> {
    let fact = sql!(
        scope.workspace,
        "UPDATE memories SET superseded_by = $3, superseded_on = $4, generation = $5
         WHERE workspace_id = $1 AND id = $2",
        old,
        new,
        day.to_string(),
        generation,
    );
    let episodes = sql!(
        scope.workspace,
        "UPDATE memories SET superseded_on = $4, generation = $5 WHERE workspace_id = $1 AND id IN (
             SELECT turn_id FROM memory_sources WHERE workspace_id = $1 AND fact_id = $2
             EXCEPT SELECT turn_id FROM memory_sources WHERE workspace_id = $1 AND fact_id = $3)",
        old,
        new,
        day.to_string(),
        generation,
    );
    tx.execute(fact).await?;
    tx.execute(episodes).await?;
    Ok(())
}

async fn revive_if_said_again(tx: &Tx, scope: &Scope, id: &MemoryId) -> Result<()> {
    let update = sql!(
        scope.workspace,
        "UPDATE memories SET superseded_by = NULL, superseded_on = NULL WHERE workspace_id = $1 AND id = $2
         AND said_at > (SELECT later.said_at FROM memories later
                        WHERE later.workspace_id = $1 AND later.id = memories.superseded_by)",
        id,
    );
    tx.execute(update).await?;
    Ok(())
}
