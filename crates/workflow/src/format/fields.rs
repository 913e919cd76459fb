//! Every field of a workflow, a step and an agent, once. Checking, tidying and the tools' schemas all read these tables.

use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::limits::LIST_ENTRIES;

/// The step types that run.
#[rustfmt::skip]
pub const STEP_TYPES: &[&str] = &[
    "llm", "agent", "evaluator", "human", "if_else", "switch", "loop", "parallel", "merge", "workflow", "tool",
    "transform", "extract_json", "retrieve", "ingest", "print", "wait", "end",
];

/// Types of the format that can be saved and exported, but not run.
pub(super) const UNAVAILABLE_STEP_TYPES: &[&str] = &["browser"];

#[derive(Debug)]
pub struct Field {
    pub name: &'static str,
    pub shape: Shape,
    /// The step types that use it; none means all.
    pub types: &'static [&'static str],
    /// Empty for a field that is kept for the sake of files, and not advertised.
    pub help: &'static str,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shape {
    Text,
    Flag,
    Count,
    Amount,
    Texts,
    Branches,
    Routes,
    Form,
    Steps,
    Object,
    Any,
}

const fn field(name: &'static str, shape: Shape, types: &'static [&'static str], help: &'static str) -> Field {
    Field { name, shape, types, help }
}

const ALL: &[&str] = &[];
const MODEL_STEPS: &[&str] = &["llm", "evaluator", "agent", "tool"];

#[rustfmt::skip]
pub const WORKFLOW: &[Field] = &[
    field("name", Shape::Text, ALL, "Unique in the workspace."),
    field("description", Shape::Text, ALL, "What it does and when to use it."),
    field("steps", Shape::Steps, ALL, "The steps. Links decide their order, not this list."),
    field("entry_step_id", Shape::Text, ALL, "Where a run starts. Default: the first step."),
    field("state_schema", Shape::Object, ALL, "Inputs and typed keys: {\"amount\": {\"type\": \"float\", \"description\": \"In euros\", \"required\": true}}. Types: str int float bool list dict. Also default, enum."),
    field("offer_to_mcp", Shape::Flag, ALL, "Also serve it as a tool named run_<name>. Default false."),
    field("result_key", Shape::Text, ALL, "The state key that holds the response. Default: the last output_key written."),
    field("strict_state_types", Shape::Flag, ALL, "Fail, not warn, when a step's output misfits its declared type."),
    field("max_total_turns", Shape::Count, ALL, "Most top-level steps a run may take. Default 100."),
    field("timeout_minutes", Shape::Count, ALL, "Most working time; waiting for answers is not counted. Default 30."),
    field("max_run_usd", Shape::Amount, ALL, "Most that a run may spend on models."),
    field("max_total_cost_usd", Shape::Amount, ALL, ""),
    field("max_run_credits", Shape::Amount, ALL, ""),
    field("avatar", Shape::Any, ALL, ""),
    field("trigger", Shape::Any, ALL, ""),
    field("created_at", Shape::Any, ALL, ""),
    field("updated_at", Shape::Any, ALL, ""),
];

#[rustfmt::skip]
pub const STEP: &[Field] = &[
    field("id", Shape::Text, ALL, "Unique in the workflow."),
    field("type", Shape::Text, ALL, "llm: a model writes. agent: an agent works with its tools. evaluator: a model picks a route. human: ask a person. if_else, switch: route on the state. loop, parallel: run other steps. merge, extract_json: combine or parse input_keys. workflow: run another. tool: call one tool. transform: Python. retrieve, ingest: search or add to knowledge. print: fill in text. wait: sleep. end: finish the run."),
    field("name", Shape::Text, ALL, "Shown to people. Default: the id."),
    field("next_step_id", Shape::Text, ALL, "The step after this one. Without it the run ends here."),
    field("output_key", Shape::Text, ALL, "The state key that gets this step's result."),
    field("input_keys", Shape::Texts, ALL, "State keys shown to the model or person, or read by merge and extract_json."),
    field("max_iterations", Shape::Count, ALL, "How often it may run, the first time included; loop passes are not counted. Default 3."),
    field("on_exhausted_step_id", Shape::Text, ALL, "Where to go after that. Default: fail."),
    field("timeout_seconds", Shape::Count, ALL, "For a model call with its retries (default 300), or a tool call (30)."),
    field("retry", Shape::Object, &["llm", "agent", "evaluator", "tool", "transform"], "try again after a failure: {\"max_attempts\": 3, \"delay_seconds\": 5, \"backoff\": 2, \"max_delay_seconds\": 3600}. An agent's failed call is told to its model instead."),
    field("on_error_step_id", Shape::Text, ALL, "Where to go if this step, or one inside it, fails; state.last_error.message says why. Default: the run fails."),
    field("prompt_template", Shape::Text, &["llm", "agent", "tool", "workflow"], "the task, or the child's message. A template. Default: the run's message."),
    field("model", Shape::Text, MODEL_STEPS, "`caller` (you), or openai/NAME, anthropic/NAME, gemini/NAME, ollama/NAME. Default: the server's."),
    field("output_fields", Shape::Form, &["llm", "agent"], "makes the result an object with these fields."),
    field("evaluator_prompt", Shape::Text, &["evaluator"], "what to judge. A template. Its result is the label."),
    field("route_map", Shape::Routes, &["evaluator"], "label → step id, or null to finish."),
    field("route_descriptions", Shape::Routes, &["evaluator"], "label → when to pick it."),
    field("fallback_route", Shape::Text, &["evaluator"], "the label for an unusable reply. Default: fail."),
    field("human_prompt", Shape::Text, &["human"], "the question. A template."),
    field("human_fields", Shape::Form, &["human"], "the form; the result is an object. With none, text is stored as {\"response\": text}."),
    field("approval", Shape::Flag, &["human"], "a yes or no; the result is {\"approve\": bool, \"reason\": text, if given}. Yes goes to next_step_id."),
    field("editable_keys", Shape::Texts, &["human"], "which input_keys, if text, an approver may correct. Default: text that a model wrote."),
    field("other_approver", Shape::Flag, &["human"], "whoever started the run may not answer."),
    field("on_reject_step_id", Shape::Text, &["human", "workflow"], "where a refused approval goes. Default: the run ends; in a loop or branch, that pass ends."),
    field("deadline_seconds", Shape::Count, &["human"], "how long the question stays open. Default: for ever."),
    field("on_deadline_step_id", Shape::Text, &["human"], "where to go then. Default: an approval is refused, a form fails."),
    field("if_condition", Shape::Text, &["if_else"], "a Python expression, such as state.amount > 100 and state.tier == 'gold'."),
    field("if_true_step_id", Shape::Text, &["if_else"], "default next_step_id."),
    field("if_false_step_id", Shape::Text, &["if_else"], "default next_step_id."),
    field("switch_expression", Shape::Text, &["switch"], "a Python expression."),
    field("switch_cases", Shape::Routes, &["switch"], "its value as text → step id, or null to finish."),
    field("switch_default_step_id", Shape::Text, &["switch"], "for any other value. Default: fail."),
    field("loop_step_ids", Shape::Texts, &["loop"], "the body, in order; after a step that routes, only the chosen step and those it links to run. Afterwards each body step's output_key holds [{iteration (from 1), agent (the step), result}] for the passes that ran it."),
    field("loop_over", Shape::Text, &["loop"], "a Python expression giving a list; the item is state.loop_item, its position from 0 state.loop_index."),
    field("loop_while_condition", Shape::Text, &["loop"], "or repeat while this holds."),
    field("loop_count", Shape::Count, &["loop"], "or repeat this often. Default 3."),
    field("loop_break_condition", Shape::Text, &["loop"], "stop if this holds after a pass."),
    field("loop_max_iterations", Shape::Count, &["loop"], "most passes of a while or count loop. Default 50."),
    field("loop_item_key", Shape::Text, &["loop"], "another name for loop_item."),
    field("loop_index_key", Shape::Text, &["loop"], "another name for loop_index."),
    field("parallel_branches", Shape::Branches, &["parallel"], "lists of step ids that run side by side, then join at next_step_id."),
    field("merge_strategy", Shape::Text, &["merge"], "list (default), dict or concat."),
    field("workflow_id", Shape::Text, &["workflow"], "id or name of the child. It gets the message, this step's input_keys and its inputs. The result is the child's, in its own type."),
    field("inputs", Shape::Object, &["workflow"], "state for the child, written like tool_arguments."),
    field("forced_tool", Shape::Text, &["tool"], "the name of a tool (list_tools). The result is its reply, as JSON if it is JSON."),
    field("tool_arguments", Shape::Object, &["tool"], "its arguments; {} for none. Texts are templates, and one that is a single {{ state.key }} keeps that value's type. Left out, a model writes them and a person confirms."),
    field("tool_policy", Shape::Routes, &["tool"], "{\"NAME\": \"allow\"} lets a write that a model wrote go unasked."),
    field("transform_code", Shape::Text, &["transform"], "plain Python that reads `state` and assigns `result`. A subset: no packages, `del` or % formatting (f-strings work), and only the common parts of json, re, math and datetime."),
    field("print_content", Shape::Text, &["print"], "a template. With an output_key it can be the response."),
    field("wait_seconds", Shape::Count, &["wait"], "how long; days are fine."),
    field("wait_until", Shape::Text, &["wait"], "or until a time such as 2027-03-01T09:00+01:00. A template."),
    field("agent_id", Shape::Text, &["agent"], "its id or name (create_agent). The result is its final reply."),
    field("retrieve", Shape::Object, &["retrieve"], "{\"kb_ids\": [id or name], \"query\": a template, \"filters\": {}, \"top_k\": 8}. The result has `context`, labelled passages for a prompt, and `chunks`."),
    field("ingest", Shape::Object, &["ingest"], "{\"kb_id\", \"records_from\": the state key of a list of objects, \"id_field\": \"id\", \"text_field\": \"text\", \"metadata_fields\": []}."),
    field("allowed_tools", Shape::Texts, &["agent", "tool"], ""),
    field("include_full_history", Shape::Any, ALL, ""),
    field("finish_tools", Shape::Texts, &["agent"], ""),
    field("finish_fallback", Shape::Any, &["agent"], ""),
    field("pass_images", Shape::Any, ALL, ""),
    field("max_turns", Shape::Count, ALL, ""),
    field("recording_id", Shape::Text, &["browser"], ""),
    field("human_channel_id", Shape::Any, ALL, ""),
    field("human_timeout_seconds", Shape::Any, ALL, ""),
    field("position_x", Shape::Any, ALL, ""),
    field("position_y", Shape::Any, ALL, ""),
];

pub(super) const RETRIEVE: &[Field] = &[
    field("kb_ids", Shape::Texts, ALL, "a list of bases, by id or name."),
    field("query", Shape::Text, ALL, "what to look for. A template."),
    field("filters", Shape::Object, ALL, "which documents. Texts are templates."),
    field("top_k", Shape::Count, ALL, "how many passages."),
    field("rerank", Shape::Any, ALL, ""),
    field("snapshot", Shape::Text, ALL, ""),
];

pub(super) const INGEST: &[Field] = &[
    field("kb_id", Shape::Text, ALL, "a base's id or name."),
    field("records_from", Shape::Text, ALL, "the state key that holds a list of objects."),
    field("id_field", Shape::Text, ALL, "the field that names a record."),
    field("text_field", Shape::Text, ALL, "the field that holds its text."),
    field("metadata_fields", Shape::Texts, ALL, "the fields to filter by."),
];

#[rustfmt::skip]
pub const AGENT: &[Field] = &[
    field("name", Shape::Text, ALL, "Unique in the workspace."),
    field("description", Shape::Text, ALL, "What it is for. A delegate picks members by this."),
    field("system_prompt", Shape::Text, ALL, "Its instructions."),
    field("tools", Shape::Texts, ALL, "Names from list_tools, or [\"all\"]."),
    field("skills", Shape::Texts, ALL, "Names of skills that it may load."),
    field("knowledge", Shape::Texts, ALL, "Bases that it searches and cites, by id or name."),
    field("model", Shape::Text, ALL, "PROVIDER/NAME. Default: the server's."),
    field("memory", Shape::Flag, ALL, "In chats, recall and log for the user_id."),
    field("tool_policy", Shape::Routes, ALL, "A tool's name, destructive, additive, undeclared or open_world → allow, confirm or deny. Default: a person confirms each call that may write."),
    field("max_turns", Shape::Count, ALL, "Most model calls for one message. Default 30."),
    field("type", Shape::Text, ALL, "conversational (default); delegate: hands tasks to other agents; orchestrator: runs orchestration_id."),
    field("delegate_agent_ids", Shape::Texts, ALL, "A delegate's members, by id or name. Default: all."),
    field("team", Shape::Object, ALL, "For members to work side by side: {\"mode\": \"team\", \"at_once\": 3, \"task_budget\": 6, \"spend_limit_usd\": 1}."),
    field("orchestration_id", Shape::Text, ALL, "An orchestrator's workflow."),
    field("reasoning_effort", Shape::Text, ALL, "off, low, medium or high."),
    field("max_output_tokens", Shape::Count, ALL, "For one reply."),
    field("avatar", Shape::Any, ALL, ""),
    field("provider", Shape::Any, ALL, ""),
    field("repos", Shape::Any, ALL, ""),
    field("db_configs", Shape::Any, ALL, ""),
    field("browser", Shape::Any, ALL, ""),
    field("boards", Shape::Any, ALL, ""),
    field("planning", Shape::Any, ALL, ""),
    field("helper_model", Shape::Any, ALL, ""),
    field("turn_limit_mode", Shape::Any, ALL, ""),
    field("skip_default_tools", Shape::Any, ALL, ""),
    field("system", Shape::Flag, ALL, ""),
];

pub(super) fn find(table: &'static [Field], name: &str) -> Option<&'static Field> {
    table.iter().find(|field| field.name == name)
}

impl Field {
    pub fn applies_to(&self, step_type: &str) -> bool {
        self.types.is_empty() || self.types.contains(&step_type)
    }
}

impl Shape {
    pub(super) fn fits(self, value: &Value) -> bool {
        let each = |shape: Self| value.as_array().is_some_and(|items| items.iter().all(|item| shape.fits(item)));
        match self {
            Self::Text => value.is_string(),
            Self::Flag => value.is_boolean(),
            Self::Count => value.as_u64().is_some_and(|count| (1..=u64::from(u32::MAX)).contains(&count)),
            Self::Amount => value.as_f64().is_some_and(|amount| amount >= 0.0),
            Self::Texts => each(Self::Text),
            Self::Branches => each(Self::Texts),
            Self::Routes => value.as_object().is_some_and(|map| map.values().all(|to| to.is_string() || to.is_null())),
            Self::Form => each(Self::Object),
            Self::Steps => value.is_array(),
            Self::Object => value.is_object(),
            Self::Any => true,
        }
    }

    pub(super) fn is_too_long(self, value: &Value) -> bool {
        let entries = value.as_array().map(Vec::len).or_else(|| value.as_object().map(Object::len));
        matches!(self, Self::Routes | Self::Form | Self::Object) && entries > Some(LIST_ENTRIES)
    }

    pub(super) fn wanted(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::Flag => "true or false",
            Self::Count => "a whole number, at least 1",
            Self::Amount => "a number, at least 0",
            Self::Texts => "a list of texts",
            Self::Branches => "a list of lists of step ids, such as [[\"a\"], [\"b\", \"c\"]]",
            Self::Routes => "an object whose values are text or null",
            Self::Form => "a list of fields, such as [{\"name\": \"city\", \"type\": \"string\"}]",
            Self::Steps => "a list of steps",
            Self::Object | Self::Any => "an object",
        }
    }

    fn schema(self, detail: Detail) -> Value {
        match self {
            Self::Text | Self::Any => json!({"type": "string"}),
            Self::Flag => json!({"type": "boolean"}),
            Self::Count => json!({"type": "integer"}),
            Self::Amount => json!({"type": "number"}),
            Self::Texts => json!({"type": "array", "items": Self::Text.schema(detail)}),
            Self::Branches => json!({"type": "array", "items": Self::Texts.schema(detail)}),
            Self::Routes | Self::Object => json!({"type": "object", "properties": {}, "additionalProperties": true}),
            Self::Form | Self::Steps if detail == Detail::TypesOnly => {
                json!({"type": "array", "items": Self::Object.schema(detail)})
            }
            Self::Form => json!({"type": "array", "items": super::form::field_schema()}),
            Self::Steps => {
                json!({"type": "array", "items": {"type": "object", "properties": properties(STEP, detail)}})
            }
        }
    }
}

/// One tool explains the fields; the others repeat only their types, to keep the tool list short.
#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Explained,
    TypesOnly,
}

/// The `properties` of a JSON Schema for the advertised fields of `table`.
pub fn properties(table: &[Field], detail: Detail) -> Object {
    let advertised = table.iter().filter(|field| !field.help.is_empty());
    advertised
        .map(|field| {
            let mut schema = field.shape.schema(detail);
            if detail == Detail::Explained {
                let types: Vec<_> = field.types.iter().copied().filter(|name| STEP_TYPES.contains(name)).collect();
                let owners = if types.is_empty() { String::new() } else { types.join(", ") + ": " };
                schema["description"] = (owners + field.help).into();
            }
            (field.name.to_owned(), schema)
        })
        .collect()
}
