//! A bundle as the text of a file.

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::{BUNDLE_BYTES, BUNDLE_VALUES, MIB};
use synapse_base::{Result, refuse};

/// The bundle, one of its lists, a workflow and its steps.
const LEVELS_WITH_LINES: usize = 4;

/// Gives each step a line. That is easy to compare, and about half as long as JSON with a line for every value.
pub fn to_text(bundle: &Object) -> String {
    let mut text = String::new();
    write_lines(&mut text, 1, ['{', '}'], bundle.iter().map(|(name, member)| (Some(name), member)));
    text
}

/// Refuses a bundle that an import would not take.
pub(crate) fn ensure_importable(bundle: &Object) -> Result<()> {
    let text = to_text(bundle);
    if text.len() > BUNDLE_BYTES || json::count_values(text.as_bytes()) > BUNDLE_VALUES {
        refuse!(
            LimitExceeded,
            "The bundle is past the limit of {} MiB or {BUNDLE_VALUES} values, so it could not be imported. Export it \
             in parts, by the names of workflows and agents.",
            BUNDLE_BYTES / MIB
        );
    }
    Ok(())
}

fn write_value(text: &mut String, level: usize, value: &Value) {
    match value {
        Value::Object(members) if level <= LEVELS_WITH_LINES && !members.is_empty() => {
            write_lines(text, level, ['{', '}'], members.iter().map(|(name, member)| (Some(name), member)));
        }
        Value::Array(items) if level <= LEVELS_WITH_LINES && !items.is_empty() => {
            write_lines(text, level, ['[', ']'], items.iter().map(|item| (None, item)));
        }
        _ => *text += &json::to_text(value),
    }
}

fn write_lines<'v>(
    text: &mut String,
    level: usize,
    [open, close]: [char; 2],
    members: impl Iterator<Item = (Option<&'v String>, &'v Value)>,
) {
    text.push(open);
    for (position, (name, member)) in members.enumerate() {
        text.extend([if position == 0 { "\n" } else { ",\n" }, &"  ".repeat(level)]);
        if let Some(name) = name {
            text.extend([&json::to_text(name), ": "]);
        }
        write_value(text, level + 1, member);
    }
    *text += &format!("\n{}{close}", "  ".repeat(level - 1));
}
