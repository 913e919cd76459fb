//! A transaction: its statements, and what it asks to be done after its commit.

use std::ops::Deref;
use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use parking_lot::Mutex;
use synapse_base::{Error, Result};
use synapse_telemetry::metrics::{COMMITS, STATEMENTS};
use tokio::sync::oneshot;

use crate::db::{Connection, Transaction};
use crate::postgres::Commit;
use crate::wakeups::Wakeups;
use crate::{Db, Query, install_sql};

/// An open transaction. It reads as a [`Db`] does.
#[derive(Clone)]
pub struct Tx {
    db: Db,
    transaction: Transaction,
    after_commit: Arc<Mutex<AfterCommit>>,
}

impl Tx {
    pub(crate) fn new(transaction: Transaction, after_commit: Arc<Mutex<AfterCommit>>) -> Self {
        Self { db: Db(Connection::Transaction(transaction.clone())), transaction, after_commit }
    }

    /// Returns how many rows changed, which tells who won a conditional update.
    pub async fn execute(&self, query: Query) -> Result<u64> {
        self.execute_boxed(query).await
    }

    fn execute_boxed(&self, query: Query) -> BoxFuture<'_, Result<u64>> {
        STATEMENTS.inc();
        match &self.transaction {
            Transaction::Sqlite(transaction) => ready(transaction.execute(query)).boxed(),
            Transaction::Postgres(transaction) => transaction.execute(query).boxed(),
        }
    }

    /// Writes at some time before the next other statement, or the commit. Its error may also come only then.
    ///
    /// PostgreSQL gets writes that are queued in a row as one statement, in which none sees what the others do. So they
    /// must not read or change each other's rows.
    pub async fn queue(&self, query: Query) -> Result<()> {
        self.queue_write(QueuedWrite { query, check: RowCheck::None }).await
    }

    /// Is like [`queue`](Self::queue), but fails the transaction with `error` if the write changes no row.
    pub async fn queue_or_fail(&self, query: Query, error: fn() -> Error) -> Result<()> {
        self.queue_write(QueuedWrite { query, check: RowCheck::ChangesARow(error) }).await
    }

    async fn queue_write(&self, write: QueuedWrite) -> Result<()> {
        STATEMENTS.inc();
        match &self.transaction {
            Transaction::Sqlite(transaction) => write.check.apply(transaction.execute(write.query)?),
            Transaction::Postgres(transaction) => {
                transaction.queue(write).await;
                Ok(())
            }
        }
    }

    pub(crate) async fn execute_script(&self, script: &str) -> Result<()> {
        match &self.transaction {
            Transaction::Sqlite(transaction) => transaction.execute_script(script),
            Transaction::Postgres(transaction) => transaction.execute_script(script).await,
        }
    }

    /// Waits for any other transaction that has locked `name`, and holds the lock until the commit. It is for rows that
    /// may not exist yet. SQLite has one writer, and so needs no lock.
    pub async fn lock(&self, name: &str) -> Result<()> {
        if self.is_postgres() {
            self.execute(install_sql!("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", name)).await?;
        }
        Ok(())
    }

    /// Wakes the listeners of `topic` on every node, after the commit.
    pub fn wake(&self, topic: &str) {
        self.after_commit.lock().wake_everywhere.push(topic.to_owned());
    }

    /// Wakes the listeners of `topic` on this node only, after the commit.
    pub(crate) fn wake_here(&self, topic: &'static str) {
        self.after_commit.lock().wake_here.push(topic);
    }

    /// A transaction that erases text calls this. The text then leaves SQLite's files soon after the commit.
    pub fn scrub_afterwards(&self) {
        self.after_commit.lock().needs_scrub = true;
    }

    /// Calls `report` after the commit, because a log line or a metric must not tell of what was rolled back.
    pub fn report(&self, report: impl FnOnce() + Send + 'static) {
        self.after_commit(move |commit| {
            if commit == Commit::Confirmed {
                report();
            }
        });
    }

    /// Callbacks are called in their order once the commit was sent, and dropped after a rollback.
    pub(crate) fn after_commit(&self, callback: impl FnOnce(Commit) + Send + 'static) {
        self.after_commit.lock().callbacks.push(Box::new(callback));
    }
}

impl Deref for Tx {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

pub(crate) struct QueuedWrite {
    pub(crate) query: Query,
    pub(crate) check: RowCheck,
}

pub(crate) enum RowCheck {
    None,
    ChangesARow(fn() -> Error),
}

impl RowCheck {
    pub(crate) fn apply(self, changed_rows: u64) -> Result<()> {
        match self {
            Self::ChangesARow(error) if changed_rows == 0 => Err(error()),
            Self::ChangesARow(_) | Self::None => Ok(()),
        }
    }
}

/// What a transaction has asked to be done once it is committed.
#[derive(Default)]
pub(crate) struct AfterCommit {
    wake_everywhere: Vec<String>,
    wake_here: Vec<&'static str>,
    callbacks: Vec<Box<dyn FnOnce(Commit) + Send>>,
    pub(crate) needs_scrub: bool,
}

impl AfterCommit {
    /// A commit whose answer was lost may have happened, so listeners look either way.
    pub(crate) fn finish(self, wakeups: &Wakeups, commit: Commit) {
        if commit == Commit::Confirmed {
            COMMITS.inc();
        }
        // What a callback hands over is there by the time that a listener wakes.
        for callback in self.callbacks {
            callback(commit);
        }
        for topic in &self.wake_here {
            wakeups.wake_here(topic);
        }
        for topic in &self.wake_everywhere {
            wakeups.wake_here(topic);
            wakeups.wake_elsewhere(topic);
        }
    }
}

/// A transaction's work, without its caller's types.
pub(crate) type BoxedWork = Box<dyn FnOnce(Tx) -> BoxFuture<'static, Result<()>> + Send>;

/// Boxes `work`, which then sends its value to `result`. Only these few lines are compiled for each caller.
pub(crate) fn box_work<T, F, Work>(work: F, result: oneshot::Sender<T>) -> BoxedWork
where
    T: Send + 'static,
    F: FnOnce(Tx) -> Work + Send + 'static,
    Work: Future<Output = Result<T>> + Send + 'static,
{
    Box::new(move |tx| {
        Box::pin(async move {
            _ = result.send(work(tx).await?);
            Ok(())
        })
    })
}
