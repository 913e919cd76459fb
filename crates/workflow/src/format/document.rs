//! Brings a workflow's JSON to the form in which it is stored.

use serde_json::Value;
use synapse_base::json::Object;

use super::fields::{self, Field, Shape};
use super::{form, state_schema};

/// Drops what is null or empty, reads numbers and lists that came as text, and fills in the entry step.
pub fn tidy(document: &mut Object) {
    tidy_fields(document, fields::WORKFLOW);
    for step in steps_mut(document) {
        tidy_fields(step, fields::STEP);
    }
    let first = document.get("steps").and_then(|steps| steps.get(0)?.get("id")).filter(|id| id.is_string()).cloned();
    if let Some(first) = first {
        document.entry("entry_step_id").or_insert(first);
    }
}

/// Drops the fields that the format does not know. An import does this; the tools refuse them instead.
pub fn drop_unknown_fields(document: &mut Object) {
    document.retain(|name, _| fields::find(fields::WORKFLOW, name).is_some());
    if let Some(Value::Object(schema)) = document.get_mut("state_schema") {
        for entry in schema.values_mut().filter_map(Value::as_object_mut) {
            entry.retain(|name, _| state_schema::ENTRY_KEYS.contains(&name.as_str()));
        }
    }
    for step in steps_mut(document) {
        step.retain(|name, _| fields::find(fields::STEP, name).is_some());
        for (name, table) in [("retrieve", fields::RETRIEVE), ("ingest", fields::INGEST)] {
            if let Some(Value::Object(settings)) = step.get_mut(name) {
                settings.retain(|name, _| fields::find(table, name).is_some());
            }
        }
        for list in ["human_fields", "output_fields"] {
            for field in objects_mut(step, list) {
                field.retain(|name, _| form::FIELD_KEYS.contains(&name.as_str()));
            }
        }
    }
}

pub fn steps_mut(document: &mut Object) -> impl Iterator<Item = &mut Object> {
    objects_mut(document, "steps")
}

/// Returns the places where a step names knowledge bases.
pub fn bases_mut(step: &mut Object) -> impl Iterator<Item = &mut Value> {
    step.iter_mut().flat_map(|(name, settings)| match name.as_str() {
        "retrieve" => {
            settings.get_mut("kb_ids").and_then(Value::as_array_mut).map(Vec::as_mut_slice).unwrap_or_default()
        }
        "ingest" => settings.get_mut("kb_id").map(std::slice::from_mut).unwrap_or_default(),
        _ => &mut [],
    })
}

fn objects_mut<'o>(owner: &'o mut Object, list: &str) -> impl Iterator<Item = &'o mut Object> + use<'o> {
    owner.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten().filter_map(Value::as_object_mut)
}

pub(super) fn tidy_fields(object: &mut Object, table: &'static [Field]) {
    let waits_for_an_event = object.get("event").is_some_and(|event| !form::is_blank(event));
    object.retain(|name, value| {
        let Some(field) = fields::find(table, name) else { return true };
        if !field.shape.fits(value)
            && let Some(parsed) = reread(value).filter(|parsed| field.shape.fits(parsed))
        {
            *value = parsed;
        }
        match value {
            Value::Null => false,
            // An empty key is a fault, and must not pass for no key.
            Value::String(text) => !text.is_empty() || (waits_for_an_event && name == "event_key"),
            Value::Array(items) => !items.is_empty() || field.shape == Shape::Steps,
            // Empty `tool_arguments` mean "call it with none", which is not the same as leaving them to a model.
            Value::Object(members) => !members.is_empty() || name == "tool_arguments",
            _ => true,
        }
    });
}

/// Reads `"3"` and `3.0` as `3`, and a list or object that came as JSON text.
fn reread(value: &Value) -> Option<Value> {
    match value {
        Value::String(text) => crate::text::parse_json(text),
        other => other.as_f64().filter(|number| number.fract() == 0.0).map(|whole| (whole as i64).into()),
    }
}
