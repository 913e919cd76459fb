//! The controls of a form, each inside its label.

use maud::{Markup, html};
use serde_json::Value;
use synapse_base::json::{self, Object};

use super::choices::{Choice, Choices, with_link_to_all};
use super::pieces::hidden_field;
use super::values::message;

/// A text area is taken to wrap after this many bytes, when its height is chosen.
const ROW_BYTES: usize = 80;

/// Describes a control. One of the methods that return [`Markup`] then chooses its kind.
#[derive(Default)]
pub(crate) struct Control {
    label: String,
    /// The `fields` module says how a name leads to an argument.
    name: String,
    value: Value,
    hint: String,
    example: Option<String>,
    autocomplete: Option<&'static str>,
    is_required: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Prose,
    Code,
}

pub(crate) fn control(label: &str, name: &str) -> Control {
    Control { label: label.into(), name: name.into(), ..Control::default() }
}

impl Control {
    pub(crate) fn value(self, value: impl Into<Value>) -> Self {
        Self { value: value.into(), ..self }
    }

    /// Starts with the value that `document` has for the last part of the control's name.
    pub(crate) fn value_from(self, document: &Object) -> Self {
        let key = self.name.rsplit('/').next().unwrap_or_default();
        let value = document.get(key).cloned();
        self.value(value)
    }

    pub(crate) fn hint(self, hint: &str) -> Self {
        Self { hint: hint.into(), ..self }
    }

    pub(crate) fn example(self, example: &str) -> Self {
        Self { example: Some(example.into()), ..self }
    }

    /// Says what a browser or a password manager may fill in.
    pub(crate) fn autocomplete(self, kind: &'static str) -> Self {
        Self { autocomplete: Some(kind), ..self }
    }

    pub(crate) fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    pub(crate) fn required_if(self, is_required: bool) -> Self {
        Self { is_required, ..self }
    }
}

/// The kinds of control.
impl Control {
    pub(crate) fn line(self) -> Markup {
        // One line would lose the breaks of a text that was written elsewhere.
        if self.value_as_text().contains('\n') { self.area() } else { self.input("text") }
    }

    pub(crate) fn input(self, input_type: &str) -> Markup {
        let step = (input_type == "number").then_some("any");
        let usual_autocomplete = if input_type == "password" { "new-password" } else { "off" };
        self.labelled(html! {
            input
                type=(input_type)
                name=(self.name)
                value=(self.value_as_text())
                placeholder=[&self.example]
                step=[step]
                autocomplete=(self.autocomplete.unwrap_or(usual_autocomplete))
                required[self.is_required];
        })
    }

    /// The `uploads` module says how its name leads to an argument.
    pub(crate) fn upload(self) -> Markup {
        self.labelled(html! {
            input type="file" name=(self.name) multiple[self.name.starts_with("files/")] required[self.is_required];
        })
    }

    pub(crate) fn area(self) -> Markup {
        self.text_area(Content::Prose)
    }

    pub(crate) fn code(self) -> Markup {
        self.text_area(Content::Code)
    }

    /// Makes a text area that the script can fill from a file.
    pub(crate) fn file_or_text(self) -> Markup {
        html! {
            div {
                (self.code())
                label.field hidden data-fill {
                    span { "Or choose a file" }
                    input type="file";
                }
            }
        }
    }

    /// Offers one of `choices`. A value that is none of them is offered too, so that saving does not lose it.
    pub(crate) fn select(self, choices: Vec<Choice>) -> Markup {
        self.select_among(choices.into())
    }

    /// Works as [`select`](Self::select), for a list that may be shortened.
    pub(crate) fn select_among(self, choices: Choices) -> Markup {
        let Choices { listed: mut choices, shortening } = choices;
        let chosen = self.value_as_text();
        if choices.iter().all(|choice| choice.value != chosen) {
            choices.insert(0, Choice::plain(&chosen));
        }
        let select = self.labelled(html! {
            select name=(self.name) required[self.is_required] {
                @for choice in &choices {
                    option value=(choice.value) selected[choice.value == chosen] { (choice.label) }
                }
            }
        });
        with_link_to_all(select, shortening)
    }

    pub(crate) fn checkbox(self) -> Markup {
        html! {
            // A browser sends nothing for a box that is not ticked.
            (hidden_field(&self.name, "false"))
            label.check {
                input type="checkbox" name=(self.name) value="true" checked[self.value == true];
                span { (self.label) (self.shown_hint()) }
            }
        }
    }

    /// Works as [`select`](Self::select), but for any number of `choices`.
    pub(crate) fn checkboxes(self, choices: Choices) -> Markup {
        let Choices { listed: mut choices, shortening } = choices;
        let chosen: Vec<&str> = json::items(&self.value).filter_map(Value::as_str).collect();
        for value in &chosen {
            if choices.iter().all(|choice| choice.value != *value) {
                choices.push(Choice::plain(value));
            }
        }
        if choices.is_empty() {
            return html! {};
        }
        let boxes = html! {
            fieldset {
                legend { (self.label) }
                input type="hidden" name=(self.name);
                .checks {
                    @for Choice { value, label } in &choices {
                        label.check {
                            input type="checkbox" name=(self.name) value=(value) checked[chosen.contains(&&**value)];
                            span { (label) }
                        }
                    }
                }
                (self.shown_hint())
            }
        };
        with_link_to_all(boxes, shortening)
    }

    fn text_area(self, content: Content) -> Markup {
        let text = self.value_as_text();
        let rows: usize = text.lines().map(|line| 1 + line.len() / ROW_BYTES).sum();
        let is_code = content == Content::Code;
        self.labelled(html! {
            textarea.code[is_code]
                name=(self.name)
                rows=(rows.clamp(3, 20))
                placeholder=[&self.example]
                spellcheck=[is_code.then_some("false")]
                required[self.is_required]
            {
                // A parser drops the line break that follows the tag, which must not be one of the text's own.
                "\n" (text)
            }
        })
    }

    fn labelled(&self, control: Markup) -> Markup {
        html! {
            label.field {
                span { (self.label) }
                (control)
                (self.shown_hint())
            }
        }
    }

    fn shown_hint(&self) -> Markup {
        html! {
            @if !self.hint.is_empty() {
                small { (message(&self.hint)) }
            }
        }
    }

    fn value_as_text(&self) -> String {
        let is_read_as_json = self.name.starts_with("json/") || self.name.starts_with("object/");
        match &self.value {
            Value::Null => String::new(),
            value if is_read_as_json => format!("{value:#}"),
            value => json::plain(value),
        }
    }
}
