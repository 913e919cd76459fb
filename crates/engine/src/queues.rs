//! The jobs that a run's commit enqueues, with their queues and payloads.

use serde::{Deserialize, Serialize};
use synapse_accounts::Workspace;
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
/// Announcements for the workspace's webhook.
pub const ANNOUNCEMENTS: Queue = Queue("announcement");
/// Announcements for the workspace's messengers, where it is still to be decided who gets them.
pub const ROUTING: Queue = Queue("routing");
/// Messages to people. The engine only releases those that wait for a question to be closed.
pub const MESSAGES: Queue = Queue("message");

pub(crate) const DUE_NOW: Timestamp = Timestamp(0);

/// The subject of the job of a timer, or of a wait for an event.
pub(crate) fn subject_of_wait(run_id: &RunId, ticket: Ticket) -> String {
    format!("{run_id}/{ticket}")
}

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
    pub(crate) async fn set(&self, tx: &Tx, workspace: &WorkspaceId, due_at: Timestamp) -> Result<()> {
        TIMERS.enqueue_at(tx, workspace, &subject_of_wait(&self.0, self.1), json::to_text(self), due_at).await
    }

    pub(crate) async fn stop(&self, tx: &Tx, workspace: &WorkspaceId) -> Result<()> {
        jobs::drop_jobs_of(tx, workspace, &subject_of_wait(&self.0, self.1)).await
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

/// The payload of a job in [`ANNOUNCEMENTS`] or [`ROUTING`]. It holds none of the run's text, which is read when it is sent.
#[derive(Clone, Serialize, Deserialize)]
pub struct Announcement {
    pub id: String,
    pub at: Timestamp,
    /// Without a question, it announces that the run has failed.
    pub question: Option<Ticket>,
    pub failed_tries: usize,
    /// A reminder is due at `at`.
    #[serde(default)]
    pub is_a_reminder: bool,
}

/// The queues that a workspace's announcements go to.
#[derive(Clone, Copy)]
pub(crate) struct Audience {
    has_a_webhook: bool,
    has_messengers: bool,
}

impl Audience {
    pub(crate) fn of(workspace: &Workspace) -> Self {
        Self { has_a_webhook: workspace.announcer.is_some(), has_messengers: workspace.messengers > 0 }
    }

    pub(crate) fn exists(self) -> bool {
        self.has_a_webhook || self.has_messengers
    }
}

impl Announcement {
    pub(crate) fn of_failure() -> Self {
        Self { id: new_id("msg"), at: Timestamp::now(), question: None, failed_tries: 0, is_a_reminder: false }
    }

    pub(crate) fn of_question(ticket: Ticket) -> Self {
        Self { question: Some(ticket), ..Self::of_failure() }
    }

    pub(crate) fn of_reminder(ticket: Ticket, at: Timestamp) -> Self {
        Self { at, is_a_reminder: true, ..Self::of_question(ticket) }
    }

    /// A reminder goes to both queues, because the workspace may have an audience by the time that it is due.
    pub(crate) async fn enqueue(&self, tx: &Tx, workspace: &WorkspaceId, run_id: &RunId, to: Audience) -> Result<()> {
        let due_at = if self.is_a_reminder { self.at } else { DUE_NOW };
        for (queue, is_listened_to) in [(ANNOUNCEMENTS, to.has_a_webhook), (ROUTING, to.has_messengers)] {
            if is_listened_to || self.is_a_reminder {
                queue.enqueue_at(tx, workspace, run_id, json::to_text(self), due_at).await?;
            }
        }
        Ok(())
    }
}
