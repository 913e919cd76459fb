//! A node's work on one queue: claiming jobs as they fall due, fairly, and running each under the lease.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::FutureExt;
use synapse_base::{Result, Timestamp};
use synapse_tasks::{DATABASE_RETRY, retry_transient};
use synapse_telemetry::metrics::JOB_FAULTS;
use tokio::sync::mpsc;

use super::faults::catching_panics;
use super::shares::Shares;
use super::{ALL_QUEUES, Job, Queue};
use crate::node::Lease;
use crate::{Node, Store, Tx, WorkspaceId, install_sql, sql};

/// The clock that times a sleep stands still while a laptop does, so the real one is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);
/// When all that is due is being claimed by others.
const LOOK_AGAIN: Duration = Duration::from_millis(50);
const CALL_FOR_HELP_AGAIN: Duration = Duration::from_millis(250);

/// A job's id and attempt.
type Attempt = (String, u32);

impl Queue {
    /// Spawns `perform` for each job, a workspace's in the order in which they fall due, at most `at_once` at a time.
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
        JOB_FAULTS.with_label_values(&[self.0]).reset();
        node.queues.lock().push(self);
        let begin = move |job: Job| match job.reason_to_give_up() {
            Some(reason) => {
                tracing::error!(subject = job.subject, "a job is given up: {reason}");
                give_up(job, reason).boxed()
            }
            None => perform(job).boxed(),
        };
        node.tasks.spawn(self.work(node.clone(), at_once, begin));
    }

    async fn work<F>(self, node: Arc<Node>, at_once: usize, perform: impl Fn(Job) -> F)
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let store = &node.store;
        let (mut enqueued, mut freed) = (store.listen(self.0), store.listen(ALL_QUEUES));
        let (mut shares, mut under_way) = (Shares::new(at_once), HashSet::<Attempt>::new());
        let ((report_end, mut ends), mut called_for_help) = (mpsc::unbounded_channel(), Instant::now());
        let mut ended = Vec::new();
        // It stops only between claims: a job that was claimed and never begun would count as cut off.
        while let Some(looked) = node.stopping.run_until_cancelled(self.due(store)).await {
            let (due, mut time_to_next) = looked.unwrap_or((Vec::new(), DATABASE_RETRY));
            for (workspace, attempt) in ended.drain(..).chain(std::iter::from_fn(|| ends.try_recv().ok())) {
                shares.ended(workspace);
                under_way.remove(&attempt);
            }
            let wanted = shares.divide(&due);
            if !wanted.is_empty() {
                let (lease, jobs) = self.claim(&node, wanted, &under_way).await;
                let has_claimed = !jobs.is_empty();
                for job in jobs {
                    let (workspace, attempt) = (job.workspace.clone(), (job.id.clone(), job.attempt));
                    shares.begun(&workspace);
                    under_way.insert(attempt.clone());
                    let (claimed, report_end, own, lease) =
                        (job.without_payload(), report_end.clone(), node.clone(), lease.clone());
                    let performed = catching_panics(perform(job));
                    node.tasks.spawn(async move {
                        if let Some(Err(error)) = own.under(&lease, performed).await {
                            tracing::error!(subject = claimed.subject, "a job failed: {error}");
                            let put_back = retry_transient(|| self.put_back(&own.store, &claimed, &error));
                            if let Err(error) = Box::pin(put_back).await {
                                tracing::error!(subject = claimed.subject, "the job waits for a restart: {error}");
                            }
                        }
                        _ = report_end.send((workspace, attempt));
                    });
                }
                if has_claimed {
                    continue;
                }
                time_to_next = LOOK_AGAIN;
            } else if !due.is_empty() {
                if called_for_help.elapsed() >= CALL_FOR_HELP_AGAIN {
                    called_for_help = Instant::now();
                    store.wakeups.wake_elsewhere(self.0);
                } else if store.is_postgres() {
                    time_to_next = time_to_next.min(CALL_FOR_HELP_AGAIN);
                }
            }
            tokio::select! {
                () = enqueued.woken() => {}
                () = freed.woken() => {}
                end = ends.recv(), if !due.is_empty() => ended.extend(end),
                () = tokio::time::sleep(time_to_next) => {}
                () = node.stopping.cancelled() => {}
            }
        }
        // What the last jobs enqueue is for the others.
        tokio::spawn(async move {
            loop {
                node.store.wakeups.wake_elsewhere(self.0);
                enqueued.woken().await;
                // Two nodes that drain would wake each other without end.
                tokio::time::sleep(LOOK_AGAIN).await;
            }
        });
    }

    /// The workspaces that have a job due, and how long it is until another may have.
    async fn due(self, store: &Store) -> Result<(Vec<WorkspaceId>, Duration)> {
        // It hops from workspace to workspace in the index, so that a long backlog costs no more than a short one.
        let firsts = install_sql!(
            "WITH RECURSIVE waiting (id) AS (
               SELECT MIN(workspace_id) FROM jobs WHERE class = $1 AND lease IS NULL
               UNION ALL
               SELECT (SELECT MIN(workspace_id) FROM jobs WHERE class = $1 AND lease IS NULL AND workspace_id > w.id)
               FROM waiting w WHERE w.id IS NOT NULL)
             SELECT w.id, (SELECT MIN(due_at) FROM jobs WHERE class = $1 AND lease IS NULL AND workspace_id = w.id)
             FROM waiting w WHERE w.id IS NOT NULL",
            self.0
        );
        let (firsts, now) = (store.all::<(WorkspaceId, Timestamp)>(firsts).await?, Timestamp::now());
        let (due, later): (Vec<_>, Vec<_>) = firsts.into_iter().partition(|(_, due_at)| *due_at <= now);
        let time_to_next = later.iter().map(|(_, due_at)| now.time_until(*due_at).min(LONGEST_SLEEP)).min();
        Ok((due.into_iter().map(|(workspace, _)| workspace).collect(), time_to_next.unwrap_or(Duration::MAX)))
    }

    /// Tries until the database answers, or the node stops.
    async fn claim(
        self,
        node: &Node,
        wanted: Vec<(WorkspaceId, u32)>,
        under_way: &HashSet<Attempt>,
    ) -> (Lease, Vec<Job>) {
        let mut lease = node.lease();
        let id = lease.id;
        let mut claimed = node.store.write(move |tx| self.take(tx, id, wanted)).await;
        // If only the commit's answer was lost, this node has jobs that it does not know of.
        while let Err(error) = &claimed {
            tracing::debug!("cannot claim jobs: {error}");
            if node.stopping.run_until_cancelled(tokio::time::sleep(DATABASE_RETRY)).await.is_none() {
                break;
            }
            lease = node.lease();
            let id = lease.id;
            claimed = node.store.write(move |tx| self.held_under(tx, id)).await;
        }
        let mut jobs = claimed.unwrap_or_default();
        jobs.retain(|job| !under_way.contains(&(job.id.clone(), job.attempt)));
        jobs.sort_by(|a, b| a.id.cmp(&b.id));
        (lease, jobs)
    }

    /// Each workspace's oldest jobs. The foreign key refuses a lease that has ended.
    async fn take(self, tx: Tx, lease: i64, wanted: Vec<(WorkspaceId, u32)>) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for (workspace, most) in wanted {
            macro_rules! take {
                ($before:literal, $after:literal) => {
                    sql!(
                        workspace,
                        concat!(
                            "UPDATE jobs SET lease = $4, attempt = attempt + 1 WHERE id ",
                            $before,
                            "SELECT id FROM jobs WHERE class = $2 AND lease IS NULL AND workspace_id = $1 AND due_at <= $5
                             ORDER BY due_at, id LIMIT $3",
                            $after,
                            " RETURNING id, workspace_id, subject, attempt, payload, lease, faults, last_fault"
                        ),
                        self.0,
                        most,
                        lease,
                        Timestamp::now(),
                    )
                };
            }
            // An array is worked out once. PostgreSQL may run a subquery again, and would then take more than `most`.
            let take =
                if tx.is_postgres() { take!("= ANY(ARRAY(", " FOR UPDATE SKIP LOCKED))") } else { take!("IN (", ")") };
            jobs.extend(tx.all(take).await?);
        }
        Ok(jobs)
    }

    async fn held_under(self, tx: Tx, lease: i64) -> Result<Vec<Job>> {
        if tx.is_postgres() {
            // Waits for a claim that is still committing.
            tx.execute(install_sql!("SELECT id FROM leases WHERE id = $1 FOR UPDATE", lease)).await?;
        }
        let select = install_sql!(
            "SELECT id, workspace_id, subject, attempt, payload, lease, faults, last_fault FROM jobs
             WHERE lease = $1 AND class = $2",
            lease,
            self.0
        );
        tx.all(select).await
    }
}
