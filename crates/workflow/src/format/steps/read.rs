//! Reads the fields that all steps share, and hands the rest to the step's family.

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::NAME_CHARS;
use synapse_base::words::{list, name_fault, quote, suggest};

use super::{
    Action, AgentStep, Attachments, Child, DEFAULT_TIMEOUT_SECONDS, Evaluator, Human, IfElse, Ingest, Llm, Loop,
    MergeStrategy, Print, ReadFile, Retrieve, Step, Switch, Transform, parallel, tool, wait,
};
use crate::format::fields::{self, STEP_TYPES};
use crate::format::findings::Findings;
use crate::format::policy::Policy;
use crate::format::reader::Reader;
use crate::format::retry::Retry;
use crate::format::step_type::StepType;

const DEFAULT_MAX_ITERATIONS: u32 = 3;

/// These say how a step is shown, how hard it is tried and which steps it runs, but not what it does.
#[rustfmt::skip]
const NOT_IN_THE_DIGEST: &[&str] = &[
    "name", "position_x", "position_y", "retry", "timeout_seconds", "max_iterations", "concurrency", "on_item_error",
    "loop_max_iterations", "loop_step_ids",
];
/// The values of these objects are links.
const CHOICES: [&str; 2] = ["switch_cases", "route_map"];

impl Step {
    /// Returns `None` if the step has no usable id.
    pub(in crate::format) fn read(written: &Value, position: usize, findings: &mut Findings) -> Option<Self> {
        let number = position + 1;
        let Some(object) = written.as_object() else {
            findings.fault(format!("Step {number}: it must be an object, but is {}.", json::kind(written)));
            return None;
        };
        let id = written["id"].as_str().unwrap_or_default();
        let id_fault = name_fault(id);
        let place = if id_fault.is_none() { format!("Step {}", quote(id)) } else { format!("Step {number}") };
        let mut reader = Reader::new(place, object, fields::STEP, findings);
        if let Some(fault) = &id_fault {
            reader.fault(format!("`id` {fault}."));
        }
        if reader.text("name").is_some_and(|name| name.chars().count() > NAME_CHARS) {
            reader.fault(format!("`name` must be at most {NAME_CHARS} characters long."));
        }
        let step_type = read_type(&mut reader, object);
        let step = read_fields(reader, id, step_type, digest_of(object));
        id_fault.is_none().then_some(step)
    }
}

fn digest_of(step: &Object) -> String {
    let mut settings = step.clone();
    settings.retain(|name, _| !NOT_IN_THE_DIGEST.contains(&name.as_str()) && !name.ends_with("_step_id"));
    for name in CHOICES {
        if let Some(Value::Object(choices)) = settings.get_mut(name) {
            choices.values_mut().for_each(|target| *target = Value::Null);
        }
    }
    json::fingerprint(settings.into())
}

fn read_action(reader: &mut Reader<'_, '_>, step_type: StepType) -> Action {
    match step_type {
        StepType::Llm => Action::Llm(Llm::read(reader)),
        StepType::Agent => Action::Agent(AgentStep::read(reader).into()),
        StepType::Evaluator => Action::Evaluator(Evaluator::read(reader)),
        StepType::Human => Action::Human(Human::read(reader)),
        StepType::IfElse => Action::IfElse(IfElse::read(reader)),
        StepType::Switch => Action::Switch(Switch::read(reader)),
        StepType::Loop => Action::Loop(Loop::read(reader).into()),
        StepType::Parallel => Action::Parallel(parallel::read_branches(reader)),
        StepType::Merge => Action::Merge(MergeStrategy::read(reader)),
        StepType::Workflow => Action::Workflow(Child::read(reader)),
        StepType::Tool => tool::read_action(reader),
        StepType::Transform => Action::Transform(Transform::read(reader)),
        StepType::ExtractJson => Action::ExtractJson,
        StepType::Retrieve => Action::Retrieve(Retrieve::read(reader).into()),
        StepType::Ingest => Action::Ingest(Ingest::read(reader).into()),
        StepType::Read => Action::Read(ReadFile::read(reader)),
        StepType::Print => Action::Print(Print::read(reader)),
        StepType::Wait => wait::read_action(reader),
        StepType::End => Action::End,
        StepType::Browser | StepType::Unknown => {
            reader.block(format!("this server cannot run {} steps. Replace the step or remove it.", step_type.name()));
            Action::Unavailable
        }
    }
}

fn read_fields(mut reader: Reader<'_, '_>, id: &str, step_type: StepType, digest: String) -> Step {
    let rules = step_type.rules();
    if rules.needs_input_keys {
        reader.require("input_keys");
    }
    if rules.needs_output_key && !reader.has("output_key") {
        reader.warn("it has no `output_key`, so no later step reads its result, and it cannot be the run's response.");
    }
    let action = read_action(&mut reader, step_type);
    let output_key = reader.key("output_key");
    let retry = Retry::read(&mut reader);
    let input_keys = reader.texts("input_keys");
    reader.reads.keys.extend(input_keys.iter().cloned());
    let applies = |name| fields::find(fields::STEP, name).is_some_and(|field| field.is_for(step_type));
    let policy = if applies("tool_policy") { tool::read_policy(&mut reader) } else { Policy::default() };
    let attachments = if applies("attachments") { Attachments::read(&mut reader) } else { Attachments::default() };
    let is_plain_form = matches!(&action, Action::Human(human) if !human.approval);
    let can_be_refused = applies("on_reject_step_id") && !is_plain_form;
    let can_have_a_deadline = matches!(action, Action::Human(_) | Action::WaitForEvent(_));
    let default_timeout =
        if let Action::Tool(_) = action { tool::DEFAULT_TIMEOUT_SECONDS } else { DEFAULT_TIMEOUT_SECONDS };
    Step {
        id: id.to_owned(),
        name: reader.text("name").unwrap_or(id).to_owned(),
        step_type,
        action,
        model: reader.model(),
        input_keys,
        attachments,
        output_key,
        next: if rules.has_next_step { reader.string("next_step_id") } else { None },
        on_reject: if can_be_refused { reader.string("on_reject_step_id") } else { None },
        on_exhausted: reader.string("on_exhausted_step_id"),
        on_error: reader.string("on_error_step_id"),
        on_deadline: if can_have_a_deadline { reader.string("on_deadline_step_id") } else { None },
        retry: if applies("retry") { retry } else { None },
        max_iterations: reader.count("max_iterations").unwrap_or(DEFAULT_MAX_ITERATIONS),
        timeout_seconds: reader.count("timeout_seconds").unwrap_or(default_timeout),
        reads: reader.reads,
        policy,
        is_keyless_draft: false,
        sees_keyless_draft: false,
        digest,
    }
}

/// Reads the type, and reports the fields that a step of that type does not have.
fn read_type(reader: &mut Reader<'_, '_>, object: &Object) -> StepType {
    let written = reader.text("type").unwrap_or_default();
    let step_type = StepType::named(written);
    if step_type == StepType::Unknown {
        let problem =
            if written.is_empty() { "`type` is missing".into() } else { format!("{} is not a type", quote(written)) };
        let hint = suggest(written, STEP_TYPES.iter().copied());
        reader.fault(format!("{problem}.{hint} The types are {}.", list(STEP_TYPES.iter())));
        reader.refuse_unknown_fields("a step", |field| field.types.is_empty());
    } else {
        reader.refuse_unknown_fields(&format!("a step of type {}", step_type.name()), |field| field.is_for(step_type));
        report_fields_of_other_types(reader, object, step_type);
    }
    step_type
}

fn report_fields_of_other_types(reader: &mut Reader<'_, '_>, object: &Object, step_type: StepType) {
    for (name, value) in object {
        let Some(field) = fields::find(fields::STEP, name) else { continue };
        if field.is_for(step_type) || is_editor_default(name, value) {
            continue;
        }
        match name.as_str() {
            // Ignoring these two would let a run pass where its author wanted it stopped.
            "approval" => reader.fault("only a step of type human can ask for `approval`."),
            "tool_policy" => {
                reader.fault("only a tool step has a `tool_policy`. An agent's is set on the agent itself.");
            }
            _ => {
                let types: Vec<_> = field.types.iter().map(|owner| owner.name()).collect();
                reader.warn(format!("`{name}` does nothing here; it is for {} steps.", types.join(", ")));
            }
        }
    }
}

/// Editors write these values on every step, whatever its type.
fn is_editor_default(name: &str, value: &Value) -> bool {
    let is_default_of_field = match name {
        "merge_strategy" => *value == "list",
        "loop_count" => *value == 3,
        "loop_max_iterations" => *value == 50,
        _ => false,
    };
    is_default_of_field || *value == false || matches!(value.as_str(), Some("default" | "loop_item" | "loop_index"))
}
