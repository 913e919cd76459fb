//! Brings an event to a stored run: load the run, apply the event, and commit under a check of the run's revision.

use futures::FutureExt;
use futures::future::{BoxFuture, FusedFuture};
use synapse_accounts::Workspace;
use synapse_base::ids::RunId;
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_store::WorkspaceId;
use synapse_workflow::CALLER_MODEL;
use synapse_workflow::machine::{Event, Status};
use synapse_workflow::replay::Journal;

use crate::cause::{Cause, EndedJob};
use crate::commit::{Commit, Committed};
use crate::engine::Engine;
use crate::extensions::ExtraWrite;
use crate::given_files::GivenFiles;
use crate::live::{InUse, LiveRun};
use crate::load::{Loaded, changed_meanwhile, load};
use crate::mailbox::Letter;
use crate::runs;
use crate::transition::Transition;

pub(crate) fn deliver<'a>(
    engine: &'a Engine,
    workspace: &'a Workspace,
    run_id: &'a RunId,
    event: Event,
    cause: Cause,
) -> BoxFuture<'a, Result<()>> {
    Box::pin(async move {
        let mailbox = engine.mailboxes.open(run_id);
        let _lock = mailbox.lock().await;
        deliver_under_lock(engine, workspace, run_id, &[event], &cause).await
    })
}

/// Delivers a job's result, in one commit with the other results that wait for the same run.
pub(crate) async fn deliver_result(
    engine: &Engine,
    workspace: &Workspace,
    run_id: &RunId,
    event: Event,
    job: EndedJob,
) -> Result<()> {
    let mailbox = engine.mailboxes.open(run_id);
    let _lock = match mailbox.try_lock() {
        Some(lock) => lock,
        None => {
            let mut delivered = mailbox.post(event.clone(), job.clone()).fuse();
            let lock = tokio::select! {
                biased;
                Ok(()) = &mut delivered => return Ok(()),
                lock = mailbox.lock() => lock,
            };
            if !delivered.is_terminated() {
                Box::pin(deliver_letters(engine, workspace, run_id, mailbox.take_letters())).await;
            }
            if delivered.now_or_never() == Some(Ok(())) {
                return Ok(());
            }
            lock
        }
    };
    deliver_under_lock(engine, workspace, run_id, &[event], &Cause::Jobs(vec![job])).await
}

/// If the commit fails, each job then tries alone, so that one result's error is not another's.
async fn deliver_letters(engine: &Engine, workspace: &Workspace, run_id: &RunId, letters: Vec<Letter>) {
    let mut events = Vec::new();
    let mut jobs = Vec::new();
    let mut senders = Vec::new();
    for Letter { event, job, delivered } in letters {
        events.push(event);
        jobs.push(job);
        senders.push(delivered);
    }
    if !events.is_empty() && deliver_under_lock(engine, workspace, run_id, &events, &Cause::Jobs(jobs)).await.is_ok() {
        for delivered in senders {
            _ = delivered.send(());
        }
    }
}

async fn deliver_under_lock(
    engine: &Engine,
    workspace: &Workspace,
    run_id: &RunId,
    events: &[Event],
    cause: &Cause,
) -> Result<()> {
    loop {
        match try_deliver(engine, workspace, run_id, events.to_vec(), cause.clone()).await {
            // Another node brought the run an event too.
            Err(error) if error.code == Code::VersionConflict || error.is_deadlock => {}
            Err(error) if error.code == Code::NotFound && !matches!(cause, Cause::Caller(_)) => {
                return Box::pin(end_jobs_of_erased_run(engine, &workspace.id, run_id, cause, error)).await;
            }
            delivered => return delivered,
        }
    }
}

async fn try_deliver(
    engine: &Engine,
    workspace: &Workspace,
    run_id: &RunId,
    mut events: Vec<Event>,
    cause: Cause,
) -> Result<()> {
    let cached = engine.live.take(&workspace.id, run_id).await;
    let may_be_stale = cached.is_some();
    let InUse { mut live, _room } = match cached {
        Some(in_use) => in_use,
        None => match Box::pin(load_for(engine, &workspace.id, run_id, &events, &cause)).await? {
            Some(in_use) => in_use,
            None => return Ok(()),
        },
    };

    let status_before = live.run.status();
    let answered = if let [Event::Answered { ticket, .. }] = events[..] { Some(ticket) } else { None };
    let journal = live.kind.keeps_a_journal().then(Journal::default);
    let mut extra = None;
    if let Cause::Caller(action) = &cause
        && let Some(request) = &action.repair
    {
        let (repair, new_pins) = Box::pin(request.take_up(engine, &action.caller, &mut live)).await?;
        events = vec![repair];
        extra = new_pins;
    }
    let mut files = GivenFiles::in_events(&events, &cause);
    if matches!(events[..], [Event::Repair(_)]) {
        files.add_those_of(&live.pinned.programs);
    }
    let transition = match Transition::apply(engine, workspace, &mut live, events, journal).await {
        // Another node may have moved the run, so only the stored one can refuse an event.
        Err(_) if may_be_stale => return Err(changed_meanwhile()),
        transition => transition?,
    };

    let extra = extra.or(write_for_completed_turn(engine, workspace, &live, status_before, &transition).await?);
    let mut commit = Commit::new(workspace, &mut live, status_before, transition, cause);
    commit.answered = answered;
    commit.extra = extra;
    commit.files = files;
    let committed = engine.store.write(|tx| commit.save(tx)).await?;
    if committed == Committed::Working || (committed == Committed::Idle && live.run.is_in_a_long_loop()) {
        engine.live.keep(&workspace.id, live);
    }
    Ok(())
}

/// Loads the run that is to take `events`. Returns `None` if they are of no use to it.
async fn load_for<'e>(
    engine: &'e Engine,
    workspace: &WorkspaceId,
    run_id: &RunId,
    events: &[Event],
    cause: &Cause,
) -> Result<Option<InUse<'e>>> {
    let Loaded { mut run, was_given_up } = load(engine, workspace, run_id).await?;
    if was_given_up {
        match (events, cause) {
            // The run's jobs are gone, so the commit drops what one of them brings.
            ([Event::Retry], _) | (_, Cause::Jobs(_)) => abandon_what_was_under_way(&mut run.live)?,
            (_, Cause::DroppedJob) => return Ok(None),
            (_, Cause::Caller(_)) => refuse!(WrongStatus => RetryRun, "The run has failed."),
        }
    }
    Ok(Some(run))
}

/// The effects are not needed, because the commit that gave the run up has ended its jobs and its questions.
fn abandon_what_was_under_way(live: &mut LiveRun) -> Result<()> {
    live.run.apply(Event::Cancel, live.pinned.context(CALLER_MODEL, Timestamp::now()))?;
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
async fn end_jobs_of_erased_run(
    engine: &Engine,
    workspace: &WorkspaceId,
    run_id: &RunId,
    cause: &Cause,
    missing: Error,
) -> Result<()> {
    if runs::find_head(&engine.store, workspace, run_id).await?.is_some() {
        return Err(Error::internal(missing));
    }
    let Cause::Jobs(ended) = cause else { return Ok(()) };
    for EndedJob { job, charge } in ended {
        if let Some(charge) = charge {
            charge.save_alone(&engine.store, workspace).await?;
        }
        job.discard(&engine.store).await?;
    }
    Ok(())
}
