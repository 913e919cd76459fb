//! A node's work on one queue. It runs each claimed job under the lease, and counts it while it runs.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use synapse_base::{Error, Result, Timestamp};
use synapse_tasks::retry_transient;
use tokio::runtime::Handle;
use tokio::sync::Notify;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::claiming::wait_for_claims;
use super::faults::catching_panics;
use super::pace::{self, Micros};
use super::workload::{Capacity, Workload};
use super::{Job, NewJob, Queue, throttles};
use crate::node::Lease;
use crate::postgres::Commit;
use crate::{Node, Tx, sql};

pub type JobFuture = BoxFuture<'static, Result<()>>;

pub struct Worker {
    pub(super) queue: Queue,
    pub(super) node: Arc<Node>,
    pub(super) workload: Mutex<Workload>,
    pub(super) job_ended: Notify,
    /// Jobs are also begun from SQLite's writer thread, which is outside the runtime.
    runtime: Handle,
}

/// A job counts towards its worker's load, and keeps the node from stopping, until this is dropped.
pub(super) struct Permit {
    worker: Arc<Worker>,
    /// It has no payload.
    job: Job,
    lease: Lease,
    _running: TaskTrackerToken,
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.worker.workload.lock().end(&self.job);
        self.worker.job_ended.notify_one();
    }
}

/// A job goes back to the store, because its call has had no effect or may be repeated.
#[derive(Clone, Copy)]
pub struct Deferral {
    pub wait: Duration,
    /// The host has refused the call as one too many, so the workspace's other calls to it wait for this long.
    pub host_pause: Option<Duration>,
}

impl Worker {
    /// It claims nothing until it is [started](Self::start).
    pub fn new(queue: Queue, node: &Arc<Node>, capacity: Capacity) -> Arc<Self> {
        Arc::new(Self {
            queue,
            node: node.clone(),
            workload: Mutex::new(Workload::new(capacity)),
            job_ended: Notify::new(),
            runtime: Handle::current(),
        })
    }

    /// Enqueues a job. If this node has room to spare, the same commit claims it, and `perform` is called right after
    /// that commit, in place of the queue's handler. Its job has no payload, since the caller still knows the work.
    pub async fn enqueue(
        self: &Arc<Self>,
        tx: &Tx,
        new: NewJob,
        perform: Box<dyn FnOnce(Job) -> JobFuture + Send>,
    ) -> Result<()> {
        let Some(permit) = self.permit_at_once(&new) else { return self.queue.insert(tx, new, None).await };
        self.queue.insert(tx, new, Some(permit.lease.id)).await?;
        tx.after_commit(move |commit| {
            let work = perform(permit.job.clone());
            match commit {
                Commit::Confirmed => permit.spawn(work),
                Commit::Unconfirmed => {
                    let work = permit.worker.clone().if_committed(permit.job.clone(), work);
                    permit.spawn(work.boxed());
                }
            }
        });
        Ok(())
    }

    fn permit_at_once(self: &Arc<Self>, new: &NewJob) -> Option<Permit> {
        // The token comes first, so that a node which begins to stop just now still waits for this job.
        let running = self.node.tasks.token();
        if new.due_at != Timestamp(0) || new.destination.limits.are_set() || self.node.stopping.is_cancelled() {
            return None;
        }
        let lease = self.node.healthy_lease()?;
        let now = pace::now();
        let mut workload = self.workload.lock();
        if !workload.has_room_to_spare(&new.workspace, &new.destination.key, now) {
            return None;
        }
        let job = new.as_claimed(lease.id);
        workload.begin(&job, now);
        Some(Permit { worker: self.clone(), job, lease, _running: running })
    }

    /// The answer to the commit that made `job` was lost, so the job may or may not exist.
    async fn if_committed(self: Arc<Self>, job: Job, work: JobFuture) -> Result<()> {
        let exists = || {
            let job = job.clone();
            self.node.store.write(|tx| async move {
                wait_for_claims(&tx, job.lease).await?;
                job.is_current(&tx).await
            })
        };
        if retry_transient(exists).await? { work.await } else { Ok(()) }
    }

    pub(super) fn permit(self: &Arc<Self>, job: &Job, lease: Lease, starts_at: Micros) -> Permit {
        self.workload.lock().begin(job, starts_at.max(pace::now()));
        Permit { worker: self.clone(), job: job.without_payload(), lease, _running: self.node.tasks.token() }
    }

    /// Waits for a paced job's turn. If its host has asked for a pause meanwhile, the job goes back to the store.
    pub(super) async fn in_turn(self: Arc<Self>, job: Job, starts_at: Micros, work: JobFuture) -> Result<()> {
        tokio::time::sleep(pace::time_until(starts_at)).await;
        let paused_until = self.workload.lock().workspace_mut(&job.workspace).host_mut(&job.destination).paused_until;
        if paused_until > pace::now() {
            let postponed = Job { postponements: job.postponements + 1, ..job };
            return self.put_off(&postponed, Timestamp::now(), None).await;
        }
        work.await
    }

    /// Ends this attempt, and leaves the job as a row until its time has come.
    pub async fn defer(&self, job: &Job, deferral: Deferral) -> Result<()> {
        let host_pause = deferral.host_pause.filter(|_| !job.destination.is_empty());
        let paused_until = host_pause.map(pace::later_by);
        if let Some(paused_until) = paused_until {
            let mut workload = self.workload.lock();
            workload.workspace_mut(&job.workspace).host_mut(&job.destination).note_refusal(paused_until, pace::now());
        }
        let deferred = Job { deferrals: job.deferrals + 1, ..job.without_payload() };
        self.put_off(&deferred, Timestamp::now().plus(deferral.wait), paused_until).await
    }

    /// Frees the job, with the counts that `job` has.
    async fn put_off(&self, job: &Job, due_at: Timestamp, paused_until: Option<Micros>) -> Result<()> {
        let queue = self.queue;
        let put_back = || {
            let job = job.without_payload();
            self.node.store.write(move |tx| async move {
                if let Some(paused_until) = paused_until {
                    throttles::raise(&tx, &job.workspace, job.host(), paused_until).await?;
                }
                let update = sql!(
                    job.workspace,
                    "UPDATE jobs SET lease = NULL, deferrals = $4, postponements = $5, due_at = $6
                     WHERE workspace_id = $1 AND id = $2 AND attempt = $3",
                    &job.id,
                    job.attempt,
                    job.deferrals,
                    job.postponements,
                    due_at,
                );
                tx.execute(update).await?;
                // The other nodes must hear of a pause too.
                tx.wake(queue.0);
                Ok(())
            })
        };
        retry_transient(put_back).await
    }

    async fn handle_failure(&self, job: &Job, error: &Error) {
        tracing::error!(subject = job.subject, "a job failed: {error}");
        if let Err(error) = retry_transient(|| self.queue.put_back(&self.node.store, job, error)).await {
            tracing::error!(subject = job.subject, "the job waits for a restart: {error}");
        }
    }
}

impl Permit {
    pub(super) fn spawn(self, work: JobFuture) {
        let runtime = self.worker.runtime.clone();
        runtime.spawn(async move {
            let permit = self;
            let worker = &permit.worker;
            if let Some(Err(error)) = worker.node.run_under(&permit.lease, catching_panics(work)).await {
                Box::pin(worker.handle_failure(&permit.job, &error)).await;
            }
        });
    }
}
