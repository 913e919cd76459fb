//! Brings an event to a stored run: load, apply, and commit under a check of the run's revision.

use std::hash::{BuildHasher, RandomState};

use serde_json::{Value, json};
use synapse_accounts::credits::{self, Charge};
use synapse_accounts::meters::Meter;
use synapse_accounts::{Caller, Workspace, audit, workspaces};
use synapse_base::json::{self, Object};
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_store::jobs::{self, Job};
use synapse_store::{Json, Tx, WorkspaceId, is_deadlock, row, sql};
use synapse_workflow::CALLER_MODEL;
use synapse_workflow::machine::{Context, Event, Row, Run, Status};
use tokio::sync::{Mutex, MutexGuard};

use super::commit::{Commit, close_question};
use super::read::{StatusColumn, no_such_run};
use super::{cancel_topic, places, progress_topic, repeats, report, settled_topic};
use crate::Engine;
use crate::cache::Cache;
use crate::pins::{Pinned, Pins};
use crate::{assistant, chats, workflows};

const TURN_LOCKS: usize = 1024;

pub(super) struct LiveRun {
    pub(super) id: String,
    pub(super) run: Run,
    pub(super) pinned: Pinned,
    pub(super) revision: u32,
    pub(super) history_length: u32,
}

pub(crate) struct LiveRuns {
    /// Events for one run take turns. The revision check would keep them apart too, but by wasting work.
    turns: Vec<Mutex<()>>,
    hasher: RandomState,
    /// Runs between two calls, so that a step does not read the whole state back. An idle run is never here.
    working: Cache<(WorkspaceId, String), LiveRun, 256>,
}

impl Default for LiveRuns {
    fn default() -> Self {
        let turns = std::iter::repeat_with(Mutex::default).take(TURN_LOCKS).collect();
        Self { turns, hasher: RandomState::new(), working: Cache::default() }
    }
}

impl LiveRuns {
    async fn turn(&self, run_id: &str) -> MutexGuard<'_, ()> {
        self.turns[self.hasher.hash_one(run_id) as usize % TURN_LOCKS].lock().await
    }
}

#[derive(Clone)]
pub(crate) enum Cause {
    /// The job ends in the same commit, and its model call is paid for. If the job is no longer this attempt's,
    /// the event is dropped and the charge stands.
    Job(Box<Job>, Option<Charge>),
    /// A job that is gone reports what it had spent.
    DroppedJob,
    Caller(Box<Act>),
}

/// What someone did to a run, as the audit log has it.
#[derive(Clone)]
pub(crate) struct Act {
    pub(super) by: Caller,
    pub(super) action: &'static str,
    pub(super) target: Value,
    /// For an answer that is a yes.
    pub(super) yes_digest: Option<String>,
}

impl Act {
    pub(super) fn new(by: &Caller, action: &'static str, run_id: &str) -> Box<Self> {
        Box::new(Self { by: by.clone(), action, target: json!({"type": "run", "id": run_id}), yes_digest: None })
    }

    async fn record(mut self, tx: &Tx, is_a_start: bool, approved: Option<bool>) -> Result<()> {
        if let Some(meter) = Meter::of_starts(&self.by.workspace, || self.by.sender()).filter(|_| is_a_start) {
            meter.count(tx).await?;
        }
        // A chat with the assistant is its person's own. What comes of it is audited as any build is.
        if self.target["id"].as_str().is_some_and(assistant::owns) {
            return Ok(());
        }
        if let Some(approved) = approved {
            self.target["approved"] = approved.into();
        }
        audit::record(tx, &self.by.workspace.id, &self.by, self.action, self.target).await
    }
}

impl Engine {
    pub async fn cancel(&self, caller: &Caller, run_id: &str) -> Result<()> {
        self.deliver(&caller.workspace, run_id, Event::Cancel, Cause::Caller(Act::new(caller, "cancel_run", run_id)))
            .await
    }

    pub async fn retry(&self, caller: &Caller, run_id: &str) -> Result<()> {
        let (workspace, head) = (&caller.workspace.id, self.run(&caller.workspace.id, run_id).await?.head);
        if let Some(session_id) = &head.session_id {
            chats::check_retry(&self.store, workspace, session_id, &head).await?;
        } else if workflows::find(&self.store, workspace, &head.workflow_id).await?.is_none() {
            refuse!(NotRunnable, "This run's workflow was deleted, so the run cannot be taken up again.");
        }
        credits::ensure_some_left(&self.store, &caller.workspace).await?;
        self.deliver(&caller.workspace, run_id, Event::Retry, Cause::Caller(Act::new(caller, "retry_run", run_id)))
            .await
    }

    /// `None` if the run has failed and its state cannot be read. Its failure must still be shown.
    pub async fn state(&self, workspace: &WorkspaceId, run_id: &str) -> Result<Option<Object>> {
        let _turn = self.live.turn(run_id).await;
        loop {
            match self.load(workspace, run_id).await {
                Err(error) if error.code == Code::VersionConflict => {}
                Err(error) if !error.code.is_transient() => {
                    let has_failed = self.run(workspace, run_id).await?.head.status.0 == Status::Failed;
                    return if has_failed { Ok(None) } else { Err(error) };
                }
                loaded => return Ok(Some(loaded?.0.run.state())),
            }
        }
    }

    pub(crate) async fn deliver(&self, workspace: &Workspace, run_id: &str, event: Event, cause: Cause) -> Result<()> {
        let _turn = self.live.turn(run_id).await;
        loop {
            match self.try_deliver(workspace, run_id, event.clone(), cause.clone()).await {
                // Another node brought the run an event too.
                Err(error) if error.code == Code::VersionConflict || is_deadlock(&error) => {}
                Err(error) if error.code == Code::NotFound && !matches!(cause, Cause::Caller(_)) => {
                    return Box::pin(self.deliver_to_nobody(workspace, run_id, cause, error)).await;
                }
                settled => return settled,
            }
        }
    }

    /// Ends the job of a run that was erased. If the run is there, what is `missing` is something that it needs.
    async fn deliver_to_nobody(&self, workspace: &Workspace, run_id: &str, cause: Cause, missing: Error) -> Result<()> {
        let select = sql!(workspace.id, "SELECT id FROM runs WHERE workspace_id = $1 AND id = $2", run_id);
        if self.store.first::<String>(select).await?.is_some() {
            return Err(Error::internal(missing));
        }
        let Cause::Job(job, charge) = cause else { return Ok(()) };
        if let Some(charge) = charge {
            charge.save_alone(&self.store, &workspace.id).await?;
        }
        job.discard(&self.store).await
    }

    async fn try_deliver(&self, workspace: &Workspace, run_id: &str, event: Event, cause: Cause) -> Result<()> {
        let key = (workspace.id.clone(), run_id.to_owned());
        let cached = self.live.working.take(&key);
        let may_be_stale = cached.is_some();
        let (mut live, status_in_row) = match cached {
            Some(live) => (live, Status::Running),
            None => self.load(&workspace.id, run_id).await?,
        };
        // It was given up, of which its machine knows nothing. Its jobs are gone, so what they bring is dropped below.
        if status_in_row == Status::Failed && !live.run.status().is_over() {
            match (&event, &cause) {
                (Event::Retry, _) | (_, Cause::Job(..)) => live.abandon_what_was_under_way()?,
                (_, Cause::DroppedJob) => return Ok(()),
                (_, Cause::Caller(_)) => refuse!(WrongStatus, "The run has failed. retry_run takes it up again."),
            }
        }
        let was_over = live.run.status().is_over();
        let answered = if let Event::Answered { ticket, .. } = event { Some(ticket) } else { None };
        let now = Timestamp::now();
        // Another node may have moved the run, so only the stored one can refuse.
        let commit = live.advance(event, workspace, &self.models, now).await;
        let commit = commit.map_err(|refusal| if may_be_stale { changed_meanwhile() } else { refusal })?;
        let to_remember = match &commit.summary.response {
            Some(response) if live.pinned.is_chat && !was_over => {
                self.exchange_to_remember(workspace, run_id, response).await?
            }
            _ => None,
        };
        let (is_working, is_limited) = (commit.is_working(), places::are_limited(workspace));
        let (needs_a_place, revision, history_length) =
            (is_working && live.pinned.takes_a_place(), live.revision, live.history_length);
        let ((workspace, run_id), Commit { status, summary, snapshot, appended }) = (key.clone(), commit);
        let summary = json::to_text(&summary);
        let saved = self.store.write(move |tx| async move {
            // The workspace's lock comes before any other, as everywhere.
            if is_limited && !needs_a_place {
                workspaces::lock(&tx, &workspace).await?;
            }
            // Without a plan a charge takes no such lock. It comes last, as all of a workflow's runs add to one row.
            let mut late_charge = None;
            if let Cause::Job(job, charge) = &cause {
                match charge {
                    Some(charge) if charge.is_under_a_plan() => charge.save(&tx, &workspace).await?,
                    _ => late_charge.clone_from(charge),
                }
                if !job.finish(&tx).await? {
                    return save_if_any(&tx, &workspace, late_charge).await.map(|()| false);
                }
            }
            let is_in_line = places::update(&tx, &workspace, &run_id, needs_a_place, is_limited).await?;
            if let Cause::Caller(act) = cause {
                if let Some(ticket) = answered {
                    let answer = Some((&*act.by.actor.id, appended.approved));
                    close_question(&tx, &workspace, &run_id, ticket, answer).await?;
                    if let Some(digest) = &act.yes_digest {
                        repeats::remember_yes(&tx, &workspace, &run_id, ticket, digest).await?;
                    }
                }
                act.record(&tx, status != Status::Cancelled, appended.approved).await?;
            }
            let update = sql!(
                workspace,
                "UPDATE runs SET revision = $3, status = $4, history_length = $5, updated_at = $6,
                                 summary = $7, snapshot = $8
                 WHERE workspace_id = $1 AND id = $2 AND revision = $3 - 1",
                &run_id,
                revision,
                if is_in_line { Status::Queued } else { status }.name(),
                history_length,
                now,
                summary,
                snapshot,
            );
            if tx.execute(update).await? == 0 {
                return Err(changed_meanwhile());
            }
            if status == Status::Cancelled {
                jobs::drop_jobs_of(&tx, &workspace, &run_id).await?;
                tx.wake(&cancel_topic(&run_id));
            }
            if status.is_settled() && !was_over {
                report::settled(&tx, &run_id, status);
            }
            if !is_working {
                tx.wake(settled_topic(&run_id));
            }
            tx.wake(&progress_topic(&run_id));
            if let Some(exchange) = to_remember {
                exchange.save(&tx).await?;
            }
            appended.write(&tx, &workspace, is_in_line).await?;
            save_if_any(&tx, &workspace, late_charge).await.map(|()| !is_in_line)
        });
        if saved.await? && is_working {
            self.live.working.put(key, live);
        }
        Ok(())
    }

    /// With the status that its row has.
    async fn load(&self, workspace: &WorkspaceId, run_id: &str) -> Result<(LiveRun, Status)> {
        row! {
            struct Stored {
                workflow_id: String,
                workflow_version: u32,
                status: StatusColumn,
                revision: u32,
                history_length: u32,
                pins: Json<Pins>,
                snapshot: String,
            }
        }
        let select = sql!(
            workspace,
            "SELECT workflow_id, workflow_version, status, revision, history_length, pins, snapshot FROM runs
             WHERE workspace_id = $1 AND id = $2",
            run_id,
        );
        let stored: Stored = self.store.first(select).await?.ok_or_else(|| no_such_run(run_id))?;
        let values = sql!(
            workspace,
            "SELECT owner, name, value FROM runs r LEFT JOIN run_values v ON v.workspace_id = r.workspace_id AND v.run_id = r.id
             WHERE r.workspace_id = $1 AND r.id = $2 AND r.revision = $3",
            run_id,
            stored.revision,
        );
        let values = self.store.all::<(Option<u32>, Option<String>, Option<String>)>(values).await?;
        if values.is_empty() {
            return Err(changed_meanwhile());
        }
        let rows = values
            .into_iter()
            .filter_map(|(owner, name, value)| Some(Row { owner: owner?, name: name?, value: value? }));
        let pinned = self.pinned(workspace, &stored.workflow_id, stored.workflow_version, &stored.pins.0).await?;
        let live = LiveRun {
            id: run_id.into(),
            run: Run::load(&stored.snapshot, rows.collect(), &pinned.plans)?,
            pinned,
            revision: stored.revision,
            history_length: stored.history_length,
        };
        Ok((live, stored.status.0))
    }
}

impl LiveRun {
    /// The effects are not needed: the commit that gave the run up has ended its jobs and its questions.
    fn abandon_what_was_under_way(&mut self) -> Result<()> {
        let Pinned { plans, roster, .. } = &self.pinned;
        let context = Context { programs: plans, roster, default_model: CALLER_MODEL, now: Timestamp::now() };
        self.run.apply(Event::Cancel, context).map(drop)
    }
}

async fn save_if_any(tx: &Tx, workspace: &WorkspaceId, charge: Option<Charge>) -> Result<()> {
    match charge {
        Some(charge) => charge.save(tx, workspace).await,
        None => Ok(()),
    }
}

fn changed_meanwhile() -> Error {
    Error::new(Code::VersionConflict, "The run changed meanwhile.")
}
