//! Fails a run whose job has had its last attempt, even if the run's saved state cannot be read.

use synapse_accounts::workspaces;
use synapse_base::{Code, Result, Timestamp};
use synapse_store::jobs::{self, Job, catching_panics};
use synapse_store::{Json, Tx, WorkspaceId, sql};
use synapse_tasks::retry_transient;
use synapse_workflow::machine::{Event, Failure, Status, Ticket};

use super::{Cause, Summary, cancel_topic, places, progress_topic, report, settled_topic};
use crate::{Engine, announcements, assistant, timers};

impl Engine {
    /// At the step that holds `ticket`, if the machine can still take an event.
    pub(crate) async fn give_up_on_run(&self, job: &Job, ticket: Option<Ticket>, reason: String) -> Result<()> {
        if let Some(ticket) = ticket {
            let bar = || async {
                let workspace = workspaces::get(&self.store, &job.workspace).await?;
                let event = Event::Blocked(ticket, with_the_next_step(&reason));
                self.deliver(&workspace, &job.subject, event, Cause::Job(job.clone().into(), None)).await
            };
            if catching_panics(retry_transient(bar)).await.is_ok() {
                return Ok(());
            }
        }
        self.fail_in_its_row(job, &job.subject, reason).await
    }

    /// The snapshot stays as it is. A retry first cancels the run that it holds, which leaves each thread at its step and
    /// keeps the marks of the writes that may have left.
    pub(crate) async fn fail_in_its_row(&self, job: &Job, run_id: &str, reason: String) -> Result<()> {
        let (own_job, run_id) = (job.clone(), run_id.to_owned());
        let failed = self.store.write(move |tx| async move {
            workspaces::lock(&tx, &own_job.workspace).await?;
            if own_job.finish(&tx).await? {
                mark_as_failed(&tx, &own_job.workspace, &run_id, with_the_next_step(&reason)).await?;
            }
            Ok(())
        });
        match failed.await {
            Err(deleted) if deleted.code == Code::NotFound => job.discard(&self.store).await,
            failed => failed,
        }
    }
}

fn with_the_next_step(reason: &str) -> String {
    format!("{}. Once that is mended, retry_run takes the run up again.", reason.trim_end_matches('.'))
}

async fn mark_as_failed(tx: &Tx, workspace: &WorkspaceId, run_id: &str, message: String) -> Result<()> {
    let now = Timestamp::now();
    // The new revision refuses the commit of anyone who has the run in hand.
    let update = sql!(
        workspace,
        "UPDATE runs SET status = 'failed', revision = revision + 1, updated_at = $3
         WHERE workspace_id = $1 AND id = $2 AND status IN ('queued', 'running', 'paused') RETURNING summary",
        run_id,
        now,
    );
    let Some(summary) = tx.first::<String>(update).await? else { return Ok(()) };
    let usage = serde_json::from_str::<Summary>(&summary).unwrap_or_default().usage;
    let failure = Failure { step_id: String::new(), step_name: String::new(), workflow: None, message };
    let summary = Json(Summary { failure: Some(failure), usage, ..Summary::default() });
    tx.execute(sql!(workspace, "UPDATE runs SET summary = $3 WHERE workspace_id = $1 AND id = $2", run_id, summary))
        .await?;
    let withdraw = sql!(
        workspace,
        "UPDATE questions SET status = 'withdrawn', closed_at = $3 WHERE workspace_id = $1 AND run_id = $2 AND status = 'open'",
        run_id,
        now,
    );
    tx.execute(withdraw).await?;
    jobs::drop_jobs_of(tx, workspace, run_id).await?;
    timers::stop_all(tx, workspace, run_id).await?;
    places::update(tx, workspace, run_id, false, false).await?;
    if !assistant::owns(run_id) {
        announcements::enqueue(tx, workspace, run_id, None).await?;
    }
    report::settled(tx, run_id, Status::Failed);
    tx.wake(&cancel_topic(run_id));
    tx.wake(settled_topic(run_id));
    tx.wake(&progress_topic(run_id));
    Ok(())
}
