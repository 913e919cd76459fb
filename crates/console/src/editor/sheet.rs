//! One document in a form. Each call writes the controls of one setting, and applies what was sent for it.
//!
//! A setting whose controls still say what they were given leaves the document alone. So what a form cannot show is
//! kept, and saving an untouched form changes nothing.

use maud::{Markup, PreEscaped, html};
use serde::Deserialize;
use serde_json::Value;
use synapse_base::json::{self, Object};

use super::place::{Place, refreshing};
use super::{Editor, Submission};
use crate::ui::{self, Choice, Control};

/// Describes one setting.
#[derive(Clone, Default)]
pub(crate) struct Setting {
    /// Its key in the document, or the keys that lead to it with `/` between them.
    path: String,
    /// It tells its controls from the form's others.
    id: String,
    pub(super) label: String,
    pub(super) hint: String,
    example: String,
    is_required: bool,
}

impl Setting {
    pub(crate) fn new(path: &str, label: &str) -> Self {
        Self { path: path.into(), id: path.replace('/', "."), label: label.into(), ..Self::default() }
    }

    pub(crate) fn label(self, label: &str) -> Self {
        Self { label: label.into(), ..self }
    }

    pub(crate) fn hint(self, hint: &str) -> Self {
        Self { hint: hint.into(), ..self }
    }

    pub(crate) fn example(self, example: &str) -> Self {
        Self { example: example.into(), ..self }
    }

    pub(crate) fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// This is for a key that has another editor in another mode.
    pub(crate) fn id(self, id: &str) -> Self {
        Self { id: id.into(), ..self }
    }

    /// Gives `control` the setting's hint and its example.
    pub(super) fn describe(&self, control: Control) -> Control {
        let control = control.hint(&self.hint).required_if(self.is_required);
        if self.example.is_empty() { control } else { control.example(&self.example) }
    }

    /// Puts the setting's label and its hint above `rows`.
    pub(super) fn around_rows(&self, rows: Markup) -> Markup {
        html! {
            fieldset.rows-editor {
                legend { (self.label) }
                @if !self.hint.is_empty() { small { (ui::message(&self.hint)) } }
                (rows)
            }
        }
    }
}

/// Whether `name` is that of the field at `path`, by itself or with its path.
pub(crate) fn names_the_field(name: &str, path: &str) -> bool {
    path == name || path.rsplit('/').next() == Some(name)
}

pub(crate) struct Sheet {
    place: Place,
    sent: Value,
    stored: Value,
    edited: Value,
    /// What keeps the form from being saved.
    problems: Vec<String>,
    controls: String,
}

impl Sheet {
    /// `name` tells it from the form's other sheets.
    pub(crate) fn new(name: &str, stored: &Object, submission: &Submission) -> Self {
        Self {
            place: Place::new(name, submission.newest_row.clone()),
            sent: submission.sent[name].clone(),
            stored: stored.clone().into(),
            edited: stored.clone().into(),
            problems: Vec::new(),
            controls: String::new(),
        }
    }

    pub(crate) fn field(&mut self, setting: Setting, editor: impl Editor) {
        let stored = self.stored(&setting.path).clone();
        let was_cleared = *self.get(&setting.path) != stored;
        if let Some(value) = self.edit(&setting, &editor, &stored, was_cleared) {
            self.set(&setting.path, value);
        }
        let value = self.get(&setting.path);
        let is_empty = value.is_null() || value.as_array().is_some_and(Vec::is_empty);
        if setting.is_required && is_empty && self.problems.iter().all(|other| !other.contains(&setting.label)) {
            self.problems.push(format!("Fill in “{}”.", setting.label));
        }
    }

    /// Works as [`field`](Self::field), for an editor that takes an object with several of the document's `keys`.
    pub(crate) fn fields(&mut self, keys: &[&str], setting: Setting, editor: impl Editor) {
        let stored: Value = keys.iter().map(|key| (*key, self.stored(key).clone())).collect();
        if let Some(mut changed) = self.edit(&setting, &editor, &stored, false) {
            for key in keys {
                self.set(key, changed[key].take());
            }
        }
    }

    /// Returns the new value, if there is one.
    fn edit<E: Editor>(&mut self, setting: &Setting, editor: &E, stored: &Value, must_write: bool) -> Option<Value> {
        let untouched = editor.store(&editor.load(stored));
        let sent = self.sent.get(&setting.id).and_then(|sent| E::Entered::deserialize(sent).ok());
        let entered = sent.unwrap_or_else(|| editor.load(stored));
        let value = editor.store(&entered);
        let place = self.place.of(&setting.id);
        // A list without rows has no control, and must not pass for one that was not in the form.
        self.add(html! { (place.hidden("shown", "")) (editor.controls(entered, setting, &place)) });
        // The texts are compared, because the order of an object's members counts.
        if json::to_text(&value) == json::to_text(&untouched) && !must_write {
            return None;
        }
        value.map_err(|why| self.problems.push(format!("“{}” {why}.", setting.label))).ok()
    }

    /// Offers `modes`, which decide what the rest of the form has, and returns the chosen one. If that is not the
    /// `stored` one, the keys in `cleared` lose their values.
    pub(crate) fn mode(&mut self, setting: Setting, modes: &[(&str, &str)], stored: &str, cleared: &[&str]) -> String {
        let chosen = self.sent[&setting.id]["text"].as_str().unwrap_or(stored).to_owned();
        if chosen != stored {
            cleared.iter().for_each(|path| self.set(path, Value::Null));
        }
        let select = setting.describe(self.place.of(&setting.id).text("text", &setting.label, &chosen));
        self.add(refreshing(select.select(Choice::list(modes))));
        chosen
    }

    /// Returns what the select at `path` holds, before [`field`](Self::field) has been called for it.
    pub(crate) fn chosen(&self, path: &str) -> String {
        let sent = self.sent[path.replace('/', ".")]["text"].as_str();
        sent.unwrap_or(json::text(self.stored(path))).into()
    }

    pub(crate) fn stored(&self, path: &str) -> &Value {
        path.split('/').fold(&self.stored, |owner, key| &owner[key])
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        !self.stored(path).is_null()
    }

    /// Returns a value as the settings so far have left it.
    pub(crate) fn get(&self, path: &str) -> &Value {
        path.split('/').fold(&self.edited, |owner, key| &owner[key])
    }

    /// Null removes the value, and an object that this leaves empty.
    pub(crate) fn set(&mut self, path: &str, value: Value) {
        set_in(&mut self.edited, path, value);
    }

    pub(crate) fn set_if_missing(&mut self, path: &str, value: impl Into<Value>) {
        if self.get(path).is_null() {
            self.set(path, value.into());
        }
    }

    pub(crate) fn add(&mut self, markup: Markup) {
        self.controls += &markup.0;
    }

    /// Folds away the controls that `write` adds, unless one of their settings has a value.
    pub(crate) fn aside(&mut self, title: &str, paths: &[&str], write: impl FnOnce(&mut Self)) {
        let before = std::mem::take(&mut self.controls);
        write(self);
        let inside = PreEscaped(std::mem::replace(&mut self.controls, before));
        let is_in_use = paths.iter().any(|path| !self.get(path).is_null());
        self.add(html! {
            details.aside open[is_in_use] {
                summary { (title) }
                (inside)
            }
        });
    }

    /// Returns the controls, and the document or else what is wrong with the form.
    pub(crate) fn finish(self) -> (Markup, Result<Object, Vec<String>>) {
        let document = match self.edited {
            Value::Object(document) if self.problems.is_empty() => Ok(document),
            _ => Err(self.problems),
        };
        (PreEscaped(self.controls), document)
    }
}

fn set_in(owner: &mut Value, path: &str, mut value: Value) {
    let key = match path.split_once('/') {
        Some((key, rest)) => {
            let mut inner = Value::Object(owner[key].as_object().cloned().unwrap_or_default());
            set_in(&mut inner, rest, value);
            value = if inner.as_object().is_some_and(Object::is_empty) { Value::Null } else { inner };
            key
        }
        None => path,
    };
    match owner.as_object_mut() {
        Some(members) if value.is_null() => drop(members.shift_remove(key)),
        _ => owner[key] = value,
    }
}
