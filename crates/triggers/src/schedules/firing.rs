//! Fires a schedule whose time has come. One commit starts the run, records it and sets the next time, so each time
//! fires once.

use std::sync::Arc;
use std::time::Duration;

use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, Caller, Workspace, workspaces};
use synapse_base::words::shorten;
use synapse_base::{Code, Result, Timestamp, refuse};
use synapse_definitions::{Runnable, separate_refusal};
use synapse_engine::Engine;
use synapse_engine::places::IfLineIsFull;
use synapse_engine::runs::{self, RunView};
use synapse_engine::start::{NewRun, Subject};
use synapse_store::jobs::{Job, Then};
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};
use synapse_tasks::retry_transient;
use synapse_workflow::machine::Status;

use super::schedule::{self, Firing, Missed, Outcome, Overlap, QUEUE, Schedule};

const FIRING_AT_ONCE: usize = 32;
const KEPT_FIRINGS: usize = 10;
const REASON_CHARS: usize = 500;
/// A firing that is later than this was missed.
const ON_TIME: Duration = Duration::from_secs(60);

/// Works until the node stops.
pub fn start_firing(engine: &Arc<Engine>) {
    let for_firing = engine.clone();
    let for_giving_up = engine.clone();
    QUEUE.start(
        &engine.node,
        FIRING_AT_ONCE,
        move |job| perform(for_firing.clone(), job),
        move |job, reason| give_up(for_giving_up.clone(), job, reason),
    );
}

async fn perform(engine: Arc<Engine>, job: Job) -> Result<()> {
    retry_transient(|| fire(&engine, &job, None)).await
}

/// This firing is skipped, and the next time stands. A schedule that cannot even record that is turned off.
async fn give_up(engine: Arc<Engine>, job: Job, reason: String) -> Result<()> {
    let Err(error) = retry_transient(|| fire(&engine, &job, Some(&reason))).await else { return Ok(()) };
    tracing::error!(schedule_id = job.subject, "a schedule is turned off: {error}");
    let firing = Firing { due_at: Timestamp::now(), outcome: Outcome::Skipped(format!("It was turned off. {reason}")) };
    let turn_off = sql!(
        job.workspace,
        "UPDATE schedules SET next_run_at = NULL, revision = revision + 1, firings = $3
         WHERE workspace_id = $1 AND id = $2",
        &job.subject,
        Json([firing]),
    );
    job.fenced(&engine.store, Then::Finish, |tx| async move { tx.execute(turn_off).await }).await?;
    Ok(())
}

/// With a `reason_to_skip`, no run is started.
async fn fire(engine: &Engine, job: &Job, reason_to_skip: Option<&str>) -> Result<()> {
    let workspace = workspaces::get(&engine.store, &job.workspace).await?;
    let found = schedule::find(&engine.store, &workspace.id, &job.subject).await?;
    let Some(mut schedule @ Schedule { next_run_at: Some(due_at), .. }) = found else {
        // The schedule was deleted or turned off meanwhile.
        return job.discard(&engine.store).await;
    };
    let now = Timestamp::now();
    let settings = &schedule.settings.0;
    let is_missed = settings.missed_run_policy == Missed::Skip && due_at.time_until(now) > ON_TIME;
    // After a skip, a time that has only just passed is still on time.
    let handled_up_to = if is_missed { now.minus(ON_TIME) } else { now };
    let next_time = settings.timing.after(due_at, handled_up_to);

    let run_or_reason = if let Err(error) = &next_time {
        Err(format!("It was turned off. {error}"))
    } else if let Some(reason) = reason_to_skip {
        Err(reason.into())
    } else if is_missed {
        Err("The server was not running then, and `missed_run_policy` is skip.".into())
    } else {
        // A refusal, such as for lack of credits, would only be repeated, so it skips this firing.
        separate_refusal(prepare_run(engine, &workspace, &schedule, &schedule.owner()).await)?
    };

    schedule.next_run_at = next_time.ok();
    let job = job.clone();
    let commit = engine.store.write(move |tx| async move {
        workspaces::lock(&tx, &workspace.id).await?;
        if !job.finish(&tx).await? {
            return Ok(());
        }
        let outcome = match run_or_reason {
            Ok(run) => Outcome::RunId(save_run(&tx, &workspace.id, &schedule, due_at, run).await?.head.id),
            Err(reason) => Outcome::Skipped(shorten(&reason, REASON_CHARS)),
        };
        record(&tx, &workspace.id, schedule, Firing { due_at, outcome }).await
    });
    commit.await
}

/// Fires a schedule outside of its times, which stay as they are.
pub async fn fire_now(engine: &Engine, caller: &Caller, schedule: Schedule) -> Result<RunView> {
    let mut run = prepare_run(engine, &caller.workspace, &schedule, &caller.actor).await?;
    run.meter = Meter::of_starts(&caller.workspace, || caller.sender());
    let workspace = caller.workspace.id.clone();
    let commit = engine.store.write(move |tx| async move {
        workspaces::lock(&tx, &workspace).await?;
        let due_at = Timestamp::now();
        let run = save_run(&tx, &workspace, &schedule, due_at, run).await?;
        record(&tx, &workspace, schedule, Firing { due_at, outcome: Outcome::RunId(run.head.id.clone()) }).await?;
        Ok(run)
    });
    commit.await
}

async fn prepare_run(engine: &Engine, workspace: &Workspace, schedule: &Schedule, by: &Actor) -> Result<NewRun> {
    ensure_last_run_is_out_of_the_way(&engine.store, &workspace.id, schedule).await?;
    let settings = &schedule.settings.0;
    let actor = Actor { id: by.id.clone(), name: format!("{} (schedule {})", by.name, schedule.name) };
    let mut run = match schedule.target(&engine.store, &workspace.id).await? {
        Runnable::Workflow(workflow) => {
            let subject = Subject::workflow(&engine.definitions, workspace, &workflow).await?;
            NewRun::prepare(engine, workspace, &actor, subject, &settings.prompt, settings.inputs.clone()).await?
        }
        Runnable::Agent(agent) => {
            synapse_chats::first_turn(engine, workspace, &actor, &agent, settings.prompt.clone()).await?
        }
    };
    // A schedule has at most one run in line, so it cannot flood the line.
    run.if_line_is_full = IfLineIsFull::JoinAnyway;
    Ok(run)
}

async fn ensure_last_run_is_out_of_the_way(db: &Db, workspace: &WorkspaceId, schedule: &Schedule) -> Result<()> {
    let Some(last) = &schedule.last_run_id else { return Ok(()) };
    let status = match runs::get(db, workspace, last).await {
        // Retention has removed it.
        Err(error) if error.code == Code::NotFound => return Ok(()),
        run => run?.head.status,
    };
    match schedule.settings.0.overlap {
        Overlap::Skip if !status.is_over() => refuse!(
            WrongStatus,
            "Its last run, {last}, is still {}. Answer or cancel that, or set `overlap` to allow.",
            status.name()
        ),
        Overlap::Allow if status == Status::Queued => {
            refuse!(WrongStatus, "Its last run, {last}, is still in line for a place under the workspace's plan.")
        }
        Overlap::Skip | Overlap::Allow => {}
    }
    Ok(())
}

async fn save_run(
    tx: &Tx,
    workspace: &WorkspaceId,
    schedule: &Schedule,
    due_at: Timestamp,
    mut run: NewRun,
) -> Result<RunView> {
    // After a restore, the schedule may have fired for this time already, once the backup had been made.
    if let Some(restored_at) = schedule::restored_at(tx, workspace, &schedule.id).await?
        && restored_at >= due_at
    {
        run.mark_as_restored(restored_at);
    }
    run.save(tx).await
}

async fn record(tx: &Tx, workspace: &WorkspaceId, mut schedule: Schedule, firing: Firing) -> Result<()> {
    if let Outcome::RunId(run_id) = &firing.outcome {
        schedule.last_run_id = Some(run_id.clone());
    }
    schedule.firings.0.insert(0, firing);
    schedule.firings.0.truncate(KEPT_FIRINGS);
    schedule.save(tx, workspace).await
}
