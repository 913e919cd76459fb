//! Removes the files that nothing needs any longer.

use std::collections::HashSet;
use std::time::Duration;

use synapse_base::files::ids_in;
use synapse_base::ids::{FileId, RunId};
use synapse_base::limits::UNUSED_FILE_KEPT;
use synapse_base::{Result, Timestamp};
use synapse_store::{InList, Node, Store, Tx, WorkspaceId, install_sql, sql};
use synapse_tasks::keep_sweeping;

use crate::lock;

const FILES_PER_COMMIT: u32 = 20;
const PAUSE: Duration = Duration::from_hours(1);

static USED_BY: InList = InList::new("SELECT file_id FROM file_uses WHERE workspace_id = $1 AND run_id");
static DELETE_USES: InList = InList::new("DELETE FROM file_uses WHERE workspace_id = $1 AND run_id");

/// These runs are being removed. Their files go with them, unless something else needs them.
pub async fn release(tx: &Tx, workspace: &WorkspaceId, run_ids: &[RunId]) -> Result<()> {
    // With `DISTINCT`, SQLite would go through the uses of all files.
    let mut ids: Vec<FileId> = USED_BY.all(tx, workspace, run_ids).await?;
    ids.sort();
    ids.dedup();
    if ids.is_empty() {
        return Ok(());
    }
    lock(tx, workspace).await?;
    DELETE_USES.execute(tx, workspace, run_ids).await?;
    remove_unneeded(tx, workspace, ids).await
}

/// Removes the uploads that no run has used within their time. It works until the node stops.
pub fn keep_removing_unused(node: &Node) {
    let store = node.store.clone();
    node.spawn(async move { keep_sweeping("unused files", PAUSE, || sweep(&store)).await });
}

async fn sweep(store: &Store) -> Result<()> {
    loop {
        let select = install_sql!(
            "SELECT workspace_id, id FROM files WHERE kept_until IS NOT NULL AND kept_until < $1 LIMIT $2",
            Timestamp::now(),
            FILES_PER_COMMIT
        );
        let expired: Vec<(WorkspaceId, FileId)> = store.all(select).await?;
        let Some((workspace, _)) = expired.first().cloned() else { return Ok(()) };
        let ids = expired.into_iter().filter(|(other, _)| *other == workspace).map(|(_, id)| id).collect();
        let remove = |tx: Tx| async move {
            lock(&tx, &workspace).await?;
            remove_unneeded(&tx, &workspace, ids).await
        };
        store.write(remove).await?;
    }
}

async fn remove_unneeded(tx: &Tx, workspace: &WorkspaceId, ids: Vec<FileId>) -> Result<()> {
    let now = Timestamp::now();
    let awaiting_a_run = awaiting_a_run(tx, workspace).await?;
    for id in ids {
        // A file that awaits a run is looked at again in a week.
        let kept_until = awaiting_a_run.contains(&id).then(|| now.plus(UNUSED_FILE_KEPT));
        let update = sql!(
            workspace,
            "UPDATE files SET kept_until = $3
             WHERE workspace_id = $1 AND id = $2 AND (kept_until IS NULL OR kept_until <= $4)",
            &id,
            kept_until,
            now
        );
        tx.execute(update).await?;
        remove_if_unused(tx, workspace, &id).await?;
    }
    Ok(())
}

async fn remove_if_unused(tx: &Tx, workspace: &WorkspaceId, id: &FileId) -> Result<()> {
    let delete_file = sql!(
        workspace,
        "DELETE FROM files WHERE workspace_id = $1 AND id = $2 AND kept_until IS NULL
           AND NOT EXISTS (SELECT 1 FROM file_uses WHERE workspace_id = $1 AND file_id = $2)
         RETURNING sha256",
        id
    );
    let Some(sha256) = tx.first::<String>(delete_file).await? else { return Ok(()) };
    let delete_bytes = sql!(
        workspace,
        "DELETE FROM file_parts WHERE workspace_id = $1 AND sha256 = $2
           AND NOT EXISTS (SELECT 1 FROM files WHERE workspace_id = $1 AND sha256 = $2)",
        sha256
    );
    tx.execute(delete_bytes).await?;
    tx.scrub_afterwards();
    Ok(())
}

/// The files that a later run will be given: by the defaults of a workflow or its draft, a schedule, a persistent key
/// or an event.
async fn awaiting_a_run(tx: &Tx, workspace: &WorkspaceId) -> Result<HashSet<FileId>> {
    let select = sql!(
        workspace,
        r#"SELECT document FROM definitions
           WHERE workspace_id = $1 AND kind = 'workflow' AND is_current = 1 AND document LIKE '%"file_%'
           UNION ALL SELECT document FROM workflow_drafts f CROSS JOIN definitions d
           WHERE f.workspace_id = $1 AND d.workspace_id = $1 AND kind = 'workflow' AND id = workflow_id
             AND version = draft_version AND document LIKE '%"file_%'
           UNION ALL SELECT settings FROM schedules WHERE workspace_id = $1 AND settings LIKE '%"file_%'
           UNION ALL SELECT value FROM persistent_values WHERE workspace_id = $1 AND value LIKE '%"file_%'
           UNION ALL SELECT data FROM events WHERE workspace_id = $1 AND data LIKE '%"file_%'"#
    );
    let texts: Vec<String> = tx.all(select).await?;
    Ok(texts.iter().flat_map(|text| ids_in(text)).collect())
}
