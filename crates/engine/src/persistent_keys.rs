//! The stored values of a workflow's persistent keys, and the lock by which its runs use them one after another.
//!
//! The machine decides when to lock, to unlock and to save. All three happen under the lock of the workspace's waits.

use serde_json::Value;
use synapse_base::ids::{RunId, WorkflowId};
use synapse_base::json::Object;
use synapse_base::{Result, Timestamp};
use synapse_definitions::workflows::Workflow;
use synapse_store::jobs::{self, PARKED};
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};
use synapse_workflow::machine::{Event, KeysEffect, NewValue, StoredKey, Ticket};

use crate::engine::Engine;
use crate::load::changed_meanwhile;
use crate::queues::DUE_NOW;
use crate::runs::Summary;
use crate::waits::{self, Wait};

row! {
    pub struct StoredValue {
        pub key: String,
        pub value: Json<Value>,
        pub saved_by: RunId,
        pub saved_at: Timestamp,
    }
}

/// This includes the keys that the workflow no longer lists.
pub async fn list(db: &Db, workspace: &WorkspaceId, workflow_id: &WorkflowId) -> Result<Vec<StoredValue>> {
    let select = sql!(
        workspace,
        "SELECT name, value, run_id, saved_at FROM persistent_values WHERE workspace_id = $1 AND workflow_id = $2
         ORDER BY name",
        workflow_id
    );
    db.all(select).await
}

/// A dry run takes no lock and saves nothing, so it gets the stored values as inputs. Those that were given come first.
pub(crate) async fn add_to_inputs(
    engine: &Engine,
    workspace: &WorkspaceId,
    workflow: &Workflow,
    inputs: &mut Object,
) -> Result<()> {
    let program = engine.definitions.program(workspace, &workflow.id, workflow.version).await?;
    for StoredValue { key, value, .. } in list(&engine.store, workspace, &workflow.id).await? {
        if program.persistent_keys.contains(&key) && inputs.get(&key).is_none_or(Value::is_null) {
            inputs.insert(key, value.0);
        }
    }
    Ok(())
}

/// Deletes the value of `key`, or without a key all the values. Returns the keys that had one.
pub async fn reset(
    tx: &Tx,
    workspace: &WorkspaceId,
    workflow_id: &WorkflowId,
    key: Option<&str>,
) -> Result<Vec<String>> {
    waits::lock(tx, workspace).await?;
    let delete = sql!(
        workspace,
        "DELETE FROM persistent_values WHERE workspace_id = $1 AND workflow_id = $2 AND name = COALESCE($3, name)
         RETURNING name",
        workflow_id,
        key
    );
    let mut keys: Vec<String> = tx.all(delete).await?;
    keys.sort();
    Ok(keys)
}

/// Returns the event that tells a run which is about to complete how its keys are stored now.
pub(crate) async fn check(db: &Db, workspace: &WorkspaceId, workflow_id: &str) -> Result<Event> {
    Ok(Event::KeysChecked(stored_keys(db, workspace, workflow_id).await?))
}

async fn stored_keys(db: &Db, workspace: &WorkspaceId, workflow_id: &str) -> Result<Vec<StoredKey>> {
    let select = sql!(
        workspace,
        "SELECT name, digest, run_id FROM persistent_values WHERE workspace_id = $1 AND workflow_id = $2",
        workflow_id
    );
    let rows = db.all(select).await?;
    Ok(rows.into_iter().map(|(key, digest, saved_by)| StoredKey { key, digest, saved_by }).collect())
}

pub(crate) async fn save_effect(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, effect: KeysEffect) -> Result<()> {
    match effect {
        KeysEffect::Lock { workflow_id, ticket } => {
            lock(tx, workspace, WorkflowId::new(workflow_id), run_id, ticket).await
        }
        KeysEffect::Unlock => unlock(tx, workspace, run_id).await,
        KeysEffect::Save { workflow_id, values } => save(tx, workspace, &workflow_id, run_id, values).await,
    }
}

/// The subject of the job that tells a run that it has the lock.
fn subject_of(run_id: &RunId) -> String {
    format!("{run_id}/keys")
}

async fn lock(tx: &Tx, workspace: &WorkspaceId, workflow_id: WorkflowId, run_id: &RunId, ticket: Ticket) -> Result<()> {
    let insert = sql!(
        workspace,
        "INSERT INTO persistent_key_locks (workspace_id, workflow_id, run_id, position)
         VALUES ($1, $2, $3, (SELECT COALESCE(MAX(position), 0) + 1 FROM persistent_key_locks
                              WHERE workspace_id = $1 AND workflow_id = $2))
         RETURNING position",
        &workflow_id,
        run_id
    );
    let is_alone = tx.one::<i64>(insert).await? == 1;
    let due_at = if is_alone { DUE_NOW } else { PARKED };
    Wait::Keys(ticket, workflow_id).enqueue(tx, workspace, &subject_of(run_id), due_at).await
}

/// Whether the run waits for the lock because another is before it. Every run asks for the lock, and most get it at once.
pub(crate) async fn is_behind_another(
    db: &Db,
    workspace: &WorkspaceId,
    run_id: &RunId,
    summary: &Summary,
) -> Result<bool> {
    if !summary.waits.is_some_and(|waits| waits.is_for_keys) {
        return Ok(false);
    }
    let select = sql!(
        workspace,
        "SELECT 1 FROM persistent_key_locks own CROSS JOIN persistent_key_locks other
         WHERE own.workspace_id = $1 AND own.run_id = $2
           AND other.workspace_id = $1 AND other.workflow_id = own.workflow_id AND other.position < own.position LIMIT 1",
        run_id
    );
    Ok(Box::pin(db.first::<i64>(select)).await?.is_some())
}

/// Takes a run out of the lock's line. If it had the lock, the next run gets it.
pub(crate) async fn unlock(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
    let delete = sql!(
        workspace,
        "DELETE FROM persistent_key_locks WHERE workspace_id = $1 AND run_id = $2 RETURNING workflow_id",
        run_id
    );
    let Some(workflow_id) = tx.first::<WorkflowId>(delete).await? else { return Ok(()) };
    jobs::drop_jobs_of(tx, workspace, &subject_of(run_id)).await?;
    let first = sql!(
        workspace,
        "SELECT run_id FROM persistent_key_locks WHERE workspace_id = $1 AND workflow_id = $2 ORDER BY position LIMIT 1",
        workflow_id
    );
    // If that run had the lock already, it has no job that is parked.
    let Some(first) = tx.first::<RunId>(first).await? else { return Ok(()) };
    waits::make_due(tx, workspace, &[subject_of(&first)]).await
}

/// Refuses if a key has changed since [`check`]. The run then takes its event again, and sees the conflict.
async fn save(
    tx: &Tx,
    workspace: &WorkspaceId,
    workflow_id: &str,
    run_id: &RunId,
    values: Vec<NewValue>,
) -> Result<()> {
    let stored = stored_keys(tx, workspace, workflow_id).await?;
    for NewValue { key, value, digest, replaces } in values {
        if stored.iter().find(|stored| stored.key == key).map(|stored| &stored.digest) != replaces.as_ref() {
            return Err(changed_meanwhile());
        }
        let upsert = sql!(
            workspace,
            "INSERT INTO persistent_values (workspace_id, workflow_id, name, digest, run_id, saved_at, value)
             VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (workspace_id, workflow_id, name) DO UPDATE
             SET digest = excluded.digest, run_id = excluded.run_id, saved_at = excluded.saved_at, value = excluded.value",
            workflow_id,
            key,
            digest,
            run_id,
            Timestamp::now(),
            Json(value),
        );
        tx.execute(upsert).await?;
    }
    Ok(())
}
