//! What a user, a model or a tool wrote, for a person to read.

use maud::{Markup, html};
use serde_json::Value;
use synapse_base::words::spelt_out;

/// Below it, a value is shown as JSON.
const DEPTH: usize = 3;

pub(crate) fn exact(text: &str) -> Markup {
    html! { (spelt_out(text)) }
}

pub(crate) fn pretty(value: &Value) -> Markup {
    html! { pre { (exact(&format!("{value:#}"))) } }
}

pub(crate) fn value(value: &Value) -> Markup {
    within(value, DEPTH)
}

fn within(value: &Value, depth: usize) -> Markup {
    match value {
        Value::String(text) if !text.is_empty() => html! { .text { (exact(text)) } },
        Value::Object(members) if depth > 0 && !members.is_empty() => html! { dl {
            @for (key, member) in members { dt { (exact(key)) } dd { (within(member, depth - 1)) } }
        } },
        Value::Array(items) if depth > 0 && !items.is_empty() => {
            html! { ol.values { @for item in items { li { (within(item, depth - 1)) } } } }
        }
        Value::Object(_) | Value::Array(_) if depth == 0 => pretty(value),
        scalar => html! { code { (scalar.to_string()) } },
    }
}
