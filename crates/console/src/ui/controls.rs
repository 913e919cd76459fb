//! A form's controls, each inside its label.

use maud::{Markup, html};
use serde_json::Value;
use synapse_base::json::plain;

use super::items;

#[derive(Default)]
pub(crate) struct Control {
    label: String,
    /// As [`Fields`](crate::fields::Fields) reads it.
    name: String,
    value: Value,
    hint: String,
    example: Option<String>,
    completed_as: Option<&'static str>,
    is_required: bool,
}

pub(crate) fn control(label: &str, name: &str) -> Control {
    Control { label: label.into(), name: name.into(), ..Control::default() }
}

impl Control {
    pub(crate) fn value(self, value: &Value) -> Self {
        Self { value: value.clone(), ..self }
    }

    pub(crate) fn hint(self, hint: &str) -> Self {
        Self { hint: hint.into(), ..self }
    }

    pub(crate) fn example(self, example: &str) -> Self {
        Self { example: Some(example.into()), ..self }
    }

    /// What a browser or a password manager may fill in.
    pub(crate) fn completed_as(self, kind: &'static str) -> Self {
        Self { completed_as: Some(kind), ..self }
    }

    pub(crate) fn required(self) -> Self {
        self.required_if(true)
    }

    pub(crate) fn required_if(self, is_required: bool) -> Self {
        Self { is_required, ..self }
    }

    fn written(&self) -> String {
        match &self.value {
            Value::Null => String::new(),
            value if ["json/", "object/"].iter().any(|kind| self.name.starts_with(kind)) => format!("{value:#}"),
            value => plain(value),
        }
    }

    fn labelled(&self, control: Markup) -> Markup {
        html! { label.field { span { (self.label) } (control) @if !self.hint.is_empty() { small { (super::message(&self.hint)) } } } }
    }

    pub(crate) fn line(self) -> Markup {
        // One line would lose the breaks of what was written elsewhere.
        if self.written().contains('\n') { self.area() } else { self.input("text") }
    }

    pub(crate) fn input(self, kind: &str) -> Markup {
        let (step, autocomplete) = (
            (kind == "number").then_some("any"),
            self.completed_as.unwrap_or(if kind == "password" { "new-password" } else { "off" }),
        );
        self.labelled(html! {
            input type=(kind) name=(self.name) value=(self.written()) placeholder=[&self.example] step=[step] autocomplete=(autocomplete) required[self.is_required];
        })
    }

    pub(crate) fn area(self) -> Markup {
        self.text_area(false)
    }

    pub(crate) fn code(self) -> Markup {
        self.text_area(true)
    }

    fn text_area(self, is_code: bool) -> Markup {
        let (written, spellcheck) = (self.written(), is_code.then_some("false"));
        let rows = written.lines().map(|line| 1 + line.len() / 80).sum::<usize>().clamp(3, 20);
        // A parser drops the line break that follows the tag.
        self.labelled(html! {
            textarea.code[is_code] name=(self.name) rows=(rows) placeholder=[&self.example] spellcheck=[spellcheck] required[self.is_required] { "\n" (written) }
        })
    }

    /// A text area that the script can fill from a file.
    pub(crate) fn file_or_text(self) -> Markup {
        html! { div { (self.code()) label.field hidden data-fill { span { "Or choose a file" } input type="file"; } } }
    }

    /// Each option is a value and its name. A value that is none of them is kept.
    pub(crate) fn select<'o>(self, options: impl IntoIterator<Item = (&'o str, &'o str)>) -> Markup {
        let (written, mut options) = (self.written(), Vec::from_iter(options));
        if options.iter().all(|(value, _)| *value != written) {
            options.insert(0, (&written, &written));
        }
        self.labelled(html! { select name=(self.name) required[self.is_required] {
            @for (value, name) in options { option value=(value) selected[value == written] { (name) } }
        } })
    }

    pub(crate) fn check(self) -> Markup {
        html! {
            input type="hidden" name=(self.name) value="false";
            label.check { input type="checkbox" name=(self.name) value="true" checked[self.value == true]; span { (self.label) @if !self.hint.is_empty() { small { (super::message(&self.hint)) } } } }
        }
    }

    /// As [`select`](Self::select), for any number of them.
    pub(crate) fn checks<'o>(self, options: impl IntoIterator<Item = (&'o str, &'o str)>) -> Markup {
        let mut options: Vec<(&str, &str)> = Vec::from_iter(options);
        let chosen: Vec<_> = items(&self.value).filter_map(Value::as_str).collect();
        let unknown: Vec<_> = chosen
            .iter()
            .filter(|value| options.iter().all(|(known, _)| known != *value))
            .map(|value| (*value, *value))
            .collect();
        options.extend(unknown);
        html! { @if !options.is_empty() { fieldset {
            legend { (self.label) }
            input type="hidden" name=(self.name);
            .checks { @for (value, name) in options { label.check { input type="checkbox" name=(self.name) value=(value) checked[chosen.contains(&value)]; span { (name) } } } }
            @if !self.hint.is_empty() { small { (self.hint) } }
        } } }
    }
}
