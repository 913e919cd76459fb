//! The files under the paths that were given, and the names that their documents get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use super::skipped::{Skipped, reason_to_skip};

#[derive(Default)]
pub(super) struct Files {
    /// A name starts at the folder that was given, so two folders' `README.md` stay apart.
    pub(super) by_name: BTreeMap<String, PathBuf>,
    /// How the names in each folder start.
    pub(super) folders: Vec<String>,
    pub(super) skipped: Skipped,
    /// Why a part of a folder could not be looked into.
    pub(super) faults: Vec<String>,
}

impl Files {
    pub(super) fn under(paths: &[PathBuf]) -> Result<Self> {
        let mut files = Self::default();
        for path in paths {
            let real = path.canonicalize().with_context(|| {
                format!("Cannot read {}, so nothing was added (a web address starts with https://)", path.display())
            })?;
            let top = path.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy().into_owned();
            if real.is_dir() { files.walk(&real, top + "/")? } else { files.note(top, real)? }
        }
        Ok(files)
    }

    fn walk(&mut self, folder: &Path, top: String) -> Result<()> {
        let mut entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.faults.push(error.to_string());
                    continue;
                }
            };
            let parts: Vec<_> = entry.path().strip_prefix(folder)?.iter().map(|part| part.to_string_lossy()).collect();
            let name = top.clone() + &parts.join("/");
            match (reason_to_skip(&entry), entry.file_type().is_dir()) {
                (Some(reason), true) => {
                    entries.skip_current_dir();
                    self.skipped.add(name + "/", reason);
                }
                (Some(reason), false) => self.skipped.add(name, reason),
                (None, true) => {}
                (None, false) => self.note(name, entry.into_path())?,
            }
        }
        self.folders.push(top);
        Ok(())
    }

    fn note(&mut self, name: String, path: PathBuf) -> Result<()> {
        match self.by_name.insert(name.clone(), path.clone()) {
            Some(other) if other != path => bail!(
                "{} and {} would both be named {name}, so nothing was added. Give a folder above them.",
                other.display(),
                path.display()
            ),
            _ => Ok(()),
        }
    }
}
