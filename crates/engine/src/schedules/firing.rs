//! A schedule's time has come. One commit starts the run, records it and sets the next time, so it fires once.

use std::sync::Arc;
use std::time::Duration;

use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, Caller, Workspace, workspaces};
use synapse_base::words::shorten;
use synapse_base::{Code, Error, Result, Timestamp};
use synapse_memory::Ids;
use synapse_store::jobs::{Job, Then};
use synapse_store::{Json, Tx, WorkspaceId, sql};
use synapse_tasks::retry_transient;

use super::{Firing, Missed, Outcome, QUEUE, Schedule, Target};
use crate::Engine;
use crate::chats::NewTurn;
use crate::runs::{NewRun, RunView, hold_if_fired_before};

const FIRING_AT_ONCE: usize = 32;
const KEPT_FIRINGS: usize = 10;
/// A firing that is later than this was missed.
const ON_TIME: Duration = Duration::from_secs(60);

pub(crate) fn start_firing(engine: &Arc<Engine>) {
    let shared = engine.clone();
    let perform = move |job| {
        let engine = shared.clone();
        async move { retry_transient(|| fire(&engine, &job, None)).await }
    };
    let shared = engine.clone();
    QUEUE.start(&engine.node, FIRING_AT_ONCE, perform, move |job, reason| give_up(shared.clone(), job, reason));
}

/// This firing is skipped, and the next time stands. A schedule that cannot even record that is turned off.
async fn give_up(engine: Arc<Engine>, job: Job, reason: String) -> Result<()> {
    let Err(error) = retry_transient(|| fire(&engine, &job, Some(&reason))).await else { return Ok(()) };
    tracing::error!(schedule_id = job.subject, "a schedule is turned off: {error}");
    let firing = Firing { due_at: Timestamp::now(), outcome: Outcome::Skipped(format!("It was turned off. {reason}")) };
    let turn_off = sql!(
        job.workspace,
        "UPDATE schedules SET next_run_at = NULL, revision = revision + 1, firings = $3 WHERE workspace_id = $1 AND id = $2",
        &job.subject,
        Json([firing]),
    );
    job.fenced(&engine.store, Then::Finish, |tx| async move { tx.execute(turn_off).await }).await.map(drop)
}

/// With a `reason_to_skip`, no run is started.
async fn fire(engine: &Engine, job: &Job, reason_to_skip: Option<&str>) -> Result<()> {
    let workspace = workspaces::get(&engine.store, &job.workspace).await?;
    let schedule = super::find(&engine.store, &workspace.id, &job.subject).await?;
    let Some((due_at, mut schedule)) = schedule.and_then(|schedule| Some((schedule.next_run_at?, schedule))) else {
        // It was deleted or turned off meanwhile.
        return job.discard(&engine.store).await;
    };
    let (settings, now) = (&schedule.settings.0, Timestamp::now());
    let is_missed = settings.missed_run_policy == Missed::Skip && due_at.time_until(now) > ON_TIME;
    // After a skip, a time that has only just passed is still on time.
    let handled_up_to = if is_missed { now.minus(ON_TIME) } else { now };
    let next = settings.timing.after(due_at, handled_up_to);
    let run = match &next {
        Err(error) => Ok(Err(format!("It was turned off. {error}"))),
        Ok(_) if let Some(reason) = reason_to_skip => Ok(Err(reason.into())),
        Ok(_) if is_missed => Ok(Err("The server was not running then, and `missed_run_policy` is skip.".into())),
        Ok(_) => {
            prepare(
                engine,
                &workspace,
                &schedule,
                &Actor { id: schedule.actor_id.clone(), name: schedule.actor_name.clone() },
            )
            .await
        }
    };
    let run = match run {
        Err(error) if error.code.is_transient() || error.code == Code::Internal => return Err(error),
        // A refusal, such as for lack of credits, would only be repeated.
        prepared => prepared.unwrap_or_else(|error| Err(error.message)),
    };
    schedule.next_run_at = next.ok();
    let job = job.clone();
    let commit = engine.store.write(move |tx| async move {
        workspaces::lock(&tx, &workspace.id).await?;
        if !job.finish(&tx).await? {
            return Ok(());
        }
        schedule.record_firing(&tx, &workspace.id, due_at, run).await.map(drop)
    });
    commit.await
}

impl Engine {
    /// A firing beside the schedule's times, which stay as they are.
    pub async fn fire_now(&self, caller: &Caller, schedule: Schedule) -> Result<RunView> {
        let workspace = &caller.workspace;
        let mut run = prepare(self, workspace, &schedule, &caller.actor)
            .await?
            .map_err(|why| Error::new(Code::WrongStatus, why))?;
        run.meter = Meter::of_starts(workspace, || caller.sender());
        let workspace = workspace.id.clone();
        let commit = self.store.write(move |tx| async move {
            workspaces::lock(&tx, &workspace).await?;
            schedule.record_firing(&tx, &workspace, Timestamp::now(), Ok(run)).await
        });
        commit.await?.ok_or_else(|| Error::internal("A firing with a run has none."))
    }
}

impl Schedule {
    async fn record_firing(
        mut self,
        tx: &Tx,
        workspace: &WorkspaceId,
        due_at: Timestamp,
        run: Result<NewRun, String>,
    ) -> Result<Option<RunView>> {
        let (outcome, started) = match run {
            Ok(run) => {
                let run = run.save(tx).await?;
                hold_if_fired_before(tx, workspace, &self.id, &run.head.id, due_at).await?;
                (Outcome::RunId(self.last_run_id.insert(run.head.id.clone()).clone()), Some(run))
            }
            Err(why) => (Outcome::Skipped(shorten(&why, 500)), None),
        };
        self.firings.0.insert(0, Firing { due_at, outcome });
        self.firings.0.truncate(KEPT_FIRINGS);
        self.save(tx, workspace).await.map(|()| started)
    }
}

/// The run to start, or why there is none.
async fn prepare(
    engine: &Engine,
    workspace: &Workspace,
    schedule: &Schedule,
    by: &Actor,
) -> Result<Result<NewRun, String>> {
    let settings = &schedule.settings.0;
    if let Some(last) = &schedule.last_run_id {
        match engine.run(&workspace.id, last).await.map(|run| run.head.status.0) {
            Ok(status) if !status.is_over() => {
                return Ok(Err(format!("Its last run, {last}, is still {}. Answer or cancel that.", status.name())));
            }
            // Retention may have removed it.
            Err(error) if error.code != Code::NotFound => return Err(error),
            _ => {}
        }
    }
    let actor = Actor { id: by.id.clone(), name: format!("{} (schedule {})", by.name, schedule.name) };
    let run = match schedule.target(&engine.store, &workspace.id).await? {
        Target::Workflow(workflow) => {
            let subject = engine.subject(workspace, &workflow).await?;
            engine.new_run(workspace, &actor, subject, (&settings.prompt, settings.inputs.clone()), &None).await
        }
        Target::Agent(agent) => {
            engine
                .new_chat_run(workspace, &actor, &agent, NewTurn::first(None, Ids::default(), settings.prompt.clone()))
                .await
        }
    };
    let mut run = run?;
    run.is_scheduled = true;
    Ok(Ok(run))
}
