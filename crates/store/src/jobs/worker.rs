//! A node's work on one queue: it claims jobs as they fall due, fairly, and runs each under the lease.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;
use synapse_base::ids::JobId;
use synapse_base::{Error, Result};
use synapse_tasks::{DATABASE_RETRY, detach, retry_transient};
use synapse_telemetry::metrics::JOB_FAULTS;
use tokio::sync::mpsc;

use super::claiming::{Backlog, Claim};
use super::faults::catching_panics;
use super::shares::{Share, Shares};
use super::{Job, Queue};
use crate::node::{LEASES_CHANGED, Lease};
use crate::{Listener, Node, Store, WorkspaceId};

/// The pause when other nodes are claiming all the jobs that are due.
const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// A node that has no room for the jobs that are due wakes the other nodes this often.
const ASK_FOR_HELP_AGAIN: Duration = Duration::from_millis(250);

type JobFuture = BoxFuture<'static, Result<()>>;

/// What a queue's owner does with its jobs. The closures are boxed, so that the worker is compiled once.
struct Handlers {
    perform: Box<dyn Fn(Job) -> JobFuture + Send>,
    give_up: Box<dyn Fn(Job, String) -> JobFuture + Send>,
}

impl Queue {
    /// Spawns `perform` for each job, at most `at_once` at a time. A workspace's jobs start in the order in which they
    /// fall due.
    ///
    /// A job that has failed too often goes to `give_up` instead, with the reason. That must finish the job, and tell
    /// whoever waits for it.
    pub fn start<F, G>(
        self,
        node: &Arc<Node>,
        at_once: usize,
        perform: impl Fn(Job) -> F + Send + 'static,
        give_up: impl Fn(Job, String) -> G + Send + 'static,
    ) where
        F: Future<Output = Result<()>> + Send + 'static,
        G: Future<Output = Result<()>> + Send + 'static,
    {
        let handlers = Handlers {
            perform: Box::new(move |job| perform(job).boxed()),
            give_up: Box::new(move |job, reason| give_up(job, reason).boxed()),
        };
        Worker::start(self, node, at_once, handlers);
    }
}

/// One attempt at a job.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Attempt {
    job_id: JobId,
    number: u32,
}

impl Attempt {
    fn of(job: &Job) -> Self {
        Self { job_id: job.id.clone(), number: job.attempt }
    }
}

/// What a job's task tells the worker as it ends.
struct Ended {
    workspace: WorkspaceId,
    attempt: Attempt,
}

struct Worker {
    queue: Queue,
    node: Arc<Node>,
    handlers: Handlers,
    shares: Shares,
    running: HashSet<Attempt>,
    enqueued: Listener,
    leases_changed: Listener,
    end_sender: mpsc::UnboundedSender<Ended>,
    ends: mpsc::UnboundedReceiver<Ended>,
    asked_for_help_at: Instant,
}

impl Worker {
    fn start(queue: Queue, node: &Arc<Node>, at_once: usize, handlers: Handlers) {
        JOB_FAULTS.with_label_values(&[queue.0]).reset();
        node.queue_names.lock().push(queue.0);
        let (end_sender, ends) = mpsc::unbounded_channel();
        let worker = Self {
            queue,
            node: node.clone(),
            handlers,
            shares: Shares::new(at_once),
            running: HashSet::new(),
            enqueued: node.store.listen(queue.0),
            leases_changed: node.store.listen(LEASES_CHANGED),
            end_sender,
            ends,
            asked_for_help_at: Instant::now(),
        };
        node.tasks.spawn(worker.run());
    }

    /// The worker stops only between claims, because a job that was claimed and never begun would count as cut off.
    async fn run(mut self) {
        while let Some(backlog) = self.node.stopping.run_until_cancelled(self.queue.backlog(&self.node.store)).await {
            let mut backlog = backlog.unwrap_or(Backlog { due: Vec::new(), time_to_next: DATABASE_RETRY });
            while let Ok(ended) = self.ends.try_recv() {
                self.note_end(ended);
            }
            let shares = self.shares.divide(&backlog.due);
            if !shares.is_empty() {
                if self.claim_and_begin(shares).await > 0 {
                    continue;
                }
                backlog.time_to_next = LOOK_AGAIN;
            } else if !backlog.due.is_empty() {
                self.ask_for_help(&mut backlog);
            }
            self.wait_for_change(&backlog).await;
        }
        detach(forward_wakeups(self.queue, self.node, self.enqueued));
    }

    fn note_end(&mut self, ended: Ended) {
        self.shares.ended(ended.workspace);
        self.running.remove(&ended.attempt);
    }

    /// Returns how many jobs it has begun.
    async fn claim_and_begin(&mut self, shares: Vec<Share>) -> usize {
        let Claim { lease, mut jobs } = self.queue.claim(&self.node, shares).await;
        jobs.retain(|job| !self.running.contains(&Attempt::of(job)));
        jobs.sort_by(|a, b| a.id.cmp(&b.id));
        let count = jobs.len();
        for job in jobs {
            self.begin(job, lease.clone());
        }
        count
    }

    fn begin(&mut self, job: Job, lease: Lease) {
        let ended = Ended { workspace: job.workspace.clone(), attempt: Attempt::of(&job) };
        self.shares.begun(&ended.workspace);
        self.running.insert(ended.attempt.clone());

        let claimed = job.without_payload();
        // The handler is called here and not in the task, so that it sees the jobs in their order.
        let work = match job.reason_to_give_up() {
            Some(reason) => {
                tracing::error!(subject = job.subject, "a job is given up: {reason}");
                (self.handlers.give_up)(job, reason)
            }
            None => (self.handlers.perform)(job),
        };
        let queue = self.queue;
        let node = self.node.clone();
        let end_sender = self.end_sender.clone();
        self.node.tasks.spawn(async move {
            if let Some(Err(error)) = node.run_under(&lease, catching_panics(work)).await {
                Box::pin(handle_failure(queue, &node.store, &claimed, &error)).await;
            }
            _ = end_sender.send(ended);
        });
    }

    /// Wakes the other nodes for jobs that this one has no room for. If it did so just now, it shortens the coming
    /// sleep, so that it can ask again.
    fn ask_for_help(&mut self, backlog: &mut Backlog) {
        if self.asked_for_help_at.elapsed() >= ASK_FOR_HELP_AGAIN {
            self.asked_for_help_at = Instant::now();
            self.node.store.wakeups.wake_elsewhere(self.queue.0);
        } else if self.node.store.is_postgres() {
            backlog.time_to_next = backlog.time_to_next.min(ASK_FOR_HELP_AGAIN);
        }
    }

    /// Sleeps until there may be a job to claim, or the node stops.
    async fn wait_for_change(&mut self, backlog: &Backlog) {
        let needs_room = !backlog.due.is_empty();
        tokio::select! {
            () = self.enqueued.woken() => {}
            () = self.leases_changed.woken() => {}
            Some(ended) = self.ends.recv(), if needs_room => self.note_end(ended),
            () = tokio::time::sleep(backlog.time_to_next) => {}
            () = self.node.stopping.cancelled() => {}
        }
    }
}

async fn handle_failure(queue: Queue, store: &Store, job: &Job, error: &Error) {
    tracing::error!(subject = job.subject, "a job failed: {error}");
    if let Err(error) = retry_transient(|| queue.put_back(store, job, error)).await {
        tracing::error!(subject = job.subject, "the job waits for a restart: {error}");
    }
}

/// A node that is stopping claims nothing more, so it tells the other nodes of what its last jobs enqueue.
async fn forward_wakeups(queue: Queue, node: Arc<Node>, mut enqueued: Listener) {
    loop {
        node.store.wakeups.wake_elsewhere(queue.0);
        enqueued.woken().await;
        // Without a pause, two nodes that are both stopping would wake each other without end.
        tokio::time::sleep(LOOK_AGAIN).await;
    }
}
