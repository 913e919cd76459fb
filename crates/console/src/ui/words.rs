//! Names, counts and addresses as plain text.

use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

/// Makes `part` safe to put into a path or a query.
pub(crate) fn encoded(part: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');
    utf8_percent_encode(part, ESCAPED).to_string()
}

/// Returns the path of one thing in a section of the console, such as `/runs/run_1`.
pub(crate) fn path(section: &str, id: &str) -> String {
    format!("/{section}/{}", encoded(id))
}

/// Turns a name such as `next_step_id` into "Next step".
pub(crate) fn in_words(name: &str) -> String {
    capitalized(&name.trim_end_matches("_id").replace('_', " "))
}

pub(crate) fn capitalized(words: &str) -> String {
    let mut letters = words.chars();
    match letters.next() {
        Some(first) => first.to_uppercase().chain(letters).collect(),
        None => String::new(),
    }
}

/// Returns "1 step" or "2 steps".
pub(crate) fn count(number: impl Display, thing: &str) -> String {
    let number = number.to_string();
    let ending = if number == "1" { "" } else { "s" };
    format!("{number} {thing}{ending}")
}
