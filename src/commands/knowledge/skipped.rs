//! What a walk through a folder leaves out, and how that is told. A file that is named by itself is never left out.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use walkdir::DirEntry;

/// How many names of each kind are shown.
const EXAMPLES: usize = 3;
/// How far into a file a private key is looked for.
const KEY_WITHIN_BYTES: u64 = 16_384;

const DEPENDENCY_FOLDERS: &[&str] = &["node_modules", "bower_components", "site-packages", "__pycache__", "__MACOSX"];
/// Tools put one of these into a folder that they fill.
const MARKS_OF_TOOLS: &[&str] = &["CACHEDIR.TAG", "pyvenv.cfg", "conda-meta"];
/// These are a team's own folders too, unless they are beside a project's manifest.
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
/// Formats that programs keep their secrets in, and people their lists of passwords.
const DATA_ENDINGS: &[&str] = &["json", "yaml", "yml", "toml", "xml", "txt", "csv", "tsv", "xlsx", "xls", "ods", "sh"];
const SECRET_NAMES: &[&str] =
    &["secret", "credential", "password", "token", "apikey", "accesskey", "privatekey", "kubeconfig"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    /// With the ending of its name.
    OtherKind(String),
    Secret,
    Dependency,
    Hidden,
    Link,
    /// The server read no text in it. With what it says to do about that.
    Picture(String),
}

pub(super) fn reason_to_skip(entry: &DirEntry) -> Option<Reason> {
    let name = entry.file_name().to_string_lossy();
    let lower_case = name.to_lowercase();
    let (stem, ending) = lower_case.rsplit_once('.').unwrap_or((&lower_case, ""));
    // Office leaves a `~$` file beside one that is open.
    if name.starts_with('.') || name.starts_with("~$") {
        Some(Reason::Hidden)
    } else if entry.file_type().is_dir() {
        is_filled_by_a_tool(entry.path(), &name).then_some(Reason::Dependency)
    } else if !entry.file_type().is_file() {
        // It may lead out of the folder, to what was never meant to be shared.
        Some(Reason::Link)
    } else if is_named_as_a_secret(stem, ending) {
        Some(Reason::Secret)
    } else if !synapse_documents::is_document(&name) {
        Some(Reason::OtherKind(ending.into()))
    } else if GENERATED_FILES.iter().any(|end| lower_case.ends_with(end)) {
        Some(Reason::Dependency)
    } else {
        holds_a_private_key(entry.path()).then_some(Reason::Secret)
    }
}

fn is_filled_by_a_tool(folder: &Path, name: &str) -> bool {
    DEPENDENCY_FOLDERS.contains(&name)
        || MARKS_OF_TOOLS.iter().any(|mark| folder.join(mark).exists())
        || (OUTPUT_FOLDERS.contains(&name) && MANIFESTS.iter().any(|manifest| folder.with_file_name(manifest).exists()))
}

/// `db-passwords.txt` and `secrets.prod.yaml` are. `password-policy.txt` is not.
fn is_named_as_a_secret(stem: &str, ending: &str) -> bool {
    let ends_as_one = |part: &str| {
        let letters: String = part.chars().filter(|c| c.is_alphabetic()).collect();
        SECRET_NAMES.iter().any(|name| letters.trim_end_matches('s').ends_with(name))
    };
    let is_data = DATA_ENDINGS.contains(&ending);
    KEY_ENDINGS.contains(&ending)
        || (is_data && (stem.starts_with("client_secret") || stem.split('.').any(ends_as_one)))
}

/// A cloud's key file may have any name. A manual that only shows where a key goes has no long line of base64 there.
fn holds_a_private_key(path: &Path) -> bool {
    let mut start = Vec::new();
    // A file that cannot be read is reported when it is sent.
    let _ = File::open(path).and_then(|file| file.take(KEY_WITHIN_BYTES).read_to_end(&mut start));
    let is_a_key = |after: &str| {
        let mut words = after.split(|c: char| !c.is_ascii_alphanumeric() && c != '+' && c != '/');
        words.any(|word| word.len() >= 60)
    };
    String::from_utf8_lossy(&start).split("PRIVATE KEY").skip(1).any(|after| after.contains("-----") && is_a_key(after))
}

/// How many were skipped and why, with the first few names.
pub(super) fn skipped_line(why: &str, names: &[impl Borrow<str>]) -> String {
    let more = if names.len() > EXAMPLES { ", …" } else { "" };
    format!("Skipped {} {why}: {}{more}", names.len(), names[..names.len().min(EXAMPLES)].join(", "))
}

/// The names of what was left out. That of a folder ends in `/`.
#[derive(Default)]
pub(super) struct Skipped(BTreeMap<String, Reason>);

impl Skipped {
    pub(super) fn add(&mut self, name: String, reason: Reason) {
        self.0.insert(name, reason);
    }

    /// Whether a file of this name was left out, or a folder above it.
    pub(super) fn covers(&self, name: &str) -> bool {
        self.0.contains_key(name) || name.match_indices('/').any(|(slash, _)| self.0.contains_key(&name[..=slash]))
    }

    /// A line for each kind.
    pub(super) fn report(&self) -> Vec<String> {
        let mut by_reason: BTreeMap<&Reason, Vec<&str>> = BTreeMap::new();
        for (name, reason) in &self.0 {
            by_reason.entry(reason).or_default().push(name);
        }
        let line = |(reason, names): (&Reason, Vec<&str>)| {
            let kind = match reason {
                Reason::OtherKind(ending) if ending.is_empty() => "with no ending".into(),
                Reason::OtherKind(ending) if ["doc", "ppt"].contains(&ending.as_str()) => {
                    format!("of the kind .{ending}, which is read once it is saved as .{ending}x")
                }
                Reason::OtherKind(ending) => format!("of the kind .{ending}, which is not read"),
                Reason::Secret => "that may hold secrets".into(),
                Reason::Dependency => "that a tool installed or built".into(),
                Reason::Picture(_) => "with only a picture".into(),
                Reason::Hidden => "hidden".into(),
                Reason::Link => "linked from elsewhere".into(),
            };
            let line = skipped_line(&kind, &names);
            if let Reason::Picture(advice) = reason { format!("{line}. {advice}") } else { line }
        };
        by_reason.into_iter().map(line).collect()
    }
}
