//! A draft is a file that is still being written. It takes its final name only when it is whole and on disk.

use std::fs::{DirEntry, File};
use std::io;
use std::path::Path;
use std::time::Duration;

use synapse_base::Result;
use tempfile::TempPath;

use super::cannot;

const DRAFT_PREFIX: &str = "synapse-draft-";

/// Makes a file in `folder` that only its owner can read, and that is removed unless it is kept.
pub fn draft_in(folder: &Path) -> Result<TempPath> {
    let draft = tempfile::Builder::new().prefix(DRAFT_PREFIX).tempfile_in(folder);
    Ok(draft.map_err(|cause| cannot("write in", folder, cause))?.into_temp_path())
}

/// Removes the drafts that a killed backup or restore left in `folder`, if nothing has written to them for `idle`. Each
/// is a copy of data that may have been erased since.
pub fn remove_drafts(folder: &Path, idle: Duration) {
    let Ok(files) = std::fs::read_dir(folder) else { return };
    for file in files.flatten() {
        if file.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)
            && has_been_idle(&file, idle)
            && let Err(cause) = std::fs::remove_file(file.path())
        {
            tracing::warn!("cannot remove {}: {cause}", file.path().display());
        }
    }
}

fn has_been_idle(file: &DirEntry, idle: Duration) -> bool {
    let modified = file.metadata().and_then(|metadata| metadata.modified());
    modified.is_ok_and(|time| time.elapsed().unwrap_or_default() >= idle)
}

/// Puts `draft` in the place of `path`, on disk.
pub fn keep(draft: TempPath, path: &Path) -> Result<()> {
    rename_durably(draft, path).map_err(|cause| cannot("write", path, cause))
}

fn rename_durably(draft: TempPath, path: &Path) -> io::Result<()> {
    sync(&draft)?;
    draft.persist(path)?;
    #[cfg(unix)]
    File::open(std::path::absolute(path)?.parent().unwrap_or(path))?.sync_all()?;
    Ok(())
}

pub(super) fn sync(file: &Path) -> io::Result<()> {
    File::options().write(true).open(file)?.sync_all()
}
