//! Work that must happen after a commit. A job is enqueued in the transaction that caused it, claimed under a node's
//! lease before it starts, and removed in the transaction that saves its result.

mod claiming;
mod depth;
mod faults;
mod gates;
mod shares;

use synapse_base::ids::new_id;
use synapse_base::{Error, Result, Timestamp};

use crate::{Db, Store, Tx, WorkspaceId, row, sql};
pub use faults::catching_panics;
pub use gates::Gates;

/// A job with this time is held until it is [released](Queue::release).
pub const HELD: Timestamp = Timestamp(i64::MAX);
/// Woken when a lease ends.
pub(crate) const ALL_QUEUES: &str = "queues";

row! {
    #[derive(Debug, Clone)]
    pub struct Job {
        pub id: String,
        pub workspace: WorkspaceId,
        /// What the job belongs to, such as a run.
        pub subject: String,
        /// Each claim counts it up, which fences out whoever had the job before. Above 1, an earlier attempt was cut off
        /// and its outcome is unknown.
        pub attempt: u32,
        pub payload: String,
        lease: i64,
        /// How many of its attempts panicked or met an internal error.
        faults: u32,
        last_fault: Option<String>,
    }
}

/// The jobs of one class.
#[derive(Debug, Clone, Copy)]
pub struct Queue(pub &'static str);

impl Queue {
    pub async fn enqueue(self, tx: &Tx, workspace: &WorkspaceId, subject: &str, payload: String) -> Result<()> {
        self.enqueue_at(tx, workspace, subject, payload, Timestamp(0)).await
    }

    /// A job that is not claimed before `due_at`. Until then it is only a row.
    pub async fn enqueue_at(
        self,
        tx: &Tx,
        workspace: &WorkspaceId,
        subject: &str,
        payload: String,
        due_at: Timestamp,
    ) -> Result<()> {
        self.wake(tx);
        let insert = sql!(
            workspace,
            "INSERT INTO jobs (workspace_id, id, class, subject, payload, due_at, attempt)
             VALUES ($1, $2, $3, $4, $5, $6, 0)",
            new_id("job"),
            self.0,
            subject,
            payload,
            due_at,
        );
        tx.execute(insert).await.map(drop)
    }

    pub async fn release(self, tx: &Tx, workspace: &WorkspaceId, subject: &str) -> Result<()> {
        self.wake(tx);
        let release = sql!(
            workspace,
            "UPDATE jobs SET due_at = 0 WHERE workspace_id = $1 AND subject = $2 AND due_at = $3",
            subject,
            HELD
        );
        tx.execute(release).await.map(drop)
    }

    /// This node has the run in its cache, so it claims first. It wakes the others when it has no room.
    fn wake(self, tx: &Tx) {
        tx.afterwards.lock().wake_here.push(self.0);
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    GoOn,
    Finish,
}

impl Job {
    /// False if the job was dropped or claimed again meanwhile; its result is then stale.
    pub async fn finish(&self, tx: &Tx) -> Result<bool> {
        let delete = sql!(
            self.workspace,
            "DELETE FROM jobs WHERE workspace_id = $1 AND id = $2 AND attempt = $3",
            &self.id,
            self.attempt
        );
        Ok(tx.execute(delete).await? == 1)
    }

    /// Ends the job in a commit of its own, when there is nothing to save.
    pub async fn discard(&self, store: &Store) -> Result<()> {
        let job = self.without_payload();
        store.write(|tx| async move { job.finish(&tx).await.map(drop) }).await
    }

    /// Commits `work` only if the job is still this attempt's. The job's row is locked last.
    pub async fn fenced<T, F, Work>(&self, store: &Store, then: Then, work: F) -> Result<Option<T>>
    where
        T: Send + 'static,
        F: FnOnce(Tx) -> Work + Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        const STALE: &str = "The job is no longer this attempt's.";
        let job = self.clone();
        let fenced = store.write(move |tx| async move {
            let result = work(tx.clone()).await?;
            let hold = sql!(
                job.workspace,
                "UPDATE jobs SET attempt = $3 WHERE workspace_id = $1 AND id = $2 AND attempt = $3",
                &job.id,
                job.attempt
            );
            let is_current = if then == Then::Finish { job.finish(&tx).await? } else { tx.execute(hold).await? == 1 };
            is_current.then_some(result).ok_or_else(|| Error::internal(STALE))
        });
        fenced.await.map(Some).or_else(|error| if error.message == STALE { Ok(None) } else { Err(error) })
    }

    /// As [`finish`](Self::finish) would answer, for a job that goes on.
    pub async fn is_current(&self, db: &Db) -> Result<bool> {
        let select = sql!(self.workspace, "SELECT attempt FROM jobs WHERE workspace_id = $1 AND id = $2", &self.id);
        Ok(db.first(select).await? == Some(self.attempt))
    }

    /// Of the same subject's jobs between `after` and this one, the oldest that is due and not this node's.
    pub async fn earlier_elsewhere(&self, db: &Db, after: &str) -> Result<Option<String>> {
        let select = sql!(
            self.workspace,
            "SELECT MIN(id) FROM jobs WHERE workspace_id = $1 AND subject = $2 AND id < $3 AND COALESCE(lease, 0) <> $4
             AND id > $5 AND due_at <= $6",
            &self.subject,
            &self.id,
            self.lease,
            after,
            Timestamp::now(),
        );
        db.one(select).await
    }
}

pub async fn drop_jobs_of(tx: &Tx, workspace: &WorkspaceId, subject: &str) -> Result<()> {
    tx.execute(sql!(workspace, "DELETE FROM jobs WHERE workspace_id = $1 AND subject = $2", subject)).await.map(drop)
}
