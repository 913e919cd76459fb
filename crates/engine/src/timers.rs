//! The runs' timers. They have a queue of their own, so that slow calls never hold up a deadline.

use std::sync::Arc;

use synapse_accounts::workspaces;
use synapse_base::{Error, Result, Timestamp, json};
use synapse_store::jobs::{self, Job, Queue, patiently};
use synapse_store::{Tx, WorkspaceId};
use synapse_workflow::machine::{Event, Ticket};
use tokio_util::task::TaskTracker;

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

pub(crate) async fn start_firing(engine: &Arc<Engine>, tasks: &TaskTracker) -> Result<()> {
    let shared = engine.clone();
    QUEUE
        .start(&engine.store, FIRING_AT_ONCE, tasks, &engine.stopping, move |job| fire(shared.clone(), job))
        .await
        .map(drop)
}

async fn fire(engine: Arc<Engine>, job: Job) -> Result<()> {
    let (run_id, ticket): (String, Ticket) = serde_json::from_str(&job.payload).map_err(Error::internal)?;
    let workspace = patiently(|| workspaces::get(&engine.store, &job.workspace)).await?;
    patiently(|| engine.deliver(&workspace, &run_id, Event::Due(ticket), Cause::Job(job.clone(), None))).await
}
