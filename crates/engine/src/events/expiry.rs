//! Removes the events that are past their week. Until then, even one that was taken keeps its idempotency key.

use std::time::Duration;

use synapse_base::ids::{IdKind, OfEvent, id_at};
use synapse_base::limits::EVENT_KEPT;
use synapse_base::{Result, Timestamp};
use synapse_store::{Node, Store, Tx, WorkspaceId, install_sql, sql};
use synapse_tasks::keep_sweeping;

use crate::waits;

const EVENTS_PER_COMMIT: u32 = 500;
const PAUSE: Duration = Duration::from_hours(1);

/// Works until the node stops.
pub(crate) fn start_removing_old_ones(node: &Node) {
    let store = node.store.clone();
    node.spawn(async move { keep_sweeping("old events", PAUSE, || sweep(&store)).await });
}

async fn sweep(store: &Store) -> Result<()> {
    // Ids sort by age, so the primary key finds the old events.
    let first_to_stay = id_at(OfEvent::PREFIX, Timestamp::now().minus(EVENT_KEPT));
    let select = install_sql!(
        "SELECT id FROM workspaces w WHERE EXISTS (SELECT 1 FROM events e WHERE e.workspace_id = w.id AND e.id < $1)",
        &first_to_stay
    );
    for workspace in store.all::<WorkspaceId>(select).await? {
        loop {
            let (workspace, first_to_stay) = (workspace.clone(), first_to_stay.clone());
            if store.write(|tx| remove_some(tx, workspace, first_to_stay)).await? == 0 {
                break;
            }
        }
    }
    Ok(())
}

/// Returns how many it has removed. An event that is on its way to a run stays.
async fn remove_some(tx: Tx, workspace: WorkspaceId, first_to_stay: String) -> Result<u64> {
    waits::lock(&tx, &workspace).await?;
    tx.scrub_afterwards();
    let delete = sql!(
        workspace,
        "DELETE FROM events WHERE workspace_id = $1 AND id IN
           (SELECT id FROM events e WHERE workspace_id = $1 AND id < $2
              AND NOT EXISTS (SELECT 1 FROM event_waits w WHERE w.workspace_id = $1 AND w.event_id = e.id)
            ORDER BY id LIMIT $3)",
        first_to_stay,
        EVENTS_PER_COMMIT,
    );
    tx.execute(delete).await
}
