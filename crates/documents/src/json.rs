//! JSON and JSON Lines. Each object in a list is a row, and every value keeps the keys that lead to it.

use std::borrow::Cow;
use std::sync::LazyLock;

use indexmap::IndexMap;
use regex::{Captures, Regex};
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};
use synapse_base::json::plain;
use synapse_base::limits::JSON_DEPTH;

use crate::patterns::pattern;
use crate::{Outcome, Writer};

pub(crate) fn read(text: &str, writer: &mut Writer) -> Outcome {
    let text = with_quoted_non_numbers(text);
    let values = Deserializer::from_str(&text).into_iter().map(|raw| as_written(raw?, JSON_DEPTH));
    let values: Result<Vec<_>, _> = values.collect();
    let values = values.map_err(|why| format!("It is not JSON: {why}. Fix it, or name it .txt."))?;
    match &values[..] {
        [only] => write(only, "", writer),
        lines => write_rows(lines, writer),
    }
}

/// Python writes `NaN` and `Infinity`, which JSON has no words for.
fn with_quoted_non_numbers(text: &str) -> Cow<'_, str> {
    static STRING_OR_NON_NUMBER: LazyLock<Regex> = LazyLock::new(|| pattern(r#""(?:[^"\\]|\\.)*"|(NaN|-?Infinity)"#));
    if !text.contains("NaN") && !text.contains("Infinity") {
        return text.into();
    }
    STRING_OR_NON_NUMBER.replace_all(text, |found: &Captures<'_>| match found.get(1) {
        Some(word) => format!("\"{}\"", word.as_str()),
        None => found[0].to_owned(),
    })
}

/// Keeps each number as its text, as a float would change a long id. So is what nests below `depth`.
fn as_written(raw: &RawValue, depth: usize) -> serde_json::Result<Value> {
    let text = raw.get();
    match text.as_bytes()[0] {
        b'[' if depth > 0 => {
            serde_json::from_str::<Vec<_>>(text)?.into_iter().map(|item| as_written(item, depth - 1)).collect()
        }
        b'{' if depth > 0 => {
            let members: IndexMap<String, _> = serde_json::from_str(text)?;
            members.into_iter().map(|(key, member)| Ok((key, as_written(member, depth - 1)?))).collect()
        }
        b'"' | b'n' => serde_json::from_str(text),
        _ => Ok(text.into()),
    }
}

fn is_rows(value: &Value) -> bool {
    value.as_array().is_some_and(|items| items.iter().any(Value::is_object))
}

fn joined(path: &str, key: &str) -> String {
    if path.is_empty() { key.into() } else { format!("{path}.{key}") }
}

fn write(value: &Value, path: &str, writer: &mut Writer) -> Outcome {
    match value {
        Value::Array(items) if is_rows(value) => {
            writer.heading(2, path)?;
            write_rows(items, writer)?;
            writer.end_headings();
            Ok(())
        }
        Value::Object(members) => {
            members.iter().try_for_each(|(key, member)| write(member, &joined(path, key), writer))
        }
        other => writer.paragraph(&flat(other, path).join("\n")),
    }
}

fn write_rows(items: &[Value], writer: &mut Writer) -> Outcome {
    (1..).zip(items).try_for_each(|(number, item)| writer.row(number, &flat(item, "").join(" | ")))
}

fn flat(value: &Value, path: &str) -> Vec<String> {
    let text = match value {
        Value::Null => return Vec::new(),
        Value::Object(members) => {
            return members.iter().flat_map(|(key, member)| flat(member, &joined(path, key))).collect();
        }
        Value::Array(items) if is_rows(value) => return items.iter().flat_map(|item| flat(item, path)).collect(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        other => plain(other),
    };
    vec![if path.is_empty() { text } else { format!("{path}: {text}") }]
}
