//! One step, typed.

use std::collections::BTreeSet;
use std::time::Duration;

use indexmap::IndexMap;
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::NAME_CHARS;
use synapse_base::words::{list, name_fault, quote, suggest};

use super::Findings;
use super::arguments::Arguments;
use super::carried::PassKeys;
use super::fields::{self, STEP_TYPES, UNAVAILABLE_STEP_TYPES};
use super::form::{Field, Kind};
use super::knowledge::{Ingest, Retrieve};
use super::policy::Policy;
use super::reader::{Reader, texts};
use super::timing::{Retry, Wait};
use crate::Reads;
use crate::condition::Condition;
use crate::template::Template;

const DEFAULT_TIMEOUT_SECONDS: u32 = 300;
const TOOL_TIMEOUT_SECONDS: u32 = 30;

#[derive(Debug, Clone)]
pub struct Step {
    pub id: String,
    pub name: String,
    pub type_name: &'static str,
    pub action: Action,
    pub(crate) input_keys: Vec<String>,
    pub(crate) output_key: Option<String>,
    pub(crate) next: Option<String>,
    pub(crate) on_reject: Option<String>,
    pub(crate) on_exhausted: Option<String>,
    pub(crate) on_error: Option<String>,
    pub(crate) on_deadline: Option<String>,
    pub(crate) retry: Option<Retry>,
    pub(crate) max_iterations: u32,
    pub(crate) timeout_seconds: u32,
    pub(crate) reads: Reads,
    /// A tool step's own.
    pub(crate) policy: Policy,
    /// It has no `output_key`, but an approval shows its result.
    pub(crate) is_keyless_draft: bool,
    pub(crate) sees_keyless_draft: bool,
    /// `None` is the workspace's default.
    pub model: Option<String>,
}

#[derive(Debug, Clone)]
pub enum Action {
    Llm {
        prompt: Option<Template>,
        output_fields: Vec<Field>,
    },
    Agent(Box<AgentStep>),
    Evaluator(Evaluator),
    Human(Human),
    IfElse {
        condition: Option<Condition>,
        if_true: Option<String>,
        if_false: Option<String>,
    },
    Switch {
        expression: Option<Condition>,
        cases: IndexMap<String, Option<String>>,
        default: Option<String>,
    },
    Loop(Box<Loop>),
    Parallel(Vec<Branch>),
    Merge(MergeStrategy),
    Workflow {
        workflow_id: String,
        message: Option<Template>,
        inputs: Arguments,
    },
    Tool {
        name: String,
        arguments: Arguments,
    },
    Transform {
        code: String,
    },
    Retrieve(Box<Retrieve>),
    Ingest(Box<Ingest>),
    ExtractJson,
    Print(Template),
    Wait(Wait),
    End,
    /// A type that this server does not know or cannot run.
    Unavailable,
}

/// An agent step, or a tool step whose arguments a model writes.
#[derive(Debug, Clone, Default)]
pub struct AgentStep {
    /// `None` for a tool step, whose tool is the one allowed and the one to finish with.
    pub(crate) agent: Option<String>,
    pub(crate) prompt: Option<Template>,
    pub(crate) output_fields: Vec<Field>,
    /// Empty allows all of the agent's.
    pub(crate) allowed_tools: Vec<String>,
    pub(crate) finish_tools: Vec<String>,
    pub(crate) finish_fallback: Option<Value>,
    pub(crate) max_turns: Option<u32>,
}

#[derive(Debug, Clone)]
pub struct Evaluator {
    pub(crate) prompt: Option<Template>,
    pub(crate) routes: IndexMap<String, Option<String>>,
    pub(crate) descriptions: IndexMap<String, Option<String>>,
    pub(crate) fallback: Option<String>,
}

#[derive(Debug, Clone, Default)]
pub struct Human {
    pub(crate) prompt: Option<Template>,
    pub(crate) fields: Vec<Field>,
    pub(crate) approval: bool,
    pub(crate) deadline: Option<Duration>,
    /// With none, the drafts: texts that a model wrote.
    pub(crate) editable_keys: Vec<String>,
    pub(crate) other_approver: bool,
}

#[derive(Debug, Clone)]
pub struct Loop {
    pub(crate) body: Vec<String>,
    pub(crate) repeat: Repeat,
    pub(crate) break_if: Option<Condition>,
    pub(crate) max_passes: u32,
    pub(crate) item_key: String,
    pub(crate) index_key: String,
    /// The keys that the body's own steps write; each ends up as a list.
    pub(crate) collected_keys: BTreeSet<String>,
    pub(crate) pass_keys: PassKeys,
    pub(crate) cursor_writers: BTreeSet<String>,
}

#[derive(Debug, Clone)]
pub enum Repeat {
    Over(Condition),
    While(Condition),
    Count(u32),
}

#[derive(Debug, Clone, Default)]
pub struct Branch {
    pub(crate) steps: Vec<String>,
    /// The branches whose keys this one names.
    pub(crate) after: Vec<usize>,
    /// It may read any key, so it also lets the others go first where it can.
    pub(crate) reads_any_key: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum MergeStrategy {
    List,
    Dict,
    Concat,
}

impl Step {
    /// `None` if it is too broken to have an id.
    pub(super) fn read(step: &Value, position: usize, findings: &mut Findings) -> Option<Self> {
        let Some(object) = step.as_object() else {
            findings.fault(format!("Step {}: it must be an object, but is {}.", position + 1, json::kind(step)));
            return None;
        };
        let id = step["id"].as_str().unwrap_or_default();
        let id_fault = name_fault(id);
        let place = format!("Step {}", if id_fault.is_none() { quote(id) } else { (position + 1).to_string() });
        let mut reader = Reader::new(place, object, fields::STEP, findings);
        if let Some(fault) = &id_fault {
            reader.fault(format!("`id` {fault}."));
        }
        if reader.text("name").is_some_and(|name| name.chars().count() > NAME_CHARS) {
            reader.fault(format!("`name` must be at most {NAME_CHARS} characters long."));
        }
        let type_name = read_type(&mut reader, object);
        let action = read_action(&mut reader, type_name);
        let input_keys = reader.texts("input_keys");
        reader.reads.keys.extend(input_keys.iter().cloned());
        let can_be_refused = matches!(&action, Action::Human(Human { approval: true, .. }) | Action::Workflow { .. });
        let usual_timeout =
            if matches!(action, Action::Tool { .. }) { TOOL_TIMEOUT_SECONDS } else { DEFAULT_TIMEOUT_SECONDS };
        let step = Self {
            id: id.to_owned(),
            name: reader.text("name").unwrap_or(id).to_owned(),
            type_name,
            input_keys,
            output_key: reader.key("output_key"),
            next: reader.owned("next_step_id").filter(|_| type_name != "end"),
            on_reject: reader.owned("on_reject_step_id").filter(|_| can_be_refused),
            on_exhausted: reader.owned("on_exhausted_step_id"),
            on_error: reader.owned("on_error_step_id"),
            on_deadline: reader.owned("on_deadline_step_id").filter(|_| type_name == "human"),
            retry: Retry::read(&mut reader).filter(|_| reader.applies("retry", type_name)),
            max_iterations: reader.count("max_iterations").unwrap_or(3),
            timeout_seconds: reader.count("timeout_seconds").unwrap_or(usual_timeout),
            model: reader.owned("model").filter(|model| !model.eq_ignore_ascii_case("default")),
            policy: read_policy(&mut reader, type_name),
            is_keyless_draft: false,
            sees_keyless_draft: false,
            reads: reader.reads,
            action,
        };
        id_fault.is_none().then_some(step)
    }

    pub fn is_approval(&self) -> bool {
        matches!(self.action, Action::Human(Human { approval: true, .. }))
    }

    pub fn agent(&self) -> Option<&str> {
        match &self.action {
            Action::Agent(step) => step.agent.as_deref(),
            _ => None,
        }
    }

    /// The tool of a tool step.
    pub fn tool(&self) -> Option<&str> {
        match &self.action {
            Action::Tool { name, .. } => Some(name),
            Action::Agent(step) if step.agent.is_none() => step.finish_tools.first().map(String::as_str),
            _ => None,
        }
    }

    pub fn child_workflow(&self) -> Option<&str> {
        let Action::Workflow { workflow_id, .. } = &self.action else { return None };
        Some(workflow_id)
    }

    /// The names of a tool step's arguments, if the workflow gives them and no model writes them.
    pub fn given_arguments(&self) -> Option<Vec<&str>> {
        let Action::Tool { arguments, .. } = &self.action else { return None };
        Some(arguments.names())
    }

    /// The Python of a transform step.
    pub fn code(&self) -> Option<&str> {
        let Action::Transform { code } = &self.action else { return None };
        Some(code)
    }

    pub fn bases(&self) -> &[String] {
        match &self.action {
            Action::Retrieve(retrieve) => &retrieve.bases,
            Action::Ingest(ingest) => std::slice::from_ref(&ingest.base),
            _ => &[],
        }
    }

    /// Whether it calls its own model or the default. An agent may have another.
    pub fn uses_model(&self) -> bool {
        match &self.action {
            Action::Agent(step) => step.agent.is_none(),
            Action::Evaluator(evaluator) => !evaluator.routes.is_empty(),
            action => matches!(action, Action::Llm { .. }),
        }
    }

    /// A child workflow keeps its own time limit unless its step sets another than the default.
    pub(crate) fn own_timeout_seconds(&self) -> Option<u32> {
        Some(self.timeout_seconds).filter(|seconds| *seconds != DEFAULT_TIMEOUT_SECONDS)
    }

    /// The steps that this one chooses among.
    pub(crate) fn choices(&self) -> Vec<&String> {
        let mut choices: Vec<_> = match &self.action {
            Action::IfElse { if_true, if_false, .. } => if_true.iter().chain(if_false).collect(),
            Action::Switch { cases, default, .. } => cases.values().flatten().chain(default).collect(),
            Action::Evaluator(evaluator) => evaluator.routes.values().flatten().collect(),
            _ => Vec::new(),
        };
        choices.extend(&self.on_reject);
        choices
    }

    /// Every step that can come straight after this one if all goes well.
    pub(crate) fn links(&self) -> impl Iterator<Item = &String> {
        self.choices().into_iter().chain(&self.next).chain(&self.on_exhausted)
    }

    /// Where it goes if it fails, or nobody answers it.
    pub(crate) fn detours(&self) -> impl Iterator<Item = &String> {
        self.on_error.iter().chain(&self.on_deadline)
    }

    /// Every step that it names.
    pub(crate) fn named_steps(&self) -> impl Iterator<Item = &String> {
        self.links().chain(self.detours()).chain(self.lanes().into_iter().flatten())
    }

    /// Whether a link to `id` leads out of this loop or parallel: back to it, or on to what follows it.
    pub(crate) fn is_left_by(&self, id: &str) -> bool {
        self.id == id || self.next.as_deref() == Some(id)
    }

    /// The lists of steps that a loop or parallel runs.
    pub(crate) fn lanes(&self) -> Vec<&[String]> {
        match &self.action {
            Action::Loop(looping) => vec![&looping.body],
            Action::Parallel(branches) => branches.iter().map(|branch| branch.steps.as_slice()).collect(),
            _ => Vec::new(),
        }
    }
}

fn read_type(reader: &mut Reader<'_, '_>, object: &Object) -> &'static str {
    let typed = reader.text("type").unwrap_or_default();
    let Some(&type_name) = STEP_TYPES.iter().chain(UNAVAILABLE_STEP_TYPES).find(|name| **name == typed) else {
        let problem =
            if typed.is_empty() { "`type` is missing".into() } else { format!("{} is not a type", quote(typed)) };
        let hint = suggest(typed, STEP_TYPES.iter().copied());
        reader.fault(format!("{problem}.{hint} The types are {}.", list(STEP_TYPES)));
        reader.refuse_unknown_fields("a step", |field| field.types.is_empty());
        return "unknown";
    };
    reader.refuse_unknown_fields(&format!("a step of type {type_name}"), |field| field.applies_to(type_name));
    for (name, value) in object {
        // Editors write these defaults on every step.
        let is_filler =
            [("merge_strategy", Value::from("list")), ("loop_count", 3.into()), ("loop_max_iterations", 50.into())]
                .contains(&(name, value.clone()))
                || matches!(value.as_str(), Some("default" | "loop_item" | "loop_index"))
                || *value == false;
        match fields::find(fields::STEP, name) {
            Some(field) if field.applies_to(type_name) || is_filler => {}
            // Ignoring this one would let a run pass where its author wanted it stopped.
            Some(_) if name == "approval" => reader.fault("only a step of type human can ask for `approval`."),
            Some(_) if name == "tool_policy" => {
                reader.fault("only a tool step has a `tool_policy`. For an agent, set it with update_agent.")
            }
            Some(field) => {
                reader.warn(format!("`{name}` does nothing here; it is for {} steps.", field.types.join(", ")))
            }
            None => {}
        }
    }
    type_name
}

fn read_action(reader: &mut Reader<'_, '_>, type_name: &str) -> Action {
    if matches!(type_name, "merge" | "extract_json") {
        reader.require("input_keys");
    }
    if matches!(type_name, "llm" | "agent" | "print" | "merge" | "extract_json" | "transform" | "retrieve")
        && !reader.has("output_key")
    {
        reader.warn("it has no `output_key`, so no later step reads its result, and it cannot be the run's response.");
    }
    match type_name {
        "llm" => Action::Llm {
            prompt: reader.template("prompt_template"),
            output_fields: read_form(reader, "output_fields", true),
        },
        "agent" => Action::Agent(read_agent_step(reader).into()),
        "evaluator" => Action::Evaluator(read_evaluator(reader)),
        "human" => Action::Human(read_human(reader)),
        "if_else" => {
            if !reader.has("if_condition") {
                reader.warn("it has no `if_condition`, so it is always false.");
            }
            let (if_true, if_false) = (reader.owned("if_true_step_id"), reader.owned("if_false_step_id"));
            Action::IfElse { condition: reader.condition("if_condition"), if_true, if_false }
        }
        "switch" => {
            reader.require("switch_expression");
            let (cases, default) = (reader.routes("switch_cases"), reader.owned("switch_default_step_id"));
            Action::Switch { expression: reader.condition("switch_expression"), cases, default }
        }
        "loop" => Action::Loop(read_loop(reader).into()),
        "parallel" => {
            let lanes =
                reader.list("parallel_branches").iter().filter_map(Value::as_array).filter(|ids| !ids.is_empty());
            let branches: Vec<_> = lanes.map(|ids| Branch { steps: texts(ids), ..Branch::default() }).collect();
            if branches.is_empty() {
                reader.block("it has nothing to run. List step ids in `parallel_branches`.");
            }
            Action::Parallel(branches)
        }
        "merge" => Action::Merge(match reader.text("merge_strategy").unwrap_or("list") {
            "list" => MergeStrategy::List,
            "dict" => MergeStrategy::Dict,
            "concat" => MergeStrategy::Concat,
            other => {
                reader.fault(format!("`merge_strategy` must be list, dict or concat, not {}.", quote(other)));
                MergeStrategy::List
            }
        }),
        "workflow" => {
            reader.require("workflow_id");
            let workflow_id = reader.owned("workflow_id").unwrap_or_default();
            Action::Workflow {
                workflow_id,
                message: reader.template("prompt_template"),
                inputs: Arguments::read(reader, "inputs"),
            }
        }
        "tool" => read_tool_step(reader),
        "transform" => {
            reader.require("transform_code");
            let code = reader.owned("transform_code").unwrap_or_default();
            reader.reads.add(&Reads::in_python(&code));
            if reader.has("output_key") && !code.is_empty() && !code.contains("result") && !code.contains("return") {
                reader.warn("its code never assigns `result`, so nothing is written.");
            }
            Action::Transform { code }
        }
        "retrieve" => Action::Retrieve(Retrieve::read(reader).into()),
        "ingest" => Action::Ingest(Ingest::read(reader).into()),
        "extract_json" => Action::ExtractJson,
        "print" => {
            reader.require("print_content");
            Action::Print(reader.template("print_content").unwrap_or_default())
        }
        "wait" => Action::Wait(Wait::read(reader)),
        "end" => Action::End,
        _ => {
            reader.block(format!("this server cannot run {type_name} steps. Replace the step or remove it."));
            Action::Unavailable
        }
    }
}

fn read_agent_step(reader: &mut Reader<'_, '_>) -> AgentStep {
    reader.require("agent_id");
    AgentStep {
        agent: Some(reader.owned("agent_id").unwrap_or_default()),
        prompt: reader.template("prompt_template"),
        output_fields: read_form(reader, "output_fields", true),
        allowed_tools: reader.texts("allowed_tools"),
        finish_tools: reader.texts("finish_tools"),
        finish_fallback: reader.value("finish_fallback").cloned(),
        max_turns: reader.count("max_turns"),
    }
}

fn read_tool_step(reader: &mut Reader<'_, '_>) -> Action {
    reader.require("forced_tool");
    let name = reader.owned("forced_tool").unwrap_or_default();
    if reader.has("tool_arguments") {
        return Action::Tool { name, arguments: Arguments::read(reader, "tool_arguments") };
    }
    let (prompt, max_turns) = (reader.template("prompt_template"), reader.count("max_turns"));
    let (allowed_tools, finish_tools) = (vec![name.clone()], vec![name]);
    Action::Agent(AgentStep { prompt, max_turns, allowed_tools, finish_tools, ..AgentStep::default() }.into())
}

fn read_policy(reader: &mut Reader<'_, '_>, type_name: &str) -> Policy {
    if type_name != "tool" {
        return Policy::default();
    }
    let tool = Vec::from_iter(reader.owned("forced_tool"));
    let policy = Policy::read(reader, &tool, false);
    if policy.denies_something() {
        reader.fault("a tool step's `tool_policy` takes allow or confirm. To deny the call, remove the step.");
    }
    policy
}

fn read_form(reader: &mut Reader<'_, '_>, name: &str, required_by_default: bool) -> Vec<Field> {
    let mut fields: Vec<Field> = Vec::new();
    for field in reader.list(name) {
        match Field::read(field, required_by_default) {
            Ok(field) if fields.iter().any(|other| other.name == field.name) => {
                reader.fault(format!("`{name}` has two fields named {}.", quote(&field.name)));
            }
            Ok(field) => fields.push(field),
            Err(problem) => reader.fault(format!("in `{name}`, {problem}.")),
        }
    }
    fields
}

fn read_evaluator(reader: &mut Reader<'_, '_>) -> Evaluator {
    let routes = reader.routes("route_map");
    let fallback = reader.owned("fallback_route");
    if routes.is_empty() {
        reader.warn("it has no `route_map`, so it decides nothing and follows `next_step_id`.");
    }
    if fallback.as_ref().is_some_and(|label| !routes.contains_key(label)) {
        reader.fault(format!("`fallback_route` must be a label of `route_map`: {}.", list(routes.keys())));
    }
    let descriptions = reader.routes("route_descriptions");
    Evaluator { prompt: reader.template("evaluator_prompt"), routes, descriptions, fallback }
}

fn read_human(reader: &mut Reader<'_, '_>) -> Human {
    let approval = reader.flag("approval");
    let mut fields = read_form(reader, "human_fields", false);
    if approval {
        fields.retain(|field| field.name != "approve");
        fields.insert(0, Field::new("approve", Kind::Boolean, true));
        if fields.iter().all(|field| field.name != "reason") {
            fields.push(Field::new("reason", Kind::String, false));
        }
    } else if reader.has("on_reject_step_id") {
        reader.fault("`on_reject_step_id` needs `approval: true`; without it no answer is a refusal.");
    }
    if reader.has("on_deadline_step_id") && !reader.has("deadline_seconds") {
        reader.fault("`on_deadline_step_id` needs `deadline_seconds`.");
    }
    for link in ["on_deadline_step_id", "on_error_step_id"] {
        if approval && reader.has(link) && reader.text(link) == reader.text("next_step_id") {
            reader.fault(format!("`{link}` leads where a yes does, and only a person approves. Give it another step."));
        }
    }
    if !reader.has("human_prompt") {
        reader.warn("it has no `human_prompt`, so the person sees only the step's name.");
    }
    let editable_keys = reader.texts("editable_keys");
    if editable_keys.iter().any(|key| !approval || !reader.texts("input_keys").contains(key)) {
        reader.fault("`editable_keys` needs `approval: true`, and each of them in `input_keys`.");
    }
    Human {
        prompt: reader.template("human_prompt"),
        fields,
        approval,
        deadline: reader.seconds("deadline_seconds"),
        editable_keys,
        other_approver: reader.flag("other_approver"),
    }
}

fn read_loop(reader: &mut Reader<'_, '_>) -> Loop {
    let body = reader.texts("loop_step_ids");
    if body.is_empty() {
        reader.block("it has nothing to run. List step ids in `loop_step_ids`.");
    }
    let max_passes = reader.count("loop_max_iterations").unwrap_or(50);
    let repeat = match (reader.condition("loop_over"), reader.condition("loop_while_condition")) {
        (Some(list), _) => Repeat::Over(list),
        (None, Some(condition)) => Repeat::While(condition),
        (None, None) => Repeat::Count(reader.count("loop_count").unwrap_or(3)),
    };
    if matches!(repeat, Repeat::Count(count) if count > max_passes) {
        reader.block(format!("`loop_count` is past `loop_max_iterations` ({max_passes}). Raise that, or count less."));
    }
    Loop {
        body,
        repeat,
        break_if: reader.condition("loop_break_condition"),
        max_passes,
        item_key: reader.key("loop_item_key").unwrap_or_else(|| "loop_item".into()),
        index_key: reader.key("loop_index_key").unwrap_or_else(|| "loop_index".into()),
        collected_keys: BTreeSet::new(),
        pass_keys: PassKeys::new(),
        cursor_writers: BTreeSet::new(),
    }
}
