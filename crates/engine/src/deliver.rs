//! Brings an event to a stored run: load the run, apply the event, and commit under a check of the run's revision.

use synapse_accounts::Workspace;
use synapse_base::ids::RunId;
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_store::WorkspaceId;
use synapse_workflow::CALLER_MODEL;
use synapse_workflow::machine::{Context, Event, Status};

use crate::cause::Cause;
use crate::commit::{Commit, Committed};
use crate::engine::Engine;
use crate::extensions::ExtraWrite;
use crate::live::LiveRun;
use crate::load::{Loaded, changed_meanwhile, load};
use crate::runs;
use crate::transition::Transition;

pub(crate) async fn deliver(
    engine: &Engine,
    workspace: &Workspace,
    run_id: &RunId,
    event: Event,
    cause: Cause,
) -> Result<()> {
    let _lock = engine.live.lock(run_id).await;
    loop {
        match try_deliver(engine, workspace, run_id, event.clone(), cause.clone()).await {
            // Another node brought the run an event too.
            Err(error) if error.code == Code::VersionConflict || error.is_deadlock => {}
            Err(error) if error.code == Code::NotFound && !matches!(cause, Cause::Caller(_)) => {
                return Box::pin(end_job_of_erased_run(engine, &workspace.id, run_id, cause, error)).await;
            }
            delivered => return delivered,
        }
    }
}

async fn try_deliver(engine: &Engine, workspace: &Workspace, run_id: &RunId, event: Event, cause: Cause) -> Result<()> {
    let cached = engine.live.take(&workspace.id, run_id);
    let may_be_stale = cached.is_some();
    let mut live = match cached {
        Some(live) => live,
        None => match load_for(engine, &workspace.id, run_id, &event, &cause).await? {
            Some(live) => live,
            None => return Ok(()),
        },
    };

    let status_before = live.run.status();
    let answered = if let Event::Answered { ticket, .. } = event { Some(ticket) } else { None };
    let transition = match Transition::apply(&mut live, event, workspace, &engine.definitions.models).await {
        // Another node may have moved the run, so only the stored one can refuse an event.
        Err(_) if may_be_stale => return Err(changed_meanwhile()),
        transition => transition?,
    };

    let extra = write_for_completed_turn(engine, workspace, &live, status_before, &transition).await?;
    let mut commit = Commit::new(workspace, &live, status_before, transition, cause);
    commit.answered = answered;
    commit.extra = extra;
    if engine.store.write(|tx| commit.save(tx)).await? == Committed::Working {
        engine.live.keep(&workspace.id, live);
    }
    Ok(())
}

/// Loads the run that is to take `event`. Returns `None` if the event is of no use to it.
async fn load_for(
    engine: &Engine,
    workspace: &WorkspaceId,
    run_id: &RunId,
    event: &Event,
    cause: &Cause,
) -> Result<Option<Box<LiveRun>>> {
    let Loaded { mut live, was_given_up } = load(engine, workspace, run_id).await?;
    if was_given_up {
        match (event, cause) {
            // The run's jobs are gone, so the commit drops what one of them brings.
            (Event::Retry, _) | (_, Cause::Job { .. }) => abandon_what_was_under_way(&mut live)?,
            (_, Cause::DroppedJob) => return Ok(None),
            (_, Cause::Caller(_)) => refuse!(WrongStatus, "The run has failed. retry_run resumes it."),
        }
    }
    Ok(Some(live))
}

/// The effects are not needed, because the commit that gave the run up has ended its jobs and its questions.
fn abandon_what_was_under_way(live: &mut LiveRun) -> Result<()> {
    let context = Context {
        programs: &live.pinned.programs,
        resources: &live.pinned.resources,
        default_model: CALLER_MODEL,
        now: Timestamp::now(),
    };
    live.run.apply(Event::Cancel, context)?;
    Ok(())
}

async fn write_for_completed_turn(
    engine: &Engine,
    workspace: &Workspace,
    live: &LiveRun,
    status_before: Status,
    transition: &Transition,
) -> Result<Option<ExtraWrite>> {
    match &transition.summary.response {
        Some(response) if live.kind.is_a_turn() && !status_before.is_over() => {
            engine.extensions.chats.on_completion(workspace, &live.id, response).await
        }
        _ => Ok(None),
    }
}

/// If the run is still there, then what is `missing` is something that it needs, and that is a fault.
async fn end_job_of_erased_run(
    engine: &Engine,
    workspace: &WorkspaceId,
    run_id: &RunId,
    cause: Cause,
    missing: Error,
) -> Result<()> {
    if runs::find_head(&engine.store, workspace, run_id).await?.is_some() {
        return Err(Error::internal(missing));
    }
    let Cause::Job { job, charge } = cause else { return Ok(()) };
    if let Some(charge) = charge {
        charge.save_alone(&engine.store, workspace).await?;
    }
    job.discard(&engine.store).await
}
