//! Work that must happen after a commit. A job is enqueued in the transaction that caused it, claimed under a node's
//! lease before it starts, and removed in the transaction that saves its result.

mod backlog;
mod claiming;
mod depth;
mod destination;
mod dispatcher;
mod enqueuing;
mod faults;
mod gates;
mod pace;
mod shares;
mod throttles;
mod turns;
mod worker;
mod workload;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::FutureExt;
use futures::future::BoxFuture;
use synapse_base::ids::JobId;
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use tokio::sync::oneshot;

use crate::transaction::{BoxedWork, box_work};
use crate::{Db, Store, Tx, WorkspaceId, row, sql};
pub use destination::{Destination, Limits};
pub use enqueuing::NewJob;
pub use faults::catching_panics;
pub use gates::Gates;
pub use turns::Turn;
pub use worker::{Deferral, JobFuture, Worker};
pub use workload::Capacity;

/// A job that is due at this time is parked until it is [released](Queue::release).
pub const PARKED: Timestamp = Timestamp(i64::MAX);

row! {
    /// A job that this node has claimed.
    #[derive(Debug, Clone)]
    pub struct Job {
        pub id: JobId,
        pub workspace: WorkspaceId,
        /// What the job belongs to, such as a run.
        pub subject: String,
        /// Each claim counts it up, which fences out whoever had the job before.
        pub attempt: u32,
        pub payload: String,
        lease: i64,
        /// How many of its attempts panicked or met an internal error.
        faults: u32,
        last_fault: Option<String>,
        destination: String,
        bytes: u32,
        /// How many of its attempts ended in a [`Deferral`].
        pub deferrals: u32,
        /// How many of its attempts ended before their work began, because its host had asked for a pause.
        postponements: u32,
    }
}

/// The jobs of one class.
#[derive(Debug, Clone, Copy)]
pub struct Queue(pub &'static str);

/// What becomes of a job in a [fenced](Job::fenced) commit.
#[derive(Clone, Copy, PartialEq)]
pub enum Then {
    GoOn,
    Finish,
}

impl Job {
    /// Whether an earlier attempt ended at a point that nobody knows, so that its call may have been made.
    pub fn may_have_run(&self) -> bool {
        self.attempt > 1 + self.deferrals + self.postponements
    }

    pub fn host(&self) -> &str {
        destination::host_of(&self.destination)
    }

    /// Removes the job. Returns false if it was dropped or claimed again meanwhile; its result is then stale.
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
        store.write(|tx| async move { job.finish(&tx).await }).await?;
        Ok(())
    }

    /// Saves how far the work has come, for the next attempt. It does nothing if the job is no longer this attempt's.
    pub async fn replace_payload(&self, store: &Store, payload: &str) -> Result<()> {
        let update = sql!(
            self.workspace,
            "UPDATE jobs SET payload = $4, bytes = $5 WHERE workspace_id = $1 AND id = $2 AND attempt = $3",
            &self.id,
            self.attempt,
            payload,
            payload.len() as u32,
        );
        store.write(|tx| async move { tx.execute(update).await }).await?;
        Ok(())
    }

    /// Commits `work` only if the job is still this attempt's, and otherwise returns `None`. The job's row is
    /// locked last.
    pub async fn fenced<T, F, Work>(&self, store: &Store, then: Then, work: F) -> Result<Option<T>>
    where
        T: Send + 'static,
        F: FnOnce(Tx) -> Work + Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        let (sender, result) = oneshot::channel();
        if !self.commit_if_current(store, then, box_work(work, sender)).await? {
            return Ok(None);
        }
        Ok(Some(result.await.map_err(Error::internal)?))
    }

    /// Returns whether `work` was committed. This part of [`fenced`](Self::fenced) is compiled once.
    fn commit_if_current<'a>(&self, store: &'a Store, then: Then, work: BoxedWork) -> BoxFuture<'a, Result<bool>> {
        let job = self.without_payload();
        // Only an error rolls a transaction back. This flag tells the fence's error from one that `work` returns.
        let is_stale = Arc::new(AtomicBool::new(false));
        let found_stale = is_stale.clone();
        let fenced_work = move |tx: Tx| async move {
            work(tx.clone()).await?;
            let is_current = match then {
                Then::GoOn => job.lock(&tx).await?,
                Then::Finish => job.finish(&tx).await?,
            };
            if !is_current {
                found_stale.store(true, Ordering::Relaxed);
                refuse!(VersionConflict, "The job is no longer this attempt's.");
            }
            Ok(())
        };
        let commit = async move {
            match store.write(fenced_work).await {
                Ok(()) => Ok(true),
                // The code is checked too, because SQLite reports a failed group commit in place of the fence's error.
                Err(error) if is_stale.load(Ordering::Relaxed) && error.code == Code::VersionConflict => Ok(false),
                Err(error) => Err(error),
            }
        };
        commit.boxed()
    }

    /// Locks the job's row until the commit. Returns false if the job is no longer this attempt's.
    async fn lock(&self, tx: &Tx) -> Result<bool> {
        let update = sql!(
            self.workspace,
            "UPDATE jobs SET attempt = $3 WHERE workspace_id = $1 AND id = $2 AND attempt = $3",
            &self.id,
            self.attempt
        );
        Ok(tx.execute(update).await? == 1)
    }

    /// A payload may be large, and the job's own bookkeeping does not need it.
    fn without_payload(&self) -> Self {
        Self {
            id: self.id.clone(),
            workspace: self.workspace.clone(),
            subject: self.subject.clone(),
            payload: String::new(),
            last_fault: None,
            destination: self.destination.clone(),
            ..*self
        }
    }

    /// Whether the job is still this attempt's. Unlike [`finish`](Self::finish), this changes nothing.
    pub async fn is_current(&self, db: &Db) -> Result<bool> {
        let select = sql!(self.workspace, "SELECT attempt FROM jobs WHERE workspace_id = $1 AND id = $2", &self.id);
        Ok(db.first(select).await? == Some(self.attempt))
    }

    /// Finds the oldest job of the same subject, between `after` and this one, that is due and not this node's.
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

row! {
    /// A job whose work has never begun.
    pub struct UnbegunJob {
        pub id: JobId,
        pub payload: String,
    }
}

pub async fn unbegun_of(db: &Db, workspace: &WorkspaceId, subject: &str) -> Result<Vec<UnbegunJob>> {
    let select = sql!(
        workspace,
        "SELECT id, payload FROM jobs WHERE workspace_id = $1 AND subject = $2 AND attempt = postponements",
        subject
    );
    db.all(select).await
}

/// Returns false if the job has been claimed or dropped.
pub async fn drop_if_unbegun(tx: &Tx, workspace: &WorkspaceId, id: &JobId) -> Result<bool> {
    let delete =
        sql!(workspace, "DELETE FROM jobs WHERE workspace_id = $1 AND id = $2 AND attempt = postponements", id);
    Ok(tx.execute(delete).await? == 1)
}

pub async fn drop_jobs_of(tx: &Tx, workspace: &WorkspaceId, subject: &str) -> Result<()> {
    tx.execute(sql!(workspace, "DELETE FROM jobs WHERE workspace_id = $1 AND subject = $2", subject)).await?;
    Ok(())
}
