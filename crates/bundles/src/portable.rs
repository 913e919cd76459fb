//! How a portable bundle spells workflows, agents and tools.
//!
//! Nothing in it depends on the install or on the order in which fields were set, so equal things are written alike.

use serde_json::Value;
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_definitions::naming::Places;
use synapse_store::{Db, WorkspaceId};
use synapse_workflow::format::document;
use synapse_workflow::format::fields::{self, Field};

/// An entry may say under this key which file it was read from. Messages then call it by that.
pub(crate) const FILE: &str = "_file";

/// These come last, in this order. The other fields follow the format's tables.
const LAST_FIELDS: [&str; 5] = ["system_prompt", "steps", "input_keys", "output_key", "next_step_id"];

pub(crate) fn is_empty(value: &Value) -> bool {
    value.is_null() || *value == "" || value.as_object().is_some_and(Object::is_empty)
}

pub(crate) async fn workflow(db: &Db, workspace: &WorkspaceId, mut stored: Object) -> Result<Object> {
    Places::in_workflow(&mut stored).write_names(db, workspace).await?;
    stored.retain(|name, _| name != "created_at" && name != "updated_at");
    Ok(workflow_in_order(stored))
}

pub(crate) async fn agent(db: &Db, workspace: &WorkspaceId, mut stored: Object) -> Result<Object> {
    Places::in_agent(&mut stored).write_names(db, workspace).await?;
    Ok(agent_in_order(stored))
}

pub(crate) fn workflow_in_order(mut workflow: Object) -> Object {
    for step in document::steps_mut(&mut workflow) {
        *step = in_order(std::mem::take(step), fields::STEP);
    }
    in_order(workflow, fields::WORKFLOW)
}

pub(crate) fn agent_in_order(agent: Object) -> Object {
    in_order(agent, fields::AGENT)
}

fn in_order(document: Object, table: &[Field]) -> Object {
    let mut members = Vec::from_iter(document);
    members.sort_by_cached_key(|(name, _)| {
        (LAST_FIELDS.iter().position(|last| last == name), table.iter().position(|field| field.name == name))
    });
    Object::from_iter(members)
}

/// Takes a tool as a plain bundle has it, and gives it the fields that create_http_tool and create_python_tool take.
pub(crate) fn tool(plain: Value) -> Value {
    let mut portable = Object::new();
    for (name, value) in plain.as_object().into_iter().flatten() {
        match name.as_str() {
            "tool_type" => {}
            "description" | "headers" | "inputSchema" | "body" if is_empty(value) => {}
            "inputSchema" => _ = portable.insert("input_schema".into(), value.clone()),
            "body" => {
                let as_object = json::parse::<Object>(json::text(value));
                portable.insert(name.clone(), as_object.map_or_else(|_| value.clone(), Value::Object));
            }
            _ => _ = portable.insert(name.clone(), value.clone()),
        }
    }
    portable.into()
}

/// Undoes [`tool`]. As with create_http_tool, a request with no `method` is a GET.
pub(crate) fn plain_tool(portable: &Value) -> Value {
    let mut plain = portable.clone();
    plain["inputSchema"] = portable["input_schema"].clone();
    plain["tool_type"] = if portable["code"].is_null() { "http" } else { "python" }.into();
    if is_empty(&portable["method"]) {
        plain["method"] = "GET".into();
    }
    plain
}
