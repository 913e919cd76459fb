//! JSON and JSON Lines. Each object in a list is a row, and every value keeps the keys that lead to it.

use serde_json::{Deserializer, Value};
use synapse_base::json::plain;

use crate::{Outcome, Writer};

pub(crate) fn read(text: &str, writer: &mut Writer) -> Outcome {
    let values: Result<Vec<Value>, _> = Deserializer::from_str(text).into_iter().collect();
    match &values.map_err(|why| format!("It is not JSON: {why}. Mend it, or name it .txt."))?[..] {
        [only] => write(only, "", writer),
        lines => write_rows(lines, writer),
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
