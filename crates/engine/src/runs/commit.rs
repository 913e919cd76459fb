//! What one turn of the machine leaves to be saved.

use std::time::{Duration, Instant};

use synapse_accounts::Workspace;
use synapse_base::{Result, Timestamp, json};
use synapse_store::jobs::HELD;
use synapse_store::{Insert, Json, Tx, WorkspaceId, sql};
use synapse_workflow::machine::{Changes, Context, Effect, Event, Outcome, QuestionKind, Row, Run, Status, Ticket};

use super::deliver::LiveRun;
use super::{OpenQuestion, Summary};
use crate::pins::Pinned;
use crate::worker::{QUEUE, Task};
use crate::{ModelAccess, announcements, assistant, timers};

const WORK_A_COMMIT: Duration = Duration::from_millis(50);
const RECORDS_A_COMMIT: usize = 1_024;

static SAVE_VALUES: Insert<4> = Insert::new(
    "INSERT INTO run_values (workspace_id, run_id, owner, name, value)",
    "ON CONFLICT (workspace_id, run_id, owner, name) DO UPDATE SET value = excluded.value",
);

pub(super) struct Commit {
    pub(super) status: Status,
    pub(super) summary: Summary,
    pub(super) snapshot: String,
    pub(super) appended: Appended,
}

/// The rows beside the run's own: values, history, questions and jobs.
pub(super) struct Appended {
    run_id: String,
    now: Timestamp,
    values: Changes,
    /// The history's length with these records, and the records as JSON.
    history: Option<(u32, String)>,
    effects: Vec<Effect>,
    has_more: bool,
    pub(super) approved: Option<bool>,
    /// What to announce: questions, and `None` for a failure.
    news: Vec<Option<Ticket>>,
}

impl Commit {
    pub(super) fn is_working(&self) -> bool {
        self.status == Status::Running && self.summary.wakes_at.is_none()
    }

    /// For a new run that must wait before its first step.
    pub(super) fn queued(run_id: &str, mut run: Run, now: Timestamp) -> Self {
        let ((snapshot, values), (history, effects, approved, news)) = (run.save(), Default::default());
        let appended =
            Appended { run_id: run_id.into(), now, values, history, effects, has_more: true, approved, news };
        Self { status: Status::Queued, summary: Summary::default(), snapshot, appended }
    }
}

impl LiveRun {
    pub(super) async fn advance(
        &mut self,
        event: Event,
        workspace: &Workspace,
        models: &ModelAccess,
        now: Timestamp,
    ) -> Result<Commit> {
        let (default_model, had_failed) = (&models.default_model(workspace), self.run.failure().is_some());
        let Pinned { plans, roster, is_chat } = &self.pinned;
        let context = || Context { programs: plans, roster, default_model, now };
        let Outcome { effects, records, under_way, unconfirmed_calls, has_more, approved } =
            apply(&mut self.run, event, context).await?;
        self.revision += 1;
        self.history_length += records.len() as u32;
        let history = (!records.is_empty()).then(|| (self.history_length, json::to_text(&records)));
        let (snapshot, values) = self.run.save();
        let response = self.run.response(plans);
        let summary = Summary {
            cited: response
                .as_ref()
                .filter(|_| *is_chat || self.run.has_searched())
                .map(|text| self.run.citations_in(text)),
            response,
            failure: self.run.failure().cloned(),
            warning: self.run.warning(),
            usage: self.run.usage(),
            wakes_at: self.run.wakes_at(),
            under_way,
            unconfirmed_calls,
        };
        let mut appended =
            Appended { run_id: self.id.clone(), now, values, history, effects, has_more, approved, news: Vec::new() };
        if workspace.announcer.is_some() && !assistant::owns(&self.id) {
            let for_people =
                appended.open_questions().into_iter().filter(|open| open.question.kind != QuestionKind::Model);
            appended.news = for_people
                .map(|open| Some(open.ticket))
                .chain((summary.failure.is_some() && !had_failed).then_some(None))
                .collect();
        }
        Ok(Commit { status: self.run.status(), summary, snapshot, appended })
    }
}

/// Goes on from burst to burst while there is nothing to act on, since a commit between two would only save what the next
/// throws away. Others get their turn in between.
async fn apply<'c>(run: &mut Run, event: Event, context: impl Fn() -> Context<'c>) -> Result<Outcome> {
    let began = Instant::now();
    let mut outcome = run.apply(event, context())?;
    let mut busy = began.elapsed();
    while outcome.has_more
        && outcome.effects.is_empty()
        && outcome.records.len() < RECORDS_A_COMMIT
        && busy < WORK_A_COMMIT
    {
        tokio::task::yield_now().await;
        let began = Instant::now();
        let mut next = run.apply(Event::Continue, context())?;
        outcome.records.append(&mut next.records);
        outcome = Outcome { records: outcome.records, approved: outcome.approved, ..next };
        busy += began.elapsed();
    }
    Ok(outcome)
}

impl Appended {
    /// The questions that this turn asked and did not take back.
    pub(super) fn open_questions(&self) -> Vec<OpenQuestion> {
        let mut open = Vec::new();
        for effect in &self.effects {
            match effect {
                Effect::Ask(ticket, question) => {
                    open.push(OpenQuestion::new(&self.run_id, *ticket, self.now, question.clone()))
                }
                Effect::Withdraw(ticket) => open.retain(|question: &OpenQuestion| question.ticket != *ticket),
                Effect::Call(..) | Effect::SetTimer(..) | Effect::StopTimer(_) => {}
            }
        }
        open
    }

    pub(super) async fn write(self, tx: &Tx, workspace: &WorkspaceId, is_in_line: bool) -> Result<()> {
        let (run_id, now, due_at) = (&self.run_id, self.now, if is_in_line { HELD } else { Timestamp(0) });
        for owner in self.values.dropped_owners {
            tx.execute(sql!(
                workspace,
                "DELETE FROM run_values WHERE workspace_id = $1 AND run_id = $2 AND owner = $3",
                run_id,
                owner
            ))
            .await?;
        }
        let row = |Row { owner, name, value }| [run_id.into(), owner.into(), name.into(), value.into()];
        SAVE_VALUES.run(tx, workspace, self.values.written.into_iter().map(row).collect()).await?;
        if let Some((upto, records)) = self.history {
            let insert = sql!(
                workspace,
                "INSERT INTO run_history (workspace_id, run_id, upto, records) VALUES ($1, $2, $3, $4)",
                run_id,
                upto,
                records
            );
            tx.execute(insert).await?;
        }
        for effect in self.effects {
            match effect {
                Effect::Call(ticket, call) => {
                    QUEUE.enqueue_at(tx, workspace, run_id, json::to_text(&Task::Call(ticket, call)), due_at).await?
                }
                Effect::Ask(ticket, question) => {
                    let insert = sql!(
                        workspace,
                        "INSERT INTO questions (workspace_id, run_id, ticket, status, asked_at, question)
                         VALUES ($1, $2, $3, 'open', $4, $5)",
                        run_id,
                        ticket,
                        now,
                        Json(question),
                    );
                    tx.execute(insert).await?;
                }
                Effect::Withdraw(ticket) => close_question(tx, workspace, run_id, ticket, None).await?,
                Effect::SetTimer(ticket, due_at) => timers::set(tx, workspace, run_id, ticket, due_at).await?,
                Effect::StopTimer(ticket) => timers::stop(tx, workspace, run_id, ticket).await?,
            }
        }
        for question in self.news {
            announcements::enqueue(tx, workspace, run_id, question).await?;
        }
        if self.has_more {
            QUEUE.enqueue_at(tx, workspace, run_id, json::to_text(&Task::Continue), due_at).await?;
        }
        Ok(())
    }
}

/// `answer` is who gave it, and their yes or no. With none, the question was withdrawn.
pub(super) async fn close_question(
    tx: &Tx,
    workspace: &WorkspaceId,
    run_id: &str,
    ticket: u32,
    answer: Option<(&str, Option<bool>)>,
) -> Result<()> {
    let (actor_id, approved) = answer.unzip();
    let close = sql!(
        workspace,
        "UPDATE questions SET status = $4, closed_at = $5, answered_by = $6, approved = $7
         WHERE workspace_id = $1 AND run_id = $2 AND ticket = $3 AND status = 'open'",
        run_id,
        ticket,
        if actor_id.is_some() { "answered" } else { "withdrawn" },
        Timestamp::now(),
        actor_id,
        approved.flatten(),
    );
    tx.execute(close).await.map(drop)
}
