//! Choosing a path to this program that a client can start, also months from now.
//!
//! The path is absolute, because a client with a window does not have the shell's `PATH`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::data_dir::DataDir;

pub(super) struct Program {
    pub(super) path: PathBuf,
    /// The file that must be copied to `path`, if it cannot be used where it is.
    original: Option<PathBuf>,
    data_dir: DataDir,
}

impl Program {
    pub(super) fn find(data_dir: &DataDir) -> Result<Self> {
        let own = crate::own_program()?;
        let real = fs::canonicalize(&own)?;
        let name = format!("synapse{}", std::env::consts::EXE_SUFFIX);
        let data_dir = data_dir.clone();
        if is_in_a_cache(&real) {
            return Ok(Self { path: data_dir.path.join("bin").join(name), original: Some(real), data_dir });
        }
        // A package manager keeps its link on the PATH, while the folder behind it changes with each version.
        let search_path = std::env::var_os("PATH").unwrap_or_default();
        let mut on_the_path = std::env::split_paths(&search_path).map(|folder| folder.join(&name));
        let link = on_the_path.find(|file| file.is_absolute() && fs::canonicalize(file).is_ok_and(|file| file == real));
        Ok(Self { path: link.unwrap_or(own), original: None, data_dir })
    }

    pub(super) fn is_a_copy(&self) -> bool {
        self.original.is_some()
    }

    /// Makes the copy, if one is needed and is not up to date. Returns whether it did.
    pub(super) fn install(&self) -> Result<bool> {
        let Some(original) = &self.original else {
            return Ok(false);
        };
        if fs::read(&self.path).is_ok_and(|copy| fs::read(original).is_ok_and(|original| copy == original)) {
            return Ok(false);
        }
        self.data_dir.create()?;
        copy_atomically(original, &self.path).with_context(|| {
            format!("Cannot write {}. If it is in use, close its clients and run `synapse stop`", self.path.display())
        })?;
        Ok(true)
    }
}

fn copy_atomically(from: &Path, to: &Path) -> Result<()> {
    let folder = to.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let draft = tempfile::NamedTempFile::new_in(folder)?.into_temp_path();
    fs::copy(from, &draft)?;
    Ok(draft.persist(to)?)
}

/// `uvx` and `pipx run` mark their caches with CACHEDIR.TAG. Two kinds of folder have that mark and yet last: a Python
/// environment that was installed, and Cargo's `target`, where each build has the same path.
fn is_in_a_cache(file: &Path) -> bool {
    file.ancestors().any(|folder| {
        let tag = fs::read_to_string(folder.join("CACHEDIR.TAG"));
        tag.is_ok_and(|tag| !tag.contains("cargo")) && !folder.join("pyvenv.cfg").exists()
    })
}
