//! Removes runs that ended long ago. Every node may do so at once: each run is removed by whoever comes first.

use std::sync::Arc;
use std::time::Duration;

use synapse_base::ids::id_at;
use synapse_base::{Result, Timestamp};
use synapse_store::{Store, Tx, WorkspaceId, install_sql, sql};

use crate::{Engine, assistant};

const RUNS_A_COMMIT: u32 = 100;
const LONGEST_PAUSE: Duration = Duration::from_secs(3_600);

impl Engine {
    pub fn keep_finished_runs_for(self: &Arc<Self>, time: Duration) {
        let store = self.store.clone();
        self.node.spawn(async move {
            loop {
                if let Err(error) = sweep(&store, Timestamp::now().minus(time)).await {
                    tracing::warn!("old runs were not removed: {error}");
                }
                tokio::time::sleep(time.clamp(Duration::from_secs(1), LONGEST_PAUSE)).await;
            }
        });
    }
}

async fn sweep(store: &Store, before: Timestamp) -> Result<()> {
    for workspace in store.all::<WorkspaceId>(install_sql!("SELECT id FROM workspaces")).await? {
        for prefix in [assistant::RUN_PREFIX, "run"] {
            let mut last = prefix.to_owned();
            loop {
                // A run that ended before then began before then, so the key's index finds it.
                let select = sql!(
                    workspace,
                    "SELECT id FROM runs WHERE workspace_id = $1 AND id > $2 AND id < $3 AND updated_at < $4
                     AND status NOT IN ('queued', 'running', 'paused') ORDER BY id LIMIT $5",
                    &last,
                    id_at(prefix, before),
                    before,
                    RUNS_A_COMMIT,
                );
                let old: Vec<String> = store.all(select).await?;
                let Some(end) = old.last() else { break };
                last.clone_from(end);
                tracing::info!("removing {} runs that ended before {before}", old.len());
                let workspace = workspace.clone();
                store.write(move |tx| remove(tx, workspace, old, before)).await?;
            }
        }
    }
    Ok(())
}

async fn remove(tx: Tx, workspace: WorkspaceId, runs: Vec<String>, before: Timestamp) -> Result<()> {
    for run_id in runs {
        // One that was retried meanwhile is newer.
        let delete = sql!(
            workspace,
            "DELETE FROM runs WHERE workspace_id = $1 AND id = $2 AND updated_at < $3",
            &run_id,
            before
        );
        if tx.execute(delete).await? == 1 {
            super::erase::parts(&tx, &workspace, &run_id).await?;
        }
    }
    Ok(())
}
