//! Removes runs that ended long ago. Every node may do so at once: each run is removed by whichever comes first.

use std::time::Duration;

use synapse_base::ids::{IdKind, OfRun, RunId, id_at};
use synapse_base::{Result, Timestamp};
use synapse_store::{Node, Store, Tx, WorkspaceId, install_sql, sql};
use synapse_tasks::keep_sweeping;

use crate::{erase, search};

const RUNS_PER_COMMIT: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(3_600);

/// Works until the node stops.
pub fn keep_finished_runs_for(node: &Node, time: Duration) {
    let store = node.store.clone();
    let pause = time.clamp(Duration::from_secs(1), LONGEST_PAUSE);
    node.spawn(async move { keep_sweeping("old runs", pause, || sweep(&store, Timestamp::now().minus(time))).await });
}

async fn sweep(store: &Store, before: Timestamp) -> Result<()> {
    for workspace in store.all::<WorkspaceId>(install_sql!("SELECT id FROM workspaces")).await? {
        sweep_workspace(store, &workspace, before).await?;
    }
    Ok(())
}

async fn sweep_workspace(store: &Store, workspace: &WorkspaceId, before: Timestamp) -> Result<()> {
    let mut last_id = String::new();
    loop {
        // A run that ended before then also began before then, and ids sort by age, so the primary key finds it. The
        // range has no lower bound at first, and so takes in the stored ids that begin with `ai_`.
        let select = sql!(
            workspace,
            "SELECT id FROM runs WHERE workspace_id = $1 AND id > $2 AND id < $3 AND updated_at < $4
               AND status NOT IN ('queued', 'running', 'paused') ORDER BY id LIMIT $5",
            &last_id,
            id_at(OfRun::PREFIX, before),
            before,
            RUNS_PER_COMMIT,
        );
        let old: Vec<RunId> = store.all(select).await?;
        let Some(last) = old.last() else { return Ok(()) };
        last_id = last.to_string();
        tracing::info!("removing {} runs that ended before {before}", old.len());
        let workspace = workspace.clone();
        store.write(move |tx| remove(tx, workspace, old, before)).await?;
    }
}

async fn remove(tx: Tx, workspace: WorkspaceId, run_ids: Vec<RunId>, before: Timestamp) -> Result<()> {
    search::forget(&tx, &workspace, &run_ids).await?;
    let mut removed = Vec::new();
    for run_id in run_ids {
        // A run that was retried meanwhile is newer, and stays.
        let delete = sql!(
            workspace,
            "DELETE FROM runs WHERE workspace_id = $1 AND id = $2 AND updated_at < $3",
            &run_id,
            before
        );
        if tx.execute(delete).await? == 1 {
            removed.push(run_id);
        }
    }
    erase::delete_parts(&tx, &workspace, &removed).await
}
