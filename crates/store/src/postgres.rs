//! PostgreSQL: a pool, and one transaction for each write.

use std::sync::Arc;
use std::time::Duration;

use sqlx::postgres::{PgArguments, PgConnectOptions, PgPoolOptions, PgRow};
use sqlx::{ConnectOptions, PgConnection, PgPool, Postgres, Row, TypeInfo, ValueRef};
use synapse_base::{Error, Result};
use tokio::sync::Mutex;

use crate::{Query, Rows, Value, unavailable};

const CONNECTIONS: u32 = 16;

/// The wait covers a killed server whose session PostgreSQL has yet to end.
const BECOME_THE_ONLY_SERVER: &str =
    "SET lock_timeout = '3s'; SELECT pg_advisory_lock(hashtext('synapse'), hashtext(current_schema()))";

pub(crate) struct Database {
    pub(crate) pool: PgPool,
    _only_server: Mutex<PgConnection>,
}

impl Database {
    pub(crate) async fn open(url: &str) -> Result<Self> {
        let cannot_open =
            |cause| Error::internal(format!("Cannot connect to PostgreSQL: {cause}. Check SYNAPSE_DATABASE_URL."));
        let options = url.parse::<PgConnectOptions>().map_err(cannot_open)?.disable_statement_logging();
        let mut only_server = options.connect().await.map_err(cannot_open)?;
        sqlx::raw_sql(BECOME_THE_ONLY_SERVER).execute(&mut only_server).await.map_err(|cause| {
            match state_of(&cause) {
                state if state == "55P03" => {
                    Error::internal("Another server is using this database. Stop that one first.")
                }
                _ => cannot_open(cause),
            }
        })?;
        let pool = PgPoolOptions::new().max_connections(CONNECTIONS).acquire_timeout(Duration::from_secs(10));
        Ok(Self { pool: pool.connect_lazy_with(options), _only_server: only_server.into() })
    }

    pub(crate) async fn read(&self, query: Query) -> Result<Rows> {
        decode(bind(query).fetch_all(&self.pool).await)
    }

    pub(crate) async fn write<T: Send + 'static, F: Future<Output = Result<T>> + Send>(
        &self,
        work: impl FnOnce(Transaction) -> F + Send + 'static,
        after_commit: impl FnOnce() + Send + 'static,
    ) -> Result<T> {
        let pool = self.pool.clone();
        let write = async move {
            let shared = Arc::new(Mutex::new(pool.begin().await.map_err(translate)?));
            let result = work(Transaction(shared.clone())).await;
            let transaction = Arc::into_inner(shared).ok_or_else(|| Error::internal("A Tx outlived its work."))?;
            let value = result?;
            // A commit whose answer was lost may have happened, so listeners look either way.
            let committed = transaction.into_inner().commit().await;
            after_commit();
            committed.map(|()| value).map_err(translate)
        };
        tokio::spawn(write).await.map_err(Error::internal)?
    }
}

#[derive(Clone)]
pub(crate) struct Transaction(Arc<Mutex<sqlx::Transaction<'static, Postgres>>>);

impl Transaction {
    pub(crate) async fn rows(&self, query: Query) -> Result<Rows> {
        decode(bind(query).fetch_all(&mut **self.0.lock().await).await)
    }

    pub(crate) async fn execute(&self, query: Query) -> Result<u64> {
        bind(query).execute(&mut **self.0.lock().await).await.map(|done| done.rows_affected()).map_err(translate)
    }

    pub(crate) async fn execute_script(&self, script: &'static str) -> Result<()> {
        sqlx::raw_sql(script).execute(&mut **self.0.lock().await).await.map(drop).map_err(translate)
    }
}

fn bind(query: Query) -> sqlx::query::Query<'static, Postgres, PgArguments> {
    query.parameters.into_iter().fold(sqlx::query(query.sql), |bound, parameter| match parameter {
        Value::Integer(number) => bound.bind(number),
        Value::Bytes(bytes) => bound.bind(bytes),
        Value::Text(text) => bound.bind(text),
    })
}

fn decode(rows: sqlx::Result<Vec<PgRow>>) -> Result<Rows> {
    let value = |row: &PgRow, column: usize| match row.try_get_raw(column)?.type_info().name() {
        "INT8" => row.try_get(column).map(Value::Integer),
        "BYTEA" => row.try_get(column).map(Value::Bytes),
        "INT4" => row.try_get::<Option<i32>, _>(column).map(|number| Value::Integer(number.map(i64::from))),
        _ => row.try_get(column).map(Value::Text),
    };
    let values = |row: &PgRow| (0..row.len()).map(|column| value(row, column)).collect();
    rows.and_then(|rows| rows.iter().map(values).collect()).map_err(translate)
}

fn state_of(cause: &sqlx::Error) -> String {
    cause.as_database_error().and_then(|error| error.code()).unwrap_or_default().into_owned()
}

pub(crate) fn translate(cause: sqlx::Error) -> Error {
    // SQLSTATE classes: connection, transaction rollback, resources, operator intervention, system.
    let passing = ["08", "40", "53", "57", "58"].iter().any(|class| state_of(&cause).starts_with(class));
    if passing || matches!(cause, sqlx::Error::Io(_) | sqlx::Error::Tls(_) | sqlx::Error::PoolTimedOut) {
        return unavailable(cause);
    }
    Error::internal(format!("PostgreSQL: {cause}"))
}
