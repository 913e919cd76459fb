//! What only MCP clients need: a tool list that fits a model's context, forms, and tasks.
//!
//! With a form, a run's question reaches the person without passing through the client's model. Nothing here knows
//! MCP's own messages, and nothing else in this crate imports this module.

mod answers;
mod calls;
mod client;
mod forms;
mod results;
mod tasks;
mod tool_list;

pub use calls::{FormRound, ToolOutcome};
pub use client::{Capabilities, McpClient};
pub use forms::{Form, FormResponses, Forms};
pub use results::result_text;
pub use tasks::{McpTask, McpTaskState};
pub use tool_list::ToolPage;
