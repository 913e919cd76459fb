//! Reads a folder as a portable bundle.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::{BUNDLE_BYTES, JSON_DEPTH, MIB};
use synapse_base::words::{list, quote, with_reasons};
use synapse_base::{Code, Error, Result, refuse};
use walkdir::WalkDir;

use super::{SUBFOLDERS, Subfolder, yaml};
use crate::portable::FILE;

/// Refuses with every file that cannot be read. What the files say is left to the import.
pub fn read(root: &Path) -> Result<Object> {
    let mut bundle = Object::from_iter(["synapse_export", "portable"].map(|mark| (mark.into(), true.into())));
    let mut faults = Vec::new();
    let mut bytes = 0;
    for subfolder in &SUBFOLDERS {
        let mut entries = Vec::new();
        for path in files_in(root, subfolder)? {
            match text_of(&root.join(&path)).and_then(|text| thing_in(&text)) {
                Ok(mut thing) => {
                    thing.insert(FILE.into(), path.into());
                    bytes += json::byte_size(&thing);
                    entries.push(thing);
                }
                Err(why) => faults.push(format!("{}: {why}.", quote(&path))),
            }
            if bytes > BUNDLE_BYTES {
                refuse!(
                    LimitExceeded,
                    "The folder is past the limit of {} MiB. Import it in parts.",
                    BUNDLE_BYTES / MIB
                );
            }
        }
        bundle.insert(subfolder.list.into(), entries.into());
    }
    if !faults.is_empty() {
        return Err(with_reasons(Code::InvalidBundle, "Nothing was imported. Fix these:", &faults));
    }
    if bytes == 0 {
        refuse!(
            InvalidBundle,
            "{} has no .yaml file in any of {}, so nothing was imported. `synapse export --folder` writes such a folder.",
            root.display(),
            list(SUBFOLDERS.iter().map(|subfolder| subfolder.name))
        );
    }
    Ok(bundle)
}

/// If `folder` is one such as `workflows`, returns the folder above it, which is the one to read.
pub fn root_above(folder: &Path) -> Option<PathBuf> {
    let folder = folder.canonicalize().ok()?;
    let is_a_part = SUBFOLDERS.iter().any(|subfolder| folder.ends_with(subfolder.name));
    let has_parts = SUBFOLDERS.iter().any(|subfolder| folder.join(subfolder.name).is_dir());
    folder.parent().filter(|_| is_a_part && !has_parts).map(PathBuf::from)
}

/// Returns the paths of the YAML files, from `root` and with slashes. Hidden ones are an editor's or a system's.
pub(super) fn files_in(root: &Path, subfolder: &Subfolder) -> Result<Vec<String>> {
    let folder = root.join(subfolder.name);
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let walk = WalkDir::new(&folder).sort_by_file_name().into_iter();
    let mut paths = Vec::new();
    for entry in walk.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
        let entry = entry.map_err(|why| Error::new(Code::InvalidBundle, format!("Cannot read the folder: {why}")))?;
        let is_yaml = |ending: &OsStr| ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml");
        if entry.path().extension().is_some_and(is_yaml) && !entry.file_type().is_dir() {
            let parts = entry.path().strip_prefix(root).map_err(Error::internal)?.iter().map(OsStr::to_string_lossy);
            paths.push(Vec::from_iter(parts).join("/"));
        }
    }
    Ok(paths)
}

pub(super) fn text_of(file: &Path) -> Result<String, String> {
    let cannot_read = |why| format!("it cannot be read: {why}");
    let metadata = std::fs::metadata(file).map_err(cannot_read)?;
    if !metadata.is_file() || metadata.len() > BUNDLE_BYTES as u64 {
        return Err(format!("it must be a plain file of at most {} MiB", BUNDLE_BYTES / MIB));
    }
    decode(&std::fs::read(file).map_err(cannot_read)?).ok_or_else(|| "it is not UTF-8. Save it as UTF-8".into())
}

/// Reads UTF-8, or the encoding that a byte order mark names, as editors on Windows may write one.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then(|| text.into_owned())
}

pub(super) fn thing_in(text: &str) -> Result<Object, String> {
    match yaml::parse(text)? {
        value if json::deeper_than(&value, JSON_DEPTH + 1) => {
            Err(format!("it nests deeper than the limit of {JSON_DEPTH} levels"))
        }
        Value::Object(thing) => Ok(thing),
        Value::Null => Err("it is empty. Write one thing in it, or delete it".into()),
        other => Err(format!("it must have fields such as `name: …`, but is {}", json::kind(&other))),
    }
}
