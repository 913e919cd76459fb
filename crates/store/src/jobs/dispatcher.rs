//! The loop that claims a queue's waiting jobs as they fall due and as room comes free.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use synapse_base::Result;
use synapse_tasks::{DATABASE_RETRY, detach, doubling_wait};
use synapse_telemetry::metrics::JOB_FAULTS;

use super::claiming::{Claim, Claimed};
use super::shares::Share;
use super::worker::{JobFuture, Worker};
use super::{Capacity, Job, Queue, pace};
use crate::node::{LEASES_CHANGED, Lease};
use crate::{Listener, Node};

/// The pause when other nodes are claiming all the jobs that are due, or are using up their limits.
const LOOK_AGAIN: Duration = Duration::from_millis(50);
/// That pause doubles up to this, for as long as no claim gets a job.
const LOOK_AGAIN_AT_LAST: Duration = Duration::from_millis(800);
/// A node that has no room for the jobs that are due wakes the other nodes this often.
const ASK_FOR_HELP_AGAIN: Duration = Duration::from_millis(250);
/// The clock that times a sleep stands still while a laptop is suspended, so the real one is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// What a queue's owner does with its jobs. The closures are boxed, so that the dispatcher is compiled once.
struct Handlers {
    perform: Box<dyn Fn(Job) -> JobFuture + Send>,
    give_up: Box<dyn Fn(Job, String) -> JobFuture + Send>,
}

impl Queue {
    /// Makes a [`Worker`] that runs `at_once` jobs at a time, and [starts](Worker::start) it.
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
        Worker::new(self, node, Capacity::of(at_once)).start(perform, give_up);
    }
}

impl Worker {
    /// Spawns `perform` for each job. The jobs of one workspace and destination start in the order in which they fall
    /// due.
    ///
    /// A job that has failed too often goes to `give_up` instead, with the reason. That must finish the job, and tell
    /// whoever waits for it.
    pub fn start<F, G>(
        self: &Arc<Self>,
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
        Dispatcher::start(self.clone(), handlers);
    }
}

struct Dispatcher {
    worker: Arc<Worker>,
    handlers: Handlers,
    enqueued: Listener,
    leases_changed: Listener,
    asked_for_help_at: Instant,
}

/// What ends the dispatcher's sleep, apart from a wake-up.
struct Sleep {
    at_most: Option<Duration>,
    until_a_job_ends: bool,
}

impl Sleep {
    fn shorten_to(&mut self, time: Duration) {
        self.at_most = Some(self.at_most.map_or(time, |at_most| at_most.min(time)));
    }
}

impl Dispatcher {
    fn start(worker: Arc<Worker>, handlers: Handlers) {
        let queue = worker.queue;
        let node = worker.node.clone();
        JOB_FAULTS.with_label_values(&[queue.0]).reset();
        node.queue_names.lock().push(queue.0);
        let dispatcher = Self {
            worker,
            handlers,
            enqueued: node.store.listen(queue.0),
            leases_changed: node.store.listen(LEASES_CHANGED),
            asked_for_help_at: Instant::now(),
        };
        node.tasks.spawn(dispatcher.run());
    }

    /// It stops only between claims, because a job that was claimed and never begun would count as cut off.
    async fn run(mut self) {
        let queue = self.worker.queue;
        let node = self.worker.node.clone();
        let mut empty_claims = 0;
        while let Some(backlog) = node.stopping.run_until_cancelled(queue.backlog(&node.store)).await {
            let Ok(backlog) = backlog else {
                self.sleep(Sleep { at_most: Some(DATABASE_RETRY), until_a_job_ends: false }).await;
                continue;
            };
            let mut sleep = Sleep { at_most: backlog.time_to_next, until_a_job_ends: false };
            let division = self.worker.workload.lock().divide(backlog, pace::now());
            if !division.shares.is_empty() {
                if self.claim_and_begin(division.shares).await > 0 {
                    empty_claims = 0;
                    continue;
                }
                sleep.until_a_job_ends = true;
                sleep.shorten_to(doubling_wait(LOOK_AGAIN, LOOK_AGAIN_AT_LAST, empty_claims));
                empty_claims = (empty_claims + 1).min(8);
            }
            if division.lacks_room {
                sleep.until_a_job_ends = true;
                self.ask_for_help(&mut sleep);
            }
            if let Some(turn) = division.next_turn {
                sleep.shorten_to(pace::time_until(turn));
            }
            self.sleep(sleep).await;
        }
        detach(forward_wakeups(queue, node, self.enqueued));
    }

    /// Returns how many jobs it has begun.
    async fn claim_and_begin(&mut self, shares: Vec<Share>) -> usize {
        let worker = self.worker.clone();
        worker.workload.lock().begin_claim();
        let Claim { lease, mut jobs } = worker.queue.claim(&worker.node, shares).await;
        {
            let mut workload = worker.workload.lock();
            let is_new = workload.end_claim();
            jobs.retain(|claimed| is_new(&claimed.job));
        }
        let count = jobs.len();
        for claimed in jobs {
            self.begin(claimed, lease.clone());
        }
        count
    }

    fn begin(&self, Claimed { job, starts_at }: Claimed, lease: Lease) {
        let permit = self.worker.permit(&job, lease, starts_at);
        let paced = (starts_at > 0).then(|| job.without_payload());
        // The handler is called here and not in the task, so that it sees the jobs in their order.
        let work = match job.reason_to_give_up() {
            Some(reason) => {
                tracing::error!(subject = job.subject, "a job is given up: {reason}");
                (self.handlers.give_up)(job, reason)
            }
            None => (self.handlers.perform)(job),
        };
        match paced {
            Some(job) => permit.spawn(self.worker.clone().in_turn(job, starts_at, work).boxed()),
            None => permit.spawn(work),
        }
    }

    /// Wakes the other nodes for jobs that this one has no room for. If it did so just now, it shortens the coming
    /// sleep, so that it can ask again.
    fn ask_for_help(&mut self, sleep: &mut Sleep) {
        let store = &self.worker.node.store;
        if self.asked_for_help_at.elapsed() >= ASK_FOR_HELP_AGAIN {
            self.asked_for_help_at = Instant::now();
            store.wakeups.wake_elsewhere(self.worker.queue.0);
        } else if store.is_postgres() {
            sleep.shorten_to(ASK_FOR_HELP_AGAIN);
        }
    }

    /// Sleeps until there may be a job to claim, or the node stops.
    async fn sleep(&mut self, sleep: Sleep) {
        let time = sleep.at_most.map_or(Duration::MAX, |time| time.min(LONGEST_SLEEP));
        tokio::select! {
            () = self.enqueued.woken() => {}
            () = self.leases_changed.woken() => {}
            () = self.worker.job_ended.notified(), if sleep.until_a_job_ends => {}
            () = tokio::time::sleep(time) => {}
            () = self.worker.node.stopping.cancelled() => {}
        }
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
