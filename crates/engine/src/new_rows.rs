//! The rows that a transition adds beside the run's own: values, history, questions and jobs.

use synapse_accounts::Workspace;
use synapse_base::ids::RunId;
use synapse_base::{Result, Timestamp, json};
use synapse_store::{Insert, Tx, WorkspaceId, sql};
use synapse_workflow::machine::{Changes, Effect, Outcome, QuestionKind, Row};
use synapse_workflow::replay::Journal;

use crate::dispatch::Dispatch;
use crate::engine::Engine;
use crate::live::LiveRun;
use crate::places::Admission;
use crate::questions::{self, OpenQuestion};
use crate::queues::{Announcement, Audience, Timer, Work};
use crate::{events, persistent_keys, waits};

static SAVE_VALUES: Insert<4> = Insert::new(
    "INSERT INTO run_values (workspace_id, run_id, owner, name, value)",
    "ON CONFLICT (workspace_id, run_id, owner, name) DO UPDATE SET value = excluded.value",
);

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
    audience: Audience,
    pub(crate) work: Dispatch,
}

impl NewRows {
    pub(crate) fn new(
        engine: &Engine,
        workspace: &Workspace,
        live: &LiveRun,
        outcome: Outcome,
        values: Changes,
        journal: Option<Journal>,
        at: Timestamp,
    ) -> Self {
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
        Self {
            run_id: live.id.clone(),
            at,
            history_length: live.history_length,
            records: if outcome.records.is_empty() { None } else { Some(json::to_text(&outcome.records)) },
            journal: journal.map(Journal::into_text).unwrap_or_default(),
            values,
            effects,
            announcements: Vec::new(),
            audience: Audience::of(workspace),
            work,
        }
    }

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

    pub(crate) fn announce_failure(&mut self) {
        self.announcements.push(Announcement::of_failure());
    }

    pub(crate) fn announce_questions(&mut self) {
        // A question that the same transition withdraws is found closed when its job is taken.
        for effect in &self.effects {
            if let Effect::Ask(ticket, question) = effect
                && question.kind != QuestionKind::Model
            {
                if self.audience.exists() {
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
            announcement.enqueue(tx, workspace, run_id, self.audience).await?;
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
