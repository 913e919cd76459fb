//! A plan's runs at once. A run holds a place while it has work to do; one in line has its jobs held.
//!
//! Places change under the workspace's lock, and none is ever free while a run is in line.

use synapse_accounts::{Workspace, workspaces};
use synapse_base::ids::new_id;
use synapse_base::{Error, Result};
use synapse_store::{Db, Tx, WorkspaceId, sql};

use super::progress_topic;
use crate::worker::QUEUE;

const LONGEST_LINE: u32 = 10_000;

pub(super) fn are_limited(workspace: &Workspace) -> bool {
    workspace.plan().is_some_and(|plan| plan.runs_at_once.is_some())
}

/// Takes the workspace's lock.
pub(super) async fn free(tx: &Tx, workspace: &WorkspaceId) -> Result<u32> {
    workspaces::lock(tx, workspace).await?;
    let Some(most) = workspaces::get(tx, workspace).await?.plan().and_then(|plan| plan.runs_at_once) else {
        return Ok(u32::MAX);
    };
    Ok(most.saturating_sub(
        tx.one(sql!(workspace, "SELECT COUNT(*) FROM places WHERE workspace_id = $1 AND is_held = 1")).await?,
    ))
}

pub(super) async fn enter(tx: &Tx, workspace: &WorkspaceId, run_id: &str, is_held: bool) -> Result<()> {
    let insert = sql!(
        workspace,
        "INSERT INTO places (workspace_id, run_id, is_held, turn) VALUES ($1, $2, $3, $4)",
        run_id,
        is_held,
        new_id("turn")
    );
    tx.execute(insert).await.map(drop)
}

/// For a new run, which can still be refused. Returns its position.
pub(super) async fn join_the_line(tx: &Tx, workspace: &WorkspaceId, run_id: &str, even_if_full: bool) -> Result<u32> {
    enter(tx, workspace, run_id, false).await?;
    match position(tx, workspace, run_id).await? {
        position if position > LONGEST_LINE && !even_if_full => {
            Err(Error::rate_limited(&format!("{LONGEST_LINE} runs are in line already"), 60))
        }
        position => Ok(position),
    }
}

/// From 1, or 0 if it is not in line.
pub(super) async fn position(db: &Db, workspace: &WorkspaceId, run_id: &str) -> Result<u32> {
    let count = sql!(
        workspace,
        "SELECT COUNT(*) FROM places WHERE workspace_id = $1 AND is_held = 0 AND turn <=
           (SELECT turn FROM places WHERE workspace_id = $1 AND run_id = $2 AND is_held = 0)",
        run_id
    );
    db.one(count).await
}

/// Gives a stored run a place, or takes it away. Returns whether it is now in line.
pub(super) async fn update(
    tx: &Tx,
    workspace: &WorkspaceId,
    run_id: &str,
    needs_one: bool,
    is_limited: bool,
) -> Result<bool> {
    let is_held = || {
        tx.first::<bool>(sql!(workspace, "SELECT is_held FROM places WHERE workspace_id = $1 AND run_id = $2", run_id))
    };
    match (is_held().await?, needs_one) {
        (None, true) if is_limited => {
            let has_room = free(tx, workspace).await? > 0;
            enter(tx, workspace, run_id, has_room).await.map(|()| !has_room)
        }
        (None, _) | (Some(true), true) => Ok(false),
        (Some(false), true) => {
            workspaces::lock(tx, workspace).await?;
            Ok(is_held().await? == Some(false))
        }
        (Some(_), false) => {
            workspaces::lock(tx, workspace).await?;
            tx.execute(sql!(workspace, "DELETE FROM places WHERE workspace_id = $1 AND run_id = $2", run_id)).await?;
            QUEUE.release(tx, workspace, run_id).await?;
            admit(tx, workspace).await.map(|()| false)
        }
    }
}

/// Lets in as many as there are places for. To be called after a change of plan too.
pub async fn admit(tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
    let first = sql!(
        workspace,
        "SELECT run_id FROM places WHERE workspace_id = $1 AND is_held = 0 ORDER BY turn LIMIT $2",
        free(tx, workspace).await?
    );
    for run_id in tx.all::<String>(first).await? {
        tx.execute(sql!(workspace, "UPDATE places SET is_held = 1 WHERE workspace_id = $1 AND run_id = $2", &run_id))
            .await?;
        tx.execute(sql!(workspace, "UPDATE runs SET status = 'running' WHERE workspace_id = $1 AND id = $2", &run_id))
            .await?;
        QUEUE.release(tx, workspace, &run_id).await?;
        tx.wake(&progress_topic(&run_id));
    }
    Ok(())
}
