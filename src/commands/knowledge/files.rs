//! The files under the paths that were given, and the names that their documents get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::{DirEntry, WalkDir};

#[derive(Default)]
pub(super) struct Files {
    /// A name starts at the folder that was given, so two folders' `README.md` stay apart.
    pub(super) by_name: BTreeMap<String, PathBuf>,
    /// How the names in each folder start.
    pub(super) folders: Vec<String>,
    pub(super) other_kinds: Vec<String>,
    /// Why a part of a folder could not be looked into.
    pub(super) faults: Vec<String>,
}

/// Office leaves a `~$` file beside one that is open.
fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && [".", "~$"].iter().any(|start| entry.file_name().to_string_lossy().starts_with(start))
}

impl Files {
    pub(super) fn under(paths: &[PathBuf]) -> Result<Self> {
        let mut files = Self::default();
        for path in paths {
            let real =
                path.canonicalize().with_context(|| format!("Cannot read {}, so nothing was added", path.display()))?;
            let top = path.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy().into_owned();
            if real.is_dir() { files.walk(&real, top + "/")? } else { files.note(top, real)? }
        }
        Ok(files)
    }

    fn walk(&mut self, folder: &Path, top: String) -> Result<()> {
        for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                Ok(entry) => {
                    let parts: Vec<_> =
                        entry.path().strip_prefix(folder)?.iter().map(|part| part.to_string_lossy()).collect();
                    let name = top.clone() + &parts.join("/");
                    // A link may lead out of the folder, to what was never meant to be shared.
                    if entry.file_type().is_file() && synapse_documents::is_document(&name) {
                        self.note(name, entry.into_path())?;
                    } else {
                        self.other_kinds.push(name);
                    }
                }
                Err(error) => self.faults.push(error.to_string()),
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
