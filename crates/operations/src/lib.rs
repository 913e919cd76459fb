//! The catalog of operations, and the one pipeline that runs them.
//!
//! An operation is defined once, in [`catalog`]: its name, description, argument and result types, least role and
//! effect. Every door lists and calls operations through [`Operations`], and decides nothing itself.

mod arguments;
mod catalog;
mod confirm;
mod offered;
mod operation;
mod paging;
mod schema;
pub mod size;

use std::sync::Arc;

use serde_json::Value;
use synapse_accounts::{Caller, keys};
use synapse_base::json::Object;
use synapse_base::limits::TOOL_LIST_CHARS;
use synapse_base::words::{quote, suggest};
use synapse_base::{Code, Error, Result, refuse};
use synapse_engine::{Engine, workflows};

pub use catalog::INSTRUCTIONS;
use operation::{Call, Operation};
pub use operation::{Door, Effect, Signature};

/// Room in a page of tools for what the protocol adds to each.
const TOOL_ENVELOPE_CHARS: usize = 200;
const OFFERED_A_PAGE: u32 = 200;

pub struct Operations {
    engine: Arc<Engine>,
    catalog: Vec<Operation>,
}

pub struct ToolPage {
    pub tools: Vec<Signature>,
    pub next_cursor: Option<String>,
}

impl Operations {
    pub fn new(engine: Arc<Engine>) -> Arc<Self> {
        Arc::new(Self { engine, catalog: catalog::all() })
    }

    pub async fn authenticate(&self, key: &str) -> Result<Caller> {
        keys::authenticate(&self.engine.store, key).await.map_err(without_internals)
    }

    /// What `caller` may call through `door`: the catalog, then the offered workflows, in pages that a client takes.
    pub async fn list(&self, caller: &Caller, door: Door, cursor: Option<&str>) -> Result<ToolPage> {
        let allowed = self.at(door).filter(|operation| cursor.is_none() && operation.role <= caller.role);
        let mut tools: Vec<_> = allowed.map(|operation| operation.signature.clone()).collect();
        if caller.role < offered::ROLE {
            return Ok(ToolPage { tools, next_cursor: None });
        }
        let size = |tool: &Signature| tool.chars() + TOOL_ENVELOPE_CHARS;
        let mut chars: usize = tools.iter().map(size).sum();
        let mut last = cursor.unwrap_or("run").to_owned();
        let offered =
            workflows::offered_after(&self.engine.store, &caller.workspace.id, &last, OFFERED_A_PAGE + 1).await?;
        for (position, workflow) in offered.iter().enumerate() {
            let plan = self.engine.plan(&caller.workspace.id, &workflow.id, workflow.version).await?;
            let tool = offered::signature(workflow, &plan);
            chars += size(&tool);
            if (chars > TOOL_LIST_CHARS || position == OFFERED_A_PAGE as usize) && !tools.is_empty() {
                return Ok(ToolPage { tools, next_cursor: Some(last) });
            }
            last.clone_from(&workflow.tool_name);
            tools.push(tool);
        }
        Ok(ToolPage { tools, next_cursor: None })
    }

    /// The pipeline: find the operation, check the role, read the arguments, do it.
    /// Confirming a delete and auditing a change are part of how such operations are built; see [`Operation`].
    pub async fn call(self: &Arc<Self>, caller: Caller, door: Door, name: &str, arguments: Object) -> Result<Value> {
        let call = Call { engine: self.engine.clone(), caller, door };
        let result = match self.at(door).find(|operation| operation.signature.name == name) {
            Some(operation) => {
                check_role(&call.caller, operation.role, name)?;
                let arguments = arguments::tidy(&operation.signature, operation.also_takes, arguments)?;
                (operation.handler)(call, arguments).await
            }
            None => self.call_offered(call, name, arguments).await,
        };
        result.map_err(without_internals)
    }

    async fn call_offered(&self, call: Call, name: &str, arguments: Object) -> Result<Value> {
        let Some(workflow) = workflows::offered_as(call.store(), call.workspace(), name).await? else {
            let allowed = self.at(call.door).filter(|operation| operation.role <= call.caller.role);
            let hint = suggest(name, allowed.map(|operation| operation.signature.name.as_str()));
            refuse!(NotFound, "There is no tool {}.{hint} List the tools to see what there is.", quote(name));
        };
        check_role(&call.caller, offered::ROLE, name)?;
        offered::run(call, workflow, arguments).await
    }

    fn at(&self, door: Door) -> impl Iterator<Item = &Operation> {
        self.catalog.iter().filter(move |operation| door != Door::Mcp || operation.over_mcp)
    }
}

fn check_role(caller: &Caller, least: synapse_accounts::Role, name: &str) -> Result<()> {
    if caller.role < least {
        let role = caller.role;
        refuse!(
            Forbidden,
            "{name} needs the role {least}, and this key has {role}. Ask the owner for a key with that role."
        );
    }
    Ok(())
}

/// The cause of a fault in the server goes to its log, not to the caller.
fn without_internals(error: Error) -> Error {
    if error.code != Code::Internal {
        return error;
    }
    tracing::error!("{error}");
    Error::new(
        Code::Internal,
        "The server met a fault of its own. Its log has the cause; try again, or tell its operator.",
    )
}
