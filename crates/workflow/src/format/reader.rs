//! Takes typed fields out of a JSON object, noting every fault instead of stopping at the first.

use std::fmt::Display;
use std::time::Duration;

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::LIST_ENTRIES;
use synapse_base::words::{list, quote, suggest};

use super::document::tidy_fields;
use super::fields::{self, Field};
use super::findings::Findings;
use super::form::{self, FilledBy};
use crate::condition::Condition;
use crate::keys::key_fault;
use crate::reads::Reads;
use crate::template::{Fault, Remarks, Template, VARIABLES_ARE_SECRET};

const MOST_UNKNOWN_FIELDS_REPORTED: usize = 20;

pub(super) struct Reader<'d, 'f> {
    /// Each finding starts with this, such as `Step "send"`.
    place: String,
    object: &'d Object,
    table: &'static [Field],
    findings: &'f mut Findings,
    /// The state keys named by the templates and conditions read so far.
    pub(super) reads: Reads,
}

impl<'d, 'f> Reader<'d, 'f> {
    pub(super) fn new(place: String, object: &'d Object, table: &'static [Field], findings: &'f mut Findings) -> Self {
        let mut reader = Self { place, object, table, findings, reads: Reads::default() };
        for (name, value) in object {
            let Some(field) = fields::find(table, name) else { continue };
            if !field.shape.fits(value) {
                let given = if value.is_number() { value.to_string() } else { json::kind(value).into() };
                reader.fault(format!("`{name}` must be {}, but is {given}.", field.shape.wanted()));
            } else if field.shape.is_too_long(value) {
                reader.fault(format!("`{name}` is past the limit of {LIST_ENTRIES} entries."));
            }
        }
        reader
    }

    /// Reads the object under `name`, whose fields are `table`.
    pub(super) fn nested<T: Default>(
        &mut self,
        name: &str,
        table: &'static [Field],
        read: impl FnOnce(&mut Reader<'_, '_>) -> T,
    ) -> T {
        self.require(name);
        let Some(mut object) = self.object(name).cloned() else { return T::default() };
        tidy_fields(&mut object, table);
        let mut inner = Reader::new(format!("{}, in `{name}`", self.place), &object, table, self.findings);
        inner.refuse_unknown_fields(&format!("`{name}`"), |_| true);
        let read = read(&mut inner);
        self.reads.add(&inner.reads);
        read
    }

    /// The fault lists the fields for which `is_relevant` holds, as those that the author may have meant.
    pub(super) fn refuse_unknown_fields(&mut self, owner: &str, is_relevant: impl Fn(&Field) -> bool) {
        let table = self.table;
        let offered =
            || table.iter().filter(|field| field.is_advertised() && is_relevant(field)).map(|field| field.name);
        let unknown = self.object.keys().filter(|name| fields::find(table, name).is_none());
        for name in unknown.take(MOST_UNKNOWN_FIELDS_REPORTED) {
            let hint = suggest(name, offered());
            self.fault(format!("{} is not a field of {owner}.{hint} The fields are {}.", quote(name), list(offered())));
        }
    }

    pub(super) fn fault(&mut self, problem: impl Display) {
        self.findings.fault(format!("{}: {problem}", self.place));
    }

    pub(super) fn block(&mut self, problem: impl Display) {
        self.findings.block(format!("{}: {problem}", self.place));
    }

    pub(super) fn warn(&mut self, problem: impl Display) {
        self.findings.warn(format!("{}: {problem}", self.place));
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.object.contains_key(name)
    }

    pub(super) fn require(&mut self, name: &str) {
        if !self.has(name) {
            let help = fields::find(self.table, name).map_or("", |field| field.help);
            self.fault(format!("`{name}` is missing: {help}"));
        }
    }

    /// A value of the wrong shape counts as absent. [`Self::new`] has reported it.
    pub(super) fn value(&self, name: &str) -> Option<&'d Value> {
        let shape = fields::find(self.table, name).expect("the code reads only fields of the table").shape;
        self.object.get(name).filter(|value| shape.fits(value) && !shape.is_too_long(value))
    }

    /// `value` is what the field `name` holds, or a part of that.
    pub(super) fn typed<'v, T: Deserialize<'v>>(&mut self, name: &str, value: &'v Value) -> Option<T> {
        match T::deserialize(value) {
            Ok(typed) => Some(typed),
            Err(why) => {
                self.fault(format!("in `{name}`, {why}."));
                None
            }
        }
    }

    pub(super) fn text(&self, name: &str) -> Option<&'d str> {
        self.value(name)?.as_str()
    }

    pub(super) fn string(&self, name: &str) -> Option<String> {
        self.text(name).map(String::from)
    }

    /// A missing field is a fault, and reads as empty so that the checks can go on.
    pub(super) fn required_string(&mut self, name: &str) -> String {
        self.require(name);
        self.string(name).unwrap_or_default()
    }

    /// Returns `None` for the workspace's default model.
    pub(super) fn model(&self) -> Option<String> {
        self.string("model").filter(|model| !model.eq_ignore_ascii_case("default"))
    }

    pub(super) fn flag(&self, name: &str) -> bool {
        self.value(name) == Some(&Value::Bool(true))
    }

    pub(super) fn count(&self, name: &str) -> Option<u32> {
        self.value(name)?.as_u64()?.try_into().ok()
    }

    pub(super) fn seconds(&self, name: &str) -> Option<Duration> {
        self.count(name).map(|seconds| Duration::from_secs(seconds.into()))
    }

    /// Reads how long a step waits for an answer or an event.
    pub(super) fn deadline(&mut self) -> Option<Duration> {
        if self.has("on_deadline_step_id") && !self.has("deadline_seconds") {
            self.fault("`on_deadline_step_id` needs `deadline_seconds`.");
        }
        self.seconds("deadline_seconds")
    }

    pub(super) fn number(&self, name: &str) -> Option<f64> {
        self.value(name)?.as_f64()
    }

    pub(super) fn list(&self, name: &str) -> &'d [Value] {
        self.value(name).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    pub(super) fn object(&self, name: &str) -> Option<&'d Object> {
        self.value(name)?.as_object()
    }

    pub(super) fn texts(&self, name: &str) -> Vec<String> {
        texts(self.list(name))
    }

    pub(super) fn routes(&self, name: &str) -> IndexMap<String, Option<String>> {
        let target = |to: &Value| to.as_str().filter(|to| !to.is_empty()).map(String::from);
        self.object(name).into_iter().flatten().map(|(label, to)| (label.clone(), target(to))).collect()
    }

    pub(super) fn form(&mut self, name: &str, filled_by: FilledBy) -> Vec<form::Field> {
        let mut fields: Vec<form::Field> = Vec::new();
        for written in self.list(name) {
            match form::Field::read(written, filled_by) {
                Ok(field) if fields.iter().any(|other| other.name == field.name) => {
                    self.fault(format!("`{name}` has two fields named {}.", quote(&field.name)));
                }
                Ok(field) => fields.push(field),
                Err(problem) => self.fault(format!("in `{name}`, {problem}.")),
            }
        }
        fields
    }

    /// Reads a state key that the step writes.
    pub(super) fn key(&mut self, name: &str) -> Option<String> {
        let key = self.text(name)?;
        if let Some(fault) = key_fault(key) {
            self.fault(format!("`{name}` {fault}."));
        }
        if key.contains('.') {
            self.warn(format!("`{name}` has a dot, so no template can name it. Give the key alone, such as `total`."));
        }
        Some(key.to_owned())
    }

    pub(super) fn template(&mut self, name: &str) -> Option<Template> {
        Some(self.template_in(name, self.text(name)?))
    }

    /// A field that names one value may hold a template, a key, or `state.` and a key.
    pub(super) fn template_or_key(&mut self, name: &str, written: &str) -> Template {
        if written.contains('{') {
            return self.template_in(name, written.trim());
        }
        self.template_in(name, &format!("{{{{ state.{} }}}}", written.trim_start_matches("state.")))
    }

    pub(super) fn template_in(&mut self, name: &str, source: &str) -> Template {
        let (template, Remarks { fault, variable, other_tag }) = Template::parse(source, &mut self.reads);
        if let Some(Fault { written, why }) = fault {
            let problem = format!("{} in `{name}` cannot be filled in: {why}.", quote(&written));
            // A person can see past a stray tag. A model or another system cannot.
            if matches!(name, "human_prompt" | "print_content") { self.warn(problem) } else { self.block(problem) }
        } else if let Some(tag) = variable {
            self.warn(format!("{} in `{name}` stays as written: {VARIABLES_ARE_SECRET}.", quote(&tag)));
        } else if let Some(tag) = other_tag {
            self.warn(format!("{} in `{name}` does not name `state`, so it stays as written. A value of the run starts with `state.`.", quote(&tag)));
        }
        template
    }

    pub(super) fn condition(&mut self, name: &str) -> Option<Condition> {
        match Condition::parse(self.text(name)?) {
            Ok(condition) => {
                self.reads.add(&condition.reads);
                Some(condition)
            }
            Err(why) => {
                self.fault(format!("`{name}` is refused: {why}."));
                None
            }
        }
    }
}

pub(super) fn texts(values: &[Value]) -> Vec<String> {
    values.iter().filter_map(Value::as_str).map(String::from).collect()
}
