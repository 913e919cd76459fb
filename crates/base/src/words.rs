//! Text that people read: pieces of messages, the rules for names, and what keeps a text from deceiving.

use std::borrow::Cow;

use crate::limits::NAME_CHARS;
use crate::{Code, Error, Problem};

/// The first `chars` characters of `text`.
pub fn prefix(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// Returns `text`, cut to `chars` characters with an ellipsis if it is longer.
pub fn shorten(text: &str, chars: usize) -> String {
    let start = prefix(text, chars);
    if start.len() < text.len() { format!("{start}…") } else { text.to_owned() }
}

/// A user's text in backticks, short enough for a message.
pub fn quote(text: &str) -> String {
    format!("`{}`", shorten(text, 80))
}

/// The first 30 items, quoted and joined by commas.
pub fn list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(30).map(|item| quote(item.as_ref())).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Returns " Did you mean `x`?" if one of `known` is close to `typed`, and otherwise an empty text.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known).map(|name| format!(" Did you mean {}?", quote(name))).unwrap_or_default()
}

/// Returns the one of `known` that is most like `typed`, if it is close.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = prefix(typed, 64).to_lowercase();
    let likeness_to = |name: &str| strsim::jaro_winkler(&typed, &prefix(name, 64).to_lowercase());
    let scored = known.into_iter().take(1_000).map(|name| (likeness_to(name), name));
    let (likeness, name) = scored.max_by(|(a, _), (b, _)| a.total_cmp(b))?;
    (likeness > 0.85).then_some(name)
}

/// Why `text` cannot be a name, an id or a key, as the end of a sentence.
pub fn name_fault(text: &str) -> Option<String> {
    if text.trim().is_empty() {
        Some("must not be blank".into())
    } else if prefix(text, NAME_CHARS).len() < text.len() {
        Some(format!("must be at most {NAME_CHARS} characters long"))
    } else if text.contains(char::is_control) {
        Some("must be one line, without control characters".into())
    } else {
        None
    }
}

/// Whether every model API takes `name` as the name of a tool.
pub fn is_tool_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

/// A refusal that lists its reasons, one a line.
pub fn with_reasons(code: Code, headline: &str, reasons: &[impl Clone + Into<Problem>]) -> Error {
    const SHOWN: usize = 60;
    let mut error = Error::new(code, headline);
    for reason in reasons.iter().take(SHOWN) {
        let Problem { cause, mut next } = reason.clone().into();
        error.message += &format!("\n- {cause}");
        next.retain(|step| !error.next.contains(step));
        error.next.append(&mut next);
    }
    if reasons.len() > SHOWN {
        error.message += &format!("\n- And {} more.", reasons.len() - SHOWN);
    }
    error
}

/// Whether `c` is invisible, or changes the direction of text. With such characters one text could look like another.
pub fn is_unseen(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{200b}' | '\u{e0000}'..='\u{e007f}')
}

/// Writes the invisible characters of `text` as escapes, for whoever is to approve it.
pub fn spelt_out(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unseen) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::new();
    for c in text.chars() {
        if is_unseen(c) {
            escaped.extend(c.escape_unicode());
        } else {
            escaped.push(c);
        }
    }
    Cow::Owned(escaped)
}

pub fn size_in_words(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} bytes"),
        1_000..1_000_000 => format!("{} kB", bytes / 1_000),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}

/// A spreadsheet would take a cell that starts with one of these signs for a formula. A number stays a number.
pub fn never_a_formula(cell: &str) -> Cow<'_, str> {
    let start = cell.trim_start();
    let is_a_number = |rest: &str| rest.chars().all(|c| c.is_ascii_digit() || c == '.' || c == ',');
    let is_a_formula =
        start.starts_with(['=', '@']) || start.strip_prefix(['+', '-']).is_some_and(|rest| !is_a_number(rest));
    if is_a_formula { format!("'{cell}").into() } else { cell.into() }
}

pub fn capitalized(words: &str) -> String {
    let mut letters = words.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Turns a key such as `due_date` into "Due date".
pub fn as_a_label(key: &str) -> String {
    capitalized(&key.replace('_', " "))
}

/// Ends `text` with a full stop, unless it ends as a sentence does. It is for words that came from elsewhere.
pub fn sentence(text: &str) -> String {
    let text = text.trim_end();
    if text.ends_with(['.', '!', '?']) { text.into() } else { format!("{text}.") }
}
