//! Typed fields, which a person fills in for a human step and a model for `output_fields`.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::files::File;
use synapse_base::json::{self, Object};
use synapse_base::words::{list, name_fault, quote};

use crate::text::{parse_json, text_of};

/// The field of an approval that holds the yes or no.
pub const APPROVE: &str = "approve";
pub const REASON: &str = "reason";
/// An answer has an approver's corrections under this key.
pub(crate) const CORRECTIONS: &str = "corrections";
/// A question that nobody answered has this key in its result.
pub(crate) const TIMED_OUT: &str = "timed_out";
/// The fields in which an answer may say yes or no.
pub(crate) const VERDICT_FIELDS: [&str; 3] = ["response", APPROVE, "approved"];

/// What a value of the type `file` must be.
pub(super) const A_FILE: &str = "a file, as the whole object that its upload returned";

pub(super) const FIELD_KEYS: &[&str] = &["name", "key", "type", "label", "description", "options", "required"];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub label: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub options: Vec<String>,
    pub required: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    #[serde(alias = "text", alias = "str", alias = "")]
    String,
    Textarea,
    #[serde(alias = "int", alias = "integer", alias = "float")]
    Number,
    #[serde(alias = "bool", alias = "yes_no")]
    Boolean,
    Email,
    Date,
    #[serde(alias = "tel")]
    Phone,
    #[serde(alias = "select", alias = "dropdown", alias = "options", alias = "enum")]
    Choice,
    #[serde(alias = "array")]
    List,
    File,
}

/// A model must fill in each field unless the field says otherwise. A person need not.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FilledBy {
    Person,
    Model,
}

const KIND_NAMES: &[&str] =
    &["string", "textarea", "number", "boolean", "email", "date", "phone", "choice", "list", "file"];

pub(super) fn field_schema() -> Value {
    json!({"type": "object", "required": ["name"], "properties": {
        "name": {"type": "string"},
        "type": {"type": "string", "enum": KIND_NAMES},
        "label": {"type": "string"},
        "description": {"type": "string"},
        "options": {"type": "array", "items": {"type": "string"}},
        "required": {
            "type": "boolean",
            "description": "Then it may not be empty. Default: false for a person, true for a model.",
        },
    }})
}

impl Field {
    pub fn required(name: &str, kind: Kind) -> Self {
        Self { required: true, ..Self::optional(name, kind) }
    }

    pub fn optional(name: &str, kind: Kind) -> Self {
        Self {
            name: name.into(),
            kind,
            label: String::new(),
            description: String::new(),
            options: Vec::new(),
            required: false,
        }
    }

    pub(crate) fn of_a_model(written: &Value) -> Option<Self> {
        Self::read(written, FilledBy::Model).ok()
    }

    pub(super) fn read(field: &Value, filled_by: FilledBy) -> Result<Self, String> {
        let text = |key: &str| field[key].as_str().unwrap_or_default();
        let name = if text("name").is_empty() { text("key") } else { text("name") };
        if let Some(fault) = name_fault(name) {
            return Err(format!("a field's `name` {fault}"));
        }
        let mut keys = field.as_object().into_iter().flat_map(Object::keys);
        if let Some(unknown) = keys.find(|key| !FIELD_KEYS.contains(&key.as_str())) {
            return Err(format!("field {} has {}; it may have {}", quote(name), quote(unknown), list(FIELD_KEYS)));
        }
        let kind = serde_json::from_value(text("type").to_lowercase().into())
            .map_err(|_| format!("field {} has type {}; use {}", quote(name), quote(text("type")), list(KIND_NAMES)))?;
        let options: Vec<String> =
            field["options"].as_array().into_iter().flatten().map(|option| text_of(option).into()).collect();
        if kind == Kind::Choice && options.is_empty() {
            return Err(format!("field {} is a choice, so it needs a list of `options`", quote(name)));
        }
        Ok(Self {
            name: name.into(),
            kind,
            label: text("label").into(),
            description: text("description").into(),
            options,
            required: yes_or_no(&field["required"]).unwrap_or(filled_by == FilledBy::Model),
        })
    }

    /// What a value must be, in words for a person or a model.
    pub fn wanted(&self) -> String {
        match self.kind {
            Kind::String | Kind::Textarea => "text".into(),
            Kind::Number => "a number, such as 1250.5".into(),
            Kind::Boolean => "true or false".into(),
            Kind::Email => "an email address".into(),
            Kind::Date => "a date as YYYY-MM-DD".into(),
            Kind::Phone => "a phone number".into(),
            Kind::Choice => format!("one of {}", json::to_text(&self.options)),
            Kind::List => "a list".into(),
            Kind::File => A_FILE.into(),
        }
    }

    /// Returns `value` in this field's type, if it fits.
    pub fn accept(&self, value: &Value) -> Option<Value> {
        let text = text_of(value);
        let trimmed = text.trim();
        let checked = |fits: bool| fits.then(|| trimmed.into());
        match self.kind {
            Kind::String | Kind::Textarea => Some(text.as_ref().into()),
            Kind::Number => parse_json(trimmed).filter(Value::is_number),
            Kind::List => parse_json(trimmed).filter(Value::is_array),
            Kind::File => File::of(value).map(Value::from),
            Kind::Boolean => yes_or_no(value).map(Value::Bool),
            Kind::Email => checked(is_email(trimmed)),
            Kind::Date => checked(is_date(trimmed)),
            Kind::Phone => checked(is_phone_number(trimmed)),
            Kind::Choice => pick(self.options.iter(), trimmed).map(|option| option.as_str().into()),
        }
    }
}

/// Returns the option that is `typed`, or else the one that differs from it only in letter case.
pub(crate) fn pick<'o>(options: impl Iterator<Item = &'o String> + Clone, typed: &str) -> Option<&'o String> {
    let exact = options.clone().find(|option| *option == typed);
    let lower = typed.to_lowercase();
    exact.or_else(|| options.into_iter().find(|option| option.to_lowercase() == lower))
}

/// The parser takes more forms than YYYY-MM-DD, so the date must also print as it was written.
fn is_date(text: &str) -> bool {
    text.parse::<jiff::civil::Date>().is_ok_and(|date| date.to_string() == text)
}

fn is_phone_number(text: &str) -> bool {
    let digits = text.chars().filter(char::is_ascii_digit).count();
    (5..=15).contains(&digits) && text.chars().all(|c| c.is_ascii_digit() || "+-()./ ".contains(c))
}

pub(super) fn is_email(text: &str) -> bool {
    let Some((user, host)) = text.split_once('@') else { return false };
    let dotted = host.contains('.') && !host.split('.').any(str::is_empty);
    !user.is_empty() && dotted && !host.contains('@') && !text.contains(char::is_whitespace)
}

/// Reads a plain yes or no. Anything else, such as "yes, but not today", is neither.
pub fn yes_or_no(value: &Value) -> Option<bool> {
    match text_of(value).trim().trim_end_matches(['.', '!']).to_lowercase().as_str() {
        "true" | "yes" | "y" | "approve" | "approved" | "accept" => Some(true),
        "false" | "no" | "n" | "reject" | "rejected" | "deny" | "denied" | "decline" | "declined" => Some(false),
        _ => None,
    }
}

/// Whether it is a no, or starts with one, as "No, not yet" does.
pub(crate) fn starts_with_no(value: &Value) -> bool {
    let text = text_of(value).to_lowercase();
    let first_word = text.trim_start().split(|c: char| !c.is_alphanumeric()).next();
    yes_or_no(value) == Some(false) || matches!(first_word, Some("no" | "nope"))
}

/// Returns the values of `given` in their fields' types, or all that is wrong with them. Other keys are dropped.
pub(crate) fn fill(fields: &[Field], given: &Object) -> Result<Object, String> {
    let mut filled = Object::new();
    let mut problems = Vec::new();
    for field in fields {
        let name = quote(&field.name);
        match given.get(&field.name).filter(|value| !is_blank(value)) {
            None if field.required => {
                let lack = if given.get(&field.name).is_some_and(Value::is_string) { "empty" } else { "missing" };
                problems.push(format!("{name} is {lack}; it must be {}", field.wanted()));
            }
            None => {}
            Some(value) => match field.accept(value) {
                Some(value) => {
                    filled.insert(field.name.clone(), value);
                }
                None => problems.push(format!("{name} must be {}, not {}", field.wanted(), quote(&text_of(value)))),
            },
        }
    }
    if problems.is_empty() { Ok(filled) } else { Err(problems.join("; ")) }
}

pub fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_str().is_some_and(|text| text.trim().is_empty())
}
