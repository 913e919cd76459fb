//! The data folder, through which `serve` tells the other commands its address and their key.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use synapse_base::ids::new_id;
use synapse_base::secret::new_secret;
use synapse_store::backup::remove_drafts;

const CONTACT: &str = "cli.json";
const SECRET_KEY: &str = "secret.key";
const MOVED: &str = "moved-to-postgres";
const NODE: &str = "node.id";
const RUNNING: &str = "serving.lock";

#[derive(Clone)]
pub struct DataDir {
    pub path: PathBuf,
}

#[derive(Serialize, Deserialize)]
pub struct Contact {
    pub url: String,
    /// The operator's key.
    pub key: String,
}

/// While it is held, the folder is this server's.
pub struct Claim {
    /// The same at each start, so the last server of this name has ended.
    pub node: String,
    _lock: File,
}

impl DataDir {
    pub fn locate(chosen: Option<PathBuf>) -> Result<Self> {
        let path = chosen.or_else(|| Some(dirs::data_dir()?.join("synapse")));
        Ok(Self { path: std::path::absolute(path.context("There is no home folder. Set SYNAPSE_DATA_DIR.")?)? })
    }

    pub fn create(&self) -> Result<()> {
        let mut builder = fs::DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&self.path).with_context(|| format!("Cannot create {}", self.path.display()))
    }

    pub fn database(&self) -> PathBuf {
        self.path.join("synapse.db")
    }

    /// Made here if it is new, so that only its owner can read it; SQLite gives its other files the same mode.
    pub fn create_database(&self) -> Result<PathBuf> {
        self.create()?;
        open_private(&self.database()).map(|_| self.database())
    }

    /// Notes whether the data is elsewhere now, so that a forgotten setting does not bring the old file back.
    pub fn set_moved(&self, is_moved: bool) -> Result<()> {
        let marker = self.path.join(MOVED);
        match is_moved && self.database().exists() {
            true => open_private(&marker).map(drop),
            false if marker.exists() => Ok(fs::remove_file(marker)?),
            false => Ok(()),
        }
    }

    /// Whether `file` is the database in a server's own folder, and that server has not gone on elsewhere.
    pub fn is_a_servers_own(file: &Path) -> bool {
        let has_moved = file.with_file_name(MOVED).exists();
        file.with_added_extension("lock").exists() && !has_moved
    }

    pub fn ensure_not_moved(&self) -> Result<()> {
        let marker = self.path.join(MOVED);
        ensure!(
            !marker.exists(),
            "This folder's server has moved to PostgreSQL, and its SQLite file is out of date. Set SYNAPSE_DATABASE_URL; or, to use the file all the same, delete {}.",
            marker.display()
        );
        Ok(())
    }

    /// The hex digits of the key that encrypts stored secrets.
    pub fn secret_key(&self) -> Result<Option<String>> {
        let path = self.path.join(SECRET_KEY);
        path.try_exists()?
            .then(|| fs::read_to_string(&path))
            .transpose()
            .with_context(|| format!("Cannot read {}", path.display()))
    }

    /// Unless another node has just made one.
    pub fn make_secret_key(&self) -> Result<()> {
        let turn = open_private(&self.path.join("secret.lock"))?;
        turn.lock()?;
        if self.secret_key()?.is_none() {
            self.replace(SECRET_KEY, new_secret("").as_bytes())?;
            #[cfg(unix)]
            File::open(&self.path)?.sync_all()?;
        }
        Ok(())
    }

    /// `None` if another node has this folder. That one is then the one that the commands reach.
    pub fn claim(&self) -> Result<Option<Claim>> {
        let mut lock = open_private(&self.path.join(NODE))?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => return Ok(None),
            locked => locked?,
        }
        let mut node = std::io::read_to_string(&lock)?;
        if node.is_empty() {
            node = new_id("node");
            lock.write_all(node.as_bytes())?;
        }
        // A backup or a restore that a crash cut off holds what may have been erased since.
        _ = fs::remove_dir_all(self.scratch());
        remove_drafts(&self.path, Duration::ZERO);
        Ok(Some(Claim { node, _lock: lock }))
    }

    /// Becomes the node that the commands reach, once the folder is free. It never returns but with an error.
    pub async fn publish_when_free(&self, contact: &Contact) -> Result<()> {
        loop {
            if let Some(_claim) = self.claim()? {
                let _published = self.publish(contact)?;
                std::future::pending::<()>().await;
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    pub fn scratch(&self) -> PathBuf {
        self.path.join("scratch")
    }

    /// No reader sees a part of the file.
    fn replace(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let draft = self.path.join(format!("{name}.new"));
        let mut file = open_private(&draft)?;
        file.set_len(0)?;
        file.write_all(bytes)?;
        file.sync_all()?;
        Ok(fs::rename(draft, self.path.join(name))?)
    }

    /// What the last server left, whether or not it still runs.
    pub fn last_contact(&self) -> Option<Contact> {
        serde_json::from_slice(&fs::read(self.path.join(CONTACT)).ok()?).ok()
    }

    /// `None` once the server is gone: its port may be someone else's by now, and must not be sent the key.
    pub fn live_contact(&self) -> Option<Contact> {
        let lock = File::open(self.path.join(RUNNING)).ok()?;
        matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)).then(|| self.last_contact())?
    }

    /// The contact counts as live for as long as the returned file is open.
    pub fn publish(&self, contact: &Contact) -> Result<File> {
        self.replace(CONTACT, &serde_json::to_vec(contact)?)?;
        let lock = open_private(&self.path.join(RUNNING))?;
        lock.lock()?;
        Ok(lock)
    }
}

fn open_private(path: &Path) -> Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).open(path).with_context(|| format!("Cannot write {}", path.display()))
}
