//! Walks over a schema, and over a value beside the schema that describes it.

use std::collections::{HashSet, VecDeque};

use serde_json::Value;
use synapse_base::json::{self, Object, inner_schemas, items, names_type};

pub(super) const COMBINERS: [&str; 3] = ["allOf", "anyOf", "oneOf"];

/// Changes `schema`, and then each schema that is inside it afterwards.
pub(super) fn change_all(schema: &mut Object, change: &mut impl FnMut(&mut Object)) {
    change(schema);
    for inner in inner_schemas(schema).filter_map(Value::as_object_mut) {
        change_all(inner, change);
    }
}

/// Moves the keywords that a provider does not take into the description, where the model still reads them.
pub(super) fn describe_instead(schema: &mut Object, is_refused: impl Fn(&str, &Value) -> bool) {
    let refused: Object = schema
        .iter()
        .filter(|(keyword, value)| is_refused(keyword, value))
        .map(|(keyword, value)| (keyword.clone(), value.clone()))
        .collect();
    if !refused.is_empty() {
        schema.retain(|keyword, _| !refused.contains_key(keyword));
        let description = schema.get("description").map_or("", json::text);
        let description = format!("{description}\nIt must also fit {}", json::to_text(&refused));
        schema.insert("description".into(), description.trim_start().into());
    }
}

pub(super) fn has_type(schema: &Object, name: &str) -> bool {
    schema.get("type").is_some_and(|stated| names_type(stated, name))
}

/// `schemas`, and all that they refer to or are combined from. Any of these may describe the same value.
pub(super) fn expand<'s>(root: &'s Value, schemas: Vec<&'s Value>) -> Vec<&'s Value> {
    let mut schemas = VecDeque::from(schemas);
    let mut found: Vec<&Value> = Vec::new();
    let mut seen = HashSet::new();
    while let Some(schema) = schemas.pop_front() {
        if schema.is_object() && seen.insert(std::ptr::from_ref(schema)) {
            found.push(schema);
            schemas.extend(referred_to(root, schema));
            schemas.extend(COMBINERS.iter().flat_map(|combiner| items(&schema[combiner])));
        }
    }
    found
}

pub(super) fn referred_to<'s>(root: &'s Value, schema: &Value) -> Option<&'s Value> {
    root.pointer(schema["$ref"].as_str()?.strip_prefix('#')?)
}

/// Calls `change` on each object in `value`, with the schemas that may describe it.
pub(super) fn change_objects(root: &Value, value: &mut Value, order: Order, change: &impl Fn(&mut Object, &[&Value])) {
    change_described(root, vec![root], value, order, change);
}

/// An object's members are found in the schema by their names. So a change that gives them those names must come before
/// they are visited, and one that takes them away after.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    OuterFirst,
    InnerFirst,
}

fn change_described<'s>(
    root: &'s Value,
    schemas: Vec<&'s Value>,
    value: &mut Value,
    order: Order,
    change: &impl Fn(&mut Object, &[&Value]),
) {
    if !value.is_object() && !value.is_array() {
        return;
    }
    let schemas = expand(root, schemas);
    let visit = |inner: &mut Value, pick: &dyn Fn(&'s Value) -> &'s Value| {
        change_described(root, schemas.iter().copied().map(pick).collect(), inner, order, change);
    };
    match value {
        Value::Object(members) => {
            if order == Order::OuterFirst {
                change(members, &schemas);
            }
            for (name, member) in members.iter_mut() {
                visit(member, &|schema| schema["properties"].get(name).unwrap_or(&schema["additionalProperties"]));
            }
            if order == Order::InnerFirst {
                change(members, &schemas);
            }
        }
        Value::Array(list) => {
            for (position, item) in list.iter_mut().enumerate() {
                visit(item, &|schema| schema["prefixItems"].get(position).unwrap_or(&schema["items"]));
            }
        }
        _ => {}
    }
}
