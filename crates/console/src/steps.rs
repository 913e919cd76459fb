//! Reads the steps of a workflow's document. A document is kept as its user wrote it, so it has no type.

use serde_json::Value;
use synapse_base::json::{self, Object};

pub(crate) fn of(workflow: &Object) -> impl Iterator<Item = &Object> {
    workflow.get("steps").into_iter().flat_map(json::items).filter_map(Value::as_object)
}

pub(crate) fn find<'d>(workflow: &'d Object, wanted: &str) -> Option<&'d Object> {
    of(workflow).find(|step| id(step) == wanted)
}

pub(crate) fn id(step: &Object) -> &str {
    step.get("id").map_or("", json::text)
}

/// A step that has no name goes by its id.
pub(crate) fn name(step: &Object) -> &str {
    step.get("name").and_then(Value::as_str).unwrap_or(id(step))
}

pub(crate) fn type_name(step: &Object) -> &str {
    step.get("type").map_or("", json::text)
}
