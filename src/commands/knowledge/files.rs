//! The files under the paths that were given, and the names that their documents get.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use walkdir::WalkDir;

use super::skipped::{Skipped, reason_to_skip};

#[derive(Default)]
pub(super) struct Files {
    /// The path of each file, by the name of its document. A name starts at the folder that was given, so the
    /// `README.md` files of two folders have different names.
    pub(super) by_name: BTreeMap<String, PathBuf>,
    /// For each folder that was given, the start of the names in it, such as `docs/`.
    prefixes: Vec<String>,
    pub(super) skipped: Skipped,
    /// The errors from the parts of a folder that could not be read.
    pub(super) errors: Vec<String>,
}

impl Files {
    pub(super) fn under(paths: &[PathBuf]) -> Result<Self> {
        let mut files = Self::default();
        for path in paths {
            let real = path.canonicalize().with_context(|| {
                format!("Cannot read {}, so nothing was added (a web address starts with https://)", path.display())
            })?;
            let name = path.file_name().or(real.file_name()).unwrap_or_default().to_string_lossy();
            if real.is_dir() {
                files.add_folder(&real, format!("{name}/"))?;
            } else {
                files.add_file(name.into_owned(), real)?;
            }
        }
        Ok(files)
    }

    /// Whether a document of this name belongs to one of the folders that were given.
    pub(super) fn is_in_a_folder(&self, name: &str) -> bool {
        self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Whether the document of this name came from a file that is no longer in its folder.
    pub(super) fn is_gone(&self, name: &str) -> bool {
        // A folder that could not be read is not an empty one.
        if !self.errors.is_empty() {
            return false;
        }
        self.is_in_a_folder(name) && !self.by_name.contains_key(name) && !self.skipped.covers(name)
    }

    fn add_folder(&mut self, folder: &Path, prefix: String) -> Result<()> {
        let mut entries = WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.errors.push(error.to_string());
                    continue;
                }
            };
            let parts: Vec<_> = entry.path().strip_prefix(folder)?.iter().map(|part| part.to_string_lossy()).collect();
            let name = format!("{prefix}{}", parts.join("/"));
            let is_folder = entry.file_type().is_dir();
            match reason_to_skip(&entry) {
                Some(reason) if is_folder => {
                    entries.skip_current_dir();
                    self.skipped.add(format!("{name}/"), reason);
                }
                Some(reason) => self.skipped.add(name, reason),
                None if is_folder => {}
                None => self.add_file(name, entry.into_path())?,
            }
        }
        self.prefixes.push(prefix);
        Ok(())
    }

    fn add_file(&mut self, name: String, path: PathBuf) -> Result<()> {
        if let Some(other) = self.by_name.get(&name)
            && *other != path
        {
            bail!(
                "{} and {} would both be named {name}, so nothing was added. Give a folder above them.",
                other.display(),
                path.display()
            );
        }
        self.by_name.insert(name, path);
        Ok(())
    }
}
