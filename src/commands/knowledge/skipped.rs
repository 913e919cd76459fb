//! Which files of a folder are skipped, and how that is reported. A file that is given by name is never skipped.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use walkdir::DirEntry;

/// How many names of each kind are shown.
const EXAMPLES: usize = 3;
/// A private key is looked for only in this much of the start of a file.
const KEY_WITHIN_BYTES: u64 = 16_384;
/// A real private key has a line of base64 that is at least this long.
const KEY_LINE_LENGTH: usize = 60;

const DEPENDENCY_FOLDERS: &[&str] = &["node_modules", "bower_components", "site-packages", "__pycache__", "__MACOSX"];
/// Tools put one of these into a folder that they fill.
const MARKS_OF_TOOLS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
/// A team may use these names for its own folders, so they are skipped only beside a project's manifest.
const OUTPUT_FOLDERS: &[&str] = &["vendor", "dist", "build", "target", "deps", "Pods"];
const MANIFESTS: &[&str] = &[
    "package.json",
    "go.mod",
    "composer.json",
    "Gemfile",
    "Cargo.toml",
    "pom.xml",
    "build.gradle",
    "pyproject.toml",
    "mix.exs",
    "Podfile",
];
const GENERATED_FILES: &[&str] = &["-lock.json", "-lock.yaml", ".lock.json", ".min.js", ".min.css"];

const KEY_ENDINGS: &[&str] = &["env", "pem", "p12", "pfx", "ppk", "jks", "kdbx", "tfvars", "tfstate"];
/// Programs keep their secrets in these formats, and people keep lists of passwords in them.
const DATA_ENDINGS: &[&str] = &["json", "yaml", "yml", "toml", "xml", "txt", "csv", "tsv", "xlsx", "xls", "ods", "sh"];
const SECRET_NAMES: &[&str] =
    &["secret", "credential", "password", "token", "apikey", "accesskey", "privatekey", "kubeconfig"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// Files of this kind cannot be read. This holds the ending of the name.
    OtherKind(String),
    Secret,
    Dependency,
    Hidden,
    Link,
    /// The server found no text in it. This holds the server's advice.
    Picture(String),
}

impl Reason {
    /// Returns the words that follow "Skipped 3".
    fn description(&self) -> String {
        match self {
            Self::OtherKind(ending) => match ending.as_str() {
                "" => "with no ending".into(),
                "doc" | "ppt" => format!("of the kind .{ending}, which is read once it is saved as .{ending}x"),
                _ => format!("of the kind .{ending}, which is not read"),
            },
            Self::Secret => "that may hold secrets".into(),
            Self::Dependency => "that a tool installed or built".into(),
            Self::Hidden => "hidden".into(),
            Self::Link => "linked from elsewhere".into(),
            Self::Picture(_) => "with only a picture".into(),
        }
    }
}

pub(super) fn reason_to_skip(entry: &DirEntry) -> Option<Reason> {
    let name = entry.file_name().to_string_lossy();
    // Office leaves a `~$` file beside one that is open.
    if name.starts_with('.') || name.starts_with("~$") {
        Some(Reason::Hidden)
    } else if entry.file_type().is_file() {
        reason_to_skip_file(entry.path(), &name)
    } else if !entry.file_type().is_dir() {
        // A link may lead out of the folder, to something that was never meant to be shared.
        Some(Reason::Link)
    } else if is_filled_by_a_tool(entry.path(), &name) {
        Some(Reason::Dependency)
    } else {
        None
    }
}

fn reason_to_skip_file(path: &Path, name: &str) -> Option<Reason> {
    let lower_case = name.to_lowercase();
    let (stem, ending) = lower_case.rsplit_once('.').unwrap_or((&lower_case, ""));
    if is_named_as_a_secret(stem, ending) {
        Some(Reason::Secret)
    } else if !synapse_documents::is_document(name) {
        Some(Reason::OtherKind(ending.into()))
    } else if GENERATED_FILES.iter().any(|suffix| lower_case.ends_with(suffix)) {
        Some(Reason::Dependency)
    } else if holds_a_private_key(path) {
        Some(Reason::Secret)
    } else {
        None
    }
}

fn is_filled_by_a_tool(folder: &Path, name: &str) -> bool {
    if DEPENDENCY_FOLDERS.contains(&name) || MARKS_OF_TOOLS.iter().any(|mark| folder.join(mark).exists()) {
        return true;
    }
    OUTPUT_FOLDERS.contains(&name) && MANIFESTS.iter().any(|manifest| folder.with_file_name(manifest).exists())
}

/// This is true for `db-passwords.txt` and `secrets.prod.yaml`, and false for `password-policy.txt`.
fn is_named_as_a_secret(stem: &str, ending: &str) -> bool {
    if KEY_ENDINGS.contains(&ending) {
        return true;
    }
    DATA_ENDINGS.contains(&ending) && (stem.starts_with("client_secret") || stem.split('.').any(ends_in_a_secret_name))
}

fn ends_in_a_secret_name(part: &str) -> bool {
    let letters: String = part.chars().filter(|character| character.is_alphabetic()).collect();
    let singular = letters.trim_end_matches('s');
    SECRET_NAMES.iter().any(|name| singular.ends_with(name))
}

/// The key file of a cloud service may have any name, so the content is checked too. A manual that only shows where a
/// key goes has no long line of base64 in that place.
fn holds_a_private_key(path: &Path) -> bool {
    let mut start = Vec::new();
    // If the file cannot be read, the upload reports that later.
    if let Ok(file) = File::open(path) {
        _ = file.take(KEY_WITHIN_BYTES).read_to_end(&mut start);
    }
    let start = String::from_utf8_lossy(&start);
    let mut after_each_label = start.split("PRIVATE KEY").skip(1);
    after_each_label.any(|text| text.contains("-----") && has_a_long_base64_line(text))
}

fn has_a_long_base64_line(text: &str) -> bool {
    let is_base64 = |character: char| character.is_ascii_alphanumeric() || matches!(character, '+' | '/');
    text.split(|character| !is_base64(character)).any(|line| line.len() >= KEY_LINE_LENGTH)
}

/// Says how many were skipped and why, with the first few names.
pub(super) fn skipped_line(why: &str, names: &[impl Borrow<str>]) -> String {
    let examples = names[..names.len().min(EXAMPLES)].join(", ");
    let more = if names.len() > EXAMPLES { ", …" } else { "" };
    format!("Skipped {} {why}: {examples}{more}", names.len())
}

/// The names that were skipped, each with its reason. The name of a folder ends in `/`.
#[derive(Default)]
pub(super) struct Skipped(BTreeMap<String, Reason>);

impl Skipped {
    pub(super) fn add(&mut self, name: String, reason: Reason) {
        self.0.insert(name, reason);
    }

    /// Whether the file of this name was skipped, or a folder above it was.
    pub(super) fn covers(&self, name: &str) -> bool {
        let mut folders_above = name.match_indices('/').map(|(slash, _)| &name[..=slash]);
        self.0.contains_key(name) || folders_above.any(|folder| self.0.contains_key(folder))
    }

    /// Returns one line for each reason.
    pub(super) fn summary(&self) -> Vec<String> {
        let mut by_reason: BTreeMap<&Reason, Vec<&str>> = BTreeMap::new();
        for (name, reason) in &self.0 {
            by_reason.entry(reason).or_default().push(name);
        }
        let mut lines = Vec::new();
        for (reason, names) in by_reason {
            let mut line = skipped_line(&reason.description(), &names);
            if let Reason::Picture(advice) = reason {
                line = format!("{line}. {advice}");
            }
            lines.push(line);
        }
        lines
    }
}
