//! Where in a form a control is, which gives it its name.

use maud::{Markup, html};

use super::submission::ACTION;
use crate::forms::fields::{item_name, nested_name};
use crate::ui::{self, Control, control};

#[derive(Clone)]
pub(crate) struct Place {
    pointer: String,
    /// The pointer of the row that has just been added.
    newest: Option<String>,
}

impl Place {
    pub(super) fn new(pointer: &str, newest: Option<String>) -> Self {
        Self { pointer: pointer.into(), newest }
    }

    pub(super) fn of(&self, key: &str) -> Self {
        Self::new(&nested_name(&self.pointer, key), self.newest.clone())
    }

    pub(super) fn row(&self, index: usize) -> Self {
        Self::new(&item_name(&self.pointer, index), self.newest.clone())
    }

    /// `kind` is one of those that `fields` reads.
    pub(super) fn name(&self, kind: &str, part: &str) -> String {
        format!("{kind}/{}/{part}", self.pointer)
    }

    pub(super) fn text(&self, part: &str, label: &str, text: &str) -> Control {
        control(label, &self.name("text", part)).value(text)
    }

    pub(super) fn checkbox(&self, part: &str, label: &str, is_ticked: bool) -> Control {
        control(label, &self.name("flag", part)).value(is_ticked)
    }

    pub(super) fn hidden(&self, part: &str, text: &str) -> Markup {
        ui::hidden_field(&self.name("text", part), text)
    }

    pub(super) fn hidden_flag(&self, part: &str, is_set: bool) -> Markup {
        ui::hidden_field(&self.name("flag", part), &is_set.to_string())
    }

    pub(super) fn is_newest(&self) -> bool {
        self.newest.as_ref() == Some(&self.pointer)
    }

    /// Adds a row to the list at this place.
    pub(super) fn add_button(&self, label: &str) -> Markup {
        html! { button.small.add name=(ACTION) value={ "add " (self.pointer) } { (label) } }
    }

    /// Writes the row at this place, with the buttons that act on it. `name` tells it from the others.
    pub(super) fn removable_row(&self, name: &str, can_move_up: bool, controls: Markup) -> Markup {
        let name = if name.is_empty() { "this row" } else { name };
        html! {
            .item data-newest[self.is_newest()] {
                (controls)
                .row-buttons {
                    @if can_move_up {
                        button.link name=(ACTION) value={ "up " (self.pointer) } aria-label={ "Move up " (name) } { "Move up" }
                    }
                    button.link name=(ACTION) value={ "remove " (self.pointer) } aria-label={ "Remove " (name) } { "Remove" }
                }
            }
        }
    }
}

/// Marks a control on which others depend. The script shows the form again when it changes.
pub(super) fn refreshing(control: Markup) -> Markup {
    html! { div data-refreshes { (control) } }
}
