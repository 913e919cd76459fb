//! The JSON Schemas of arguments and results.
//!
//! A schema of arguments is in the plain form that every client and model API accepts. It has nothing but types, all
//! inline, with `items` on every array and `properties` on every object. A schema of a result is complete.

use schemars::generate::SchemaSettings;
use schemars::{Schema, SchemaGenerator, json_schema};
use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_workflow::format::is_argument_name;
use synapse_workflow::format::state_schema::Type;

use super::arguments::non_empty;

/// OpenAI's limit on the nesting of a tool's schema.
const MAX_DEPTH: usize = 10;

/// A type's `JsonSchema::json_schema`. Passing that function keeps the code here from being generic.
pub(crate) type SchemaSource = fn(&mut SchemaGenerator) -> Schema;

pub(crate) fn of_arguments(source: SchemaSource) -> Object {
    let generated = generate(SchemaSettings::draft2020_12(), source);
    let mut schema = simplify(&generated, MAX_DEPTH);
    schema.shift_remove("description");
    schema.shift_remove("additionalProperties");
    schema
}

pub(super) fn of_result(source: SchemaSource) -> Object {
    let mut generated = generate(SchemaSettings::draft2020_12().for_serialize(), source);
    remove_impossible_nulls(&mut generated);
    let mut schema = Object::from_iter([("type".into(), "object".into())]);
    schema.insert("properties".into(), outline_of_alternatives(&generated["anyOf"]).into());
    if let Value::Object(keywords) = generated {
        schema.extend(keywords);
    }
    schema
}

fn generate(settings: SchemaSettings, source: SchemaSource) -> Value {
    let mut generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
    source(&mut generator).to_value()
}

/// An optional field of a result is left out when it has no value, so it is never null.
fn remove_impossible_nulls(schema: &mut Value) {
    match schema {
        Value::Array(alternatives) => alternatives.iter_mut().for_each(remove_impossible_nulls),
        Value::Object(keywords) => {
            let required = keywords.get("required").cloned().unwrap_or_default();
            if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
                for (name, property) in properties {
                    if !json::items(&required).any(|required| required == name) {
                        remove_null(property);
                    }
                    remove_impossible_nulls(property);
                }
            }
            for keyword in ["items", "anyOf", "oneOf"] {
                if let Some(inner) = keywords.get_mut(keyword) {
                    remove_impossible_nulls(inner);
                }
            }
        }
        _ => {}
    }
}

fn remove_null(property: &mut Value) {
    if let Some(Value::Array(options)) = property.get_mut("enum") {
        options.retain(|option| !option.is_null());
    }
    if let Some(Value::Array(types)) = property.get_mut("type") {
        types.retain(|name| name != "null");
        if let [only] = types.as_slice() {
            property["type"] = only.clone();
        }
    }
}

/// The name and type of each field that any of `alternatives` has, for readers who look only at `properties`.
fn outline_of_alternatives(alternatives: &Value) -> Object {
    let mut outline = Object::new();
    for alternative in json::items(alternatives) {
        for (name, property) in alternative["properties"].as_object().into_iter().flatten() {
            if let Some(type_name) = property.get("type") {
                outline.insert(name.clone(), json!({"type": type_name}));
            }
        }
    }
    outline
}

/// Rebuilds `schema` from the keywords that are safe everywhere. It may be a user's schema, and hold anything.
pub(crate) fn simplify(schema: &Value, depth: usize) -> Object {
    let types = types_of(schema);
    let mut simple = Object::new();
    let type_keyword = match types.as_slice() {
        [only] => json!(only),
        several => json!(several),
    };
    simple.insert("type".into(), type_keyword);
    if let Some(description) = non_empty(schema["description"].as_str()) {
        simple.insert("description".into(), description.replace('\n', " ").into());
    }
    // Gemini accepts only strings in an `enum`.
    let options: Vec<_> = json::items(&schema["enum"]).filter(|option| option.is_string()).cloned().collect();
    if types == ["string"] && !options.is_empty() {
        simple.insert("enum".into(), options.into());
    }
    if types.contains(&"array") {
        simple.insert("items".into(), simplify_items(&schema["items"], depth).into());
    }
    if types.contains(&"object") {
        add_properties(&mut simple, schema, depth);
    }
    simple
}

fn types_of(schema: &Value) -> Vec<&'static str> {
    let written = match &schema["type"] {
        Value::Array(names) => names.as_slice(),
        name => std::slice::from_ref(name),
    };
    let mut types: Vec<_> =
        written.iter().filter_map(|name| Type::named(name.as_str()?)).map(Type::json_name).collect();
    types.dedup();
    if types.is_empty() {
        types.push(if schema["properties"].is_object() { "object" } else { "string" });
    }
    types
}

fn simplify_items(items: &Value, depth: usize) -> Object {
    // An item of no known type may be anything. If it were called text, a client that checks would refuse objects.
    if items["type"].is_null() && !items["properties"].is_object() {
        return Object::new();
    }
    simplify(items, depth.saturating_sub(1))
}

fn add_properties(simple: &mut Object, schema: &Value, depth: usize) {
    let mut properties = Object::new();
    let mut required = Vec::new();
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        if depth == 0 || !is_argument_name(name) {
            continue;
        }
        properties.insert(name.clone(), simplify(property, depth - 1).into());
        if json::items(&schema["required"]).any(|required| required == name) {
            required.push(name.clone());
        }
    }
    if properties.is_empty() {
        simple.insert("additionalProperties".into(), true.into());
    }
    simple.insert("properties".into(), properties.into());
    if !required.is_empty() {
        simple.insert("required".into(), required.into());
    }
}

/// For `#[schemars(schema_with = "…")]` on an argument that is text or any JSON that has members.
pub fn text_or_json(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["string", "object", "array"]})
}

pub(crate) fn text_or_object(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["string", "object"]})
}
