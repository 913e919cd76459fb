//! What a user, a model or a tool wrote, shown for a person to read.

use maud::{Markup, html};
use serde_json::Value;
use synapse_base::files::File;
use synapse_base::words::spelt_out;
use synapse_base::{Error, Reader, json};

use super::files::{self, FILES_PATH};

/// Lists and objects that are nested deeper than this are shown as JSON.
const DEPTH: usize = 3;

/// Shows `text` with its invisible characters spelt out, so that nothing can hide in it.
pub(crate) fn exact(text: &str) -> Markup {
    html! { (spelt_out(text)) }
}

/// Shows one of the server's own messages, in which names stand between backticks.
pub(crate) fn message(words: &str) -> Markup {
    reworded_message(words, |_, _| None)
}

/// Works as [`message`]. `reword` gets the words before a name and that name, and may give what a person calls it.
pub(crate) fn reworded_message(words: &str, reword: impl Fn(&str, &str) -> Option<String>) -> Markup {
    let mut parts = words.split('`');
    html! {
        @while let Some(before) = parts.next() {
            (before)
            @if let Some(name) = parts.next() {
                @match reword(before, name) {
                    Some(reworded) => { "“" (reworded) "”" }
                    None => code { (name) },
                }
            }
        }
    }
}

/// Shows why something was refused. A next step that has a screen is a link to it.
pub(crate) fn refusal(error: &Error) -> Markup {
    html! { (message(&error.message)) (next_steps(error)) }
}

pub(crate) fn next_steps(error: &Error) -> Markup {
    let gap = if error.message.contains('\n') { "\n" } else { " " };
    html! {
        @for step in &error.next {
            (gap)
            @let words = message(&step.words(Reader::Person));
            @match step.screen() {
                Some(screen) => a href=(screen) { (words) },
                None => (words),
            }
        }
    }
}

/// Shows `value` as indented JSON.
pub(crate) fn pretty(value: &Value) -> Markup {
    let json = format!("{value:#}");
    html! { pre { (exact(&json)) } }
}

/// Shows a text as a block that keeps its line breaks.
pub(crate) fn text(text: &str) -> Markup {
    if text.is_empty() {
        return html! { code { "\"\"" } };
    }
    html! { .text { (exact(text)) } }
}

/// Shows any value, with its objects and lists laid out as such.
pub(crate) fn value(value: &Value) -> Markup {
    value_with_files_at(value, FILES_PATH)
}

pub(crate) fn value_with_files_at(value: &Value, files_path: &str) -> Markup {
    nested(value, DEPTH, files_path)
}

fn nested(value: &Value, depth_left: usize, files_path: &str) -> Markup {
    match value {
        _ if let Some(file) = File::of(value) => html! {
            (files::file(&file, files_path))
            // Nothing may hide beside a file.
            @if !json::same(value, &file.into()) { (pretty(value)) }
        },
        Value::String(words) => text(words),
        Value::Object(_) | Value::Array(_) if depth_left == 0 => html! {
            (pretty(value))
            @for file in File::all_in(value) { (files::file(&file, files_path)) }
        },
        Value::Object(members) if !members.is_empty() => html! {
            dl {
                @for (key, member) in members {
                    dt { (exact(key)) }
                    dd { (nested(member, depth_left - 1, files_path)) }
                }
            }
        },
        Value::Array(items) if !items.is_empty() => html! {
            ol.values {
                @for item in items {
                    li { (nested(item, depth_left - 1, files_path)) }
                }
            }
        },
        short => html! { code { (short.to_string()) } },
    }
}
