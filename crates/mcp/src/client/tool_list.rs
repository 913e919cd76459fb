//! The list of tools, in pages that a client accepts.

use serde_json::{Value, json};
use synapse_base::Result;
use synapse_base::json::{self, Object};
use synapse_base::limits::TOOL_LIST_CHARS;
use synapse_operations::catalog::offered::BEFORE_ALL_NAMES;
use synapse_operations::pipeline::Signature;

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
        Self { tools: signatures.into_iter().map(with_brief_result).collect(), next_cursor: None }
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
                let tool = with_brief_result(operations.offered_signature(context, workflow).await?);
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

/// The list has no room to spell out every result, as the plain API's listing does.
fn with_brief_result(mut signature: Signature) -> Signature {
    let mut schema = Object::new();
    schema.insert("type".into(), "object".into());
    schema.insert("properties".into(), main_fields_of(&signature.name));
    signature.output_schema = Some(schema.into());
    signature
}

/// The fields that clients build on, for the few tools whose results they do. None is required and `error` is among
/// them, because a refusal must match the schema too.
fn main_fields_of(tool: &str) -> Value {
    let text = || json!({"type": "string"});
    let object = || json!({"type": "object", "properties": {}});
    let objects = || json!({"type": "array", "items": object()});
    let run = || {
        json!({
            "run_id": text(),
            "status": text(),
            "response": text(),
            "error": object(),
            "next": text(),
            "queue_position": {"type": "integer"},
            "human_input_required": object(),
            "questions": objects(),
        })
    };
    match tool {
        "run_orchestration" => run(),
        "get_run" => {
            let mut fields = run();
            fields["steps"] = objects();
            fields["next_cursor"] = text();
            fields["state"] = object();
            fields
        }
        "chat_with_agent" => json!({
            "status": text(),
            "response": text(),
            "session_id": text(),
            "run_id": text(),
            "citations": objects(),
            "next": text(),
            "pending_call": object(),
            "error": object(),
        }),
        "log_exchange" | "recall_context" | "list_recent_memories" | "check_memory_status" => json!({
            "result": text(),
            "ingestion_id": text(),
            "status": text(),
            "memories": {"type": "array", "items": {}},
            "error": object(),
        }),
        _ => json!({}),
    }
}

#[cfg(test)]
mod tests {
    use synapse_operations::{catalog, signatures};

    use super::*;

    #[test]
    fn each_field_of_a_brief_result_is_in_the_whole_result_with_the_same_type() {
        for entry in signatures(&catalog::all(&synapse_wire_synap::OPERATIONS)) {
            let tool = &entry.signature.name;
            let whole = &entry.signature.output_schema.as_ref().unwrap()["properties"];
            for (name, brief) in main_fields_of(tool).as_object().unwrap() {
                assert!(name == "error" || whole[name]["type"] == brief["type"], "{name} of {tool}");
            }
        }
    }
}
