//! Recognises the tags in a template's text.

use serde_json::Value;
use synapse_base::limits::{TAG_BYTES, TEMPLATE_NESTING};

use super::Fault;
use crate::text::parse_json;

/// A tag that is a plain path into the state.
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

/// A whole `{{ … }}` or `{% … %}`, which may be another system's.
pub(super) struct Tag<'t> {
    pub(super) written: &'t str,
    /// What is between the braces, without the marks for white space.
    pub(super) code: &'t str,
    pub(super) is_statement: bool,
    pub(super) trims_before: bool,
    pub(super) trims_after: bool,
    /// It has a tag inside it, as `{{"id": {{ state.id }} }}` does, so it is only text around that one.
    pub(super) is_around_a_tag: bool,
}

impl<'t> Tag<'t> {
    /// A statement's first word, and what follows.
    pub(super) fn keyword(&self) -> (&'t str, &'t str) {
        self.code.split_at(self.code.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.code.len()))
    }
}

/// Reads the tag at the start of `text`. It ends at the first closing braces that are in no quotes and no other braces.
pub(super) fn tag_at(text: &str) -> Option<Tag<'_>> {
    let text = &text[..text.floor_char_boundary(TAG_BYTES)];
    let close = [("{{", "}}"), ("{%", "%}")].into_iter().find(|(open, _)| text.starts_with(open))?.1;
    let mut depth = 0;
    let mut is_around_a_tag = false;
    for (at, c) in outside_quotes(text).skip(2) {
        let rest = &text[at..];
        if depth == 0 && rest.starts_with(close) {
            let inner = &text[2..at];
            let code = inner.strip_prefix(['-', '+']).unwrap_or(inner);
            return Some(Tag {
                written: &text[..at + 2],
                code: code.strip_suffix(['-', '+']).unwrap_or(code).trim(),
                is_statement: close == "%}",
                trims_before: inner.starts_with('-'),
                trims_after: code.ends_with('-'),
                is_around_a_tag,
            });
        }
        match c {
            '{' if depth < TEMPLATE_NESTING => {
                depth += 1;
                is_around_a_tag |= rest.starts_with("{{") || reference_at(rest).is_some();
            }
            '}' if depth > 0 => depth -= 1,
            '{' | '}' | '\\' => return None,
            _ => {}
        }
    }
    None
}

/// The characters of `code` with their places. Of a quoted text it gives only the opening mark.
fn outside_quotes(code: &str) -> impl Iterator<Item = (usize, char)> {
    let mut chars = code.char_indices();
    std::iter::from_fn(move || {
        let (at, first) = chars.next()?;
        if matches!(first, '"' | '\'') {
            while let Some((_, c)) = chars.next().filter(|(_, c)| *c != first) {
                if c == '\\' {
                    chars.next();
                }
            }
        }
        Some((at, first))
    })
}

/// How deep the brackets in `code` nest.
pub(super) fn nesting(code: &str) -> usize {
    let depths = outside_quotes(code).scan(0_usize, |depth, (_, c)| {
        *depth = (*depth + usize::from("([{".contains(c))).saturating_sub(usize::from(")]}".contains(c)));
        Some(*depth)
    });
    depths.max().unwrap_or_default()
}

/// The paths in `code`, such as `state.a.b` and `row`: not what is quoted, and not the names of filters.
fn paths(code: &str) -> Vec<String> {
    let unquoted: String = outside_quotes(code).map(|(_, c)| c).collect();
    let mut paths = Vec::new();
    for (position, piece) in unquoted.split('|').enumerate() {
        // With the hyphen, `billing-state` is one name.
        let words = piece.split(|c: char| !c.is_alphanumeric() && !"_.-".contains(c)).filter(|word| !word.is_empty());
        paths.extend(words.skip(usize::from(position > 0)).map(|word| without_arithmetic(word).to_owned()));
    }
    paths
}

/// Takes the numbers off `1-state.a` and `index-1`.
fn without_arithmetic(word: &str) -> &str {
    let is_a_number = |text: &str| text.chars().all(|c| c.is_ascii_digit() || c == '.');
    let word = word.split_once('-').filter(|(before, _)| is_a_number(before)).map_or(word, |(_, after)| after);
    word.rsplit_once('-').filter(|(_, after)| is_a_number(after)).map_or(word, |(before, _)| before)
}

/// Whether a path in `code` starts with a name that `is_wanted`.
pub(super) fn names(code: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
    paths(code).iter().any(|path| path.split('.').next().is_some_and(&is_wanted))
}

/// Finds what begins as a tag about the state and is no whole tag, such as `{{ state.a` or `{state.a + 1}`.
pub(super) fn broken_tag_at(text: &str) -> Option<Fault> {
    let text = &text[..text.floor_char_boundary(TAG_BYTES)];
    let open = ["{{", "{%", "{"].into_iter().find(|open| text.starts_with(open))?;
    let inner = text[open.len()..].split(['{', '}']).next().unwrap_or_default();
    let after = &text[open.len() + inner.len()..];
    let is_a_path = |code: &str| {
        let after_state = code.strip_prefix("state").and_then(|rest| rest.strip_prefix(['.', '[']));
        after_state.is_some_and(|rest| rest.starts_with(|c: char| !c.is_whitespace()))
    };
    let has_a_path = || open != "{" && !after.starts_with('{') && paths(inner).iter().any(|path| is_a_path(path));
    // The second brace may begin a reference, as in `{{state.a}, 1}`.
    if !(is_a_path(inner.trim_start()) || has_a_path()) || reference_at(&text[1..]).is_some() {
        return None;
    }
    let why = match open {
        "{" => "single braces take only a plain path, so write {{ … }}".into(),
        _ => format!("its braces or quotes are not closed within {TAG_BYTES} bytes"),
    };
    let length = open.len() + inner.len() + usize::from(after.starts_with('}'));
    Some(Fault { written: text[..length].to_owned(), why })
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
