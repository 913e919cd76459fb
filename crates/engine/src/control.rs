//! Cancelling a run, and retrying it.

use synapse_accounts::{Caller, credits};
use synapse_base::ids::RunId;
use synapse_base::{Code, Result, refuse};
use synapse_definitions::workflows;
use synapse_store::jobs;
use synapse_workflow::machine::{Call, Event};

use crate::cause::{CallerAction, Cause};
use crate::deliver::deliver;
use crate::engine::Engine;
use crate::queues::Work;
use crate::runs::RunHead;

/// After so many tries, a cancel takes every write of the run for one that may have left.
const CAREFUL_CANCELS: usize = 5;

/// A write that only waits for its turn has not left, so nobody needs to be asked about it after a retry.
pub async fn cancel(engine: &Engine, caller: &Caller, run_id: &RunId) -> Result<()> {
    let workspace = &caller.workspace;
    let new_action = || CallerAction::new(caller, "cancel_run", run_id);
    for _ in 0..CAREFUL_CANCELS {
        let mut action = new_action();
        let mut unsent = Vec::new();
        for job in jobs::unbegun_of(&engine.store, &workspace.id, run_id).await? {
            if let Ok(Work::Call(ticket, Call::Tool(call))) = serde_json::from_str(&job.payload)
                && !call.is_repeat
            {
                unsent.push(ticket);
                action.unbegun_jobs.push(job.id);
            }
        }
        if unsent.is_empty() {
            break;
        }
        match deliver(engine, workspace, run_id, Event::CancelBeforeSending(unsent), Cause::Caller(action)).await {
            Err(error) if error.code == Code::WrongStatus => {}
            cancelled => return cancelled,
        }
    }
    deliver(engine, workspace, run_id, Event::Cancel, Cause::Caller(new_action())).await
}

pub async fn retry(engine: &Engine, caller: &Caller, run: &RunHead) -> Result<()> {
    let workspace = &caller.workspace;
    if run.kind.is_a_turn() {
        engine.extensions.chats.ensure_may_retry(&workspace.id, run).await?;
    } else if workflows::find(&engine.store, &workspace.id, &run.definition_id).await?.is_none() {
        refuse!(NotRunnable, "This run's workflow was deleted, so the run cannot be retried.");
    }
    credits::ensure_some_left(&engine.store, workspace).await?;
    let action = CallerAction::new(caller, "retry_run", &run.id);
    deliver(engine, workspace, &run.id, Event::Retry, Cause::Caller(action)).await
}
