//! One message to one recipient, as a job. It holds none of the run's text, which is read when it is sent.

use serde::{Deserialize, Serialize};
use synapse_base::ids::{RunId, new_id};
use synapse_base::{Result, Timestamp, json};
use synapse_engine::queues::{Announcement, MESSAGES};
use synapse_store::jobs::{Destination, Limits, NewJob};
use synapse_store::{Tx, WorkspaceId};
use synapse_workflow::machine::Ticket;

use crate::messengers::MessengerKind;
use crate::slack::Posted;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Message {
    /// It stays the same when the message is sent again.
    pub(crate) id: String,
    pub(crate) messenger: MessengerKind,
    /// A Slack channel or an address. A chat's webhook has only one place to post to, so this is empty for it.
    pub(crate) recipient: String,
    pub(crate) content: Content,
    pub(crate) failed_tries: usize,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Content {
    News(RunId, Announcement, Audience),
    /// It replaces the buttons of a message in Slack with what became of its question.
    Outcome(RunId, Ticket, Posted),
    /// The text is a sealed [`LinkForAPerson`](crate::mail::LinkForAPerson).
    Link(String),
}

/// Why the recipient gets the news.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Audience {
    /// They get all that names nobody.
    Usual,
    /// The step names them.
    Named,
    /// The step names them, and they get it by another messenger too.
    AlsoNamed,
    /// They are among the usual ones, and are told that whoever the step names was not reached.
    Fallback,
}

impl Message {
    pub(crate) fn new(messenger: MessengerKind, recipient: &str, content: Content) -> Self {
        Self { id: new_id("msg"), messenger, recipient: recipient.into(), content, failed_tries: 0 }
    }

    pub(crate) async fn enqueue(&self, tx: &Tx, workspace: &WorkspaceId, due_at: Timestamp) -> Result<()> {
        let mut job = self.to_job(workspace);
        job.due_at = due_at;
        MESSAGES.add(tx, job).await
    }

    /// The job does not belong to the run, whose jobs a cancel drops. A message that is on its way just then must still
    /// be followed by its outcome.
    pub(crate) fn to_job(&self, workspace: &WorkspaceId) -> NewJob {
        let mut job = NewJob::new(workspace, &self.id, json::to_text(self));
        job.destination = self.destination();
        job
    }

    /// The rates are those that the services publish. Slack's is for each channel.
    fn destination(&self) -> Destination {
        let one_at_a_time = |per_second| Limits { per_second, at_once: Some(1) };
        let service = Destination::host(&self.messenger.to_string());
        match (self.messenger, &self.content) {
            (_, Content::Outcome(..)) => Destination::host("slack/update").with_limits("all", one_at_a_time(None)),
            (MessengerKind::Slack, _) => service.with_limits(&self.recipient, one_at_a_time(Some(1.0))),
            (MessengerKind::Mail, Content::Link(_)) => service.with_limits("links", one_at_a_time(None)),
            (MessengerKind::Mail, _) => service.with_limits("news", Limits { per_second: None, at_once: Some(2) }),
            (MessengerKind::Teams | MessengerKind::Discord, _) => service.with_limits("all", one_at_a_time(Some(2.0))),
            (MessengerKind::GoogleChat, _) => service.with_limits("all", one_at_a_time(Some(1.0))),
        }
    }
}
