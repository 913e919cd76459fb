//! SQLite and PostgreSQL behind one interface: queries, transactions, jobs, leases, wake-ups and backups.
//!
//! A query is written once, with [`sql!`]. Every write goes through [`Store::write`].

pub mod backup;
pub mod jobs;
mod line;
mod many;
mod migrations;
mod node;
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

use futures::FutureExt;
use futures::future::{BoxFuture, ready};
use parking_lot::Mutex;
use synapse_base::{Code, Error, Result};
use synapse_telemetry::metrics::{COMMITS, STATEMENTS};
use tokio::sync::oneshot;

pub use many::Insert;
pub use node::Node;
pub use postgres::vectors::{Built, PassageVector, VectorIndex};
#[doc(hidden)]
pub use query::check_sql;
pub use query::{Query, WorkspaceId};
pub use shelf::{Shelf, Shelved};
pub use value::{FromRow, FromValue, Joined, Json, Value};
pub use wakeups::Listener;
use wakeups::Wakeups;

/// To PostgreSQL, for queries. A node has three more, for its lease and for wake-ups.
pub const USUAL_CONNECTIONS: u32 = 16;

type Rows = Vec<Vec<Value>>;
type BoxedWork = Box<dyn FnOnce(Tx) -> BoxFuture<'static, Result<()>> + Send>;

#[derive(Debug, Clone)]
pub enum Location {
    Sqlite(PathBuf),
    Postgres(String),
}

/// With no password, which may be in the user part or in the query.
impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Sqlite(path) => write!(f, "SQLite, {}", path.display()),
            Self::Postgres(url) => match url.parse::<sqlx::postgres::PgConnectOptions>() {
                Ok(options) => write!(
                    f,
                    "PostgreSQL, {}/{}",
                    options.get_host(),
                    options.get_database().unwrap_or(options.get_username())
                ),
                Err(_) => f.write_str("PostgreSQL"),
            },
        }
    }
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
    fn is_postgres(&self) -> bool {
        matches!(self.0, Connection::Postgres(_) | Connection::PostgresTx(_))
    }

    /// The future is boxed so that it is compiled once, and so that its callers' futures stay small.
    fn rows(&self, query: Query) -> BoxFuture<'_, Result<Rows>> {
        STATEMENTS.inc();
        match &self.0 {
            Connection::Sqlite(database) => database.read(query).boxed(),
            Connection::SqliteTx(transaction) => ready(transaction.rows(query)).boxed(),
            Connection::Postgres(database) => database.read(query).boxed(),
            Connection::PostgresTx(transaction) => transaction.rows(query).boxed(),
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
    /// Opens the database and brings its schema up to date. A SQLite file that another server has is refused.
    pub async fn open(location: &Location) -> Result<Self> {
        Self::open_with(location, USUAL_CONNECTIONS).await
    }

    pub async fn open_with(location: &Location, connections: u32) -> Result<Self> {
        let connection = match location {
            Location::Sqlite(path) => Connection::Sqlite(sqlite::Database::open(path)?.into()),
            Location::Postgres(url) => Connection::Postgres(postgres::Database::open(url, connections).await?.into()),
        };
        let store = Self { db: Db(connection), wakeups: Arc::default() };
        if !migrations::are_all_applied(&store).await {
            store.write(migrations::run).await?;
        }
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
        // Only these few lines are compiled for each caller. The rest sees no caller's types, and is compiled once.
        let (sender, receiver) = oneshot::channel();
        let work_and_keep_result = move |tx| {
            Box::pin(async move {
                _ = sender.send(work(tx).await?);
                Ok(())
            }) as BoxFuture<'static, Result<()>>
        };
        self.commit(Box::new(work_and_keep_result)).await?;
        receiver.await.map_err(Error::internal)
    }

    fn commit(&self, work: BoxedWork) -> BoxFuture<'_, Result<()>> {
        let afterwards = Arc::<Mutex<Afterwards>>::default();
        let asked = afterwards.clone();
        let work = move |connection| work(Tx { db: Db(connection), afterwards });
        let wakeups = self.wakeups.clone();
        match &self.db.0 {
            Connection::Sqlite(database) => {
                let scrubber = database.scrubber.clone();
                let after_commit = move || {
                    let asked = std::mem::take(&mut *asked.lock());
                    if asked.scrubs {
                        scrubber.ask();
                    }
                    asked.carry_out(&wakeups, true);
                };
                database.write(|tx| work(Connection::SqliteTx(tx)), after_commit).boxed()
            }
            Connection::Postgres(database) => {
                let after_commit = move |is_certain| std::mem::take(&mut *asked.lock()).carry_out(&wakeups, is_certain);
                database.write(|tx| work(Connection::PostgresTx(tx)), after_commit).boxed()
            }
            Connection::SqliteTx(_) | Connection::PostgresTx(_) => unreachable!("a store holds no transaction"),
        }
    }

    /// After this, what was deleted is in none of SQLite's files. PostgreSQL's files are its operator's to vacuum.
    pub async fn scrub(&self) -> Result<()> {
        match &self.db.0 {
            Connection::Sqlite(database) if !database.scrubber.scrub().await? => {
                Err(unavailable("another program is reading it"))
            }
            _ => Ok(()),
        }
    }

    /// Does now what [`Tx::scrub_afterwards`] has asked for. False if that has to wait, as for another program's read.
    /// The store then keeps trying.
    pub async fn finish_scrubbing(&self) -> bool {
        match &self.db.0 {
            Connection::Sqlite(database) if database.scrubber.is_due() => self.scrub().await.is_ok(),
            _ => true,
        }
    }

    /// `None` on SQLite.
    pub fn vector_index<'a>(&'a self, workspace: &'a WorkspaceId, base: &'a str) -> Option<VectorIndex<'a>> {
        let Connection::Postgres(database) = &self.db.0 else { return None };
        Some(VectorIndex { database, workspace, base })
    }

    /// Whether many callers have waited long for their turn, so that more had better be turned away.
    pub fn is_overloaded(&self) -> bool {
        match &self.db.0 {
            Connection::Sqlite(database) => database.line.is_too_long(),
            Connection::Postgres(database) => database.line.is_too_long(),
            Connection::SqliteTx(_) | Connection::PostgresTx(_) => unreachable!("a store holds no transaction"),
        }
    }

    /// Hears of each commit from now on, on any node, that called [`Tx::wake`] with `topic`.
    pub fn listen(&self, topic: &str) -> Listener {
        self.wakeups.listen(topic)
    }
}

#[derive(Clone)]
pub struct Tx {
    db: Db,
    afterwards: Arc<Mutex<Afterwards>>,
}

#[derive(Default)]
struct Afterwards {
    wake_everywhere: Vec<String>,
    wake_here: Vec<&'static str>,
    reports: Vec<Box<dyn FnOnce() + Send>>,
    scrubs: bool,
}

impl Afterwards {
    /// A commit whose answer was lost may have happened, so listeners look either way.
    fn carry_out(self, wakeups: &Wakeups, is_certain: bool) {
        self.wake_here.iter().for_each(|topic| wakeups.wake_here(topic));
        for topic in &self.wake_everywhere {
            wakeups.wake_here(topic);
            wakeups.wake_elsewhere(topic);
        }
        if is_certain {
            COMMITS.inc();
            self.reports.into_iter().for_each(|report| report());
        }
    }
}

impl Tx {
    /// Returns how many rows changed, which tells who won a conditional update.
    pub async fn execute(&self, query: Query) -> Result<u64> {
        self.execute_boxed(query).await
    }

    fn execute_boxed(&self, query: Query) -> BoxFuture<'_, Result<u64>> {
        STATEMENTS.inc();
        match &self.db.0 {
            Connection::SqliteTx(transaction) => ready(transaction.execute(query)).boxed(),
            Connection::PostgresTx(transaction) => transaction.execute(query).boxed(),
            Connection::Sqlite(_) | Connection::Postgres(_) => unreachable!("a Tx holds a transaction"),
        }
    }

    async fn execute_script(&self, script: &str) -> Result<()> {
        match &self.db.0 {
            Connection::SqliteTx(transaction) => transaction.execute_script(script),
            Connection::PostgresTx(transaction) => transaction.execute_script(script).await,
            Connection::Sqlite(_) | Connection::Postgres(_) => unreachable!("a Tx holds a transaction"),
        }
    }

    /// Wakes the listeners of `topic`, after the commit.
    pub fn wake(&self, topic: &str) {
        self.afterwards.lock().wake_everywhere.push(topic.to_owned());
    }

    /// For a transaction that erases text. That leaves SQLite's files as soon after the commit as it can.
    pub fn scrub_afterwards(&self) {
        self.afterwards.lock().scrubs = true;
    }

    /// For a log line or a metric, which must not tell of what was rolled back.
    pub fn report(&self, report: impl FnOnce() + Send + 'static) {
        self.afterwards.lock().reports.push(Box::new(report));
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

const DEADLOCK: &str = "Another change to the same things came at the same moment, so nothing was done. Try again.";

/// Whether PostgreSQL rolled the transaction back to let another through. A second try need not wait.
pub fn is_deadlock(error: &Error) -> bool {
    error.message == DEADLOCK
}
