//! Reading rows from either database, inside a transaction or outside of one.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use synapse_base::{Error, Result};
use synapse_telemetry::metrics::STATEMENTS;

use crate::value::Rows;
use crate::{FromRow, Query, postgres, sqlite};

/// Somewhere to read: the store itself, or a transaction.
#[derive(Clone)]
pub struct Db(pub(crate) Connection);

#[derive(Clone)]
pub(crate) enum Connection {
    Database(Database),
    Shared(Database),
    Transaction(Transaction),
}

#[derive(Clone)]
pub(crate) enum Database {
    Sqlite(Arc<sqlite::Database>),
    Postgres(Arc<postgres::Database>),
}

#[derive(Clone)]
pub(crate) enum Transaction {
    Sqlite(sqlite::Transaction),
    Postgres(postgres::Transaction),
}

impl Db {
    /// Lets callers who make the same query share one answer. It is for the settings and definitions that nearly every
    /// call reads. Like any other read, it sees each commit that ended before it was asked for.
    pub fn shared(&self) -> Self {
        match &self.0 {
            Connection::Database(database) => Self(Connection::Shared(database.clone())),
            Connection::Shared(_) | Connection::Transaction(_) => self.clone(),
        }
    }

    pub async fn all<T: FromRow>(&self, query: Query) -> Result<Vec<T>> {
        self.rows(query).await?.into_iter().map(T::from_row).collect()
    }

    pub async fn first<T: FromRow>(&self, query: Query) -> Result<Option<T>> {
        self.rows(query).await?.into_iter().next().map(T::from_row).transpose()
    }

    /// Reads a row that must exist. If there is none, that is an internal error.
    pub async fn one<T: FromRow>(&self, query: Query) -> Result<T> {
        let sql = query.sql;
        self.first(query).await?.ok_or_else(|| missing_row(sql))
    }

    pub(crate) fn is_postgres(&self) -> bool {
        match &self.0 {
            Connection::Database(database) | Connection::Shared(database) => matches!(database, Database::Postgres(_)),
            Connection::Transaction(transaction) => matches!(transaction, Transaction::Postgres(_)),
        }
    }

    /// The future is boxed so that it is compiled once, and so that its callers' futures stay small.
    fn rows(&self, query: Query) -> BoxFuture<'_, Result<Rows>> {
        STATEMENTS.inc();
        match &self.0 {
            Connection::Database(Database::Sqlite(database)) => database.read(query).boxed(),
            Connection::Database(Database::Postgres(database)) => database.read(query).boxed(),
            Connection::Shared(Database::Sqlite(database)) => database.read_shared(query).boxed(),
            Connection::Shared(Database::Postgres(database)) => database.read_shared(query).boxed(),
            Connection::Transaction(Transaction::Sqlite(transaction)) => ready(transaction.rows(query)).boxed(),
            Connection::Transaction(Transaction::Postgres(transaction)) => transaction.rows(query).boxed(),
        }
    }
}

fn missing_row(sql: &str) -> Error {
    Error::internal(format!("No row came from: {sql}"))
}
