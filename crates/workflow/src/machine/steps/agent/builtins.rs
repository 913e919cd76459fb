//! The tools that the machine itself serves to an agent.

use serde_json::{Value, json};
use synapse_base::conversation::ToolSpec;
use synapse_base::json::{self, Object};
use synapse_base::limits::USUAL_PASSAGES;
use synapse_base::words::{list, quote};

use crate::format::agent::{Agent, Kind, Mode};
use crate::machine::burst::Burst;
use crate::machine::protocol::{Found, SearchCall};
use crate::machine::state::{CallPurpose, ThreadId};
use crate::machine::steps::knowledge::passage;

/// The name of the tool that an agent with knowledge has.
pub const SEARCH_TOOL: &str = "search_knowledge";

#[derive(Clone, Copy)]
pub(super) enum Builtin {
    LoadSkill,
    SearchKnowledge,
    /// Every agent may call it, but it is offered only once the conversation has a file.
    ReadFile,
    Delegate,
    Assign,
    Wait,
}

struct Parameter {
    name: &'static str,
    json_type: &'static str,
    help: &'static str,
    is_required: bool,
}

const fn required(name: &'static str, help: &'static str) -> Parameter {
    Parameter { name, json_type: "string", help, is_required: true }
}

const fn optional(name: &'static str, help: &'static str) -> Parameter {
    Parameter { is_required: false, ..required(name, help) }
}

const SKILL: Parameter = required("name", "The skill's name.");
const QUERY: Parameter = required("query", "A question, or some words.");
const FILTERS: Parameter =
    optional("filters", "Only if you were told of metadata: JSON such as {\"team\": \"legal\"}.");
const FILE: Parameter = required("file", "The file's id, which starts with file_.");
const OFFSET: Parameter =
    Parameter { json_type: "integer", ..optional("offset", "The `next_offset` of the last part.") };
const DELEGATE: Parameter = required("agent_id", "The member's name.");
const MEMBER: Parameter = required("member", "The member's name.");
const TASK: Parameter = required("task", "All that the member needs to know. It sees nothing else.");

impl Builtin {
    pub(super) fn all_of(agent: &Agent) -> Vec<Self> {
        let mut builtins = match agent.kind {
            Kind::Delegate { team, .. } if team.mode == Mode::Team => vec![Self::Assign, Self::Wait],
            Kind::Delegate { .. } => vec![Self::Delegate],
            Kind::Conversational | Kind::Orchestrator { .. } => Vec::new(),
        };
        if !agent.skills.is_empty() {
            builtins.push(Self::LoadSkill);
        }
        if !agent.knowledge.is_empty() {
            builtins.push(Self::SearchKnowledge);
        }
        builtins
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::LoadSkill => "load_skill",
            Self::SearchKnowledge => SEARCH_TOOL,
            Self::ReadFile => "read_stored_file",
            Self::Delegate => "delegate_to_agent",
            Self::Assign => "assign",
            Self::Wait => "wait",
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::LoadSkill => "Read one of your skills, before a job that it is for.",
            Self::SearchKnowledge => "Find passages in the team's documents, by words and meaning.",
            Self::ReadFile => "Read the text of a file that this conversation names, one part at a time.",
            Self::Delegate => "Have a member do a task, and get its result.",
            Self::Assign => "Give a member a task. It returns at once; members work side by side.",
            Self::Wait => "Wait until all assigned tasks are done, and get their results.",
        }
    }

    fn parameters(self) -> &'static [Parameter] {
        match self {
            Self::LoadSkill => &[SKILL],
            Self::SearchKnowledge => &[QUERY, FILTERS],
            Self::ReadFile => &[FILE, OFFSET],
            Self::Delegate => &[DELEGATE, TASK],
            Self::Assign => &[MEMBER, TASK],
            Self::Wait => &[],
        }
    }

    pub(super) fn spec(self) -> ToolSpec {
        let mut properties = Object::new();
        let mut required = Vec::new();
        for parameter in self.parameters() {
            properties
                .insert(parameter.name.into(), json!({"type": parameter.json_type, "description": parameter.help}));
            if parameter.is_required {
                required.push(parameter.name);
            }
        }
        let mut input_schema = Object::new();
        input_schema.insert("type".into(), "object".into());
        input_schema.insert("properties".into(), properties.into());
        input_schema.insert("required".into(), required.into());
        ToolSpec { name: self.name().into(), description: self.description().into(), input_schema }
    }
}

impl Burst<'_, '_> {
    /// An error is the model's mistake, which it is told about.
    pub(super) fn begin_builtin(&mut self, id: ThreadId, builtin: Builtin, arguments: &Object) -> Result<(), String> {
        let text = |parameter: Parameter| {
            let given = arguments.get(parameter.name).filter(|value| !value.is_null()).map(json::plain);
            let given = given.filter(|text| !text.trim().is_empty());
            given.ok_or_else(|| format!("`{}` is missing, so nothing was done.", parameter.name))
        };
        match builtin {
            Builtin::LoadSkill => self.load_skill(id, &text(SKILL)?)?,
            Builtin::SearchKnowledge => self.begin_agent_search(id, text(QUERY)?, arguments.get(FILTERS.name)),
            Builtin::ReadFile => self.begin_agent_read(id, &text(FILE)?, arguments.get(OFFSET.name))?,
            Builtin::Delegate => self.delegate(id, &text(DELEGATE)?, text(TASK)?)?,
            Builtin::Assign => self.assign(id, &text(MEMBER)?, text(TASK)?)?,
            Builtin::Wait => self.await_reports(id),
        }
        Ok(())
    }

    fn load_skill(&mut self, id: ThreadId, name: &str) -> Result<(), String> {
        let own = &self.member(self.run.parent_of(id)).agent.skills;
        let Some(skill) = self.context.resources.skills.get(name).filter(|skill| own.contains(&skill.name)) else {
            return Err(format!("You have no skill {}. Yours are {}.", quote(name), list(own)));
        };
        self.run.slots.check_room(skill.body.len())?;
        // A skill is the workspace's own instructions, so it is not marked as untrusted.
        self.answer_with_trusted_text(id, skill.body.clone(), Ok(skill.body.as_str().into()));
        Ok(())
    }

    fn begin_agent_search(&mut self, id: ThreadId, query: String, filters: Option<&Value>) {
        let search = SearchCall {
            bases: self.member(self.run.parent_of(id)).agent.knowledge.clone(),
            query,
            filters: filters.cloned().unwrap_or_default(),
            most: USUAL_PASSAGES,
            rerank: false,
        };
        self.search(id, CallPurpose::AgentSearch, search);
    }

    pub(crate) fn resume_agent_search(&mut self, id: ThreadId, found: Result<Found, String>) {
        let passages = found.and_then(|found| self.passages_for_agent(found));
        self.end_agent_tool_call(id, passages);
    }

    fn passages_for_agent(&mut self, mut found: Found) -> Result<Value, String> {
        self.run.label_hits(&mut found.hits)?;
        let mut result = json!({"passages": found.hits.iter().map(passage).collect::<Value>()});
        if let Some(warning) = found.warning {
            result["warning"] = warning.into();
        }
        Ok(result)
    }
}
