//! Gets erased text out of SQLite's files.
//!
//! Deleted rows are zeroed in their pages, but the old pages stay until the log has been copied into the database and
//! emptied. Any reader can prevent that. Writes must not wait for one, so a try gives up at once and is made again later.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use synapse_base::{Error, Result};
use tokio::sync::{RwLock, RwLockReadGuard, Semaphore, watch};

use super::{LOCK_WAIT, READERS, Transaction, translate};

/// Between two tries. It also lets one try serve many erases.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Scrubber {
    /// The writer holds this for each commit. Whoever else does may use its connection.
    pub(super) turn: Mutex<()>,
    pub(super) writer: Transaction,
    pub(super) reader_places: Arc<Semaphore>,
    /// Held shared by a backup, whose long read keeps the log from being emptied.
    pub(crate) backups: RwLock<()>,
    quick_reads: RwLock<()>,
    /// Whether the files may hold erased text. It changes only during a turn.
    is_due: watch::Sender<bool>,
}

impl Scrubber {
    pub(super) fn new(writer: Transaction) -> Self {
        Self {
            turn: Mutex::default(),
            writer,
            reader_places: Semaphore::new(READERS).into(),
            backups: RwLock::default(),
            quick_reads: RwLock::default(),
            // The last server may have ended before it could empty the log.
            is_due: watch::Sender::new(true),
        }
    }

    /// For the writer, after a commit that erased something.
    pub(crate) fn ask(&self) {
        self.is_due.send_replace(true);
    }

    pub(crate) fn is_due(&self) -> bool {
        *self.is_due.borrow()
    }

    /// `None` while readers have to stay out.
    pub(super) fn admit_quick_read(&self) -> Option<RwLockReadGuard<'_, ()>> {
        self.quick_reads.try_read().ok()
    }

    pub(super) async fn keep_scrubbing(self: Arc<Self>) {
        let mut is_due = self.is_due.subscribe();
        while is_due.wait_for(|is_due| *is_due).await.is_ok() {
            if let Err(error) = self.scrub().await {
                tracing::debug!("the log was not emptied: {error}");
            }
            tokio::time::sleep(PAUSE).await;
        }
    }

    /// False if another program's read is in the way.
    pub(crate) async fn scrub(self: &Arc<Self>) -> Result<bool> {
        let _no_backup = self.backups.write().await;
        if self.try_to_empty_log().await? {
            return Ok(true);
        }
        // The reader may have been one of ours. Writes go on while those finish.
        let _no_long_read = self.reader_places.acquire_many(READERS as u32).await;
        let _no_quick_read = self.quick_reads.write().await;
        self.try_to_empty_log().await
    }

    async fn try_to_empty_log(self: &Arc<Self>) -> Result<bool> {
        let scrubber = self.clone();
        let checkpoint = move || {
            let _turn = scrubber.turn.lock();
            let connection = scrubber.writer.0.lock();
            connection.busy_timeout(Duration::ZERO)?;
            let is_blocked = connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get::<_, bool>(0));
            connection.busy_timeout(LOCK_WAIT)?;
            if is_blocked? {
                return Ok(false);
            }
            scrubber.is_due.send_replace(false);
            Ok(true)
        };
        tokio::task::spawn_blocking(checkpoint).await.map_err(Error::internal)?.map_err(translate)
    }
}
