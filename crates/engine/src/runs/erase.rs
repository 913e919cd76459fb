//! Removes a run without a trace, for when its user is forgotten.

use synapse_base::Result;
use synapse_store::{Tx, WorkspaceId, jobs, sql};

use super::{cancel_topic, places, progress_topic, settled_topic};

/// Its timers hold no text, and end when they find it gone.
pub(crate) async fn erase(tx: &Tx, workspace: &WorkspaceId, run_id: &str) -> Result<()> {
    places::update(tx, workspace, run_id, false, false).await?;
    tx.execute(sql!(workspace, "DELETE FROM runs WHERE workspace_id = $1 AND id = $2", run_id)).await?;
    parts(tx, workspace, run_id).await?;
    for topic in [&cancel_topic(run_id), &progress_topic(run_id), settled_topic(run_id)] {
        tx.wake(topic);
    }
    jobs::drop_jobs_of(tx, workspace, run_id).await
}

pub(super) async fn parts(tx: &Tx, workspace: &WorkspaceId, run_id: &str) -> Result<()> {
    tx.scrub_afterwards();
    tx.execute(sql!(workspace, "DELETE FROM run_values WHERE workspace_id = $1 AND run_id = $2", run_id)).await?;
    tx.execute(sql!(workspace, "DELETE FROM run_history WHERE workspace_id = $1 AND run_id = $2", run_id)).await?;
    tx.execute(sql!(workspace, "DELETE FROM questions WHERE workspace_id = $1 AND run_id = $2", run_id)).await?;
    tx.execute(sql!(workspace, "DELETE FROM chat_turns WHERE workspace_id = $1 AND run_id = $2", run_id))
        .await
        .map(drop)
}
