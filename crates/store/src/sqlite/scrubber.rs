//! Gets erased text out of SQLite's files.
//!
//! Deleted rows are zeroed in their pages, but the old pages stay until the log has been copied into the database and
//! emptied. Any reader can prevent that. Writes must not wait for one, so a try gives up at once and is made again
//! later.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use synapse_base::Result;
use synapse_tasks::run_blocking;
use tokio::sync::{RwLock, RwLockReadGuard, Semaphore, watch};

use super::connection::{LOCK_WAIT, Transaction, translate};

const LONG_READS_AT_ONCE: usize = 4;
/// The pause between two tries. It also lets one try serve many erases.
const PAUSE: Duration = Duration::from_millis(250);

pub(crate) struct Scrubber {
    /// The writer holds this for each commit. Whoever else holds it may use the writer's connection.
    pub(super) write_lock: Mutex<()>,
    pub(super) writer: Transaction,
    /// Each long read holds a permit, so taking them all keeps long reads out.
    pub(super) long_reads: Arc<Semaphore>,
    /// A backup holds this shared, because its long read keeps the log from being emptied.
    pub(crate) backups: RwLock<()>,
    quick_reads: RwLock<()>,
    /// Whether the files may hold erased text. It changes only under `write_lock`.
    is_due: watch::Sender<bool>,
}

impl Scrubber {
    pub(super) fn new(writer: Transaction) -> Self {
        Self {
            write_lock: Mutex::default(),
            writer,
            long_reads: Semaphore::new(LONG_READS_AT_ONCE).into(),
            backups: RwLock::default(),
            quick_reads: RwLock::default(),
            // The last server may have ended before it could empty the log.
            is_due: watch::Sender::new(true),
        }
    }

    /// The writer calls this after a commit that erased something.
    pub(crate) fn request_scrub(&self) {
        self.is_due.send_replace(true);
    }

    pub(crate) fn is_due(&self) -> bool {
        *self.is_due.borrow()
    }

    /// Returns `None` while readers have to stay out.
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

    /// Returns false if another program's read is in the way.
    pub(crate) async fn scrub(self: &Arc<Self>) -> Result<bool> {
        let _no_backup = self.backups.write().await;
        if self.try_to_empty_log().await? {
            return Ok(true);
        }
        // The reader may have been one of ours. Writes go on while those finish.
        let _no_long_read = self.long_reads.acquire_many(LONG_READS_AT_ONCE as u32).await;
        let _no_quick_read = self.quick_reads.write().await;
        self.try_to_empty_log().await
    }

    async fn try_to_empty_log(self: &Arc<Self>) -> Result<bool> {
        let scrubber = self.clone();
        let checkpoint = move || {
            let _writing = scrubber.write_lock.lock();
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
        run_blocking(checkpoint).await?.map_err(translate)
    }
}
