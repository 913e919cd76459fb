//! Sends announcements to the workspace's webhook. A message may come twice, under the same id.

mod body;
mod signing;

use std::sync::Arc;
use std::time::Duration;

use synapse_accounts::workspaces::{self, Announcer};
use synapse_base::{Error, Result, json};
use synapse_engine::queues::{self, ANNOUNCEMENTS, Announcement};
use synapse_store::jobs::{Capacity, Deferral, Job, Worker};
use synapse_store::{Json, Node, Store, Tx, WorkspaceId};
use synapse_tasks::{doubling_wait, retry_transient};
use synapse_tools::Fetched;

use crate::Announcements;
use crate::failure::{Failure, MOST_DEFERRALS, time_of_next_try};
use crate::news::News;

const SENDING_AT_ONCE: usize = 32;
const FIRST_SPREAD: Duration = Duration::from_millis(250);
const WIDEST_SPREAD: Duration = Duration::from_mins(5);

pub(crate) fn start(node: &Arc<Node>, announcements: Arc<Announcements>) {
    let worker = Worker::new(ANNOUNCEMENTS, node, Capacity::of(SENDING_AT_ONCE));
    let for_deferring = worker.clone();
    let store = node.store.clone();
    worker.start(
        move |job| announcements.clone().announce(for_deferring.clone(), job),
        move |job, reason| give_up(store.clone(), job, reason),
    );
}

/// One try at sending a message.
#[derive(Clone)]
struct Attempt {
    to: Announcer,
    problem: Option<String>,
}

impl Announcements {
    async fn announce(self: Arc<Self>, worker: Arc<Worker>, job: Job) -> Result<()> {
        let announcement: Announcement = serde_json::from_str(&job.payload).map_err(Error::internal)?;
        let run_id = queues::run_of(&job);
        let workspace = retry_transient(|| workspaces::get(&self.store, &job.workspace)).await?;
        let news = retry_transient(|| News::read(&self.store, &job.workspace, &run_id, &announcement)).await?;
        let mut attempt = None;
        if let Some(Json(to)) = &workspace.announcer
            && let Some(news) = news
        {
            let body = body::for_host(&to.host, &announcement, &news, &self.public_url);
            let sent = taken(self.post_signed(&workspace, to, &announcement.id, body).await);
            if let Err(Failure::Busy(pause)) = sent
                && job.deferrals < MOST_DEFERRALS
            {
                return worker.defer(&job, Deferral { wait: spread_out(pause, job.deferrals), host_pause: None }).await;
            }
            attempt = Some(Attempt { to: to.clone(), problem: sent.err().map(|failure| failure.to_string()) });
        }
        let commit = || {
            let job = job.clone();
            let announcement = announcement.clone();
            let attempt = attempt.clone();
            self.store.write(|tx| finish(tx, job, announcement, attempt))
        };
        job.keep_trying(&self.store, commit).await
    }
}

fn taken(reply: Result<Fetched, String>) -> Result<(), Failure> {
    let status = Failure::unless_busy(reply?)?.head.status();
    if status.is_success() { Ok(()) } else { Err(format!("It answered {status}.").into()) }
}

/// A webhook's rate is not known, so the messages of a burst that it has refused come back ever further apart.
fn spread_out(pause: Duration, earlier_pauses: u32) -> Duration {
    pause + doubling_wait(FIRST_SPREAD, WIDEST_SPREAD, earlier_pauses).mul_f64(rand::random())
}

/// Ends the job. After a failed attempt, it enqueues the next try.
async fn finish(tx: Tx, job: Job, announcement: Announcement, attempt: Option<Attempt>) -> Result<()> {
    if !job.finish(&tx).await? {
        return Ok(());
    }
    let Some(attempt) = attempt else { return Ok(()) };
    if attempt.problem.is_some()
        && let Some(due_at) = time_of_next_try(announcement.failed_tries)
    {
        let next_try = Announcement { failed_tries: announcement.failed_tries + 1, ..announcement };
        ANNOUNCEMENTS.enqueue_at(&tx, &job.workspace, &job.subject, json::to_text(&next_try), due_at).await?;
    }
    if attempt.problem != attempt.to.problem {
        show_in_settings(&tx, &job.workspace, attempt).await?;
    }
    Ok(())
}

/// Notes how the attempt went, unless the workspace has changed its address meanwhile.
async fn show_in_settings(tx: &Tx, workspace: &WorkspaceId, attempt: Attempt) -> Result<()> {
    let Attempt { to, problem } = attempt;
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
