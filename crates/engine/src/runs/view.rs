//! One run as its readers see it.

use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use synapse_base::ids::RunId;
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Joined, Json, WorkspaceId, row, sql};
use synapse_workflow::machine::{
    CallToTool, Citations, Failure, OutsideWaits, Question, Record, Status, Tally, Ticket, Usage,
};

use super::{HeadAnd, RunHead, no_such_run, select_heads};
use crate::events::{self, OpenWait};
use crate::questions::OpenQuestion;
use crate::{persistent_keys, places};

/// What a reader needs of the machine's state. It is saved beside that state, so that a reader need not load it.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Summary {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub response: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cited: Option<Citations>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub progress: Vec<Tally>,
    pub usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wakes_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits: Option<OutsideWaits>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub under_way: Vec<Record>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unconfirmed_calls: Vec<CallToTool>,
    /// The writes that a dry run has not sent. They are listed once it has settled.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub withheld_writes: Vec<CallToTool>,
}

/// What the commit that completes a run tells its starter, who then need not read the run.
pub(crate) struct Completion {
    pub(crate) summary: Summary,
    pub(crate) history_length: u32,
    pub(crate) at: Timestamp,
}

/// A run as a reader sees it at one moment.
pub struct RunView {
    pub head: RunHead,
    pub summary: Summary,
    /// The questions are in the order in which they were asked.
    pub questions: Vec<OpenQuestion>,
    pub awaited_events: Vec<OpenWait>,
    pub queue_position: Option<u32>,
    /// Another run has its persistent keys.
    pub waits_for_keys: bool,
}

impl RunView {
    /// Makes the view of a run that waits for nothing.
    pub(crate) fn new(head: RunHead, summary: Summary) -> Self {
        Self {
            head,
            summary,
            questions: Vec::new(),
            awaited_events: Vec::new(),
            queue_position: None,
            waits_for_keys: false,
        }
    }

    /// Whether the run has paused or ended.
    pub fn is_settled(&self) -> bool {
        self.head.status.is_settled()
    }

    /// Whether the run has nothing to do until an event comes, or one of its times.
    pub fn only_awaits_events(&self) -> bool {
        // A wait that is counted and not open has its event already, or has reached its deadline.
        let open = self.awaited_events.len();
        open > 0 && self.summary.waits.is_some_and(|waits| waits.is_idle && waits.events == open)
    }

    /// Whether the run does nothing by itself until after `time`.
    pub(crate) fn rests_beyond(&self, time: Timestamp) -> bool {
        if self.summary.waits.is_none() {
            return self.summary.wakes_at > Some(time);
        }
        let deadlines = self.awaited_events.iter().filter_map(|wait| wait.deadline);
        self.only_awaits_events() && deadlines.chain(self.summary.wakes_at).all(|moment| moment > time)
    }
}

row! {
    /// These columns are NULL for a run that has no open question.
    pub(super) struct QuestionColumns {
        ticket: Option<Ticket>,
        asked_at: Option<Timestamp>,
        question: Option<Json<Question>>,
    }
}

impl QuestionColumns {
    pub(super) fn into_question(self, run_id: &RunId) -> Option<OpenQuestion> {
        Some(OpenQuestion::new(run_id, self.ticket?, self.asked_at?, self.question?.0))
    }
}

pub fn get<'a>(db: &'a Db, workspace: &'a WorkspaceId, run_id: &'a RunId) -> BoxFuture<'a, Result<RunView>> {
    Box::pin(async move {
        // This is one statement, so that the status and the questions are of the same moment.
        let select = sql!(
            workspace,
            select_heads!(
                ", summary, ticket, asked_at, question FROM runs r
             LEFT JOIN questions q ON q.workspace_id = r.workspace_id AND q.run_id = r.id AND q.status = 'open'
             WHERE r.workspace_id = $1 AND id = $2 ORDER BY ticket"
            ),
            run_id,
        );
        let rows: Vec<HeadAnd<Joined<1, Json<Summary>, QuestionColumns>>> = db.all(select).await?;
        let mut view = None;
        for Joined(head, Joined(Json(summary), question)) in rows {
            let view = view.get_or_insert(RunView::new(head, summary));
            view.questions.extend(question.into_question(run_id));
        }
        let mut view = view.ok_or_else(|| no_such_run(run_id))?;
        if view.summary.waits.is_some_and(|waits| waits.events > 0) {
            view.awaited_events = Box::pin(events::open_waits(db, workspace, run_id)).await?;
        }
        view.waits_for_keys = persistent_keys::is_behind_another(db, workspace, run_id, &view.summary).await?;
        if view.head.status == Status::Queued {
            // A run that has been admitted since the first statement was first in line.
            view.queue_position = Some(places::position(db, workspace, run_id).await?.max(1));
        }
        Ok(view)
    })
}

pub async fn find_summary(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<Option<Summary>> {
    let select = sql!(workspace, "SELECT summary FROM runs WHERE workspace_id = $1 AND id = $2", run_id);
    Ok(db.first(select).await?.map(|Json(summary)| summary))
}
