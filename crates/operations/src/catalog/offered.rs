//! Workflows that are offered as tools of their own. They are listed after the catalog's operations.

use serde_json::json;
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_base::words::shorten;
use synapse_definitions::workflows::Workflow;
use synapse_workflow::Program;
use synapse_workflow::format::state_schema::Entry;

use super::runs::{RunResult, RunWorkflow, start_and_wait};
use crate::pipeline::{Effect, ExtraArguments, OperationContext, Signature, arguments, schema};

/// The lowest role that may call one.
pub(crate) const ROLE: Role = Role::Runner;
/// The name of every such tool starts with `run_`, so this sorts before them all.
pub const BEFORE_ALL_NAMES: &str = "run";

/// The arguments that such a tool takes beside the workflow's inputs.
const OPTIONS: [&str; 3] = ["message", "wait_seconds", "idempotency_key"];
const DESCRIPTION_CHARS: usize = 800;
const INPUT_DESCRIPTION_CHARS: usize = 300;
const DEFAULT_VALUE_CHARS: usize = 100;
const INPUT_DEPTH: usize = 4;
/// Past this size the inputs are listed by name and type only, so that one workflow cannot fill the tool list.
const INPUTS_BYTES: usize = 8_000;

pub(crate) fn signature(workflow: &Workflow, program: &Program) -> Signature {
    let own_words = shorten(program.description.trim(), DESCRIPTION_CHARS);
    let description =
        format!("{own_words} (Runs the workflow \"{}\"; the result is as from run_orchestration.)", program.name);
    Signature {
        name: workflow.tool_name.clone(),
        description: description.trim_start().into(),
        effect: Effect::Writes,
        input_schema: input_schema(program).into(),
        output_schema: None,
    }
}

fn input_schema(program: &Program) -> Object {
    let mut properties = describe_inputs(program, described_input);
    if json::byte_size(&properties) > INPUTS_BYTES {
        properties = describe_inputs(program, |entry| schema::simplify(&json!({"type": type_of(entry)}), 0));
    }
    properties.shift_insert(0, "message".into(), json!({"type": "string", "description": "The request, in words."}));
    properties.insert("wait_seconds".into(), json!({"type": "number"}));
    properties.insert("idempotency_key".into(), json!({"type": "string"}));

    let mut schema = Object::new();
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), properties.into());
    let required: Vec<_> =
        program.inputs().filter(|(_, entry)| entry.required && entry.default.is_none()).map(|(key, _)| key).collect();
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema
}

fn describe_inputs(program: &Program, describe: fn(&Entry) -> Object) -> Object {
    program.inputs().map(|(key, entry)| (key.to_owned(), describe(entry).into())).collect()
}

fn described_input(entry: &Entry) -> Object {
    let mut description = shorten(&entry.description, INPUT_DESCRIPTION_CHARS);
    if let Some(default) = &entry.default {
        description += &format!(" Default: {}.", shorten(&default.to_string(), DEFAULT_VALUE_CHARS));
    }
    let mut written = entry.written.clone();
    written["description"] = description.into();
    written["type"] = type_of(entry).into();
    schema::simplify(&written, INPUT_DEPTH)
}

fn type_of(entry: &Entry) -> Option<&'static str> {
    entry.kind.map(|kind| kind.json_name())
}

pub(crate) async fn run(context: &OperationContext, workflow: &Workflow, given: Object) -> Result<RunResult> {
    let program = context.definitions().program(context.workspace_id(), &workflow.id, workflow.version).await?;
    let mut schema = input_schema(&program);
    for (key, entry) in program.inputs() {
        // An input without a type is advertised as text, but is accepted as it comes.
        if entry.kind.is_none() {
            schema["properties"][key] = json!({});
        }
    }
    let mut inputs = arguments::tidy(&workflow.tool_name, &schema, ExtraArguments::NONE, given)?;
    let mut options: Object = OPTIONS.into_iter().filter_map(|name| inputs.shift_remove_entry(name)).collect();
    options.insert("orchestration_id".into(), workflow.id.as_str().into());
    start_and_wait(context, workflow, RunWorkflow { inputs, ..arguments::read(options)? }).await
}
