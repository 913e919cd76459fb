//! A backup is a SQLite database with the schema of its day, whichever database it was taken from. So it can be looked
//! into with any SQLite tool, and the usual migrations bring an old one up to date.

mod from_postgres;
mod into_postgres;
mod schema;

use std::fs::{DirEntry, File};
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection as Sqlite, OpenFlags};
use synapse_base::{Error, Result, Timestamp};
use tempfile::TempPath;

use crate::sqlite::{self, translate};
use crate::{Connection, Location, Store, migrations, postgres};

const DRAFT_PREFIX: &str = "synapse-draft-";

/// Whether the server that a file came from did more work after the file was written.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    MayHaveGoneOn,
    Stopped,
}

impl Source {
    /// What is done to the data once it is in its new place.
    fn script(self) -> String {
        // Neither the nodes nor pgvector's indexes are there where it is restored.
        let mut script = String::from("DELETE FROM leases; UPDATE knowledge_bases SET vector_index = ''");
        if self == Self::MayHaveGoneOn {
            // A failed or cancelled run counts too, as it may have been retried since.
            let Timestamp(now) = Timestamp::now();
            script += &format!(
                "; UPDATE runs SET restored_at = {now} WHERE status <> 'completed'; UPDATE schedules SET restored_at = {now}"
            );
        }
        script
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum IfThereIsData {
    Refuse,
    Replace,
}

/// A new file in `folder` that only its owner can read, and that is removed unless it is kept.
pub fn draft_in(folder: &Path) -> Result<TempPath> {
    let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder);
    draft.map(|file| file.into_temp_path()).map_err(|cause| cannot("write in", folder, cause))
}

/// Removes the drafts that a killed backup or restore left in `folder`, if nothing has written to them for `idle`. Each
/// is a copy of data that may have been erased since.
pub fn remove_drafts(folder: &Path, idle: Duration) {
    let is_idle = |file: &DirEntry| {
        file.metadata().and_then(|file| file.modified()).is_ok_and(|time| time.elapsed().unwrap_or_default() >= idle)
    };
    for file in std::fs::read_dir(folder).into_iter().flatten().flatten() {
        if file.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)
            && is_idle(&file)
            && let Err(cause) = std::fs::remove_file(file.path())
        {
            tracing::warn!("cannot remove {}: {cause}", file.path().display());
        }
    }
}

impl Store {
    /// All that is committed at one moment, as a draft in `folder`. Others go on writing meanwhile.
    pub async fn backup(&self, folder: &Path) -> Result<TempPath> {
        match &self.db.0 {
            Connection::Sqlite(database) => {
                let _reading = database.scrubber.backups.read().await;
                take(&Location::Sqlite(database.path.clone()), folder).await
            }
            Connection::Postgres(database) => from_postgres::copy(&database.reserve(1), draft_in(folder)?).await,
            Connection::SqliteTx(_) | Connection::PostgresTx(_) => unreachable!("a store holds no transaction"),
        }
    }
}

/// As [`Store::backup`], for a database that is not to be opened, and so not migrated.
pub async fn take(location: &Location, folder: &Path) -> Result<TempPath> {
    let draft = draft_in(folder)?;
    match location.clone() {
        Location::Sqlite(path) => blocking(move || copy_file(&open(&path)?, draft)).await,
        Location::Postgres(url) => from_postgres::copy(&postgres::Database::open(&url, 1).await?, draft).await,
    }
}

/// All or nothing. `file` is a backup, or the database of a server that has been stopped.
pub async fn restore(file: &Path, source: Source, into: &Location, if_there_is_data: IfThereIsData) -> Result<()> {
    let in_use = |_| cannot("restore", file, "a server is using it. Stop that server first, or restore a backup of it");
    let _not_served =
        file.with_added_extension("lock").exists().then(|| sqlite::lock(file).map_err(in_use)).transpose()?;
    let (backup, version) = open_checked(file)?;
    match into {
        Location::Postgres(url) => into_postgres::copy(backup, version, source, url, if_there_is_data).await,
        Location::Sqlite(path) => into_sqlite(&backup, source, path, if_there_is_data),
    }
}

fn into_sqlite(backup: &Sqlite, source: Source, path: &Path, if_there_is_data: IfThereIsData) -> Result<()> {
    let _only_user = sqlite::lock(path)?;
    let folder = path.parent().unwrap_or(Path::new("."));
    remove_drafts(folder, Duration::ZERO);
    if path.metadata().is_ok_and(|file| file.len() > 0) && if_there_is_data == IfThereIsData::Refuse {
        return Err(has_data(path.display()));
    }
    let draft = copy_file(backup, draft_in(folder)?)?;
    let copy = Sqlite::open(&draft).map_err(translate)?;
    copy.execute_batch("PRAGMA foreign_keys = ON; BEGIN").map_err(translate)?;
    let version = version_of(&copy).map_err(translate)?;
    for (version, script) in (version + 1..).zip(migrations::after("The backup", version)?) {
        copy.execute_batch(script).map_err(translate)?;
        copy.execute("INSERT INTO migrations VALUES (?, unixepoch() * 1000)", [version]).map_err(translate)?;
    }
    copy.execute_batch(&format!("{}; COMMIT", source.script())).map_err(translate)?;
    drop(copy);
    File::options()
        .write(true)
        .open(&draft)
        .and_then(|file| file.sync_all())
        .map_err(|cause| cannot("write", &draft, cause))?;
    // The old log would be played into the new file. It is played into the old one first, which then stays whole should
    // the rename fail; one that is damaged cannot take it.
    _ = Sqlite::open(path).and_then(|old| old.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
    for log in ["-wal", "-shm"] {
        let mut name = path.as_os_str().to_owned();
        name.push(log);
        match std::fs::remove_file(name) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => return Err(cannot("replace", path, cause)),
            _ => {}
        }
    }
    keep(draft, path)
}

/// Puts `draft` in the place of `path`, on disk.
pub fn keep(draft: TempPath, path: &Path) -> Result<()> {
    let keep = || {
        File::options().write(true).open(&draft)?.sync_all()?;
        draft.persist(path)?;
        #[cfg(unix)]
        File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()?;
        Ok(())
    };
    keep().map_err(|cause: std::io::Error| cannot("write", path, cause))
}

/// With its schema's version. Refuses what is not a whole backup that this version can read.
pub fn open_checked(file: &Path) -> Result<(Sqlite, u32)> {
    let backup = open(file)?;
    let damaged = |why: &dyn std::fmt::Display| {
        cannot("restore", file, format!("it is damaged, or no backup of Synapse ({why})"))
    };
    let verdict: String =
        backup.query_row("PRAGMA integrity_check(1)", [], |row| row.get(0)).map_err(|cause| damaged(&cause))?;
    if verdict != "ok" {
        return Err(damaged(&verdict));
    }
    let version = version_of(&backup).map_err(|cause| damaged(&cause))?;
    for table in schema::tables("The backup", version)? {
        backup.prepare(&table.select()).map_err(|cause| damaged(&cause))?;
    }
    Ok((backup, version))
}

fn open(path: &Path) -> Result<Sqlite> {
    File::open(path).and_then(|mut file| file.read(&mut [0])).map_err(|cause| cannot("read", path, cause))?;
    // Absolute, so that no name is read as a URI.
    let whole = std::path::absolute(path).map_err(|cause| cannot("read", path, cause))?;
    Sqlite::open_with_flags(whole, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(|cause| cannot("read", path, cause))
}

fn version_of(database: &Sqlite) -> rusqlite::Result<u32> {
    database.query_row("SELECT COUNT(*) FROM migrations", [], |row| row.get(0))
}

/// The copy has none of the deleted rows.
fn copy_file(from: &Sqlite, draft: TempPath) -> Result<TempPath> {
    from.execute("VACUUM INTO ?", [draft.to_string_lossy()]).map_err(|cause| cannot("write", &draft, cause))?;
    Ok(draft)
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)?
}

fn cannot(verb: &str, path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::internal(format!("Cannot {verb} {}: {cause}.", path.display()))
}

fn has_data(place: impl std::fmt::Display) -> Error {
    Error::internal(format!(
        "{place} already holds data, so nothing was restored. Add --replace to delete that data, or restore elsewhere."
    ))
}
