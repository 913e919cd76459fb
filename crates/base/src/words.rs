//! Pieces of error messages, and the rule for names.

use crate::limits::NAME_CHARS;
use crate::{Code, Error};

/// The first `chars` characters of `text`.
pub fn prefix(text: &str, chars: usize) -> &str {
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// `text`, cut to `chars` characters with an ellipsis if it is longer.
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

/// " Did you mean `x`?" if one of `known` is close to `typed`, else nothing.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let typed = prefix(typed, 64).to_lowercase();
    known
        .into_iter()
        .take(1_000)
        .map(|name| (strsim::jaro_winkler(&typed, &prefix(name, 64).to_lowercase()), name))
        .filter(|(likeness, _)| *likeness > 0.85)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, name)| format!(" Did you mean {}?", quote(name)))
        .unwrap_or_default()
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
pub fn with_reasons(code: Code, headline: &str, reasons: &[String]) -> Error {
    const SHOWN: usize = 60;
    let mut message = reasons.iter().take(SHOWN).fold(headline.to_owned(), |message, reason| message + "\n- " + reason);
    if reasons.len() > SHOWN {
        message += &format!("\n- And {} more.", reasons.len() - SHOWN);
    }
    Error::new(code, message)
}

/// By such characters a text could pose as another.
pub fn is_unseen(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{200b}' | '\u{e0000}'..='\u{e007f}')
}

/// With its unseen characters as escapes, for whoever is to approve it.
pub fn spelt_out(text: &str) -> std::borrow::Cow<'_, str> {
    let spelt = |c: char| if is_unseen(c) { c.escape_unicode().to_string() } else { c.into() };
    if text.contains(is_unseen) { text.chars().map(spelt).collect::<String>().into() } else { text.into() }
}
