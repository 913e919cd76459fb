//! A transition is the machine's work on one event. This module makes one, and saves the rows that it adds.

use std::time::{Duration, Instant};

use synapse_accounts::Workspace;
use synapse_base::ids::RunId;
use synapse_base::{Result, Timestamp, json};
use synapse_store::{Insert, Tx, WorkspaceId, sql};
use synapse_workflow::machine::{Changes, Context, Effect, Event, Outcome, QuestionKind, Row, Run, Status};
use synapse_workflow::replay::Journal;

use crate::dispatch::Dispatch;
use crate::engine::Engine;
use crate::live::LiveRun;
use crate::places::Admission;
use crate::questions::{self, OpenQuestion};
use crate::queues::{Announcement, Listeners, Timer, Work};
use crate::runs::{RunKind, Summary};
use crate::{events, persistent_keys, waits};

const MOST_WORK_PER_COMMIT: Duration = Duration::from_millis(50);
const MOST_RECORDS_PER_COMMIT: usize = 1_024;

static SAVE_VALUES: Insert<4> = Insert::new(
    "INSERT INTO run_values (workspace_id, run_id, owner, name, value)",
    "ON CONFLICT (workspace_id, run_id, owner, name) DO UPDATE SET value = excluded.value",
);

pub(crate) struct Transition {
    pub(crate) status: Status,
    pub(crate) summary: Summary,
    pub(crate) snapshot: String,
    /// How the machine read the event, if that answered an approval.
    pub(crate) approved: Option<bool>,
    pub(crate) rows: NewRows,
}

/// The rows beside the run's own: values, history, questions and jobs.
pub(crate) struct NewRows {
    run_id: RunId,
    pub(crate) at: Timestamp,
    pub(crate) history_length: u32,
    /// The new records of the history, as JSON.
    records: Option<String>,
    /// The new lines of the journal.
    journal: String,
    values: Changes,
    /// The effects other than calls, which are in `work`.
    effects: Vec<Effect>,
    announcements: Vec<Announcement>,
    listeners: Listeners,
    pub(crate) work: Dispatch,
}

impl Transition {
    /// `journal` gets the events, if the run keeps one.
    pub(crate) async fn apply(
        engine: &Engine,
        workspace: &Workspace,
        live: &mut LiveRun,
        events: Vec<Event>,
        mut journal: Option<Journal>,
    ) -> Result<Self> {
        let now = Timestamp::now();
        let had_failed = live.run.failure().is_some();
        let default_model = &engine.definitions.models.default_model(workspace);
        let context =
            Context { programs: &live.pinned.programs, resources: &live.pinned.resources, default_model, now };
        let mut apply = |run: &mut Run, event| match &mut journal {
            Some(journal) => journal.apply(run, event, context),
            None => run.apply(event, context),
        };
        let mut outcome = run_bursts(&mut live.run, events, &mut apply).await?;
        if let Some(workflow_id) = live.run.keys_to_check() {
            let checked = Box::pin(persistent_keys::check(&engine.store, &workspace.id, workflow_id)).await?;
            outcome = followed_by(outcome, where_it_fits(&mut live.run, |run| apply(run, checked)).await?);
        }

        let (snapshot, values) = live.run.save();
        live.revision += 1;
        live.history_length += outcome.records.len() as u32;
        live.size.update(&snapshot, &values);
        let summary = summarise(live, &mut outcome);
        let mut work = Dispatch::new(engine, live);
        let mut effects = Vec::new();
        for effect in outcome.effects {
            match effect {
                Effect::Call(ticket, call) => work.add(workspace, live, Work::Call(ticket, call)),
                other => effects.push(other),
            }
        }
        if outcome.has_more {
            work.add(workspace, live, Work::Continue);
        }
        let mut rows = NewRows {
            run_id: live.id.clone(),
            at: now,
            history_length: live.history_length,
            records: if outcome.records.is_empty() { None } else { Some(json::to_text(&outcome.records)) },
            journal: journal.map(Journal::into_text).unwrap_or_default(),
            values,
            effects,
            announcements: Vec::new(),
            listeners: Listeners::of(workspace),
            work,
        };
        if live.kind.is_announced() {
            rows.announce_questions();
            if summary.failure.is_some() && !had_failed {
                rows.announcements.push(Announcement::of_failure());
            }
        }
        Ok(Self { status: live.run.status(), summary, snapshot, approved: outcome.approved, rows })
    }

    /// A new run that must wait in line is saved like this, before its first step.
    pub(crate) fn before_first_step(
        engine: &Engine,
        workspace: &Workspace,
        live: &LiveRun,
        mut run: Run,
        journal: Option<Journal>,
        at: Timestamp,
    ) -> Self {
        let mut work = Dispatch::new(engine, live);
        work.add(workspace, live, Work::Continue);
        let (snapshot, values) = run.save();
        let rows = NewRows {
            run_id: live.id.clone(),
            at,
            history_length: 0,
            records: None,
            journal: journal.map(Journal::into_text).unwrap_or_default(),
            values,
            effects: Vec::new(),
            announcements: Vec::new(),
            listeners: Listeners::of(workspace),
            work,
        };
        Self { status: Status::Queued, summary: Summary::default(), snapshot, approved: None, rows }
    }

    /// Whether the run has work to do now, which one that sleeps or waits for an event has not.
    pub(crate) fn is_working(&self) -> bool {
        self.status == Status::Running
            && self.summary.wakes_at.is_none()
            && !self.summary.waits.is_some_and(|waits| waits.is_idle)
    }
}

/// Goes on from one burst of steps to the next while there is nothing to act on, because a commit between two would
/// only save what the next one throws away. Other tasks can run in between.
async fn run_bursts(
    run: &mut Run,
    events: Vec<Event>,
    apply: &mut impl FnMut(&mut Run, Event) -> Result<Outcome>,
) -> Result<Outcome> {
    let mut outcome = Outcome::default();
    let mut busy = Duration::ZERO;
    let mut events = events.into_iter();
    let mut next_event = events.next();
    while let Some(event) = next_event {
        let began = Instant::now();
        outcome = followed_by(outcome, where_it_fits(run, |run| apply(run, event)).await?);
        busy += began.elapsed();
        let may_go_on = outcome.effects.is_empty()
            && outcome.records.len() < MOST_RECORDS_PER_COMMIT
            && busy < MOST_WORK_PER_COMMIT;
        next_event = events.next().or((outcome.has_more && may_go_on).then_some(Event::Continue));
        if next_event.is_some() && outcome.has_more {
            tokio::task::yield_now().await;
        }
    }
    Ok(outcome)
}

/// Work on a large run may take long, and must not keep the server from answering meanwhile.
pub(crate) async fn where_it_fits<T>(run: &mut Run, work: impl FnOnce(&mut Run) -> T) -> T {
    if run.is_small() { work(run) } else { synapse_tasks::compute(|| work(run)).await }
}

fn followed_by(mut earlier: Outcome, mut next: Outcome) -> Outcome {
    earlier.records.append(&mut next.records);
    earlier.effects.append(&mut next.effects);
    Outcome { records: earlier.records, effects: earlier.effects, approved: earlier.approved.or(next.approved), ..next }
}

fn summarise(live: &LiveRun, outcome: &mut Outcome) -> Summary {
    let run = &live.run;
    let response = run.response(&live.pinned.programs);
    let cited = match &response {
        Some(text) if live.kind.is_a_turn() || run.may_cite() => Some(run.citations_in(text)),
        _ => None,
    };
    Summary {
        response,
        cited,
        failure: run.failure().cloned(),
        warning: run.warning(),
        progress: run.progress(),
        usage: run.usage(),
        wakes_at: run.wakes_at(),
        waits: run.outside_waits(),
        under_way: std::mem::take(&mut outcome.under_way),
        unconfirmed_calls: std::mem::take(&mut outcome.unconfirmed_calls),
        withheld_writes: if live.kind == RunKind::DryRun && run.status().is_settled() {
            run.withheld_writes()
        } else {
            Vec::new()
        },
    }
}

impl NewRows {
    /// Returns the questions that this transition asked and did not withdraw.
    pub(crate) fn open_questions(&self) -> Vec<OpenQuestion> {
        let mut open: Vec<OpenQuestion> = Vec::new();
        for effect in &self.effects {
            match effect {
                Effect::Ask(ticket, question) => {
                    open.push(OpenQuestion::new(&self.run_id, *ticket, self.at, question.clone()))
                }
                Effect::Withdraw(ticket) => open.retain(|question| question.ticket != *ticket),
                Effect::Call(..)
                | Effect::SetTimer(..)
                | Effect::StopTimer(_)
                | Effect::Event(_)
                | Effect::Keys(_)
                | Effect::SaveFile(_) => {}
            }
        }
        open
    }

    fn announce_questions(&mut self) {
        // A question that the same transition withdraws is found closed when its job is taken.
        for effect in &self.effects {
            if let Effect::Ask(ticket, question) = effect
                && question.kind != QuestionKind::Model
            {
                if self.listeners.exist() {
                    self.announcements.push(Announcement::of_question(*ticket));
                }
                if let Some(at) = question.remind_at {
                    self.announcements.push(Announcement::of_reminder(*ticket, at));
                }
            }
        }
    }

    pub(crate) async fn save(self, tx: &Tx, workspace: &WorkspaceId, admission: Admission) -> Result<()> {
        let run_id = &self.run_id;
        save_values(tx, workspace, run_id, self.values).await?;
        if self.records.is_some() || !self.journal.is_empty() {
            // Without new records, the journal's lines go to the row before. With them, a row that is there already is
            // another commit's, and the check of the run's revision undoes this one.
            let insert = sql!(
                workspace,
                "INSERT INTO run_history (workspace_id, run_id, upto, records, journal) VALUES ($1, $2, $3, $4, $5)
                 ON CONFLICT (workspace_id, run_id, upto) DO UPDATE SET journal = run_history.journal || excluded.journal",
                run_id,
                self.history_length,
                self.records.unwrap_or_else(|| "[]".into()),
                self.journal,
            );
            tx.queue(insert).await?;
        }
        if self.effects.iter().any(waits::needs_the_lock) {
            Box::pin(waits::lock(tx, workspace)).await?;
        }
        for effect in self.effects {
            match effect {
                Effect::Call(..) => {}
                Effect::Ask(ticket, question) => {
                    let open = OpenQuestion::new(run_id, ticket, self.at, question);
                    questions::insert(tx, workspace, run_id, open).await?
                }
                Effect::Withdraw(ticket) => questions::withdraw(tx, workspace, run_id, ticket).await?,
                Effect::SetTimer(ticket, due_at) => Timer(run_id.clone(), ticket).set(tx, workspace, due_at).await?,
                Effect::StopTimer(ticket) => Timer(run_id.clone(), ticket).stop(tx, workspace).await?,
                Effect::Event(effect) => Box::pin(events::save_effect(tx, workspace, run_id, effect)).await?,
                Effect::SaveFile(new) => Box::pin(synapse_files::save(tx, workspace, new, Some(run_id))).await?,
                Effect::Keys(effect) => Box::pin(persistent_keys::save_effect(tx, workspace, run_id, effect)).await?,
            }
        }
        for announcement in self.announcements {
            announcement.enqueue(tx, workspace, run_id, self.listeners).await?;
        }
        self.work.save(tx, admission).await
    }
}

async fn save_values(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, changes: Changes) -> Result<()> {
    for owner in changes.dropped_owners {
        let delete = sql!(
            workspace,
            "DELETE FROM run_values WHERE workspace_id = $1 AND run_id = $2 AND owner = $3",
            run_id,
            owner
        );
        tx.execute(delete).await?;
    }
    let columns = |Row { owner, name, value }| [run_id.into(), owner.into(), name.into(), value.into()];
    SAVE_VALUES.run(tx, workspace, changes.written.into_iter().map(columns).collect()).await
}
