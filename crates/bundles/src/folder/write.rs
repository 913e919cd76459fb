//! Writes a portable bundle into a folder that may have an earlier export, and other files too.
//!
//! The first line of a file that an export wrote names that file. So a file that someone wrote, copied or moved is
//! known to be theirs, with no list of files that would change in every commit.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::{fs, io};

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::{Code, Error, Result};

use super::names::file_names;
use super::read::{files_in, text_of, thing_in};
use super::{SUBFOLDERS, Subfolder, yaml};

/// How much of the workspace a bundle has. Only with everything is it known which things are gone.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Everything,
    Some,
}

/// The paths are from the folder.
#[derive(Default)]
pub struct Written {
    pub changed: Vec<String>,
    pub removed: Vec<String>,
    pub unchanged: usize,
}

pub fn write(root: &Path, bundle: &Object, extent: Extent) -> Result<Written> {
    fs::create_dir_all(root).map_err(|why| cannot("make", root, &why))?;
    let mut written = Written::default();
    for subfolder in &SUBFOLDERS {
        let things = bundle.get(subfolder.list).into_iter().flat_map(json::items).filter_map(Value::as_object);
        written.fill(root, subfolder, things.collect(), extent)?;
    }
    Ok(written)
}

/// A file that was there before.
struct OldFile {
    path: String,
    is_from_an_export: bool,
    /// This is empty if the file cannot be read.
    thing: Object,
}

impl OldFile {
    fn read(root: &Path, path: String) -> Self {
        let text = text_of(&root.join(&path)).unwrap_or_default();
        let is_from_an_export = text.lines().next() == Some(&first_line(&path));
        Self { path, is_from_an_export, thing: thing_in(&text).unwrap_or_default() }
    }
}

impl Written {
    /// A thing keeps the file that it has, whatever that is called. A file that says the same already is not touched,
    /// and so keeps its comments.
    fn fill(&mut self, root: &Path, subfolder: &Subfolder, mut things: Vec<&Object>, extent: Extent) -> Result<()> {
        things.sort_by_key(|thing| name_of(thing));
        let old_files = Vec::from_iter(files_in(root, subfolder)?.into_iter().map(|path| OldFile::read(root, path)));
        let mut homes: HashMap<&str, Option<&OldFile>> = things.iter().map(|thing| (name_of(thing), None)).collect();
        // Where two files have one name, the other is a copy that someone has begun to work on.
        let (exported, others): (Vec<_>, Vec<_>) = old_files.iter().partition(|old| old.is_from_an_export);
        let mut taken = HashSet::new();
        for old in exported.into_iter().chain(others) {
            match homes.get_mut(name_of(&old.thing)) {
                Some(home @ None) => *home = Some(old),
                _ if old.is_from_an_export && extent == Extent::Everything => {
                    let file = root.join(&old.path);
                    fs::remove_file(&file).map_err(|why| cannot("remove", &file, &why))?;
                    self.removed.push(old.path.clone());
                    continue;
                }
                _ => {}
            }
            // Some systems take two names that differ only in case for one.
            taken.insert(old.path.to_lowercase());
        }
        for thing in things {
            let (path, is_ours) = match homes[name_of(thing)] {
                Some(old) if say_the_same(&old.thing, thing) => {
                    self.unchanged += 1;
                    continue;
                }
                Some(old) => (old.path.clone(), old.is_from_an_export),
                None => {
                    let mut paths = file_names(name_of(thing)).map(|name| format!("{}/{name}", subfolder.name));
                    (paths.find(|path| taken.insert(path.clone())).expect("there is no end to the names"), true)
                }
            };
            let heading = if is_ours { first_line(&path) + "\n" } else { String::new() };
            let file = root.join(&path);
            replace(&file, &(heading + &yaml::write(thing))).map_err(|why| cannot("write", &file, &why))?;
            self.changed.push(path);
        }
        Ok(())
    }
}

/// The order of a thing's own fields means nothing. Within a field it may, as for the inputs of a form.
fn say_the_same(one: &Object, other: &Object) -> bool {
    let is_in_the_other =
        |(name, value): (&String, &Value)| other.get(name).map(json::to_text) == Some(json::to_text(value));
    one.len() == other.len() && one.iter().all(is_in_the_other)
}

fn name_of(thing: &Object) -> &str {
    thing.get("name").map_or("", json::text)
}

fn first_line(path: &str) -> String {
    format!("# Exported by Synapse as {path}")
}

/// A link is replaced and not followed, so that the file that it leads to stays as it is.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = file.parent() {
        fs::create_dir_all(folder)?;
    }
    if file.is_symlink() {
        fs::remove_file(file)?;
    }
    fs::write(file, text)
}

fn cannot(verb: &str, path: &Path, why: &io::Error) -> Error {
    Error::new(
        Code::Unavailable,
        format!("Cannot {verb} {}: {why}. Export again when that is put right.", path.display()),
    )
}
