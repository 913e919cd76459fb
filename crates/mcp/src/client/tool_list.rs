//! The list of tools, in pages that a client accepts.

use synapse_base::Result;
use synapse_base::json;
use synapse_base::limits::TOOL_LIST_CHARS;
use synapse_operations::catalog::offered::BEFORE_ALL_NAMES;
use synapse_operations::pipeline::Signature;

use super::brief::in_brief;
use super::request::McpClient;

/// Room for what the protocol adds to each tool.
const TOOL_ENVELOPE_CHARS: usize = 50;
const WORKFLOWS_A_PAGE: usize = 200;

pub struct ToolPage {
    pub tools: Vec<Signature>,
    pub next_cursor: Option<String>,
}

impl ToolPage {
    /// Makes a page that has no page after it.
    pub fn of(signatures: Vec<Signature>) -> Self {
        Self { tools: signatures.into_iter().map(in_brief).collect(), next_cursor: None }
    }
}

impl McpClient<'_> {
    /// The first page has the catalog's operations. The offered workflows follow, on as many pages as they need.
    pub async fn list_tools(&self, cursor: Option<&str>) -> Result<ToolPage> {
        let Self { operations, context, .. } = self;
        let mut page = match cursor {
            None => ToolPage::of(operations.available_operations(context)),
            Some(_) => ToolPage::of(Vec::new()),
        };
        let workflows = operations.offered_workflows(context, cursor, WORKFLOWS_A_PAGE as u32 + 1).await?;
        let mut chars: usize = page.tools.iter().map(chars_of).sum();
        let mut last_name = cursor.unwrap_or(BEFORE_ALL_NAMES);
        for (position, workflow) in workflows.iter().enumerate() {
            if position == WORKFLOWS_A_PAGE {
                page.next_cursor = Some(last_name.into());
                break;
            }
            if context.caller.is_granted(&workflow.id) {
                let tool = in_brief(operations.offered_signature(context, workflow).await?);
                chars += chars_of(&tool);
                if chars > TOOL_LIST_CHARS && !page.tools.is_empty() {
                    page.next_cursor = Some(last_name.into());
                    break;
                }
                page.tools.push(tool);
            }
            last_name = &workflow.tool_name;
        }
        Ok(page)
    }
}

/// An upper bound on what a tool takes in the list, also for clients that print JSON with spaces.
fn chars_of(tool: &Signature) -> usize {
    let text = json::to_text(tool);
    text.len() + text.matches("\":").count() + text.matches(",\"").count() + TOOL_ENVELOPE_CHARS
}
