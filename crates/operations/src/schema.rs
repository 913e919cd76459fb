//! JSON Schemas in the plain form that every client and model API takes: nothing but types, inline, with `items` on
//! every array and `properties` on every object.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_workflow::format::is_argument_name;
use synapse_workflow::format::state_schema::Type;

/// OpenAI's limit on the nesting of a tool's schema.
const MAX_DEPTH: usize = 10;

pub(crate) fn of_arguments<A: JsonSchema>() -> Object {
    let mut schema = flatten(&generate::<A>(), MAX_DEPTH);
    schema.remove("description");
    schema.remove("additionalProperties");
    schema
}

/// Names and types of the top-level fields. None is required and `error` is among them, as a refusal must fit too.
pub(crate) fn of_result<R: JsonSchema>() -> Object {
    let mut schema = flatten(&generate::<R>(), 1);
    schema.retain(|key, _| ["type", "properties"].contains(&key.as_str()));
    schema["properties"]["error"] = json!({"type": "object", "properties": {}});
    for property in schema["properties"].as_object_mut().into_iter().flat_map(Object::values_mut) {
        property.as_object_mut().into_iter().for_each(strip_hints);
    }
    schema
}

fn strip_hints(schema: &mut Object) {
    schema.retain(|key, _| ["type", "items", "properties"].contains(&key.as_str()));
    schema.get_mut("items").and_then(Value::as_object_mut).into_iter().for_each(strip_hints);
}

fn generate<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Rebuilds `schema` from the keywords that are safe everywhere. It may be a user's, and hold anything.
pub(crate) fn flatten(schema: &Value, depth: usize) -> Object {
    let written = schema["type"].as_array().map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice);
    let mut types: Vec<_> =
        written.iter().filter_map(|name| Type::named(name.as_str()?)).map(Type::json_name).collect();
    types.dedup();
    if types.is_empty() {
        types.push(if schema["properties"].is_object() { "object" } else { "string" });
    }
    let mut flat =
        Object::from_iter([("type".into(), if let [only] = types[..] { only.into() } else { json!(types) })]);
    if let Some(description) = schema["description"].as_str().filter(|text| !text.is_empty()) {
        flat.insert("description".into(), description.replace('\n', " ").into());
    }
    // Gemini takes only strings in an `enum`.
    let options: Vec<_> = schema["enum"].as_array().into_iter().flatten().filter(|option| option.is_string()).collect();
    if types == ["string"] && !options.is_empty() {
        flat.insert("enum".into(), json!(options));
    }
    if types.contains(&"array") {
        let items = &schema["items"];
        // An unknown item is anything, not text: a client that checks arguments must let objects through.
        let is_typed = !items["type"].is_null() || items["properties"].is_object();
        flat.insert("items".into(), if is_typed { flatten(items, depth.saturating_sub(1)).into() } else { json!({}) });
    }
    if types.contains(&"object") {
        let given = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| depth > 0 && is_argument_name(name));
        let properties: Object = given.map(|(name, inner)| (name.clone(), flatten(inner, depth - 1).into())).collect();
        let listed = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect::<Vec<_>>();
        let required: Vec<_> = properties.keys().filter(|name| listed.contains(&name.as_str())).cloned().collect();
        if properties.is_empty() {
            flat.insert("additionalProperties".into(), true.into());
        }
        flat.insert("properties".into(), properties.into());
        if !required.is_empty() {
            flat.insert("required".into(), required.into());
        }
    }
    flat
}
