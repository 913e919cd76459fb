//! Reads what an announcement is about, as it stands when it is sent.

use synapse_base::ids::RunId;
use synapse_base::{Result, Timestamp};
use synapse_engine::questions::{self, QuestionStatus, StoredQuestion};
use synapse_engine::queues::Announcement;
use synapse_engine::runs::{self, RunHead};
use synapse_store::{Db, WorkspaceId};
use synapse_workflow::machine::{Failure, Question, QuestionKind, Ticket};

/// A question for a person, open or closed, with its run.
pub struct AskedQuestion {
    pub run: RunHead,
    pub record: StoredQuestion,
}

impl AskedQuestion {
    /// Returns `None` if the run was erased, or is one of which nobody is told.
    pub async fn read(db: &Db, workspace: &WorkspaceId, run_id: &RunId, ticket: Ticket) -> Result<Option<Self>> {
        let Some(run) = runs::find_head(db, workspace, run_id).await? else { return Ok(None) };
        let record = questions::find(db, workspace, run_id, ticket).await?;
        Ok(record.filter(|_| run.kind.is_announced()).map(|record| Self { run, record }))
    }

    pub fn question(&self) -> &Question {
        &self.record.asked.question
    }

    pub fn is_an_approval(&self) -> bool {
        self.question().kind == QuestionKind::Approval
    }

    /// A question is closed at its deadline, even if its run has yet to hear of that.
    pub fn is_open(&self) -> bool {
        self.record.status == QuestionStatus::Open && !self.is_past_its_deadline(Timestamp::now())
    }

    fn is_past_its_deadline(&self, time: Timestamp) -> bool {
        self.question().deadline.is_some_and(|deadline| deadline <= time)
    }

    /// Says what became of a question that is closed.
    pub fn outcome(&self) -> String {
        let StoredQuestion { status, approved, answerer_name, closed_at, .. } = &self.record;
        let who = answerer_name.as_deref().unwrap_or("someone");
        match (status, approved) {
            (QuestionStatus::Answered, Some(true)) => format!("Approved by {who}"),
            (QuestionStatus::Answered, Some(false)) => format!("Declined by {who}"),
            (QuestionStatus::Answered, None) => format!("Answered by {who}"),
            _ if self.is_past_its_deadline(closed_at.unwrap_or_else(Timestamp::now)) => {
                "Closed: nobody answered in time".into()
            }
            _ => "Closed: this needs no answer any more".into(),
        }
    }
}

pub(crate) enum News {
    Question(Box<AskedQuestion>),
    FailedRun(Box<RunHead>, Failure),
}

impl News {
    /// Returns `None` if the question has been closed, the failed run has been retried, or the run was erased.
    pub(crate) async fn read(
        db: &Db,
        workspace: &WorkspaceId,
        run_id: &RunId,
        announcement: &Announcement,
    ) -> Result<Option<Self>> {
        if let Some(ticket) = announcement.question {
            let asked = AskedQuestion::read(db, workspace, run_id, ticket).await?;
            return Ok(asked.filter(AskedQuestion::is_open).map(|asked| Self::Question(asked.into())));
        }
        let run = runs::find_head(db, workspace, run_id).await?;
        let failure = runs::find_summary(db, workspace, run_id).await?.and_then(|summary| summary.failure);
        Ok(run.zip(failure).map(|(run, failure)| Self::FailedRun(run.into(), failure)))
    }

    pub(crate) fn run(&self) -> &RunHead {
        match self {
            Self::Question(asked) => &asked.run,
            Self::FailedRun(run, _) => run,
        }
    }

    /// Who the step says is to be told.
    pub(crate) fn notify(&self) -> Option<&str> {
        match self {
            Self::Question(asked) => asked.question().notify.as_deref(),
            Self::FailedRun(..) => None,
        }
    }
}
