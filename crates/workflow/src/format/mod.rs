//! The workflow format: a JSON document, checked and compiled into a [`Program`].
//!
//! The document is what is stored and exported, so nothing that a user wrote is lost to our types.

pub mod agent;
mod approvals;
mod arguments;
pub(crate) mod carried;
pub mod document;
pub mod fields;
mod findings;
mod flow;
pub mod form;
mod graph;
mod guards;
mod knowledge;
pub mod outline;
pub(crate) mod policy;
mod reader;
mod shown;
pub mod state_schema;
mod step;
pub(crate) mod timing;
mod warnings;

use std::collections::HashMap;

use indexmap::IndexMap;
use synapse_base::json::{self, Object};
use synapse_base::limits::{MIB, WORKFLOW_BYTES, WORKFLOW_STEPS};
use synapse_base::money::{Credits, Usd};
use synapse_base::words::{name_fault, quote, suggest};

pub use arguments::Arguments;
pub use findings::Findings;
pub use knowledge::{Ingest, Retrieve};
use reader::Reader;
use state_schema::StateSchema;
pub use step::{Action, AgentStep, Branch, Evaluator, Human, Loop, MergeStrategy, Repeat, Step};
pub use timing::Wait;

#[derive(Debug, Clone)]
pub struct Program {
    pub name: String,
    pub description: String,
    pub offer_to_mcp: bool,
    pub state_schema: StateSchema,
    pub(crate) steps: IndexMap<String, Step>,
    pub(crate) entry: String,
    pub(crate) result_key: Option<String>,
    pub(crate) strict_state_types: bool,
    pub(crate) max_total_turns: u32,
    pub(crate) timeout_minutes: u32,
    pub max_usd: Option<Usd>,
    pub max_credits: Option<Credits>,
    /// Its one step is a turn of a chat.
    pub(crate) is_chat: bool,
    /// The loops and parallels that list each step.
    listed_in: HashMap<String, Vec<String>>,
    flow: flow::Flow,
    /// An error route can lead back over a write, so a run keeps a list of those that it has sent.
    pub(crate) may_rewind: bool,
}

impl Program {
    /// Reads as much of `document` as it can and reports everything that is wrong with it.
    /// Only a plan whose findings hold no fault and no blocker may be run.
    pub fn compile(document: &Object) -> (Self, Findings) {
        let mut findings = Findings::default();
        let mut reader = Reader::new("The workflow".into(), document, fields::WORKFLOW, &mut findings);
        reader.refuse_unknown_fields("a workflow", |_| true);
        let name = reader.text("name").unwrap_or_default();
        if let Some(fault) = name_fault(name) {
            reader.fault(format!("`name` {fault}."));
        }
        let mut listed = reader.list("steps");
        if listed.len() > WORKFLOW_STEPS {
            let count = listed.len();
            reader
                .fault(format!("it has {count} steps; the limit is {WORKFLOW_STEPS}. Move some to a child workflow."));
            listed = &[];
        } else if json::byte_size(document) > WORKFLOW_BYTES {
            reader.fault(format!("it is past the limit of {} MiB. Pass large texts as inputs.", WORKFLOW_BYTES / MIB));
            listed = &[];
        }
        if reader.number("max_run_credits").is_some() {
            reader.warn("`max_run_credits` counts only in a workspace with a plan. Elsewhere, use `max_run_usd`.");
        }
        let mut plan = Self {
            name: name.to_owned(),
            description: reader.text("description").unwrap_or_default().to_owned(),
            offer_to_mcp: reader.flag("offer_to_mcp"),
            steps: IndexMap::new(),
            entry: reader.text("entry_step_id").unwrap_or_default().to_owned(),
            result_key: reader.owned("result_key"),
            strict_state_types: reader.flag("strict_state_types"),
            max_total_turns: reader.count("max_total_turns").unwrap_or(100),
            timeout_minutes: reader.count("timeout_minutes").unwrap_or(30),
            max_usd: ["max_run_usd", "max_total_cost_usd"]
                .into_iter()
                .filter_map(|f| reader.number(f))
                .map(Usd::from_f64)
                .min(),
            max_credits: reader.number("max_run_credits").map(Credits::from_f64),
            is_chat: false,
            listed_in: HashMap::new(),
            flow: flow::Flow::default(),
            may_rewind: false,
            state_schema: StateSchema::read(reader.object("state_schema"), &mut findings),
        };
        for (position, step) in listed.iter().enumerate() {
            let Some(step) = Step::read(step, position, &mut findings) else { continue };
            if let Some(twin) = plan.steps.insert(step.id.clone(), step) {
                findings.fault(format!("Step {}: two steps have this id. Give each its own.", quote(&twin.id)));
            }
        }
        graph::link_and_check(&mut plan, &mut findings);
        (plan, findings)
    }

    /// The workflow that a turn of a chat is a run of.
    pub fn for_chat(agent_id: &str, name: &str) -> Self {
        let step = serde_json::json!({"id": "chat", "name": name, "type": "agent", "agent_id": agent_id, "output_key": "response"});
        let fields = [("name", name.into()), ("entry_step_id", "chat".into()), ("steps", vec![step].into())];
        let document = fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        Self { is_chat: true, ..Self::compile(&document).0 }
    }

    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.steps.values()
    }

    /// The ids of the workflows that this one's steps run.
    pub fn children(&self) -> impl Iterator<Item = &str> {
        self.steps().filter_map(|step| match &step.action {
            Action::Workflow { workflow_id, .. } => Some(workflow_id.as_str()),
            _ => None,
        })
    }

    /// The ids of the agents that its steps name.
    pub fn agents(&self) -> impl Iterator<Item = &str> {
        self.steps().filter_map(Step::agent)
    }

    /// The knowledge bases that its steps search or add to.
    pub fn bases(&self) -> impl Iterator<Item = &str> {
        self.steps().flat_map(Step::bases).map(String::as_str)
    }

    /// The names of the tools that its tool steps call.
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.steps().filter_map(Step::tool)
    }

    /// Refuses an input that nothing reads and that looks like a declared one, whose default would silently stand in.
    pub(crate) fn check_spelling(&self, inputs: &Object) -> Result<(), String> {
        let is_read = |key: &String| self.steps().any(|step| step.reads.any_key || step.reads.keys.contains(key));
        let left_out = || self.inputs().map(|(key, _)| key).filter(|key| !inputs.contains_key(*key));
        for key in inputs.keys().filter(|key| self.state_schema.get(key).is_none()).take(20).filter(|key| !is_read(key))
        {
            let hint = suggest(key, left_out());
            if !hint.is_empty() {
                return Err(format!("The workflow has no input {}.{hint} Nothing was started.", quote(key)));
            }
        }
        Ok(())
    }

    /// The required inputs that a workflow step with these `input_keys` would not pass to this plan.
    pub fn inputs_missing_from(&self, step: &Step) -> Vec<&str> {
        let needed = self.state_schema.entries().filter(|(_, entry)| entry.required && entry.default.is_none());
        let mut given = if let Action::Workflow { inputs, .. } = &step.action { inputs.names() } else { Vec::new() };
        given.extend(step.input_keys.iter().map(String::as_str));
        needed.map(|(key, _)| key).filter(|key| !given.contains(key)).collect()
    }

    /// The keys that a caller is meant to supply: those that are described and that no step writes.
    pub fn inputs(&self) -> impl Iterator<Item = (&str, &state_schema::Entry)> {
        self.state_schema.entries().filter(|(key, entry)| {
            (!entry.description.is_empty() || entry.required)
                && !["message", "wait_seconds", "idempotency_key"].contains(key)
                && self.steps().all(|step| step.output_key.as_deref() != Some(key))
        })
    }
}

/// Whether every model API takes `name` as the name of a tool's argument.
pub fn is_argument_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
}
