//! Restores a backup into SQLite: a copy is migrated, and then takes the place of the database's file.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use rusqlite::Connection as Sqlite;
use synapse_base::Result;

use super::drafts::{draft_in, keep, remove_drafts, sync};
use super::{IfThereIsData, Source, cannot, copy_file, has_data, version_number_of};
use crate::migrations::Version;
use crate::sqlite::{self, translate};

pub(super) fn copy(backup: &Sqlite, source: Source, path: &Path, if_there_is_data: IfThereIsData) -> Result<()> {
    let _server_lock = sqlite::lock(path)?;
    let folder = path.parent().unwrap_or(Path::new("."));
    remove_drafts(folder, Duration::ZERO);
    if path.metadata().is_ok_and(|file| file.len() > 0) && if_there_is_data == IfThereIsData::Refuse {
        return Err(has_data(path.display()));
    }
    let draft = copy_file(backup, draft_in(folder)?)?;
    migrate(&draft, source)?;
    // The draft must be on disk before anything of the old database is removed.
    sync(&draft).map_err(|cause| cannot("write", &draft, cause))?;
    remove_log(path)?;
    keep(draft, path)
}

fn migrate(draft: &Path, source: Source) -> Result<()> {
    let copy = Sqlite::open(draft).map_err(translate)?;
    copy.execute_batch("PRAGMA foreign_keys = ON; BEGIN").map_err(translate)?;
    let number = version_number_of(&copy).map_err(translate)?;
    for migration in Version::check("The backup", number)?.pending() {
        copy.execute_batch(migration.script).map_err(translate)?;
        for version in migration.versions.clone() {
            copy.execute("INSERT INTO migrations VALUES (?, unixepoch() * 1000)", [version]).map_err(translate)?;
        }
    }
    copy.execute_batch(&format!("{}; COMMIT", source.script())).map_err(translate)
}

/// Removes the old database's write-ahead log, which SQLite would otherwise play into the new file.
fn remove_log(path: &Path) -> Result<()> {
    // The log is played into the old file first, which then stays whole if the rename fails. A damaged file cannot take
    // the log, so an error is ignored.
    _ = Sqlite::open(path).and_then(|old| old.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)"));
    for suffix in ["-wal", "-shm"] {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        if let Err(cause) = std::fs::remove_file(name)
            && cause.kind() != ErrorKind::NotFound
        {
            return Err(cannot("replace", path, cause));
        }
    }
    Ok(())
}
