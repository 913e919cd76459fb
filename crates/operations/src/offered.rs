//! Workflows served as tools of their own.

use std::sync::Arc;

use serde_json::{Value, json};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_base::words::shorten;
use synapse_engine::workflows::Workflow;
use synapse_workflow::Program;
use synapse_workflow::format::state_schema::Entry;

use crate::catalog::runs::start_and_wait;
use crate::operation::{Call, to_json};
use crate::{Effect, Signature, arguments, schema};

pub(crate) const ROLE: Role = Role::Runner;

const DESCRIPTION_CHARS: usize = 800;
const INPUT_DESCRIPTION_CHARS: usize = 300;
/// Past this the inputs are listed by name and type only, so that one workflow cannot fill the list.
const INPUTS_BYTES: usize = 8_000;

pub(crate) fn signature(workflow: &Workflow, plan: &Program) -> Signature {
    let inputs = |describe: fn(&Entry) -> Object| -> Object {
        plan.inputs().map(|(key, entry)| (key.to_owned(), describe(entry).into())).collect()
    };
    let mut properties = inputs(described_input);
    if json::byte_size(&properties) > INPUTS_BYTES {
        properties = inputs(|entry| schema::flatten(&json!({"type": type_of(entry)}), 0));
    }
    properties.shift_insert(0, "message".into(), json!({"type": "string", "description": "The request, in words."}));
    properties.insert("wait_seconds".into(), json!({"type": "number"}));
    properties.insert("idempotency_key".into(), json!({"type": "string"}));
    let mut input_schema =
        Object::from_iter([("type".into(), "object".into()), ("properties".into(), properties.into())]);
    let required: Vec<_> =
        plan.inputs().filter(|(_, entry)| entry.required && entry.default.is_none()).map(|(key, _)| key).collect();
    if !required.is_empty() {
        input_schema.insert("required".into(), required.into());
    }
    let own_words = shorten(plan.description.trim(), DESCRIPTION_CHARS);
    let description =
        format!("{own_words} (Runs the workflow \"{}\"; the result is as from run_orchestration.)", plan.name);
    Signature {
        name: workflow.tool_name.clone(),
        description: description.trim_start().into(),
        effect: Effect::Writes,
        input_schema: input_schema.into(),
        output_schema: None,
    }
}

fn type_of(entry: &Entry) -> Option<&'static str> {
    entry.kind.map(|kind| kind.json_name())
}

fn described_input(entry: &Entry) -> Object {
    let mut written = entry.written.clone();
    let default = entry.default.as_ref().map(|default| format!(" Default: {}.", shorten(&default.to_string(), 100)));
    written["description"] =
        (shorten(&entry.description, INPUT_DESCRIPTION_CHARS) + &default.unwrap_or_default()).into();
    written["type"] = type_of(entry).into();
    schema::flatten(&written, 4)
}

pub(crate) async fn run(call: Call, workflow: Workflow, given: Object) -> Result<Value> {
    let plan = call.engine.plan(call.workspace(), &workflow.id, workflow.version).await?;
    let mut signature = signature(&workflow, &plan);
    // An input without a type is advertised as text, but taken as it comes.
    for (key, _) in plan.inputs().filter(|(_, entry)| entry.kind.is_none()) {
        Arc::make_mut(&mut signature.input_schema)["properties"][key] = json!({});
    }
    let mut inputs = arguments::tidy(&signature, arguments::Others::NONE, given)?;
    let options =
        ["message", "wait_seconds", "idempotency_key"].into_iter().filter_map(|name| inputs.shift_remove_entry(name));
    let options = arguments::read(options.collect())?;
    to_json(start_and_wait(&call, &workflow, inputs, options).await?)
}
