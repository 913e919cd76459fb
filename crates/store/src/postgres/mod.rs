//! PostgreSQL: a pool, and one transaction for each write.

mod connections;
pub(crate) mod relay;
mod tls;
pub(crate) mod vectors;

use std::sync::Arc;

use sqlx::postgres::{PgArguments, PgRow};
use sqlx::{Postgres, Row, TypeInfo, ValueRef};
use synapse_base::{Code, Error, Result};
use tokio::sync::Mutex;

use crate::{Query, Rows, Value, unavailable};
pub(crate) use connections::{Database, Lent, connect_alone};

impl Database {
    pub(crate) async fn read(&self, query: Query) -> Result<Rows> {
        let mut lent = self.lend().await?;
        let rows = lent.fetch(bind(query)).await?;
        lent.give_back();
        rows.iter().map(decode).collect()
    }

    pub(crate) async fn write<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        self: &Arc<Self>,
        work: impl FnOnce(Transaction) -> F + Send + 'static,
        after_commit: impl FnOnce(bool) + Send + 'static,
    ) -> Result<T> {
        let database = self.clone();
        let write = async move { transact(database.lend().await?, work, after_commit).await };
        tokio::spawn(Box::pin(write)).await.map_err(Error::internal)?
    }
}

/// `after_commit` is told whether the commit is certain.
pub(crate) async fn transact<T, F: Future<Output = Result<T>>>(
    mut lent: Lent,
    work: impl FnOnce(Transaction) -> F,
    after_commit: impl FnOnce(bool),
) -> Result<T> {
    // Conditional updates rely on this level, whatever the database's default is.
    lent.execute(sqlx::raw_sql("BEGIN ISOLATION LEVEL READ COMMITTED")).await?;
    let shared = Arc::new(Mutex::new(lent));
    let result = work(Transaction(shared.clone())).await;
    let mut lent = Arc::into_inner(shared).ok_or_else(|| Error::internal("A Tx outlived its work."))?.into_inner();
    let ended = lent.execute(sqlx::raw_sql(if result.is_ok() { "COMMIT" } else { "ROLLBACK" })).await;
    if ended.is_ok() {
        lent.give_back();
    }
    let value = result?;
    after_commit(ended.is_ok());
    ended.map(|_| value).map_err(|error| match error.code {
        Code::Unavailable => Error::new(Code::Unconfirmed, UNCERTAIN),
        _ => error,
    })
}

const UNCERTAIN: &str = "The database went away as this was being saved, so it may or may not have been. Check before you repeat it; a run with the same `idempotency_key` starts once.";

#[derive(Clone)]
pub(crate) struct Transaction(pub(crate) Arc<Mutex<Lent>>);

impl Transaction {
    pub(crate) async fn rows(&self, query: Query) -> Result<Rows> {
        self.0.lock().await.fetch(bind(query)).await?.iter().map(decode).collect()
    }

    pub(crate) async fn execute(&self, query: Query) -> Result<u64> {
        self.0.lock().await.execute(bind(query)).await
    }

    pub(crate) async fn execute_script(&self, script: &str) -> Result<()> {
        self.0.lock().await.execute_script(script).await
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

/// Without the line of PostgreSQL's own source that sqlx adds.
pub(crate) fn words_of(cause: &sqlx::Error) -> String {
    cause.as_database_error().map_or_else(|| cause.to_string(), |error| error.message().into())
}

pub(crate) fn translate(cause: sqlx::Error) -> Error {
    let state = cause.as_database_error().and_then(|error| error.code()).unwrap_or_default();
    // SQLSTATE: connection; a standby; idle for too long; rollback; resources; a lock; operator intervention; system.
    let passing =
        ["08", "25006", "25P03", "40", "53", "55P03", "57", "58"].iter().any(|class| state.starts_with(class));
    match &*state {
        "40P01" => Error::new(Code::Unavailable, crate::DEADLOCK),
        "42501" => {
            Error::internal(format!("PostgreSQL: {}. The user must own the database, or its schema.", words_of(&cause)))
        }
        _ if passing || matches!(cause, sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut) => {
            unavailable(words_of(&cause))
        }
        _ => Error::internal(format!("PostgreSQL: {}", words_of(&cause))),
    }
}
