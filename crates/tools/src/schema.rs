//! A tool's `input_schema`: checking arguments against it, and showing it to a model.

use std::sync::{Arc, LazyLock};

use indexmap::IndexSet;
use serde_json::Value;
use synapse_base::Cache;
use synapse_base::json::{self, Object};
use synapse_base::limits::MIB;
use synapse_json_schema::Validator;

/// Making a validator costs far more than using it. The key is the schema's text.
static VALIDATORS: LazyLock<Cache<String, Arc<Validator>>> = LazyLock::new(|| Cache::new(16 * MIB));
/// These two estimate the memory that a validator takes.
const BYTES_PER_VALIDATOR: usize = 4_096;
const BYTES_PER_JSON_BYTE: usize = 16;

pub(crate) fn validator(schema: &Object) -> Result<Arc<Validator>, String> {
    let text = json::to_text(schema);
    if let Some(validator) = VALIDATORS.get(&text) {
        return Ok(validator);
    }
    let validator =
        Validator::new(schema).map_err(|why| format!("`input_schema` is not a usable JSON Schema: {why}."))?;
    let validator = Arc::new(validator);
    let bytes = BYTES_PER_VALIDATOR + BYTES_PER_JSON_BYTE * text.len();
    VALIDATORS.insert(text, validator.clone(), bytes);
    Ok(validator)
}

pub(crate) fn check(schema: &Object, arguments: &Object) -> Result<(), String> {
    let checked = validator(schema)?.check(arguments.clone().into());
    checked.map_err(|why| format!("The arguments do not match its `input_schema`, so nothing was sent: {why}."))
}

/// Whether the schema has an argument of this name.
pub(crate) fn names(schema: &Object, argument: &str) -> bool {
    let is_described = schema.get("properties").is_some_and(|properties| properties.get(argument).is_some());
    is_described || required(schema).any(|name| name == argument)
}

pub(crate) fn required(schema: &Object) -> impl Iterator<Item = &str> {
    schema.get("required").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// The schema of a tool that takes these arguments.
pub(crate) fn of_arguments(properties: Object, required: IndexSet<String>) -> Object {
    let mut schema = Object::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    if !required.is_empty() {
        schema.insert("required".into(), Value::from_iter(required));
    }
    schema
}

/// The schema with an entry for each required argument and each of `needed`, which a model could not guess. Fitting it
/// to a provider is left to `synapse-models`.
pub(crate) fn for_models(schema: &Object, needed: &[String]) -> Object {
    let mut shown = schema.clone();
    shown.shift_remove("$schema");
    shown.insert("type".into(), "object".into());
    if let Value::Object(properties) = shown.entry("properties").or_insert(Object::new().into()) {
        for name in required(schema).chain(needed.iter().map(String::as_str)) {
            properties.entry(name).or_insert(Object::new().into());
        }
    }
    shown
}
