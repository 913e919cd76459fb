//! Removes a run without a trace.

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_store::{Tx, WorkspaceId, jobs, sql};

use crate::{places, topics};

/// Erases a run in any status, for when its user is forgotten. Its timers hold no text, and end when they find it gone.
pub async fn erase(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
    places::leave(tx, workspace, run_id).await?;
    tx.execute(sql!(workspace, "DELETE FROM runs WHERE workspace_id = $1 AND id = $2", run_id)).await?;
    delete_parts(tx, workspace, run_id).await?;
    topics::wake_all(tx, run_id);
    jobs::drop_jobs_of(tx, workspace, run_id).await
}

/// Deletes the rows that belong to a run whose own row is gone.
pub(crate) async fn delete_parts(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
    tx.scrub_afterwards();
    tx.execute(sql!(workspace, "DELETE FROM run_values WHERE workspace_id = $1 AND run_id = $2", run_id)).await?;
    tx.execute(sql!(workspace, "DELETE FROM run_history WHERE workspace_id = $1 AND run_id = $2", run_id)).await?;
    tx.execute(sql!(workspace, "DELETE FROM questions WHERE workspace_id = $1 AND run_id = $2", run_id)).await?;
    tx.execute(sql!(workspace, "DELETE FROM chat_turns WHERE workspace_id = $1 AND run_id = $2", run_id)).await?;
    Ok(())
}
