//! An operation's path, as real documents write one: with blanks of several segments, a query or a fragment.

use std::collections::HashMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Value, json};
use synapse_base::json;
use synapse_base::words::quote;

use super::builder::Builder;
use super::credentials::{Filling, Input};
use super::operation::{Location, Operation, Parameter};
use super::parameters::{add_to_query, style_in_text};
use super::schemas::is_scalar;
use crate::http::style::Style;
use crate::placeholders::{argument_tag, encoded, pattern};

static BLANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{+[^{}]*\}+"));
/// RFC 6570 names a query's parameters so. The document lists them too.
static QUERY_BLANK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\{[?&][^{}]*\}"));
static ENDS_IN_A_VERSION: LazyLock<Regex> = LazyLock::new(|| pattern(r"^/v\d\w*/$"));
/// With these, the makers of several documents say that a parameter keeps its slashes.
const KEEPS_SLASHES: &[&str] = &["allowReserved", "x-multi-segment", "x-ms-skip-url-encoding"];

/// A blank in a path, such as `{id}`, `{+name}`, `{key+}` or `{name=shelves/*}`.
struct Blank<'p> {
    before: &'p str,
    name: &'p str,
    has_segments: bool,
}

impl<'p> Blank<'p> {
    fn read(before: &'p str, written: &'p str) -> Self {
        let inside = written.trim_matches(['{', '}']);
        let (marked, shape) = inside.split_once('=').unwrap_or((inside, ""));
        let name = marked.trim_matches(['+', '*']);
        Self { before, name, has_segments: name != marked || shape.contains('/') || shape.contains("**") }
    }

    /// In `/api_keys/{api_key}`, the key is what the operation is about.
    fn picks_a_credential(&self) -> bool {
        let collection = self.before.to_lowercase();
        ["key", "token", "secret"].iter().any(|kind| collection.trim_end_matches(['/', 's']).ends_with(kind))
    }
}

impl<'d> Builder<'d> {
    /// Puts a fixed query that the operation's path has into the tool, and returns the rest. A fragment only tells
    /// two operations of one path apart.
    pub(super) fn start_url(&mut self, operation: &Operation<'_>, parameters: &[Parameter<'_>]) -> String {
        let written = QUERY_BLANK.replace_all(operation.path.split('#').next().unwrap_or_default(), "");
        let (path, query) = written.split_once('?').unwrap_or((&written, ""));
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            match pair.split_once("={") {
                None => add_to_query(&mut self.tool, pair),
                Some((name, _)) if parameters.iter().any(|one| one.location == Location::Query && one.name == name) => {
                }
                Some((name, _)) => {
                    self.add_argument(name, json!({}), true);
                    self.tool.query.insert(name.into(), Style::Exploded);
                }
            }
        }
        format!("/{}", path.strip_prefix('/').unwrap_or(path))
    }

    /// Returns `path` with placeholders for its blanks.
    pub(super) fn fill_path(&mut self, path: &str, parameters: &[Parameter<'d>]) -> Result<String, String> {
        let in_path = parameters.iter().filter(|parameter| parameter.location == Location::Path);
        let described: HashMap<_, _> = in_path.map(|one| (Blank::read("", one.name).name, one.own)).collect();
        let mut tags: HashMap<&str, String> = HashMap::new();
        let mut filled = String::new();
        let mut done = 0;
        for found in BLANK.find_iter(path) {
            let blank = Blank::read(&path[..found.start()], found.as_str());
            if !tags.contains_key(blank.name) {
                // A document may leave out a parameter that its path has.
                let parameter = described.get(blank.name).copied().unwrap_or(&Value::Null);
                tags.insert(blank.name, self.tag_for(&blank, parameter)?);
            }
            filled.extend([&path[done..found.start()], &tags[blank.name]]);
            done = found.end();
        }
        Ok(filled + &path[done..])
    }

    fn tag_for(&mut self, blank: &Blank<'_>, parameter: &'d Value) -> Result<String, String> {
        let schema = self.schema_of(parameter);
        let input = Input { location: Location::Path, name: blank.name, schema: &schema, is_required: true };
        if !blank.picks_a_credential()
            && let Filling::Variable(tag) = self.filling_of(input)
        {
            return Ok(tag);
        }
        let is_exploded = parameter["explode"] == true && !is_scalar(&schema);
        let (start, style) = match json::text(&parameter["style"]) {
            "label" if is_exploded => (String::new(), Some(Style::Label)),
            "matrix" if is_exploded => (String::new(), Some(Style::Matrix)),
            "label" => (".".into(), style_in_text(parameter, &schema)),
            "matrix" => (format!(";{}=", encoded(blank.name)), style_in_text(parameter, &schema)),
            _ if self.keeps_slashes(blank, parameter) => (String::new(), Some(Style::Segments)),
            _ => (String::new(), style_in_text(parameter, &schema)),
        };
        let name = self.add_for_a_placeholder("path", blank.name, schema, true);
        if style == Some(Style::Matrix) && name != blank.name {
            return Err(format!("Its `matrix` parameter {} cannot keep its name.", quote(blank.name)));
        }
        self.tool.styles.extend(style.map(|style| (name.clone(), style)));
        Ok(start + &argument_tag(&name))
    }

    /// In Google's APIs, what follows the version is a resource's whole name, such as `projects/a/topics/b`.
    fn keeps_slashes(&self, blank: &Blank<'_>, parameter: &Value) -> bool {
        let shape = json::text(parameter.get("pattern").unwrap_or(&parameter["schema"]["pattern"]));
        blank.has_segments
            || KEEPS_SLASHES.iter().any(|mark| parameter[mark] == true)
            || shape.contains("/[^/]")
            || (ENDS_IN_A_VERSION.is_match(blank.before) && self.source.servers.is_googles())
    }
}
