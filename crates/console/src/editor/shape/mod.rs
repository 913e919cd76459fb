//! Named and typed fields: a JSON Schema, a workflow's inputs, or the form of a question.
//!
//! Each row carries what it was read from. Only what its controls change is written over that, so a keyword that has no
//! control stays.

mod form_fields;
mod schema;

use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::quote;

use super::place::{Place, refreshing};
use super::{Editor, Setting, lines_of};
use crate::ui::Choice;

const CHOICE: &str = "choice";
const GROUP: &str = "object";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shape {
    /// A JSON Schema of an object.
    Schema,
    /// A `state_schema`.
    Inputs,
    /// The fields that a person fills in.
    Question,
    /// The flat fields that a model fills in.
    Reply,
}

/// One field. The whole shape is one too, of which only the members are shown.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Row {
    name: String,
    kind: String,
    is_list: bool,
    required: bool,
    description: String,
    /// One a line.
    options: String,
    /// Only an input has one.
    default: String,
    /// Only a flat field has one.
    label: String,
    members: Vec<Row>,
    /// What it was read from, as JSON and without its members. A new row has none.
    kept: String,
}

impl Row {
    fn kept(&self) -> Value {
        json::parse(&self.kept).unwrap_or_default()
    }

    fn options(&self) -> Result<Vec<&str>, String> {
        let options: Vec<_> = lines_of(&self.options).collect();
        if options.is_empty() { Err(format!("needs the choices of {}", quote(&self.name))) } else { Ok(options) }
    }

    /// Returns the members with their names, but for new rows that were left blank.
    fn named_members(&self) -> Result<Vec<(&str, &Row)>, String> {
        let mut named: Vec<(&str, &Row)> = Vec::new();
        for row in &self.members {
            let name = if row.kept.is_empty() { row.name.trim() } else { &row.name };
            if name.is_empty() && row.kept.is_empty() && row.description.is_empty() && row.members.is_empty() {
                continue;
            }
            if name.is_empty() {
                return Err("has a field without a name".into());
            }
            if named.iter().any(|(other, _)| *other == name) {
                return Err(format!("has {} twice", quote(name)));
            }
            named.push((name, row));
        }
        Ok(named)
    }
}

/// Writes `text` under `key` if it is not what the control was given.
fn write_if_changed(owner: &mut Object, key: &str, before: &str, text: &str) {
    if text.trim().is_empty() && text != before {
        owner.shift_remove(key);
    } else if text != before {
        owner.insert(key.into(), text.into());
    }
}

impl Editor for Shape {
    type Entered = Row;

    fn load(&self, stored: &Value) -> Row {
        match self {
            Self::Schema => schema::read_root(stored),
            Self::Inputs => schema::read_inputs(stored),
            Self::Question | Self::Reply => form_fields::read(stored, *self),
        }
    }

    fn store(&self, entered: &Row) -> Result<Value, String> {
        match self {
            Self::Schema => schema::write_root(entered),
            Self::Inputs => schema::write_inputs(entered),
            Self::Question | Self::Reply => form_fields::write(entered, *self),
        }
    }

    fn controls(&self, entered: Row, setting: &Setting, place: &Place) -> Markup {
        setting.around_rows(html! {
            (place.hidden("kept", &entered.kept))
            (place.hidden("kind", &entered.kind))
            @if entered.kind == schema::KEPT {
                p.quiet { "It is written in a way that this form cannot show, and stays as it is." }
            } @else {
                (self.members(&entered, place, 0))
            }
        })
    }
}

impl Shape {
    fn members(self, owner: &Row, place: &Place, depth: usize) -> Markup {
        let list = place.of("members");
        let add = match (self, depth) {
            (Self::Inputs, 0) => "Add an input".into(),
            (_, 0) => "Add a field".into(),
            _ => format!("Add a field to {}", if owner.name.is_empty() { "this group" } else { &owner.name }),
        };
        html! {
            @for (index, row) in owner.members.iter().enumerate() {
                @let place = list.row(index);
                (place.removable_row(&row.name, index > 0, self.row(row, &place, depth)))
            }
            (list.add_button(&add))
        }
    }

    fn row(self, row: &Row, place: &Place, depth: usize) -> Markup {
        let is_new = row.kind.is_empty();
        let kind = if is_new { "string" } else { &row.kind };
        let is_flat = matches!(self, Self::Question | Self::Reply);
        // Nothing checks what is inside an input, so nothing there can be required.
        let can_be_required = self != Self::Inputs || depth == 0;
        let required = row.required || (is_new && matches!(self, Self::Reply | Self::Schema));
        let has_a_default = self == Self::Inputs && depth == 0 && schema::takes_a_default(kind, row.is_list);
        let line_if = |is_shown: bool, part: &str, label: &str, text: &str| {
            if is_shown { place.text(part, label, text).line() } else { place.hidden(part, text) }
        };
        html! {
            (place.hidden("kept", &row.kept))
            .row {
                (place.text("name", "Name", &row.name).line())
                (refreshing(place.text("kind", "Kind", kind).select(self.kinds(kind, depth))))
            }
            @if kind == CHOICE {
                (place.text("options", "Choices, one a line", &row.options).area())
            }
            .row {
                (place.text("description", "Description", &row.description).line())
                (line_if(self == Self::Question, "label", "Label", &row.label))
                (line_if(has_a_default, "default", "Default", &row.default))
            }
            .ticks {
                @if can_be_required { (place.checkbox("required", "Required", required).checkbox()) }
                @if !is_flat { (place.checkbox("is_list", "A list of these", row.is_list).checkbox()) }
            }
            @if kind == GROUP && !is_flat {
                .members { (self.members(row, place, depth + 1)) }
            }
        }
    }

    fn kinds(self, chosen: &str, depth: usize) -> Vec<Choice> {
        let mut kinds = match self {
            Self::Question | Self::Reply => Choice::list(&form_fields::KINDS),
            Self::Schema | Self::Inputs => Choice::list(&schema::KINDS),
        };
        let is_offered = |kind: &str| match kind {
            schema::KEPT => false,
            GROUP => depth < schema::DEEPEST,
            "file" => self == Self::Question || (self == Self::Inputs && depth == 0),
            _ => true,
        };
        kinds.retain(|kind| kind.value == chosen || is_offered(&kind.value));
        kinds
    }
}
