//! The result of a call whose run has moved since the tool returned.

use serde_json::Value;
use synapse_base::Result;
use synapse_engine::runs::RunView;
use synapse_operations::catalog::chats::{ANSWER_TOOL_APPROVAL, CHAT_WITH_AGENT, ChatOrRun};
use synapse_operations::catalog::runs::RunResult;
use synapse_operations::pipeline::to_json;

/// What `tool` would return for the run as it is now.
pub(super) fn current_result(tool: &str, run: RunView) -> Result<Value> {
    if tool == CHAT_WITH_AGENT.name || tool == ANSWER_TOOL_APPROVAL.name {
        to_json(&ChatOrRun::from(run))
    } else {
        to_json(&RunResult::from(run))
    }
}
