//! Lets the machine take events, in as many bursts as one commit saves.

use std::time::{Duration, Instant};

use synapse_accounts::Workspace;
use synapse_base::{Result, Timestamp};
use synapse_workflow::machine::{Event, Outcome, Run, Status};
use synapse_workflow::replay::Journal;

use crate::engine::Engine;
use crate::live::LiveRun;
use crate::new_rows::NewRows;
use crate::persistent_keys;
use crate::runs::{RunKind, Summary};

const MOST_WORK_PER_COMMIT: Duration = Duration::from_millis(50);
const MOST_RECORDS_PER_COMMIT: usize = 1_024;

pub(crate) struct Transition {
    pub(crate) status: Status,
    pub(crate) summary: Summary,
    pub(crate) snapshot: String,
    /// How the machine read the event, if that answered an approval.
    pub(crate) approved: Option<bool>,
    pub(crate) rows: NewRows,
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
        let context = live.pinned.context(default_model, now);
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
        let approved = outcome.approved;
        let mut rows = NewRows::new(engine, workspace, live, outcome, values, journal, now);
        if live.kind.is_announced() {
            rows.announce_questions();
            if summary.failure.is_some() && !had_failed {
                rows.announce_failure();
            }
        }
        Ok(Self { status: live.run.status(), summary, snapshot, approved, rows })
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
        let (snapshot, values) = run.save();
        let outcome = Outcome { has_more: true, ..Outcome::default() };
        let mut rows = NewRows::new(engine, workspace, live, outcome, values, journal, at);
        // `live` has taken the first steps, and `run` has not.
        rows.history_length = 0;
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
