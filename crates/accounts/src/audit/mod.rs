//! The audit log: who built, deleted, answered or set what. An entry is written in the transaction of its change.

mod listing;

use serde_json::{Value, json};
use synapse_base::ids::new_id;
use synapse_base::{Result, Timestamp};
use synapse_store::{Json, Tx, WorkspaceId, sql};

pub use self::listing::{Entry, Filter, list};
use crate::Caller;

const PREFIX: &str = "aud";

pub async fn record(tx: &Tx, workspace: &WorkspaceId, caller: &Caller, action: &str, target: Value) -> Result<()> {
    let insert = sql!(
        workspace,
        "INSERT INTO audit_log
           (workspace_id, id, at, actor_id, actor_name, key_id, action, metadata, actor_email, operator_only, via)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)",
        new_id(PREFIX),
        Timestamp::now(),
        &caller.actor.id,
        &caller.actor.name,
        &caller.key_id,
        action,
        Json(json!({"via": caller.via, "target": target})),
        caller.email.as_deref(),
        is_about_others(workspace, &target),
        caller.via,
    );
    tx.execute(insert).await?;
    Ok(())
}

/// The log of `default` also has what the operator did to other workspaces and to plans. Its admins must not see that.
fn is_about_others(workspace: &WorkspaceId, target: &Value) -> bool {
    let is_another_workspace = target["type"] == "workspace" && target["id"] != workspace.to_string();
    is_another_workspace || target["workspace"].is_string() || target["type"] == "plan"
}
