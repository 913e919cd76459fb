//! Small builders of the JSON schemas that describe routes.

use serde_json::{Value, json};
use synapse_base::Code;
use synapse_base::json::Object;

pub fn text_schema() -> Value {
    json!({"type": "string"})
}

pub fn error_code_schema() -> Value {
    let names: Vec<_> = Code::ALL.iter().map(|code| code.name()).collect();
    json!({"type": "string", "enum": names})
}

/// The schema of an object that always has all of these properties.
pub fn object_schema(properties: &[(&str, Value)]) -> Value {
    let names: Vec<_> = properties.iter().map(|(name, _)| name).collect();
    let properties: Object = properties.iter().map(|(name, schema)| (name.to_string(), schema.clone())).collect();
    json!({"type": "object", "required": names, "properties": properties})
}

/// A field of a body, of which only the JSON types are described.
pub struct Field {
    name: &'static str,
    types: &'static [&'static str],
    is_required: bool,
}

impl Field {
    pub const fn required(name: &'static str, types: &'static [&'static str]) -> Self {
        Self { name, types, is_required: true }
    }

    pub const fn optional(name: &'static str, types: &'static [&'static str]) -> Self {
        Self { name, types, is_required: false }
    }
}

pub fn schema_of_fields(fields: &[Field]) -> Value {
    let mut properties = Object::new();
    let mut required = Vec::new();
    for field in fields {
        let schema = match field.types {
            [only] => json!({"type": only}),
            several => json!({"type": several}),
        };
        properties.insert(field.name.into(), schema);
        if field.is_required {
            required.push(field.name);
        }
    }
    json!({"type": "object", "properties": properties, "required": required})
}

/// Copies the schema of an operation's arguments, without those that a route takes from its path.
pub fn schema_without(schema: &Object, names: &[&str]) -> Value {
    let mut schema = schema.clone();
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !names.contains(&name.as_str()));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| names.iter().all(|removed| name != removed));
    }
    schema.into()
}
