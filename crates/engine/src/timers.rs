//! The runs' timers. They have a queue of their own, so that slow calls never hold up a deadline.

use std::sync::Arc;

use synapse_accounts::workspaces;
use synapse_base::{Error, Result, Timestamp, json};
use synapse_store::jobs::{self, Job, Queue};
use synapse_store::{Tx, WorkspaceId, sql};
use synapse_tasks::retry_transient;
use synapse_telemetry::run_span;
use synapse_workflow::machine::{Event, Ticket};
use tracing::Instrument;

use crate::Engine;
use crate::runs::Cause;

const QUEUE: Queue = Queue("timer");
const FIRING_AT_ONCE: usize = 128;

fn subject(run_id: &str, ticket: Ticket) -> String {
    format!("{run_id}/{ticket}")
}

pub(crate) async fn set(
    tx: &Tx,
    workspace: &WorkspaceId,
    run_id: &str,
    ticket: Ticket,
    due_at: Timestamp,
) -> Result<()> {
    QUEUE.enqueue_at(tx, workspace, &subject(run_id, ticket), json::to_text(&(run_id, ticket)), due_at).await
}

pub(crate) async fn stop(tx: &Tx, workspace: &WorkspaceId, run_id: &str, ticket: Ticket) -> Result<()> {
    jobs::drop_jobs_of(tx, workspace, &subject(run_id, ticket)).await
}

/// For a run whose tickets are not known. It reads all the workspace's timers.
pub(crate) async fn stop_all(tx: &Tx, workspace: &WorkspaceId, run_id: &str) -> Result<()> {
    let delete = sql!(
        workspace,
        "DELETE FROM jobs WHERE workspace_id = $1 AND class = $2 AND subject LIKE $3",
        QUEUE.0,
        format!("{run_id}/%"),
    );
    tx.execute(delete).await.map(drop)
}

pub(crate) fn start_firing(engine: &Arc<Engine>) {
    let (for_firing, for_giving_up) = (engine.clone(), engine.clone());
    QUEUE.start(
        &engine.node,
        FIRING_AT_ONCE,
        move |job| fire(for_firing.clone(), job),
        move |job, reason| give_up(for_giving_up.clone(), job, reason),
    );
}

async fn give_up(engine: Arc<Engine>, job: Job, reason: String) -> Result<()> {
    let run_id = job.subject.split('/').next().unwrap_or_default();
    engine.fail_in_its_row(&job, run_id, reason).await
}

async fn fire(engine: Arc<Engine>, job: Job) -> Result<()> {
    let (run_id, ticket): (String, Ticket) = serde_json::from_str(&job.payload).map_err(Error::internal)?;
    let workspace = retry_transient(|| workspaces::get(&engine.store, &job.workspace)).await?;
    retry_transient(|| engine.deliver(&workspace, &run_id, Event::Due(ticket), Cause::Job(job.clone().into(), None)))
        .instrument(run_span!(ERROR, "timer", &run_id))
        .await
}
