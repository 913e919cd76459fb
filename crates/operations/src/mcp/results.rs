//! Results as an MCP client gets them.

use serde_json::Value;
use synapse_base::Result;
use synapse_engine::runs::RunView;

use crate::catalog;
use crate::catalog::chats::{ANSWER_TOOL_APPROVAL, CHAT_WITH_AGENT, ChatOrRun};
use crate::catalog::runs::RunResult;
use crate::pipeline::cutting::cut_to_fit;
use crate::pipeline::{Transport, to_json};

/// Returns a tool's result as the text that a model reads. If `result` is too large, it is cut first.
pub fn result_text(tool: &str, result: &mut Value) -> String {
    // The memory tools answer in prose.
    if let Some(prose) = result["result"].as_str()
        && catalog::definition_of(tool).is_some_and(|definition| definition.is_served_over(Transport::MemoryMcp))
    {
        return prose.into();
    }
    cut_to_fit(tool, result)
}

/// What `tool` would return for the run as it is now.
pub(super) fn current_result(tool: &str, run: RunView) -> Result<Value> {
    if tool == CHAT_WITH_AGENT.name || tool == ANSWER_TOOL_APPROVAL.name {
        to_json(&ChatOrRun::from(run))
    } else {
        to_json(&RunResult::from(run))
    }
}
