//! Tells a workspace's webhook of each new question and each failed run. The engine enqueues these announcements, and
//! this crate sends them. A message may come twice, under the same id.

mod message;

use std::sync::Arc;
use std::time::Duration;

use synapse_accounts::workspaces::{self, Announcer};
use synapse_base::{Code, Error, Result, Timestamp, json};
use synapse_engine::queues::{self, ANNOUNCEMENTS, Announcement};
use synapse_engine::runs;
use synapse_store::jobs::Job;
use synapse_store::{Json, Node, Store, Tx, WorkspaceId};
use synapse_tasks::retry_transient;
use synapse_tools::Tools;

use crate::message::Message;

const SENDING_AT_ONCE: usize = 32;
/// These are the pauses before each further try. They are the due times of jobs, so they outlast a restart.
const RETRY_SECONDS: [u64; 7] = [1, 30, 300, 1_800, 7_200, 21_600, 43_200];

/// Works until the node stops. `public_url` has no slash at its end.
pub fn start_sending(node: &Arc<Node>, tools: Arc<Tools>, public_url: String) {
    let sender = Arc::new(Sender { store: node.store.clone(), tools, public_url });
    let store = node.store.clone();
    ANNOUNCEMENTS.start(
        node,
        SENDING_AT_ONCE,
        move |job| sender.clone().announce(job),
        move |job, reason| give_up(store.clone(), job, reason),
    );
}

struct Sender {
    store: Store,
    tools: Arc<Tools>,
    public_url: String,
}

/// One try at sending a message.
#[derive(Clone)]
struct Delivery {
    to: Announcer,
    problem: Option<String>,
}

impl Sender {
    async fn announce(self: Arc<Self>, job: Job) -> Result<()> {
        let announcement: Announcement = serde_json::from_str(&job.payload).map_err(Error::internal)?;
        let workspace = retry_transient(|| workspaces::get(&self.store, &job.workspace)).await?;
        let message = retry_transient(|| self.message(&job, &announcement)).await?;
        let mut delivery = None;
        if let Some(Json(to)) = &workspace.announcer
            && let Some(message) = message
        {
            let sent = self.tools.announce(&workspace, to, &announcement.id, json::to_text(&message)).await;
            delivery = Some(Delivery { to: to.clone(), problem: sent.err() });
        }
        let commit = || {
            let job = job.clone();
            let announcement = announcement.clone();
            let delivery = delivery.clone();
            self.store.write(|tx| finish(tx, job, announcement, delivery))
        };
        job.keep_trying(&self.store, commit).await
    }

    /// Returns `None` if there is nothing to announce any more.
    async fn message(&self, job: &Job, announcement: &Announcement) -> Result<Option<Message>> {
        match runs::get(&self.store, &job.workspace, &queues::run_of(job)).await {
            Ok(run) => Ok(Message::new(announcement, run, &self.public_url)),
            // The run was erased.
            Err(error) if error.code == Code::NotFound => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// Ends the job. After a failed delivery, it enqueues the next try.
async fn finish(tx: Tx, job: Job, announcement: Announcement, delivery: Option<Delivery>) -> Result<()> {
    if !job.finish(&tx).await? {
        return Ok(());
    }
    let Some(delivery) = delivery else { return Ok(()) };
    if delivery.problem.is_some()
        && let Some(&seconds) = RETRY_SECONDS.get(announcement.failed_tries)
    {
        let next_try = Announcement { failed_tries: announcement.failed_tries + 1, ..announcement };
        let due_at = Timestamp::now().plus(Duration::from_secs(seconds));
        ANNOUNCEMENTS.enqueue_at(&tx, &job.workspace, &job.subject, json::to_text(&next_try), due_at).await?;
    }
    if delivery.problem != delivery.to.problem {
        show_in_settings(&tx, &job.workspace, delivery).await?;
    }
    Ok(())
}

/// Notes how the delivery went, unless the workspace has changed its address meanwhile.
async fn show_in_settings(tx: &Tx, workspace: &WorkspaceId, delivery: Delivery) -> Result<()> {
    let Delivery { to, problem } = delivery;
    workspaces::lock(tx, workspace).await?;
    let current = workspaces::get(tx, workspace).await?.announcer;
    if current.is_some_and(|Json(current)| current.sealed == to.sealed) {
        workspaces::set_announcer(tx, workspace, Some(&Announcer { problem, ..to })).await?;
    }
    Ok(())
}

/// The run is not at fault, so it stays as it is. The workspace's settings show the problem.
async fn give_up(store: Store, job: Job, reason: String) -> Result<()> {
    let note_problem = move |tx: Tx| async move {
        workspaces::lock(&tx, &job.workspace).await?;
        if job.finish(&tx).await?
            && let Some(Json(to)) = workspaces::get(&tx, &job.workspace).await?.announcer
        {
            let problem = Some(format!("A message about {} was not sent. {reason}", job.subject));
            workspaces::set_announcer(&tx, &job.workspace, Some(&Announcer { problem, ..to })).await?;
        }
        Ok(())
    };
    store.write(note_problem).await
}
