//! The statements that find a queue's due jobs and claim them under a lease.

use std::time::Duration;

use synapse_base::{Result, Timestamp};
use synapse_tasks::DATABASE_RETRY;

use super::shares::Share;
use super::{Job, Queue};
use crate::node::Lease;
use crate::{Node, Store, Tx, WorkspaceId, install_sql, sql};

/// The clock that times a sleep stands still while a laptop is suspended, so the real one is read this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(10);

/// The unclaimed work of a queue.
pub(super) struct Backlog {
    /// The workspaces that have a job due now.
    pub(super) due: Vec<WorkspaceId>,
    /// How long it is until another workspace may have one.
    pub(super) time_to_next: Duration,
}

pub(super) struct Claim {
    pub(super) lease: Lease,
    pub(super) jobs: Vec<Job>,
}

impl Queue {
    pub(super) async fn backlog(self, store: &Store) -> Result<Backlog> {
        // The query hops from workspace to workspace in the index, so a long backlog costs no more than a short one.
        let select = install_sql!(
            "WITH RECURSIVE waiting (id) AS (
               SELECT MIN(workspace_id) FROM jobs WHERE class = $1 AND lease IS NULL
               UNION ALL
               SELECT (SELECT MIN(workspace_id) FROM jobs WHERE class = $1 AND lease IS NULL AND workspace_id > w.id)
               FROM waiting w WHERE w.id IS NOT NULL)
             SELECT w.id, (SELECT MIN(due_at) FROM jobs WHERE class = $1 AND lease IS NULL AND workspace_id = w.id)
             FROM waiting w WHERE w.id IS NOT NULL",
            self.0
        );
        let first_jobs: Vec<(WorkspaceId, Timestamp)> = store.all(select).await?;
        let now = Timestamp::now();
        let mut backlog = Backlog { due: Vec::new(), time_to_next: Duration::MAX };
        for (workspace, due_at) in first_jobs {
            if due_at <= now {
                backlog.due.push(workspace);
            } else {
                backlog.time_to_next = backlog.time_to_next.min(now.time_until(due_at)).min(LONGEST_SLEEP);
            }
        }
        Ok(backlog)
    }

    /// Tries until the database answers, or the node stops. After an error, the result holds every job that the node
    /// has in this queue, also those that it is already running.
    pub(super) async fn claim(self, node: &Node, shares: Vec<Share>) -> Claim {
        let mut lease = node.lease();
        let lease_id = lease.id;
        let mut claimed = node.store.write(move |tx| self.claim_shares(tx, lease_id, shares)).await;
        // If only the commit's answer was lost, this node has jobs that it does not know of.
        while let Err(error) = &claimed {
            tracing::debug!("cannot claim jobs: {error}");
            if node.stopping.run_until_cancelled(tokio::time::sleep(DATABASE_RETRY)).await.is_none() {
                break;
            }
            lease = node.lease();
            let lease_id = lease.id;
            claimed = node.store.write(move |tx| self.claimed_under(tx, lease_id)).await;
        }
        Claim { lease, jobs: claimed.unwrap_or_default() }
    }

    /// Claims each workspace's oldest jobs. The foreign key refuses a lease that has ended.
    async fn claim_shares(self, tx: Tx, lease_id: i64, shares: Vec<Share>) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        for share in shares {
            macro_rules! claim_where_id {
                ($before_select:literal, $after_select:literal) => {
                    sql!(
                        share.workspace,
                        concat!(
                            "UPDATE jobs SET lease = $4, attempt = attempt + 1 WHERE id ",
                            $before_select,
                            "SELECT id FROM jobs
                             WHERE class = $2 AND lease IS NULL AND workspace_id = $1 AND due_at <= $5
                             ORDER BY due_at, id LIMIT $3",
                            $after_select,
                            " RETURNING id, workspace_id, subject, attempt, payload, lease, faults, last_fault"
                        ),
                        self.0,
                        share.jobs,
                        lease_id,
                        Timestamp::now(),
                    )
                };
            }
            let update = if tx.is_postgres() {
                // An array is computed once. PostgreSQL may run a subquery again, and would then exceed the share.
                claim_where_id!("= ANY(ARRAY(", " FOR UPDATE SKIP LOCKED))")
            } else {
                claim_where_id!("IN (", ")")
            };
            jobs.extend(tx.all(update).await?);
        }
        Ok(jobs)
    }

    async fn claimed_under(self, tx: Tx, lease_id: i64) -> Result<Vec<Job>> {
        if tx.is_postgres() {
            // This lock waits for a claim that is still committing.
            tx.execute(install_sql!("SELECT id FROM leases WHERE id = $1 FOR UPDATE", lease_id)).await?;
        }
        let select = install_sql!(
            "SELECT id, workspace_id, subject, attempt, payload, lease, faults, last_fault FROM jobs
             WHERE lease = $1 AND class = $2",
            lease_id,
            self.0
        );
        tx.all(select).await
    }
}
