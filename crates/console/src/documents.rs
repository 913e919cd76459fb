//! Reads the steps of a workflow's document. A document is kept as its user wrote it, so it has no type.

use serde_json::Value;
use synapse_base::json::{self, Object};

pub(crate) fn steps(workflow: &Object) -> impl Iterator<Item = &Object> {
    workflow.get("steps").into_iter().flat_map(json::items).filter_map(Value::as_object)
}

pub(crate) fn find_step<'d>(workflow: &'d Object, id: &str) -> Option<&'d Object> {
    steps(workflow).find(|step| step_id(step) == id)
}

pub(crate) fn step_id(step: &Object) -> &str {
    step.get("id").map_or("", json::text)
}

/// A step that has no name goes by its id.
pub(crate) fn step_name(step: &Object) -> &str {
    step.get("name").and_then(Value::as_str).unwrap_or(step_id(step))
}

pub(crate) fn step_type_name(step: &Object) -> &str {
    step.get("type").map_or("", json::text)
}
