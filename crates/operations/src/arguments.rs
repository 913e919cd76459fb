//! Arguments as real clients send them.

use serde::de::DeserializeOwned;
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::{list, quote, shorten, suggest};
use synapse_base::{Code, Error, Result, numbers, refuse};

use crate::Signature;

/// n8n adds these to every call.
const CLIENT_BOOKKEEPING: &[&str] = &["toolCallId", "sessionId", "action", "chatInput", "tool"];

/// What becomes of arguments that the schema does not name.
#[derive(Clone, Copy)]
pub(crate) enum Others {
    /// These are accepted without being advertised; the rest are refused.
    Taken(&'static [&'static str]),
    /// Another vendor's SDK may add fields at any time. But a misspelt id would file a memory where all can read it.
    IgnoredUnlessIds,
}

impl Others {
    pub(crate) const NONE: Self = Self::Taken(&[]);

    fn ignores(self, name: &str) -> bool {
        let may_be_an_id =
            || ["user", "customer", "scope", "tenant", "uid"].iter().any(|part| name.to_lowercase().contains(part));
        CLIENT_BOOKKEEPING.contains(&name) || (matches!(self, Self::IgnoredUnlessIds) && !may_be_an_id())
    }

    fn takes(self, name: &str) -> bool {
        matches!(self, Self::Taken(names) if names.contains(&name))
    }
}

/// Drops nulls and bookkeeping, reads values that came wrapped in strings, and refuses what the tool does not take.
pub(crate) fn tidy(signature: &Signature, others: Others, mut given: Object) -> Result<Object> {
    let (tool, schema) = (&signature.name, &signature.input_schema);
    let declared = schema["properties"].as_object().expect("every object schema has properties");
    given.retain(|name, value| match declared.get(name) {
        Some(schema) => {
            unwrap_strings(value, schema);
            // It is advertised as JSON in a string, and a model often sends the object itself.
            if name == "filters" && value.is_object() {
                *value = value.to_string().into();
            }
            !value.is_null()
        }
        None => !value.is_null() && !others.ignores(name),
    });
    let unknown: Vec<_> = given.keys().filter(|name| !declared.contains_key(*name) && !others.takes(name)).collect();
    if let Some(first) = unknown.first() {
        let hint = suggest(first, declared.keys().map(String::as_str));
        let takes = if declared.is_empty() { "no arguments".into() } else { list(declared.keys()) };
        refuse!(
            InvalidArguments,
            "{tool} does not take {}, so nothing was done.{hint} It takes {takes}.",
            list(&unknown)
        );
    }
    let required = schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let missing: Vec<_> = required.filter(|name| !given.contains_key(*name)).collect();
    if !missing.is_empty() {
        refuse!(InvalidArguments, "{tool} needs {}. Call it again with that.", list(missing));
    }
    for (name, value) in &given {
        if json::deeper_than(value, JSON_DEPTH) {
            refuse!(LimitExceeded, "`{name}` nests deeper than the limit of {JSON_DEPTH} levels. Flatten it.");
        }
        let wanted = declared.get(name).and_then(|schema| schema["type"].as_str());
        if let Some(wanted) = wanted.filter(|wanted| !is_a(value, wanted)) {
            let given = quote(&value.to_string());
            refuse!(InvalidArguments, "`{name}` must be of type {wanted}, but is {given}. Nothing was done.");
        }
    }
    Ok(given)
}

/// Where the schema wants something other than text, text that spells such a value is read as it.
fn unwrap_strings(value: &mut Value, schema: &Value) {
    let wanted = schema["type"].as_str().unwrap_or("string");
    let reread = match (&*value, wanted) {
        (Value::Number(number), "string") if schema["type"] == "string" => Some(number.to_string().into()),
        (Value::String(_), "string") => None,
        (Value::String(text), _) if text.trim().is_empty() => Some(Value::Null),
        (Value::String(text), "boolean") => serde_json::from_str(&text.to_lowercase()).ok().filter(|v| is_a(v, wanted)),
        (Value::String(text), _) => json::parse(text).ok().filter(|parsed| is_a(parsed, wanted)),
        _ => None,
    };
    if let Some(reread) = reread {
        *value = reread;
    }
    match value {
        Value::Number(number) if wanted == "integer" && number.is_f64() && numbers::survives_as_float(number) => {
            if let Some(whole) = number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 9e15) {
                *number = (whole as i64).into();
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| unwrap_strings(item, &schema["items"])),
        Value::Object(members) => {
            members.iter_mut().for_each(|(name, member)| unwrap_strings(member, &schema["properties"][name]));
        }
        _ => {}
    }
}

fn is_a(value: &Value, wanted: &str) -> bool {
    match value {
        Value::Null => true,
        Value::Bool(_) => wanted == "boolean",
        Value::Number(number) => wanted == "number" || (wanted == "integer" && numbers::is_integer(number)),
        Value::Array(_) => wanted == "array",
        Value::Object(_) => wanted == "object",
        Value::String(_) => wanted == "string",
    }
}

pub(crate) fn read<A: DeserializeOwned>(given: Object) -> Result<A> {
    let read = if given.values().any(numbers::has_wide_integer) {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(&json::to_text(&given)))
    } else {
        serde_path_to_error::deserialize(Value::Object(given))
    };
    read.map_err(|error| {
        let place =
            if error.path().iter().len() == 0 { "An argument".into() } else { quote(&error.path().to_string()) };
        let problem = error.inner().to_string();
        let problem = problem.split(" at line 1 column ").next().unwrap_or_default();
        let (found, wanted) = problem.rsplit_once(", expected ").unwrap_or((problem, "another value"));
        let wanted = wanted.replace("u32", "a whole number, at least 0").replace("usize", "a whole number, at least 0");
        Error::new(
            Code::InvalidArguments,
            format!("{place} must be {wanted} ({}). Nothing was done.", shorten(found, 120)),
        )
    })
}
