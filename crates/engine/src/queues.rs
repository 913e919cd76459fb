//! The jobs that a run's commit enqueues, with their queues and payloads.

use serde::{Deserialize, Serialize};
use synapse_base::ids::{RunId, new_id};
use synapse_base::{Result, Timestamp, json};
use synapse_store::jobs::{self, Job, Queue};
use synapse_store::{Tx, WorkspaceId, sql};
use synapse_workflow::machine::{Call, Ticket, ToolCall};

pub(crate) const WORK: Queue = Queue("run");
/// Timers have a queue of their own, so that slow calls never delay a deadline.
pub(crate) const TIMERS: Queue = Queue("timer");
/// One event may wake thousands of runs, which must not delay a deadline either.
pub(crate) const WAITS: Queue = Queue("wait");
pub const ANNOUNCEMENTS: Queue = Queue("announcement");

/// Returns the run that a job in any of these queues belongs to.
pub fn run_of(job: &Job) -> RunId {
    // The subject of a timer or a wait has more after a slash.
    RunId::new(job.subject.split('/').next().unwrap_or_default())
}

/// The payload of a job in [`WORK`]. A job that a crash cut off is repeated, unless it is a tool call that writes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Work {
    Continue,
    Call(Ticket, Call),
    /// The call is large, and is built from the run again when the job needs it.
    NamedCall(Ticket),
    /// A tool call that had to wait between two of its requests. The text is its sealed progress.
    BegunCall(Ticket, ToolCall, String),
}

/// The payload of a job in [`TIMERS`].
#[derive(Serialize, Deserialize)]
pub(crate) struct Timer(pub(crate) RunId, pub(crate) Ticket);

impl Timer {
    fn subject(&self) -> String {
        let Self(run_id, ticket) = self;
        format!("{run_id}/{ticket}")
    }

    pub(crate) async fn set(&self, tx: &Tx, workspace: &WorkspaceId, due_at: Timestamp) -> Result<()> {
        TIMERS.enqueue_at(tx, workspace, &self.subject(), json::to_text(self), due_at).await
    }

    pub(crate) async fn stop(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        jobs::drop_jobs_of(tx, workspace, &self.subject()).await
    }

    /// This reads all the workspace's timers, so it is only for a run whose tickets are not known.
    pub(crate) async fn stop_all(tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
        let delete = sql!(
            workspace,
            "DELETE FROM jobs WHERE workspace_id = $1 AND class = $2 AND subject LIKE $3",
            TIMERS.0,
            format!("{run_id}/%"),
        );
        tx.execute(delete).await?;
        Ok(())
    }
}

/// The payload of a job in [`ANNOUNCEMENTS`]. It holds none of the run's text, which is read when it is sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    pub id: String,
    pub at: Timestamp,
    /// Without a question, it announces that the run has failed.
    pub question: Option<Ticket>,
    pub failed_tries: usize,
}

impl Announcement {
    pub(crate) fn of_failure() -> Self {
        Self { id: new_id("msg"), at: Timestamp::now(), question: None, failed_tries: 0 }
    }

    pub(crate) fn of_question(ticket: Ticket) -> Self {
        Self { question: Some(ticket), ..Self::of_failure() }
    }

    pub(crate) async fn enqueue(&self, tx: &Tx, workspace: &WorkspaceId, run_id: &RunId) -> Result<()> {
        ANNOUNCEMENTS.enqueue(tx, workspace, run_id, json::to_text(self)).await
    }
}
