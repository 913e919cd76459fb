//! How a server shows that it is alive, and how it is asked to stop. It is the same in the foreground and the background.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use synapse_base::Timestamp;
use tempfile::NamedTempFile;
use tokio::time::sleep;

use crate::data_dir::{DataDir, is_locked, open_private};

/// A server keeps this file locked from before it opens the database until its process ends.
const PROCESS_LOCK_FILE: &str = "process.lock";
/// `synapse stop` keeps this file locked while it waits. That lock is the request.
const STOP_LOCK_FILE: &str = "stop.lock";
/// This file holds the [`ServerRecord`] of the server. A clean stop removes it.
const RECORD_FILE: &str = "server.json";

/// How often a server looks for a request to stop.
const WATCH_INTERVAL: Duration = Duration::from_millis(200);
/// A command that only looks at the lock holds it for a moment. So a server tries a few times.
const LOCK_TRIES: u32 = 10;
const LOCK_PAUSE: Duration = Duration::from_millis(5);

#[derive(Clone, Copy, PartialEq)]
pub enum State {
    NotRunning,
    Starting,
    Serving,
    Stopping,
}

impl State {
    pub fn of(data_dir: &DataDir) -> Self {
        let has_a_process = is_locked(&data_dir.path.join(PROCESS_LOCK_FILE));
        if has_a_process && is_locked(&data_dir.path.join(STOP_LOCK_FILE)) {
            Self::Stopping
        } else if data_dir.live_contact().is_some() {
            Self::Serving
        } else if has_a_process {
            Self::Starting
        } else {
            Self::NotRunning
        }
    }
}

/// What a server says of itself.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ServerRecord {
    pub process_id: u32,
    pub started_at: Timestamp,
    pub is_in_background: bool,
    pub program: String,
    pub program_modified_at: Option<SystemTime>,
    pub database: String,
    pub search: String,
    /// The server wanted this address, but another program had it.
    pub taken_address: Option<String>,
    /// The server ended with this error.
    pub failure: Option<String>,
}

impl ServerRecord {
    /// Returns the record of the running server, or else of the last one if that did not stop cleanly.
    pub fn read(data_dir: &DataDir) -> Option<Self> {
        serde_json::from_slice(&fs::read(data_dir.path.join(RECORD_FILE)).ok()?).ok()
    }

    /// Whether an upgrade has replaced or removed the file that the server was started from.
    pub fn has_program_changed(&self) -> bool {
        modified_at(&self.program) != self.program_modified_at
    }
}

fn modified_at(file: &str) -> Option<SystemTime> {
    fs::metadata(file).ok()?.modified().ok()
}

/// The server's side. Several nodes may share a folder, and then one of them at a time is present.
pub struct Presence {
    data_dir: DataDir,
    record: ServerRecord,
    is_present: bool,
}

impl Presence {
    pub async fn announce(data_dir: &DataDir, is_in_background: bool) -> Result<Self> {
        let program = std::env::current_exe().unwrap_or_default().to_string_lossy().into_owned();
        let record = ServerRecord {
            process_id: std::process::id(),
            started_at: Timestamp::now(),
            is_in_background,
            program_modified_at: modified_at(&program),
            program,
            ..ServerRecord::default()
        };
        let mut presence = Self { data_dir: data_dir.clone(), record, is_present: false };
        for _ in 0..LOCK_TRIES {
            if presence.try_to_enter()? {
                break;
            }
            sleep(LOCK_PAUSE).await;
        }
        Ok(presence)
    }

    /// This is false if another server has the folder.
    pub fn is_present(&self) -> bool {
        self.is_present
    }

    pub fn update(&mut self, change: impl FnOnce(&mut ServerRecord)) {
        change(&mut self.record);
        if let Err(error) = self.save() {
            tracing::warn!("{RECORD_FILE} is out of date: {error}");
        }
    }

    /// Returns when `synapse stop` asks for it.
    pub async fn stop_requested(&mut self) {
        loop {
            if matches!(self.try_to_enter(), Ok(true)) && is_locked(&self.file(STOP_LOCK_FILE)) {
                return;
            }
            sleep(WATCH_INTERVAL).await;
        }
    }

    /// Leaves a record only of a failure.
    pub fn end(mut self, result: &Result<()>) {
        match result {
            Err(error) => self.update(|record| record.failure = Some(format!("{error:#}"))),
            Ok(()) if self.is_present => _ = fs::remove_file(self.file(RECORD_FILE)),
            Ok(()) => {}
        }
    }

    fn try_to_enter(&mut self) -> Result<bool> {
        if !self.is_present {
            let lock = open_private(&self.file(PROCESS_LOCK_FILE))?;
            match lock.try_lock() {
                Ok(()) => self.is_present = true,
                Err(TryLockError::WouldBlock) => return Ok(false),
                Err(error) => return Err(error.into()),
            }
            // Only the end of the process frees the lock, so that the database and the port are free by then too.
            std::mem::forget(lock);
            self.save().with_context(|| format!("Cannot write {}", self.file(RECORD_FILE).display()))?;
        }
        Ok(true)
    }

    /// The record means nothing after the machine restarts, so it is not synced to disk.
    fn save(&self) -> Result<()> {
        if self.is_present {
            let mut draft = NamedTempFile::new_in(&self.data_dir.path)?;
            draft.write_all(&serde_json::to_vec(&self.record)?)?;
            draft.persist(self.file(RECORD_FILE))?;
        }
        Ok(())
    }

    fn file(&self, name: &str) -> PathBuf {
        self.data_dir.path.join(name)
    }
}

/// The side of `synapse stop`. The server is asked to stop for as long as this lives.
pub struct StopRequest {
    process_lock: PathBuf,
    _lock: File,
}

impl StopRequest {
    /// Returns `None` if the folder has no server that listens for such requests.
    pub fn make(data_dir: &DataDir) -> Result<Option<Self>> {
        let process_lock = data_dir.path.join(PROCESS_LOCK_FILE);
        if !is_locked(&process_lock) {
            return Ok(None);
        }
        let lock = open_private(&data_dir.path.join(STOP_LOCK_FILE))?;
        lock.lock()?;
        Ok(Some(Self { process_lock, _lock: lock }))
    }

    /// Returns once the server's process has ended.
    pub async fn fulfilled(&self) {
        while is_locked(&self.process_lock) {
            sleep(LOCK_PAUSE).await;
        }
    }
}
