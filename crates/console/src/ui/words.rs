//! Names, counts and addresses as plain text.

use std::borrow::Borrow;
use std::fmt::Display;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use synapse_base::words::as_a_label;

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
    as_a_label(name.trim_end_matches("_id"))
}

/// Returns "1 step", "2 steps" or "2 memories".
pub(crate) fn count(number: impl Display, thing: &str) -> String {
    let number = number.to_string();
    match thing.strip_suffix("ry") {
        _ if number == "1" => format!("1 {thing}"),
        Some(stem) => format!("{number} {stem}ries"),
        None => format!("{number} {thing}s"),
    }
}

/// Returns "a, b and c".
pub(crate) fn joined(parts: &[impl Borrow<str>]) -> String {
    match parts {
        [first @ .., last] if !first.is_empty() => format!("{} and {}", first.join(", "), last.borrow()),
        _ => parts.concat(),
    }
}

/// Turns the name of an operation, such as `create_orchestration`, into "Create workflow".
pub(crate) fn action_in_words(operation: &str) -> String {
    in_words(&operation.replace("orchestration", "workflow").replace("connect_app", "connect_client"))
}
