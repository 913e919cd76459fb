//! SQLite and PostgreSQL behind one interface: queries, transactions, jobs and wake-ups.
//!
//! A query is written once, with [`sql!`]. Every write goes through [`Store::write`].

pub mod jobs;
mod migrations;
mod pgvector;
mod postgres;
mod query;
mod shelf;
mod sqlite;
pub mod tables;
mod value;
mod wakeups;

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::Mutex;
use synapse_base::{Code, Error, Result};

pub use pgvector::{PassageVector, VectorIndex};
#[doc(hidden)]
pub use query::check_sql;
pub use query::{Query, WorkspaceId};
pub use shelf::{Shelf, Shelved};
pub use value::{FromRow, FromValue, Joined, Json, Value};
pub use wakeups::Listener;
use wakeups::Wakeups;

type Rows = Vec<Vec<Value>>;

#[derive(Debug, Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

/// Somewhere to read: the store itself, or a transaction.
#[derive(Clone)]
pub struct Db(Connection);

#[derive(Clone)]
enum Connection {
    Sqlite(Arc<sqlite::Database>),
    SqliteTx(sqlite::Transaction),
    Postgres(Arc<postgres::Database>),
    PostgresTx(postgres::Transaction),
}

impl Db {
    async fn rows(&self, query: Query) -> Result<Rows> {
        match &self.0 {
            Connection::Sqlite(database) => database.read(query).await,
            Connection::SqliteTx(transaction) => transaction.rows(query),
            Connection::Postgres(database) => database.read(query).await,
            Connection::PostgresTx(transaction) => transaction.rows(query).await,
        }
    }

    pub async fn all<T: FromRow>(&self, query: Query) -> Result<Vec<T>> {
        self.rows(query).await?.into_iter().map(T::from_row).collect()
    }

    pub async fn first<T: FromRow>(&self, query: Query) -> Result<Option<T>> {
        self.rows(query).await?.into_iter().next().map(T::from_row).transpose()
    }

    pub async fn one<T: FromRow>(&self, query: Query) -> Result<T> {
        let sql = query.sql;
        self.first(query).await?.ok_or_else(|| Error::internal(format!("No row came from: {sql}")))
    }
}

#[derive(Clone)]
pub struct Store {
    db: Db,
    wakeups: Arc<Wakeups>,
}

impl Store {
    /// Opens the database, refuses it if another server has it, and brings its schema up to date.
    pub async fn open(location: &Location) -> Result<Self> {
        let connection = match location {
            Location::Sqlite(path) => Connection::Sqlite(sqlite::Database::open(path)?.into()),
            Location::Postgres(url) => Connection::Postgres(postgres::Database::open(url).await?.into()),
        };
        let store = Self { db: Db(connection), wakeups: Arc::default() };
        store.write(migrations::run).await?;
        Ok(store)
    }

    /// Runs `work` in a transaction and returns once that is on disk. If `work` fails, nothing of it is kept.
    ///
    /// `work` must await nothing but its `Tx`: on SQLite it runs on the one writer, between other callers' work.
    /// It runs to its end even if the caller stops waiting.
    pub async fn write<T, F, Work>(&self, work: F) -> Result<T>
    where
        T: Send + 'static,
        F: FnOnce(Tx) -> Work + Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        let topics = Arc::<Mutex<Vec<String>>>::default();
        let (wakeups, woken) = (self.wakeups.clone(), topics.clone());
        let after_commit = move || woken.lock().iter().for_each(|topic| wakeups.wake(topic));
        let work = move |connection| work(Tx { db: Db(connection), topics });
        match &self.db.0 {
            Connection::Sqlite(database) => database.write(|tx| work(Connection::SqliteTx(tx)), after_commit).await,
            Connection::Postgres(database) => database.write(|tx| work(Connection::PostgresTx(tx)), after_commit).await,
            Connection::SqliteTx(_) | Connection::PostgresTx(_) => unreachable!("a store holds no transaction"),
        }
    }

    /// After this, what was deleted is in none of SQLite's files. PostgreSQL's files are its operator's to vacuum.
    pub async fn scrub(&self) -> Result<()> {
        match &self.db.0 {
            Connection::Sqlite(database) => database.empty_log().await,
            _ => Ok(()),
        }
    }

    /// `None` on SQLite.
    pub fn vector_index<'a>(&'a self, workspace: &'a WorkspaceId, base: &'a str) -> Option<VectorIndex<'a>> {
        let Connection::Postgres(database) = &self.db.0 else { return None };
        Some(VectorIndex { pool: &database.pool, workspace, base })
    }

    /// Hears of each commit from now on that called [`Tx::wake`] with `topic`.
    pub fn listen(&self, topic: &str) -> Listener {
        self.wakeups.listen(topic)
    }
}

#[derive(Clone)]
pub struct Tx {
    db: Db,
    topics: Arc<Mutex<Vec<String>>>,
}

impl Tx {
    /// Returns how many rows changed, which tells who won a conditional update.
    pub async fn execute(&self, query: Query) -> Result<u64> {
        match &self.db.0 {
            Connection::SqliteTx(transaction) => transaction.execute(query),
            Connection::PostgresTx(transaction) => transaction.execute(query).await,
            Connection::Sqlite(_) | Connection::Postgres(_) => unreachable!("a Tx holds a transaction"),
        }
    }

    async fn execute_script(&self, script: &'static str) -> Result<()> {
        match &self.db.0 {
            Connection::SqliteTx(transaction) => transaction.execute_script(script),
            Connection::PostgresTx(transaction) => transaction.execute_script(script).await,
            Connection::Sqlite(_) | Connection::Postgres(_) => unreachable!("a Tx holds a transaction"),
        }
    }

    /// Wakes the listeners of `topic`, after the commit.
    pub fn wake(&self, topic: &str) {
        self.topics.lock().push(topic.to_owned());
    }
}

impl Deref for Store {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

impl Deref for Tx {
    type Target = Db;

    fn deref(&self) -> &Db {
        &self.db
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Error::new(Code::Unavailable, format!("The database is not available ({cause}). Try again shortly."))
}
