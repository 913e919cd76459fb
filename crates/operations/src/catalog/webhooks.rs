//! Giving a workflow a webhook, and taking it away. The address is a secret, so neither is an MCP tool.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_engine::webhooks;
use synapse_engine::workflows::{self, Workflow};

use super::workflows::Named;
use crate::WEBHOOKS_PATH;
use crate::operation::{Call, Change};

#[derive(Serialize, JsonSchema)]
pub(super) struct Changed {
    orchestration_id: String,
    /// Under the server's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
}

fn changed(workflow: Workflow, path: Option<String>) -> (Changed, Value) {
    let audited = json!({"type": "webhook", "id": workflow.id, "name": workflow.name});
    (Changed { orchestration_id: workflow.id, path }, audited)
}

pub(super) async fn create(call: Call, Named { orchestration_id }: Named) -> Result<Change<Changed>> {
    Ok(Change::new(move |tx| async move {
        let workflow = workflows::get(&tx, call.workspace(), &orchestration_id).await?;
        let secret = webhooks::create(&tx, call.workspace(), &workflow.id, &call.caller.actor).await?;
        Ok(changed(workflow, Some(format!("{WEBHOOKS_PATH}/{secret}"))))
    }))
}

pub(super) async fn delete(call: Call, Named { orchestration_id }: Named) -> Result<Change<Changed>> {
    Ok(Change::new(move |tx| async move {
        let workflow = workflows::get(&tx, call.workspace(), &orchestration_id).await?;
        if !webhooks::delete(&tx, call.workspace(), &workflow.id).await? {
            refuse!(NotFound, "{} has no webhook, so there is nothing to delete.", quote(&workflow.name));
        }
        Ok(changed(workflow, None))
    }))
}
