//! SQLite: short reads run on the caller's thread, long ones on a few others, and all writes on one writer thread.

mod connection;
mod gathering;
mod scrubber;
mod shared_reads;
mod writer;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use rusqlite::Connection;
use synapse_base::{Error, Result};
use synapse_tasks::{run_blocking, spawn_owned};
use tokio_util::task::AbortOnDropHandle;

use crate::Query;
use crate::value::Rows;
use crate::waiters::Waiters;
pub(crate) use connection::{Transaction, decode, translate};
use connection::{connect, rows};
use scrubber::Scrubber;
use shared_reads::SharedReads;
use writer::Writer;

/// A read of fewer of SQLite's instructions takes less time than handing it to another thread would.
const QUICK_READ_STEPS: i32 = 1_000;

const WRITER_SETTINGS: &str = "
    PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
    PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;
    PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 67108864; PRAGMA wal_autocheckpoint = 4000";
const QUICK_READER_SETTINGS: &str = "PRAGMA query_only = ON; PRAGMA busy_timeout = 0";
const LONG_READER_SETTINGS: &str = "PRAGMA query_only = ON";

pub(crate) struct Database {
    pub(crate) path: PathBuf,
    writer: Writer,
    pub(crate) scrubber: Arc<Scrubber>,
    _scrubbing: AbortOnDropHandle<()>,
    /// These idle connections give up after [`QUICK_READ_STEPS`].
    quick_readers: Mutex<Vec<Connection>>,
    long_readers: Mutex<Vec<Connection>>,
    shared_reads: Arc<SharedReads>,
    pub(crate) waiters: Waiters,
    _server_lock: File,
}

impl Database {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let server_lock = lock(path)?;
        let mut connection = connect(path, WRITER_SETTINGS).map_err(|cause| cannot_open(path, cause))?;
        let shared_reads = SharedReads::watching(&mut connection).map_err(translate)?;
        let scrubber = Arc::new(Scrubber::new(Transaction(Arc::new(Mutex::new(connection)))));
        Ok(Self {
            path: path.into(),
            writer: Writer::start(scrubber.clone())?,
            _scrubbing: spawn_owned(scrubber.clone().keep_scrubbing()),
            quick_readers: Mutex::default(),
            long_readers: Mutex::default(),
            shared_reads,
            waiters: Waiters::default(),
            scrubber,
            _server_lock: server_lock,
        })
    }

    pub(crate) async fn read(self: &Arc<Self>, query: Query) -> Result<Rows> {
        // A quick read never yields, so a loop of them would otherwise keep other tasks from running.
        tokio::task::consume_budget().await;
        if let Some(_admitted) = self.scrubber.admit_quick_read()
            && let Ok(rows) = self.read_quickly(&query)
        {
            return Ok(rows);
        }
        self.read_on_another_thread(query).await
    }

    pub(crate) async fn read_shared(self: &Arc<Self>, query: Query) -> Result<Rows> {
        tokio::task::consume_budget().await;
        self.shared_reads.get_or_read(query, |query| self.read(query)).await
    }

    fn read_quickly(&self, query: &Query) -> rusqlite::Result<Rows> {
        let mut reader = self.take_reader(&self.quick_readers, QUICK_READER_SETTINGS)?;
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

    async fn read_on_another_thread(self: &Arc<Self>, query: Query) -> Result<Rows> {
        let waiter = self.waiters.join();
        let permit = self.scrubber.long_reads.clone().acquire_owned().await;
        drop(waiter);
        let database = self.clone();
        let read = move || {
            let _permit = permit;
            let reader = database.take_reader(&database.long_readers, LONG_READER_SETTINGS)?;
            let rows = rows(&reader, &query);
            database.long_readers.lock().push(reader);
            rows
        };
        run_blocking(read).await?.map_err(translate)
    }

    /// Takes an idle connection, or else makes a new one with `settings`.
    fn take_reader(&self, idle: &Mutex<Vec<Connection>>, settings: &str) -> rusqlite::Result<Connection> {
        let reader = idle.lock().pop();
        reader.map_or_else(|| connect(&self.path, settings), Ok)
    }

    pub(crate) async fn write<F: Future<Output = Result<()>>>(
        &self,
        work: impl FnOnce(Transaction) -> F + Send + 'static,
        after_commit: impl FnOnce() + Send + 'static,
    ) -> Result<()> {
        // The work's queries are synchronous, so its future is ready when first polled.
        let work = move |transaction| futures::executor::block_on(work(transaction));
        let shared_reads = self.shared_reads.clone();
        let after_commit = move || {
            shared_reads.note_commit();
            after_commit();
        };
        self.writer.write(self.waiters.join(), Box::new(work), Box::new(after_commit)).await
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
        // The rows have many sizes and grow after they are written, as memories do when they get their vectors.
        let churn = |tx: Tx| async move {
            tx.execute_script("CREATE TABLE notes (id TEXT PRIMARY KEY, part BIGINT, body TEXT, more TEXT)").await?;
            for id in 0..6_000u32 {
                let dice = u32::from_str_radix(&sha256_hex(&id.to_string())[..6], 16).unwrap();
                let name = |id: u32| format!("{id:05}");
                let part = dice % 60;
                let word = if part < 40 { "SECRET" } else { "public" };
                let body = format!("{word}{}", "y".repeat(dice as usize % 299));
                tx.execute(install_sql!("INSERT INTO notes VALUES ($1, $2, $3, '')", name(id), part, body)).await?;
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
