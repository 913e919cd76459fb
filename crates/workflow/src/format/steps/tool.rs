//! The `tool` step.

use super::{Action, AgentStep};
use crate::format::arguments::Arguments;
use crate::format::policy::{KnownTools, Policy};
use crate::format::reader::Reader;

pub(super) const DEFAULT_TIMEOUT_SECONDS: u32 = 30;

#[derive(Debug, Clone)]
pub struct ToolStep {
    pub(crate) name: String,
    pub(crate) arguments: Arguments,
}

/// Without `tool_arguments` a model writes them, so the step runs as an agent loop that has one tool.
pub(super) fn read_action(reader: &mut Reader<'_, '_>) -> Action {
    let name = reader.required_string("forced_tool");
    if reader.has("tool_arguments") {
        return Action::Tool(ToolStep { name, arguments: Arguments::read(reader, "tool_arguments") });
    }
    Action::Agent(Box::new(AgentStep {
        prompt: reader.template("prompt_template"),
        max_model_calls: reader.count("max_turns"),
        allowed_tools: vec![name.clone()],
        finish_tools: vec![name],
        ..AgentStep::default()
    }))
}

pub(super) fn read_policy(reader: &mut Reader<'_, '_>) -> Policy {
    let tool = reader.string("forced_tool");
    let policy = Policy::read(reader, KnownTools::Only(tool.as_slice()));
    if policy.denies_something() {
        reader.fault("a tool step's `tool_policy` takes allow or confirm. To deny the call, remove the step.");
    }
    policy
}
