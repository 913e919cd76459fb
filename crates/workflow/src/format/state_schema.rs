//! The declared keys of a run's state: their types, defaults and descriptions.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use synapse_base::files::File;
use synapse_base::json::{self, Object};
use synapse_base::numbers;
use synapse_base::words::{list, nearest, quote};

use super::findings::Findings;
use super::form;
use crate::keys::{MESSAGE_KEYS, key_fault};
use crate::text::{extract_json, parse_json, text_of};

const MOST_PROBLEMS_REPORTED: usize = 20;
/// Below this size, a float holds every whole number exactly.
const EXACT_WHOLE_FLOATS: f64 = 9e15;

pub(super) const ENTRY_KEYS: &[&str] = &["type", "default", "description", "required", "enum", "items", "properties"];

#[derive(Debug, Clone, Default)]
pub struct StateSchema(IndexMap<String, Entry>);

#[derive(Debug, Clone)]
pub struct Entry {
    /// An entry without a type takes any value.
    pub kind: Option<Type>,
    pub default: Option<Value>,
    pub description: String,
    pub required: bool,
    pub options: Vec<Value>,
    /// The entry as written; its `items` and `properties` are hints for callers.
    pub written: Value,
}

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    #[serde(alias = "string", alias = "text")]
    Str,
    #[serde(alias = "integer")]
    Int,
    #[serde(alias = "number", alias = "double", alias = "decimal")]
    Float,
    #[serde(alias = "boolean")]
    Bool,
    #[serde(alias = "array")]
    List,
    #[serde(alias = "object", alias = "json", alias = "map")]
    Dict,
    File,
}

impl Type {
    pub fn named(name: &str) -> Option<Self> {
        serde_json::from_value(name.to_lowercase().into()).ok()
    }

    pub fn json_name(self) -> &'static str {
        match self {
            Self::Str => "string",
            Self::Int => "integer",
            Self::Float => "number",
            Self::Bool => "boolean",
            Self::List => "array",
            Self::Dict | Self::File => "object",
        }
    }

    fn fits(self, value: &Value) -> bool {
        match self {
            Self::Str => value.is_string(),
            Self::Int => value.as_number().is_some_and(numbers::is_integer),
            Self::Float => value.is_number(),
            Self::Bool => value.is_boolean(),
            Self::List => value.is_array(),
            Self::Dict => value.is_object(),
            Self::File => value.is_object() && File::of(value).is_some(),
        }
    }

    /// Returns `value` as this type, parsed if it is text. The error hands back a value that does not match.
    fn convert(self, value: Value) -> Result<Value, Value> {
        if self.fits(&value) {
            return Ok(value);
        }
        let mut converted = match (self, &value) {
            (Self::Str, Value::Number(_)) => Some(text_of(&value).into()),
            (Self::Bool, Value::String(_)) => form::yes_or_no(&value).map(Value::Bool),
            (Self::List | Self::Dict, Value::String(text)) => extract_json(text),
            (_, Value::String(text)) => parse_json(text),
            _ => Some(value.clone()),
        };
        if self == Self::Int
            && let Some(whole) = converted.as_ref().and_then(as_whole_number)
        {
            converted = Some(json!(whole));
        }
        converted.filter(|converted| self.fits(converted)).ok_or(value)
    }
}

/// Reads a number such as `3.0` as an integer, if that loses nothing.
fn as_whole_number(value: &Value) -> Option<i64> {
    let number = value.as_number()?;
    let float = number.as_f64()?;
    let is_whole = numbers::survives_as_float(number) && float.fract() == 0.0 && float.abs() < EXACT_WHOLE_FLOATS;
    is_whole.then_some(float as i64)
}

impl StateSchema {
    pub(super) fn read(schema: Option<&Object>, findings: &mut Findings) -> Self {
        let mut entries = IndexMap::new();
        for (key, entry) in schema.into_iter().flatten() {
            let read = match key_fault(key) {
                Some(fault) => Err(format!("the key {fault}")),
                None => Entry::read(entry),
            };
            match read {
                Ok(entry) => {
                    entries.insert(key.clone(), entry);
                }
                Err(problem) => findings.fault(format!("`state_schema` key {}: {problem}.", quote(key))),
            }
        }
        Self(entries)
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(key, entry)| (key.as_str(), entry))
    }

    pub(crate) fn require_nothing(&mut self) {
        self.0.values_mut().for_each(|entry| entry.required = false);
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Entry> {
        self.0.get(key)
    }

    /// Builds a workflow's first state: the defaults, then the message, then the inputs in their declared types.
    pub(crate) fn first_state(&self, message: &str, inputs: Object) -> Result<Object, String> {
        let defaults = self.entries().filter_map(|(key, entry)| Some((key.to_owned(), entry.default.clone()?)));
        let mut state: Object = defaults.collect();
        state.extend(MESSAGE_KEYS.map(|key| (key.to_owned(), message.into())));
        let mut problems = self.missing_inputs(&state, &inputs);
        for (key, value) in inputs {
            let accepted = match (key_fault(&key), self.get(&key)) {
                (Some(fault), _) => Err(fault),
                (None, _) if value.is_null() => Ok(state.get(&key).cloned().unwrap_or_default()),
                (None, Some(entry)) => entry.accept(value),
                (None, None) => Ok(value),
            };
            match accepted {
                Ok(value) => {
                    state.insert(key, value);
                }
                Err(problem) => problems.push(format!("The input {} {problem}.", quote(&key))),
            }
        }
        problems.truncate(MOST_PROBLEMS_REPORTED);
        if problems.is_empty() { Ok(state) } else { Err(problems.join(" ")) }
    }

    /// Returns a sentence for each required key that has neither an input nor a value in `state`.
    fn missing_inputs(&self, state: &Object, inputs: &Object) -> Vec<String> {
        let is_absent = |key: &str| inputs.get(key).is_none_or(Value::is_null) && !state.contains_key(key);
        let missing = self.entries().filter(|(key, entry)| entry.required && is_absent(key));
        let mut problems = Vec::new();
        for (key, entry) in missing.take(MOST_PROBLEMS_REPORTED) {
            let hint = nearest(key, inputs.keys().map(String::as_str))
                .map(|name| format!(" Was it sent as {}?", quote(name)))
                .unwrap_or_default();
            problems.push(format!("The input {} is required ({}).{hint}", quote(key), entry.wanted()));
        }
        problems
    }
}

impl Entry {
    fn read(written: &Value) -> Result<Self, String> {
        let members = written.as_object().ok_or("it must be an object, such as {\"type\": \"str\"}")?;
        if let Some(unknown) = members.keys().find(|key| !ENTRY_KEYS.contains(&key.as_str())) {
            return Err(format!("{} is not known; an entry may have {}", quote(unknown), list(ENTRY_KEYS)));
        }
        let type_name = &written["type"];
        let kind = Type::named(&text_of(type_name));
        if kind.is_none() && !form::is_blank(type_name) {
            return Err(format!("the type {type_name} is not str, int, float, bool, list, dict or file"));
        }
        let mut entry = Self {
            kind,
            default: None,
            description: written["description"].as_str().unwrap_or_default().to_owned(),
            required: form::yes_or_no(&written["required"]) == Some(true),
            options: written["enum"].as_array().cloned().unwrap_or_default(),
            written: written.clone(),
        };
        entry.default = match (&written["default"], entry.accept(written["default"].clone())) {
            (Value::Null, _) => None,
            (_, Ok(default)) => Some(default),
            // Editors save an untouched default as empty text, whatever the type.
            (default, Err(_)) if form::is_blank(default) => None,
            (_, Err(problem)) => return Err(format!("its default {problem}")),
        };
        Ok(entry)
    }

    /// The entry as a JSON Schema.
    pub fn schema(&self) -> Value {
        let mut schema = self.written.clone();
        schema["type"] = self.kind.map(Type::json_name).into();
        schema
    }

    fn wanted(&self) -> String {
        match self.kind {
            _ if !self.options.is_empty() => format!("one of {}", json::to_text(&self.options)),
            Some(Type::File) => form::A_FILE.into(),
            Some(kind) => format!("of type {}", kind.json_name()),
            None => "of any type".into(),
        }
    }

    /// Returns `value` in the declared type, or the end of a sentence that says why not.
    pub fn accept(&self, value: Value) -> Result<Value, String> {
        let converted = match self.kind {
            Some(kind) => kind.convert(value),
            None => Ok(value),
        };
        match converted {
            Ok(value) if self.allows(&value) => Ok(value),
            Ok(value) | Err(value) => Err(match self.fault_in_json(&value) {
                Some(fault) => format!("must be {}, but is not valid JSON: {fault}", self.wanted()),
                None => format!("must be {}, not {}", self.wanted(), quote(&text_of(&value))),
            }),
        }
    }

    fn allows(&self, value: &Value) -> bool {
        self.options.is_empty() || self.options.iter().any(|option| json::same(option, value))
    }

    /// A list or an object may be given as text. A slip in that text is hard to find without its line.
    fn fault_in_json(&self, value: &Value) -> Option<serde_json::Error> {
        let opening = match self.kind?.json_name() {
            "array" => '[',
            "object" => '{',
            _ => return None,
        };
        let text = value.as_str().filter(|text| text.trim_start().starts_with(opening))?;
        serde_json::from_str::<Value>(text).err()
    }
}
