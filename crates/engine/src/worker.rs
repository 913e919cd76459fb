//! Claims the jobs of runs, makes their calls, and hands each result back to its run.

use std::sync::Arc;

use synapse_accounts::workspaces;
use synapse_base::{Code, Error, Result};
use synapse_store::jobs::Job;
use synapse_store::{Listener, Store, tables};
use synapse_tasks::retry_transient;
use synapse_telemetry::run_span;
use synapse_workflow::machine::Event;
use tracing::Instrument;

use crate::calls::{self, Attempt, CallResult};
use crate::cause::Cause;
use crate::deliver::deliver;
use crate::engine::Engine;
use crate::give_up::{fail_at_step, fail_in_row};
use crate::queues::{self, WORK, Work};
use crate::{timers, topics};

/// This is high because most jobs only wait for a provider.
const JOBS_AT_ONCE: usize = 2_048;

/// Works until the node stops. Returns how many jobs were waiting.
pub async fn start_working(engine: &Arc<Engine>) -> Result<i64> {
    let (waiting, _) = WORK.waiting(&engine.store).await?;
    let for_performing = engine.clone();
    let for_giving_up = engine.clone();
    WORK.start(
        &engine.node,
        JOBS_AT_ONCE,
        move |job| {
            let span = run_span!(ERROR, "step", &job.subject);
            perform(for_performing.clone(), job).instrument(span)
        },
        move |job, reason| give_up(for_giving_up.clone(), job, reason),
    );
    timers::start_firing(engine);
    Ok(waiting)
}

async fn perform(engine: Arc<Engine>, mut job: Job) -> Result<()> {
    let store = &engine.store;
    let run_id = queues::run_of(&job);
    let mut cancelled = store.listen(&topics::cancelled(&run_id));
    let workspace = match retry_transient(|| workspaces::get(store, &job.workspace)).await {
        // The run was being saved while its workspace was being deleted.
        Err(error) if error.code == Code::NotFound => {
            return store.write(|tx| async move { tables::purge(&tx, &job.workspace).await }).await;
        }
        workspace => workspace?,
    };
    // The payload may be large, and is not kept while the call is made.
    let work = serde_json::from_str(&std::mem::take(&mut job.payload)).map_err(Error::internal)?;
    let CallResult { event, charge } = match work {
        Work::Continue => CallResult::free(Event::Continue),
        Work::Call(ticket, call) => {
            let attempt = Attempt { engine: &engine, workspace: &workspace, job: &job, run_id: &run_id, ticket };
            match calls::make(attempt, call, until_dropped(store, &job, &mut cancelled)).await? {
                Some(result) => result,
                None => return Ok(()),
            }
        }
    };
    let deliver_result = || deliver(&engine, &workspace, &run_id, event.clone(), Cause::job(&job, charge.clone()));
    let delivered = job.keep_trying(store, deliver_result).await;
    if delivered.is_err()
        && let Some(charge) = &charge
    {
        Box::pin(charge.save_alone(store, &workspace.id)).await?;
    }
    delivered
}

/// Returns once the job is no longer this attempt's, as after a cancel.
async fn until_dropped(store: &Store, job: &Job, cancelled: &mut Listener) {
    loop {
        cancelled.woken().await;
        if Box::pin(job.is_current(store)).await == Ok(false) {
            return;
        }
    }
}

async fn give_up(engine: Arc<Engine>, job: Job, reason: String) -> Result<()> {
    match serde_json::from_str(&job.payload) {
        Ok(Work::Call(ticket, _)) => fail_at_step(&engine, &job, ticket, &reason).await,
        Ok(Work::Continue) | Err(_) => fail_in_row(&engine.store, &job, &reason).await,
    }
}
