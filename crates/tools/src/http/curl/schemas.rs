//! The schema of an argument, made from the value that was pasted for it.

use serde_json::{Value, json};
use synapse_base::json::{Object, inner_schemas};

use super::keys::{BLANK, looks_like_a_key};

const DEEPEST_SCHEMA: usize = 6;

/// Models and viewers read a tool's schema, so what may be a key under an unusual name is no example.
fn is_an_example(text: &str) -> bool {
    !text.is_empty() && !BLANK.is_match(text) && !looks_like_a_key(text)
}

/// A query or a form has only text, so a number is as good as a text there.
pub(super) fn schema_of_text(example: &Value) -> Value {
    match example {
        Value::Array(_) => json!({"type": "array"}),
        Value::String(text) if is_an_example(text) => json!({"examples": [text]}),
        _ => json!({}),
    }
}

pub(super) fn schema_of_json(example: &Value, depth: usize) -> Value {
    let inner = |example: &Value| schema_of_json(example, depth + 1);
    match example {
        _ if depth > DEEPEST_SCHEMA => json!({}),
        Value::Null => json!({}),
        Value::Bool(_) => json!({"type": "boolean", "examples": [example]}),
        Value::Number(_) => json!({"type": "number", "examples": [example]}),
        Value::String(text) if is_an_example(text) => json!({"type": "string", "examples": [example]}),
        Value::String(_) => json!({"type": "string"}),
        Value::Array(items) => {
            // One item may lack a field of another, or be of another type. A schema must refuse neither.
            let mut schemas = items.iter().map(inner);
            let first = schemas.next().unwrap_or(json!({}));
            let shape = without_examples(first.clone());
            let are_alike = schemas.all(|schema| without_examples(schema) == shape);
            json!({"type": "array", "items": if are_alike { first } else { json!({}) }})
        }
        Value::Object(members) => {
            let properties: Object = members.iter().map(|(name, member)| (name.clone(), inner(member))).collect();
            json!({"type": "object", "properties": properties})
        }
    }
}

fn without_examples(mut schema: Value) -> Value {
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("examples");
        for inner in inner_schemas(keywords) {
            *inner = without_examples(inner.take());
        }
    }
    schema
}
