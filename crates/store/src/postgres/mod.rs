//! PostgreSQL: a pool, and one transaction for each write.

mod connections;
mod options;
mod queued;
pub(crate) mod relay;
mod shared_reads;
mod tls;
pub(crate) mod vectors;

use std::sync::Arc;

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Postgres, Row, TypeInfo, ValueRef};
use synapse_base::{Code, Error, Result};
use synapse_tasks::run_to_end;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};

use crate::errors::{deadlock, unavailable};
use crate::transaction::QueuedWrite;
use crate::value::Rows;
use crate::{Query, Value};
pub(crate) use connections::{Database, Session, connect_alone};

impl Database {
    pub(crate) async fn read(&self, query: Query) -> Result<Rows> {
        read_on(self.acquire().await?, query).await
    }

    pub(crate) async fn write<F: Future<Output = Result<()>> + Send>(
        self: &Arc<Self>,
        work: impl FnOnce(Transaction) -> F + Send + 'static,
        after_commit: impl FnOnce(Commit) + Send + 'static,
    ) -> Result<()> {
        let database = self.clone();
        run_to_end(async move { transact(database.acquire().await?, work, after_commit).await }).await?
    }
}

async fn read_on(mut session: Session, query: Query) -> Result<Rows> {
    let rows = session.fetch(bind(query)).await?;
    session.release();
    rows.iter().map(decode).collect()
}

/// What is known of a `COMMIT` that was sent.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Commit {
    Confirmed,
    /// It failed, or its answer was lost.
    Unconfirmed,
}

/// Commits `work` if it succeeds, and otherwise rolls it back. `after_commit` is not called after a rollback.
pub(crate) async fn transact<F: Future<Output = Result<()>>>(
    mut session: Session,
    work: impl FnOnce(Transaction) -> F,
    after_commit: impl FnOnce(Commit),
) -> Result<()> {
    // Conditional updates rely on this level, whatever the database's default is.
    session.execute(sqlx::raw_sql("BEGIN ISOLATION LEVEL READ COMMITTED")).await?;
    let shared = Arc::new(Mutex::new(OpenTransaction { session, queued: Ok(Vec::new()) }));
    let mut result = work(Transaction(shared.clone())).await;
    let mut open = Arc::into_inner(shared).ok_or_else(|| Error::internal("A Tx outlived its work."))?.into_inner();
    if result.is_ok() {
        result = open.send_queued().await;
    }
    let mut session = open.session;
    if result.is_err() {
        if session.execute(sqlx::raw_sql("ROLLBACK")).await.is_ok() {
            session.release();
        }
        return result;
    }
    if let Err(error) = session.execute(sqlx::raw_sql("COMMIT")).await {
        after_commit(Commit::Unconfirmed);
        return Err(match error.code {
            Code::Unavailable => Error::new(Code::Unconfirmed, UNCONFIRMED),
            _ => error,
        });
    }
    session.release();
    after_commit(Commit::Confirmed);
    Ok(())
}

const UNCONFIRMED: &str = "The database became unavailable as this was being saved, so it may or may not have been. \
    Check before you repeat it; a run with the same `idempotency_key` starts once.";

#[derive(Clone)]
pub(crate) struct Transaction(Arc<Mutex<OpenTransaction>>);

struct OpenTransaction {
    session: Session,
    /// A queued write's error stays here, so that it undoes the transaction even if another statement's caller ignores it.
    queued: Result<Vec<QueuedWrite>>,
}

impl OpenTransaction {
    async fn send_queued(&mut self) -> Result<()> {
        let writes = std::mem::take(self.queued.as_mut().map_err(|error| error.clone())?);
        queued::send(&mut self.session, writes).await.inspect_err(|error| self.queued = Err(error.clone()))
    }
}

impl Transaction {
    /// Sends the queued writes, so that the next statement sees them.
    pub(crate) async fn session(&self) -> Result<MappedMutexGuard<'_, Session>> {
        let mut open = self.0.lock().await;
        open.send_queued().await?;
        Ok(MutexGuard::map(open, |open| &mut open.session))
    }

    pub(crate) async fn rows(&self, query: Query) -> Result<Rows> {
        self.session().await?.fetch(bind(query)).await?.iter().map(decode).collect()
    }

    pub(crate) async fn execute(&self, query: Query) -> Result<u64> {
        self.session().await?.execute(bind(query)).await
    }

    pub(crate) async fn queue(&self, write: QueuedWrite) {
        if let Ok(queued) = &mut self.0.lock().await.queued {
            queued.push(write);
        }
    }

    pub(crate) async fn execute_script(&self, script: &str) -> Result<()> {
        self.session().await?.execute_script(script).await
    }
}

type Bound = sqlx::query::Query<'static, Postgres, PgArguments>;

fn bind(query: Query) -> Bound {
    query.parameters.into_iter().fold(sqlx::query(query.sql), bind_one)
}

pub(crate) fn bind_one(bound: Bound, parameter: Value) -> Bound {
    match parameter {
        Value::Integer(number) => bound.bind(number),
        Value::Bytes(bytes) => bound.bind(bytes),
        Value::Text(text) => bound.bind(text),
    }
}

pub(crate) fn decode(row: &PgRow) -> Result<Vec<Value>> {
    let value = |column: usize| match row.try_get_raw(column)?.type_info().name() {
        "INT8" => row.try_get(column).map(Value::Integer),
        "BYTEA" => row.try_get(column).map(Value::Bytes),
        "INT4" => row.try_get::<Option<i32>, _>(column).map(|number| Value::Integer(number.map(i64::from))),
        _ => row.try_get(column).map(Value::Text),
    };
    (0..row.len()).map(value).collect::<sqlx::Result<_>>().map_err(translate)
}

/// Returns the error's message, without the line of PostgreSQL's own source that sqlx adds.
fn message_of(cause: &sqlx::Error) -> String {
    cause.as_database_error().map_or_else(|| cause.to_string(), |error| error.message().into())
}

const DEADLOCK_DETECTED: &str = "40P01";
const INSUFFICIENT_PRIVILEGE: &str = "42501";
/// PostgreSQL gives this name to the foreign key from a job to its lease.
const JOB_HAS_A_LEASE: &str = "jobs_lease_fkey";

/// A SQLSTATE that starts with one of these means that a later try may succeed.
const TRANSIENT_STATES: [&str; 8] = [
    "08",    // The connection failed.
    "25006", // The server is a standby.
    "25P03", // The transaction was idle for too long.
    "40",    // The transaction was rolled back.
    "53",    // The server ran out of a resource.
    "55P03", // A lock was not available.
    "57",    // An operator intervened.
    "58",    // The server's system failed.
];

pub(crate) fn translate(cause: sqlx::Error) -> Error {
    let message = message_of(&cause);
    let state = cause.as_database_error().and_then(|error| error.code()).unwrap_or_default();
    let constraint = cause.as_database_error().and_then(|error| error.constraint());
    let is_transient = TRANSIENT_STATES.iter().any(|start| state.starts_with(start))
        || matches!(cause, sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut);
    match &*state {
        DEADLOCK_DETECTED => deadlock(),
        INSUFFICIENT_PRIVILEGE => {
            Error::internal(format!("PostgreSQL: {message}. The user must own the database, or its schema."))
        }
        _ if constraint == Some(JOB_HAS_A_LEASE) => unavailable("this node's lease has ended"),
        _ if is_transient => unavailable(message),
        _ => Error::internal(format!("PostgreSQL: {message}")),
    }
}
