//! Turns a table of fields into JSON Schema, for the tools that take a workflow or an agent.

use serde_json::{Value, json};
use synapse_base::json::Object;

use super::field::{Field, Shape};
use super::step::STEP;
use crate::format::form;

/// One tool explains the fields. The others repeat only their types, which keeps the tool list short.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Explained,
    TypesOnly,
}

/// The `properties` of a JSON Schema for the advertised fields of `table`.
pub fn properties(table: &[Field], detail: Detail) -> Object {
    let mut properties = Object::new();
    for field in table.iter().filter(|field| field.is_advertised()) {
        let mut schema = schema_of(field.shape, detail);
        if detail == Detail::Explained {
            schema["description"] = description_of(field).into();
        }
        properties.insert(field.name.to_owned(), schema);
    }
    properties
}

fn description_of(field: &Field) -> String {
    if field.types.is_empty() {
        return field.help.to_owned();
    }
    let types: Vec<_> = field.types.iter().map(|step_type| step_type.name()).collect();
    format!("{}: {}", types.join(", "), field.help)
}

fn schema_of(shape: Shape, detail: Detail) -> Value {
    let list_of = |items: Value| json!({"type": "array", "items": items});
    match shape {
        Shape::Text | Shape::Any => json!({"type": "string"}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Count => json!({"type": "integer"}),
        Shape::Amount => json!({"type": "number"}),
        Shape::Texts => list_of(schema_of(Shape::Text, detail)),
        Shape::Branches => list_of(schema_of(Shape::Texts, detail)),
        Shape::Routes | Shape::Object => json!({"type": "object", "properties": {}, "additionalProperties": true}),
        Shape::Form | Shape::Steps if detail == Detail::TypesOnly => list_of(schema_of(Shape::Object, detail)),
        Shape::Form => list_of(form::field_schema()),
        Shape::Steps => list_of(json!({"type": "object", "properties": properties(STEP, detail)})),
    }
}
