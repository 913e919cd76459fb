//! Forms that edit a document, such as a step or a tool, without showing its JSON.
//!
//! Such a form is posted to its own page, which shows it again with a row more or less, or saves it. So it needs no script.
//!
//! - `submission` is what was sent, and `sheet` applies that to the document, one setting at a time.
//! - `scalars`, `formula`, `routes`, `shape` and `values` each have an [`Editor`] for one kind of value.
//! - `picker` offers the values that a text can take in, and `saving` finds what someone else has changed meanwhile.

mod formula;
mod picker;
mod place;
mod routes;
mod saving;
mod scalars;
mod shape;
mod sheet;
mod submission;
mod values;

pub(crate) use formula::Formula;
use maud::Markup;
pub(crate) use picker::{Pickable, picker};
use place::Place;
pub(crate) use routes::Routes;
pub(crate) use saving::{BaseVersion, EditorForm, NotSaved, patch_between};
pub(crate) use scalars::{Duration, Flag, Lines, Number, One, Several, Text};
use serde::de::DeserializeOwned;
use serde_json::Value;
pub(crate) use shape::Shape;
pub(crate) use sheet::{Setting, Sheet, names_the_field};
pub(crate) use submission::{Intent, Submission, posted};
pub(crate) use values::Values;

/// Turns one kind of value into controls, and back.
pub(crate) trait Editor {
    /// What the controls hold. Unlike a value, it may be half filled in.
    type Entered: DeserializeOwned + Default;

    fn load(&self, stored: &Value) -> Self::Entered;

    /// Null stands for no value. The error is the end of a sentence that starts with the setting's label.
    fn store(&self, entered: &Self::Entered) -> Result<Value, String>;

    fn controls(&self, entered: Self::Entered, setting: &Setting, place: &Place) -> Markup;
}

/// Returns `text` as a browser would send it back from a control.
fn as_a_control_holds(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{fffd}")
}

fn lines_of(text: &str) -> impl Iterator<Item = &str> {
    text.lines().map(str::trim).filter(|line| !line.is_empty())
}

fn number_in(text: &str) -> Option<Value> {
    synapse_base::json::parse::<Value>(text.trim()).ok().filter(Value::is_number)
}
