//! Recognises the tags in a template's text.

use serde_json::Value;

use crate::text::parse_json;

/// No tag is longer, which keeps the search for its end short.
const TAG_BYTES: usize = 500;

/// A tag that refers to the state.
pub(crate) struct ReferenceTag<'t> {
    pub(crate) written: &'t str,
    /// What follows `state.`.
    pub(crate) path: &'t str,
    pub(crate) default: Option<Value>,
}

/// Reads the reference at the start of `text`.
pub(crate) fn reference_at(text: &str) -> Option<ReferenceTag<'_>> {
    reference_between(text, "{{", "}}").or_else(|| reference_between(text, "{", "}"))
}

fn reference_between<'t>(text: &'t str, open: &str, close: &str) -> Option<ReferenceTag<'t>> {
    let rest = text.strip_prefix(open)?.trim_start().strip_prefix("state.")?;
    let (path, mut rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"_-.[]".contains(c))?);
    if path.is_empty() {
        return None;
    }
    let mut default = None;
    if let Some((value, after)) = default_at(rest) {
        default = Some(value);
        rest = after;
    }
    let after_the_tag = rest.trim_start().strip_prefix(close)?;
    Some(ReferenceTag { written: &text[..text.len() - after_the_tag.len()], path, default })
}

/// Returns the tag at the start of `text`, if it names `state`. Other braces are text, such as JSON or another system's
/// merge tags.
pub(super) fn unsupported_tag_at(text: &str) -> Option<&str> {
    let text = &text[..text.floor_char_boundary(TAG_BYTES)];
    let (open, close) =
        [("{{", "}}"), ("{%", "%}"), ("{", "}")].into_iter().find(|(open, _)| text.starts_with(open))?;
    let rest = &text[open.len()..];
    let inner = rest.split(['{', '}']).next().unwrap_or_default();
    let starts_with_a_path = ["state.", "state["].iter().any(|start| {
        inner.trim_start().strip_prefix(start).is_some_and(|path| path.starts_with(|c: char| !c.is_whitespace()))
    });
    let tag = |length: usize| &text[..open.len() + length];
    match rest.find(close) {
        // The inner braces may be a tag of their own, as in `{{{state.a}}}`.
        Some(end) if starts_with_a_path || (open != "{" && end <= inner.len() && names_state(inner)) => {
            let is_a_reference_in_braces = open == "{{" && end > inner.len() && reference_at(&text[1..]).is_some();
            (!is_a_reference_in_braces).then(|| tag(end + close.len()))
        }
        None if starts_with_a_path && reference_at(&text[1..]).is_none() => Some(tag(inner.len())),
        _ => None,
    }
}

/// Whether `state` stands in `expression` as a name, and not in quotes or as a field of something else.
fn names_state(expression: &str) -> bool {
    let is_part_of_a_name = |c: char| c.is_alphanumeric() || "_.-".contains(c);
    // By itself it is more likely another system's merge tag, as in `{{city}}, {{state}}`.
    if expression.trim() == "state" {
        return false;
    }
    let mut outside_quotes = expression.split(['"', '\'']).step_by(2);
    outside_quotes
        .any(|code| code.split(|c| !is_part_of_a_name(c)).any(|name| name == "state" || name.starts_with("state.")))
}

/// Reads `| default(…)` around a quoted text, a number, `true`, `false` or `null`. Returns the value and what follows.
fn default_at(text: &str) -> Option<(Value, &str)> {
    let rest = text.trim_start().strip_prefix('|')?.trim_start().strip_prefix("default(")?.trim_start();
    let (default, rest) = match rest.chars().next()? {
        mark @ ('\'' | '"') => rest[1..].split_once(mark).map(|(words, rest)| (words.into(), rest))?,
        _ => {
            let (word, rest) = rest.split_at(rest.find(|c: char| !c.is_alphanumeric() && !"-.".contains(c))?);
            (parse_json(&word.to_lowercase())?, rest)
        }
    };
    Some((default, rest.trim_start().strip_prefix(')')?))
}
