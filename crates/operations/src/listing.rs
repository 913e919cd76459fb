//! The catalog as clients and readers are shown it.

use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::limits::TOOL_LIST_CHARS;
use synapse_engine::workflows;

use crate::operation::Operation;
use crate::{Operations, RequestContext, Signature, Transport, catalog, offered};

/// Room in a page of tools for what the protocol adds to each.
const TOOL_ENVELOPE_CHARS: usize = 50;
const OFFERED_A_PAGE: u32 = 200;

/// An operation as the reference shows it.
pub struct Entry<'o> {
    pub signature: &'o Signature,
    pub role: Role,
    pub is_mcp_tool: bool,
}

/// Every operation, whichever doors it is at, with its least role and whether the `memory` role has it too.
pub fn signatures() -> Vec<(Signature, Role, bool)> {
    catalog::all().into_iter().map(|operation| (operation.signature, operation.role, operation.is_memory)).collect()
}

pub struct ToolPage {
    pub tools: Vec<Signature>,
    pub next_cursor: Option<String>,
}

impl Operations {
    /// All that the API has, for anyone to read.
    pub fn reference(&self) -> impl Iterator<Item = Entry<'_>> {
        self.at(Transport::Api).map(|operation| Entry {
            signature: &operation.signature,
            role: operation.role,
            is_mcp_tool: operation.is_at(Transport::Mcp),
        })
    }

    /// What the visitor may call: the catalog, then the offered workflows, in pages that a client takes.
    pub async fn list(
        &self,
        RequestContext { caller, door, pins }: &RequestContext,
        cursor: Option<&str>,
    ) -> Result<ToolPage> {
        let allowed = self.at(*door).filter(|operation| cursor.is_none() && operation.is_for(caller));
        let is_mcp = *door == Transport::Mcp;
        let listed = |operation: &Operation| {
            operation.signature.under(pins).with_any_result(is_mcp && !operation.shows_its_result)
        };
        let mut tools: Vec<_> = allowed.map(listed).collect();
        if caller.role < offered::ROLE || *door == Transport::MemoryMcp {
            return Ok(ToolPage { tools, next_cursor: None });
        }
        let size = |tool: &Signature| tool.chars() + TOOL_ENVELOPE_CHARS;
        let mut chars: usize = tools.iter().map(size).sum();
        let mut last = cursor.unwrap_or("run").to_owned();
        let offered =
            workflows::offered_after(&self.engine.store, &caller.workspace.id, &last, OFFERED_A_PAGE + 1).await?;
        for (position, workflow) in offered.iter().enumerate() {
            if position == OFFERED_A_PAGE as usize {
                return Ok(ToolPage { tools, next_cursor: Some(last) });
            }
            if caller.is_granted(&workflow.id) {
                let plan = self.engine.plan(&caller.workspace.id, &workflow.id, workflow.version).await?;
                let tool = offered::signature(workflow, &plan).with_any_result(is_mcp);
                chars += size(&tool);
                if chars > TOOL_LIST_CHARS && !tools.is_empty() {
                    return Ok(ToolPage { tools, next_cursor: Some(last) });
                }
                tools.push(tool);
            }
            last.clone_from(&workflow.tool_name);
        }
        Ok(ToolPage { tools, next_cursor: None })
    }
}
