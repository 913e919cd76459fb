//! The jobs of the waits that only a sender or another run can end: for an event, or for persistent keys.
//!
//! Each such wait has a job from its start, which is parked or due at the wait's deadline. Whatever ends the wait makes
//! that job due, in its own commit. The job then brings the result to the run, on any node.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use synapse_accounts::workspaces;
use synapse_base::ids::{RunId, WorkflowId};
use synapse_base::{Error, Result, Timestamp, json};
use synapse_store::jobs::Job;
use synapse_store::{InList, Tx, WorkspaceId};
use synapse_tasks::retry_transient;
use synapse_telemetry::run_span;
use synapse_workflow::machine::{Effect, Event, Ticket};
use tracing::Instrument;

use crate::cause::EndedJob;
use crate::deliver::deliver_result;
use crate::engine::Engine;
use crate::give_up::start_queue;
use crate::queues::{self, WAITS};
use crate::{events, persistent_keys};

const ENDING_AT_ONCE: usize = 64;

static MAKE_DUE: InList =
    InList::new("UPDATE jobs SET due_at = 0 WHERE workspace_id = $1 AND lease IS NULL AND subject");

/// The payload of a job in [`WAITS`].
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Wait {
    Event(Ticket),
    Keys(Ticket, WorkflowId),
}

impl Wait {
    pub(crate) async fn enqueue(
        &self,
        tx: &Tx,
        workspace: &WorkspaceId,
        subject: &str,
        due_at: Timestamp,
    ) -> Result<()> {
        WAITS.enqueue_at(tx, workspace, subject, json::to_text(self), due_at).await
    }
}

/// Makes the jobs with these subjects due now.
pub(crate) async fn make_due(tx: &Tx, workspace: &WorkspaceId, subjects: &[String]) -> Result<()> {
    tx.wake(WAITS.0);
    MAKE_DUE.execute(tx, workspace, subjects).await
}

/// A workspace's events, waits and persistent keys change under this lock. Without it, a wait and its event could be
/// saved at once, and neither would see the other. It is taken after the locks of a workspace, a run or a meter.
pub(crate) async fn lock(tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
    tx.lock(&format!("waits of {workspace}")).await
}

pub(crate) fn needs_the_lock(effect: &Effect) -> bool {
    matches!(effect, Effect::Event(_) | Effect::Keys(_))
}

/// Ends all such waits of a run whose machine cannot say which they are.
pub(crate) async fn stop_all(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
    lock(tx, workspace).await?;
    events::stop_waits_of(tx, workspace, run_id).await?;
    persistent_keys::unlock(tx, workspace, run_id).await
}

pub(crate) fn start_ending(engine: &Arc<Engine>) {
    start_queue(engine, WAITS, ENDING_AT_ONCE, end);
}

async fn end(engine: Arc<Engine>, job: Job) -> Result<()> {
    let wait: Wait = serde_json::from_str(&job.payload).map_err(Error::internal)?;
    let run_id = queues::run_of(&job);
    let store = &engine.store;
    let deliver = || async {
        let workspace = workspaces::get(store, &job.workspace).await?;
        let event = match &wait {
            Wait::Event(ticket) => events::outcome(store, &workspace.id, &run_id, *ticket).await?,
            Wait::Keys(ticket, workflow_id) => {
                let stored = persistent_keys::list(store, &workspace.id, workflow_id).await?;
                Event::KeysLocked(*ticket, stored.into_iter().map(|stored| (stored.key, stored.value.0)).collect())
            }
        };
        deliver_result(&engine, &workspace, &run_id, event, EndedJob { job: job.clone(), charge: None }).await
    };
    retry_transient(deliver).instrument(run_span!(ERROR, "wait", run_id.as_str())).await
}
