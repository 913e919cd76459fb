//! SQLite: short reads on the caller's thread, long ones on a few others, and one writer thread that gathers many callers' work into one synced commit.
//!
//! Each caller has a savepoint, so one that fails does not undo the others.

mod scrubber;

use std::fs::{File, TryLockError};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{CachedStatement, Connection, ErrorCode};
use synapse_base::{Error, Result};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::line::Line;
use crate::{Query, Rows, Value, unavailable};
use scrubber::Scrubber;

const READERS: usize = 4;
/// A read of fewer of SQLite's instructions takes less time than handing it to another thread would.
const QUICK_READ_STEPS: i32 = 1_000;
const CALLERS_A_COMMIT: usize = 256;
/// For a lock that another program holds.
const LOCK_WAIT: Duration = Duration::from_secs(5);

/// A caller's work. It is given the transaction, or the reason why there is none.
type Work = Box<dyn FnOnce(Result<Transaction>) -> Done + Send>;

struct Done {
    succeeded: bool,
    /// Answers the caller, given the fate of the commit.
    reply: Box<dyn FnOnce(Result<()>) + Send>,
}

pub(crate) struct Database {
    pub(crate) path: PathBuf,
    writer: mpsc::Sender<Work>,
    pub(crate) scrubber: Arc<Scrubber>,
    _scrubbing: AbortOnDropHandle<()>,
    /// They give up after [`QUICK_READ_STEPS`].
    quick_readers: Mutex<Vec<Connection>>,
    idle_readers: Mutex<Vec<Connection>>,
    pub(crate) line: Line,
    _only_server: File,
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let lock = lock(path)?;
        let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
                        PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
                        PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864";
        let connection = connect(path, settings).map_err(|cause| cannot_open(path, cause))?;
        let (writer, queue) = mpsc::channel();
        let scrubber = Arc::new(Scrubber::new(Transaction(Arc::new(Mutex::new(connection)))));
        let shared = scrubber.clone();
        let thread = std::thread::Builder::new().name("sqlite-writer".into());
        thread.spawn(move || write_in_groups(&shared.writer, &shared.turn, &queue)).map_err(Error::internal)?;
        Ok(Self {
            path: path.into(),
            writer,
            _scrubbing: AbortOnDropHandle::new(tokio::spawn(scrubber.clone().keep_scrubbing())),
            quick_readers: Mutex::default(),
            idle_readers: Mutex::default(),
            line: Line::default(),
            scrubber,
            _only_server: lock,
        })
    }

    pub(crate) async fn read(self: &Arc<Self>, query: Query) -> Result<Rows> {
        tokio::task::consume_budget().await;
        if let Some(_admitted) = self.scrubber.admit_quick_read()
            && let Ok(rows) = self.read_quickly(&query)
        {
            return Ok(rows);
        }
        self.read_aside(query).await
    }

    fn read_quickly(&self, query: &Query) -> rusqlite::Result<Rows> {
        let idle = self.quick_readers.lock().pop();
        let reader = idle.map_or_else(|| connect(&self.path, "PRAGMA query_only = ON; PRAGMA busy_timeout = 0"), Ok);
        let mut reader = reader?;
        // SQLite counts a statement's steps over all its uses, so the first call may come at once.
        let mut calls = 0;
        let give_up = move || {
            calls += 1;
            calls > 1
        };
        let rows = reader.progress_handler(QUICK_READ_STEPS, Some(give_up)).and_then(|()| rows(&reader, query));
        self.quick_readers.lock().push(reader);
        rows
    }

    async fn read_aside(self: &Arc<Self>, query: Query) -> Result<Rows> {
        let waiting = self.line.join();
        let place = self.scrubber.reader_places.clone().acquire_owned().await;
        drop(waiting);
        let database = self.clone();
        let read = move || {
            let _place = place;
            let idle = database.idle_readers.lock().pop();
            let reader = idle.map_or_else(|| connect(&database.path, "PRAGMA query_only = ON"), Ok)?;
            let rows = rows(&reader, &query);
            database.idle_readers.lock().push(reader);
            rows
        };
        tokio::task::spawn_blocking(read).await.map_err(Error::internal)?.map_err(translate)
    }

    pub(crate) async fn write<T: Send + 'static, F: Future<Output = Result<T>>>(
        &self,
        work: impl FnOnce(Transaction) -> F + Send + 'static,
        after_commit: impl FnOnce() + Send + 'static,
    ) -> Result<T> {
        let ((caller, answer), waiting) = (oneshot::channel(), self.line.join());
        let work: Work = Box::new(move |transaction| {
            drop(waiting);
            // Its queries are synchronous, so the future is ready when first polled.
            let result = transaction.and_then(|transaction| {
                let polled = catch_unwind(AssertUnwindSafe(|| futures::executor::block_on(work(transaction))));
                polled.unwrap_or_else(|_| Err(Error::internal("A transaction panicked.")))
            });
            let succeeded = result.is_ok();
            let reply = Box::new(move |commit: Result<()>| {
                _ = caller.send(commit.and(result).inspect(|_| after_commit()));
            });
            Done { succeeded, reply }
        });
        self.writer.send(work).map_err(unavailable)?;
        answer.await.map_err(unavailable)?
    }
}

fn cannot_open(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("Cannot open {}: {cause}", path.display()))
}

/// Keeps every other server away from the database at `path`, for as long as the returned file is open.
pub(crate) fn lock(path: &Path) -> Result<File> {
    let lock = File::create(path.with_added_extension("lock")).map_err(|cause| cannot_open(path, cause))?;
    lock.try_lock().map_err(|cause| match cause {
        TryLockError::WouldBlock => {
            cannot_open(path, "another server is using it. Stop that one, or use another data folder.")
        }
        TryLockError::Error(cause) => cannot_open(path, cause),
    })?;
    Ok(lock)
}

fn write_in_groups(transaction: &Transaction, turn: &Mutex<()>, queue: &mpsc::Receiver<Work>) {
    while let Ok(first) = queue.recv() {
        let _turn = turn.lock();
        let mut state = transaction.command("BEGIN IMMEDIATE");
        let mut replies = Vec::new();
        for work in std::iter::once(first).chain(queue.try_iter()).take(CALLERS_A_COMMIT) {
            state = state.and_then(|()| transaction.command("SAVEPOINT caller"));
            let done = work(state.clone().map(|()| transaction.clone()));
            replies.push(done.reply);
            // A full disk rolls back the whole transaction; the savepoint is then gone, and the group fails.
            if !done.succeeded {
                state = state.and_then(|()| transaction.command("ROLLBACK TO caller").map_err(unavailable));
            }
            state = state.and_then(|()| transaction.command("RELEASE caller"));
            if state.is_err() {
                break;
            }
        }
        let commit = state.and_then(|()| transaction.command("COMMIT"));
        if let Err(cause) = &commit {
            tracing::error!("a commit failed: {cause}");
            _ = transaction.command("ROLLBACK");
        }
        replies.into_iter().for_each(|reply| reply(commit.clone()));
    }
}

#[derive(Clone)]
pub(crate) struct Transaction(Arc<Mutex<Connection>>);

impl Transaction {
    pub(crate) fn rows(&self, query: Query) -> Result<Rows> {
        rows(&self.0.lock(), &query).map_err(translate)
    }

    pub(crate) fn execute(&self, query: Query) -> Result<u64> {
        let changed = bind(&self.0.lock(), &query).and_then(|mut statement| statement.raw_execute());
        changed.map(|rows| rows as u64).map_err(translate)
    }

    pub(crate) fn execute_script(&self, script: &str) -> Result<()> {
        self.0.lock().execute_batch(script).map_err(translate)
    }

    fn command(&self, sql: &'static str) -> Result<()> {
        self.execute(Query { sql, parameters: Vec::new() }).map(drop)
    }
}

fn connect(path: &Path, settings: &str) -> rusqlite::Result<Connection> {
    let connection = Connection::open(path)?;
    connection.busy_timeout(LOCK_WAIT)?;
    connection.set_prepared_statement_cache_capacity(128);
    // Without this SQLite compiles a statement again whenever a parameter might suit a partial index.
    connection.set_db_config(rusqlite::config::DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    connection.execute_batch(settings)?;
    Ok(connection)
}

fn bind<'c>(connection: &'c Connection, query: &Query) -> rusqlite::Result<CachedStatement<'c>> {
    let mut statement = connection.prepare_cached(query.sql)?;
    // To SQLite `$2` is a name, numbered by where it first appears. Asking for a name is a search through them all.
    let mut seen = vec![false; query.parameters.len()];
    let numbers = query
        .sql
        .split('$')
        .skip(1)
        .filter_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse::<usize>().ok());
    for (index, number) in (1..).zip(numbers.filter(|number| !std::mem::replace(&mut seen[number - 1], true))) {
        statement.raw_bind_parameter(index, &query.parameters[number - 1])?;
    }
    Ok(statement)
}

fn rows(connection: &Connection, query: &Query) -> rusqlite::Result<Rows> {
    bind(connection, query)?.raw_query().mapped(decode).collect()
}

pub(crate) fn decode(row: &rusqlite::Row<'_>) -> rusqlite::Result<Vec<Value>> {
    let value = |column| match row.get_ref(column)? {
        ValueRef::Integer(number) => Ok(Value::Integer(Some(number))),
        ValueRef::Blob(bytes) => Ok(Value::Bytes(Some(bytes.into()))),
        _ => row.get(column).map(Value::Text),
    };
    (0..row.as_ref().column_count()).map(value).collect()
}

impl ToSql for Value {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Integer(number) => number.to_sql(place),
            Self::Bytes(bytes) => bytes.to_sql(place),
            Self::Text(text) => text.to_sql(place),
        }
    }
}

pub(crate) fn translate(cause: rusqlite::Error) -> Error {
    use ErrorCode::{CannotOpen, DatabaseBusy, DiskFull, ReadOnly, SystemIoFailure};
    match cause.sqlite_error_code() {
        Some(CannotOpen | DatabaseBusy | DiskFull | ReadOnly | SystemIoFailure) => unavailable(cause),
        _ => Error::internal(format!("SQLite: {cause}")),
    }
}

#[cfg(test)]
mod tests {
    use synapse_base::secret::sha256_hex;
    use synapse_base::{Code, refuse};

    use crate::{Location, Store, Tx, install_sql};

    #[tokio::test]
    async fn a_caller_that_fails_or_panics_does_not_undo_the_others_in_its_commit() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&Location::Sqlite(folder.path().join("test.db"))).await.unwrap();
        let writes = (100..130u32).map(|number| {
            store.write(move |tx| async move {
                tx.execute(install_sql!("INSERT INTO migrations VALUES ($1, 0)", number)).await?;
                match number % 3 {
                    0 => Ok(()),
                    1 => refuse!(InUse, "no"),
                    _ => panic!("on purpose"),
                }
            })
        });
        let results = futures::future::join_all(writes).await;
        let codes: Vec<_> = results[..3].iter().map(|result| result.clone().err().map(|error| error.code)).collect();
        assert_eq!(codes, [Some(Code::InUse), Some(Code::Internal), None]);
        let kept: Vec<u32> =
            store.all(install_sql!("SELECT version FROM migrations WHERE version >= 100")).await.unwrap();
        assert_eq!(kept, (102..130).step_by(3).collect::<Vec<_>>());
    }

    /// Some versions of SQLite, such as 3.40, leave a copy where a row stood before its tree was balanced.
    #[tokio::test]
    async fn rows_that_were_moved_before_they_were_deleted_leave_no_copy() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("test.db");
        let store = Store::open(&Location::Sqlite(path.clone())).await.unwrap();
        // Rows of many sizes that grow after they are written, as memories do when they get their vectors.
        let churn = |tx: Tx| async move {
            tx.execute_script("CREATE TABLE notes (id TEXT PRIMARY KEY, part BIGINT, body TEXT, more TEXT)").await?;
            for id in 0..6_000u32 {
                let (dice, name) =
                    (u32::from_str_radix(&sha256_hex(&id.to_string())[..6], 16).unwrap(), |id: u32| format!("{id:05}"));
                let body =
                    format!("{}{}", if dice % 60 < 40 { "SECRET" } else { "public" }, "y".repeat(dice as usize % 299));
                tx.execute(install_sql!("INSERT INTO notes VALUES ($1, $2, $3, '')", name(id), dice % 60, body))
                    .await?;
                let grow = install_sql!(
                    "UPDATE notes SET more = $2 WHERE id = $1",
                    name(id.saturating_sub(20)),
                    "v".repeat(384)
                );
                tx.execute(grow).await?;
            }
            for part in 0..40u32 {
                tx.execute(install_sql!("DELETE FROM notes WHERE part = $1", part)).await?;
            }
            Ok(())
        };
        store.write(churn).await.unwrap();
        store.scrub().await.unwrap();
        let files = [path.clone(), path.with_extension("db-wal")].map(|path| std::fs::read(path).unwrap()).concat();
        assert_eq!(["SECRET", "public"].map(|word| String::from_utf8_lossy(&files).contains(word)), [false, true]);
    }
}
