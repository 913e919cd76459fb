//! The reference of a step's fields, written from the format's own table.

use synapse_workflow::format::fields::{Field, STEP, STEP_TYPES};

pub(super) fn reference() -> String {
    let mut text = section("Fields of every step", |field| field.types.is_empty());
    for name in STEP_TYPES.iter() {
        text += &section(&format!("Fields of `{name}`"), |field| !field.types.is_empty() && field.applies_to(name));
    }
    text
}

/// Returns nothing if the section would have no fields.
fn section(title: &str, has: impl Fn(&Field) -> bool) -> String {
    let fields = STEP.iter().filter(|field| field.is_advertised() && has(field));
    let lines: String = fields.map(|field| format!("- `{}`: {}\n", field.name, field.help)).collect();
    if lines.is_empty() { lines } else { format!("### {title}\n\n{lines}\n") }
}
