//! Fails a run whose job has had its last attempt, even if the run's saved state cannot be read.

use std::sync::Arc;

use synapse_accounts::workspaces;
use synapse_base::ids::RunId;
use synapse_base::words::sentence;
use synapse_base::{Code, Result, Timestamp};
use synapse_store::jobs::{self, Job, Queue, catching_panics};
use synapse_store::{Json, Store, Tx, WorkspaceId, row, sql};
use synapse_tasks::retry_transient;
use synapse_workflow::machine::{Event, Failure, Status, Ticket};

use crate::cause::Cause;
use crate::deliver::deliver;
use crate::engine::Engine;
use crate::queues::{self, Announcement, Audience, Timer};
use crate::runs::{RunKind, Summary};
use crate::{places, questions, report, topics, waits};

/// Works on a queue in which a job that is given up fails its run in its row.
pub(crate) fn start_queue<F>(engine: &Arc<Engine>, queue: Queue, at_once: usize, perform: fn(Arc<Engine>, Job) -> F)
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let for_performing = engine.clone();
    let store = engine.store.clone();
    let give_up = move |job: Job, reason: String| {
        let store = store.clone();
        async move { fail_in_row(&store, &job, &reason).await }
    };
    queue.start(&engine.node, at_once, move |job| perform(for_performing.clone(), job), give_up);
}

/// Fails the run at the step that waits for `ticket`. If the machine cannot take that event, it is failed in its row.
pub(crate) async fn fail_at_step(engine: &Engine, job: &Job, ticket: Ticket, reason: &str) -> Result<()> {
    let block_step = || async {
        let workspace = workspaces::get(&engine.store, &job.workspace).await?;
        let event = Event::Blocked(ticket, with_advice(reason));
        deliver(engine, &workspace, &queues::run_of(job), event, Cause::job(job, None)).await
    };
    if catching_panics(retry_transient(block_step)).await.is_ok() {
        return Ok(());
    }
    fail_in_row(&engine.store, job, reason).await
}

/// The snapshot stays as it is. A retry first cancels the run in that snapshot, which leaves each thread at its step
/// and keeps the marks of the writes that may have been sent.
pub(crate) async fn fail_in_row(store: &Store, job: &Job, reason: &str) -> Result<()> {
    let message = with_advice(reason);
    let own_job = job.clone();
    let commit = store.write(move |tx| async move {
        workspaces::lock(&tx, &own_job.workspace).await?;
        if own_job.finish(&tx).await? {
            mark_as_failed(&tx, &own_job.workspace, &queues::run_of(&own_job), message).await?;
        }
        Ok(())
    });
    match commit.await {
        // The workspace was deleted.
        Err(error) if error.code == Code::NotFound => job.discard(store).await,
        committed => committed,
    }
}

fn with_advice(reason: &str) -> String {
    format!("{} Once that is fixed, a retry resumes the run.", sentence(reason))
}

row! {
    struct FailedRun {
        kind: RunKind,
        /// This is read as text, because it may be what is damaged.
        summary: String,
    }
}

async fn mark_as_failed(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, message: String) -> Result<()> {
    // The new revision refuses the commit of anyone who has loaded the run.
    let update = sql!(
        workspace,
        "UPDATE runs SET status = 'failed', revision = revision + 1, updated_at = $3
         WHERE workspace_id = $1 AND id = $2 AND status IN ('queued', 'running', 'paused') RETURNING kind, summary",
        run_id,
        Timestamp::now(),
    );
    let Some(run) = tx.first::<FailedRun>(update).await? else { return Ok(()) };
    let usage = serde_json::from_str::<Summary>(&run.summary).unwrap_or_default().usage;
    let failure = Failure { message, ..Failure::default() };
    let summary = Json(Summary { failure: Some(failure), usage, ..Summary::default() });
    tx.execute(sql!(workspace, "UPDATE runs SET summary = $3 WHERE workspace_id = $1 AND id = $2", run_id, summary))
        .await?;

    questions::withdraw_all(tx, workspace, run_id).await?;
    jobs::drop_jobs_of(tx, workspace, run_id).await?;
    Timer::stop_all(tx, workspace, run_id).await?;
    places::leave(tx, workspace, run_id).await?;
    waits::stop_all(tx, workspace, run_id).await?;
    if run.kind.is_announced() {
        let audience = Audience::of(&workspaces::get(tx, workspace).await?);
        Announcement::of_failure().enqueue(tx, workspace, run_id, audience).await?;
    }
    report::settled(tx, run_id, Status::Failed);
    topics::wake_all(tx, run_id);
    Ok(())
}
