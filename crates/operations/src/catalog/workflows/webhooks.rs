//! Giving a workflow a webhook, and taking it away. The address is a secret, so neither is an MCP tool.

use schemars::JsonSchema;
use serde::Serialize;
use synapse_accounts::Role;
use synapse_base::ids::WorkflowId;
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_definitions::workflows::{self, Workflow};
use synapse_triggers::webhooks;

use super::saving::WorkflowRef;
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Existing, Operation, OperationContext, define};

pub const WEBHOOKS_PATH: &str = "/hooks";

#[derive(Clone, Serialize, JsonSchema)]
pub struct WebhookResult {
    pub orchestration_id: WorkflowId,
    /// The path of a new webhook, under the server's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

pub static CREATE_WEBHOOK: Operation<WorkflowRef, WebhookResult> = define(
    "create_webhook",
    Role::Builder,
    Effect::Replaces,
    "Give a workflow a secret address that starts it. It is shown this once, and replaces an earlier one.",
)
.not_over_mcp()
.changes(&create_webhook);

async fn create_webhook(context: OperationContext, arguments: WorkflowRef) -> Result<Change<WebhookResult>> {
    Ok(Change::new(move |tx| async move {
        let workflow = workflows::get(&tx, context.workspace_id(), &arguments.orchestration_id).await?;
        if let Some(guard) = &context.replace_guard
            && webhooks::exists(&tx, context.workspace_id(), &workflow.id).await?
        {
            guard.note(Existing {
                key: Existing::key_by_name("webhook", &workflow.id),
                loss: format!("The address that starts {} now, which stops working", quote(&workflow.name)),
            });
        }
        let secret = webhooks::create(&tx, context.workspace_id(), &workflow.id, &context.caller.actor).await?;
        Ok(audited(workflow, Some(format!("{WEBHOOKS_PATH}/{secret}"))))
    }))
}

pub static DELETE_WEBHOOK: Operation<WorkflowRef, WebhookResult> =
    define("delete_webhook", Role::Builder, Effect::Deletes, "Take away a workflow's secret address, at once.")
        .not_over_mcp()
        .changes(&delete_webhook);

async fn delete_webhook(context: OperationContext, arguments: WorkflowRef) -> Result<Change<WebhookResult>> {
    Ok(Change::new(move |tx| async move {
        let workflow = workflows::get(&tx, context.workspace_id(), &arguments.orchestration_id).await?;
        if !webhooks::delete(&tx, context.workspace_id(), &workflow.id).await? {
            refuse!(NotFound, "{} has no webhook, so there is nothing to delete.", quote(&workflow.name));
        }
        Ok(audited(workflow, None))
    }))
}

fn audited(workflow: Workflow, path: Option<String>) -> Audited<WebhookResult> {
    let result = WebhookResult { orchestration_id: workflow.id.clone(), path };
    Audited::new(result, AuditTarget::Webhook { id: workflow.id, name: workflow.name })
}
