//! How an index in memory learns that its scope has changed.
//!
//! Each write gives the scope a new *generation*, which the written rows carry. A removal gives it a new *epoch*.

use synapse_base::Result;
use synapse_base::ids::new_id;
use synapse_store::{Tx, WorkspaceId, sql};

use crate::Scope;

/// This topic is woken after each [`erase_topic`].
pub(crate) const ANY_ERASE: &str = "erased";

/// `owner` is a scope's key or a workspace's id.
pub(crate) fn erase_topic(owner: &str) -> String {
    format!("erased {owner}")
}

/// After the commit, what went from the scope or the workspace `owner` leaves every node's cache, and SQLite's files.
pub fn announce(tx: &Tx, owner: &str) {
    tx.wake(&erase_topic(owner));
    tx.wake(ANY_ERASE);
    tx.scrub_afterwards();
}

/// Takes the scope's lock, creating it if need be, and returns the generation for what this transaction writes.
pub(crate) async fn next_generation(tx: &Tx, scope: &Scope) -> Result<i64> {
    let upsert = sql!(
        scope.workspace,
        "INSERT INTO memory_scopes (workspace_id, scope, level, customer_id, user_id, epoch, generation)
         VALUES ($1, $2, $3, $4, $5, $6, 1)
         ON CONFLICT (workspace_id, scope) DO UPDATE SET generation = memory_scopes.generation + 1
         RETURNING generation",
        &scope.key,
        scope.level,
        &scope.customer_id,
        &scope.user_id,
        new_id("epoch"),
    );
    tx.one(upsert).await
}

/// This is like [`next_generation`], but for background work, which must not bring an erased scope back.
pub(crate) async fn next_generation_if_kept(tx: &Tx, workspace: &WorkspaceId, key: &str) -> Result<Option<i64>> {
    let update = sql!(
        workspace,
        "UPDATE memory_scopes SET generation = generation + 1
         WHERE workspace_id = $1 AND scope = $2 RETURNING generation",
        key,
    );
    tx.first(update).await
}

pub(crate) async fn next_epoch(tx: &Tx, scope: &Scope) -> Result<()> {
    let update = sql!(
        scope.workspace,
        "UPDATE memory_scopes SET epoch = $3 WHERE workspace_id = $1 AND scope = $2",
        &scope.key,
        new_id("epoch")
    );
    tx.execute(update).await?;
    Ok(())
}
