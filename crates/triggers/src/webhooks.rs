//! A webhook is a secret address that starts one workflow, and can do nothing else.

use std::borrow::Cow;

use serde_json::Value;
use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, workspaces};
use synapse_base::ids::{ActorId, RunId, WorkflowId};
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::secret::{new_secret, sha256_hex};
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_definitions::workflows;
use synapse_engine::Engine;
use synapse_engine::start::{self, Start};
use synapse_store::{Db, Tx, WorkspaceId, install_sql, row, sql};
use synapse_workflow::Program;

/// Returns the secret, which is not kept. An earlier one stops working.
pub async fn create(tx: &Tx, workspace: &WorkspaceId, workflow_id: &WorkflowId, actor: &Actor) -> Result<String> {
    let secret = new_secret("hook_");
    delete(tx, workspace, workflow_id).await?;
    let insert = sql!(
        workspace,
        "INSERT INTO webhooks (workspace_id, workflow_id, secret_hash, actor_id, actor_name, created_at)
         VALUES ($1, $2, $3, $4, $5, $6)",
        workflow_id,
        sha256_hex(&secret),
        &actor.id,
        &actor.name,
        Timestamp::now(),
    );
    tx.execute(insert).await?;
    Ok(secret)
}

pub async fn exists(db: &Db, workspace: &WorkspaceId, workflow_id: &WorkflowId) -> Result<bool> {
    let select =
        sql!(workspace, "SELECT created_at FROM webhooks WHERE workspace_id = $1 AND workflow_id = $2", workflow_id);
    Ok(db.first::<Timestamp>(select).await?.is_some())
}

/// Returns false if the workflow had none.
pub async fn delete(tx: &Tx, workspace: &WorkspaceId, workflow_id: &WorkflowId) -> Result<bool> {
    let delete = sql!(workspace, "DELETE FROM webhooks WHERE workspace_id = $1 AND workflow_id = $2", workflow_id);
    Ok(tx.execute(delete).await? == 1)
}

row! {
    /// What a valid secret stands for.
    pub struct Webhook {
        workspace: WorkspaceId,
        workflow_id: WorkflowId,
        maker_id: ActorId,
        maker_name: String,
    }
}

impl Webhook {
    pub async fn by_secret(db: &Db, secret: &str) -> Result<Self> {
        let select = install_sql!(
            "SELECT workspace_id, workflow_id, actor_id, actor_name FROM webhooks WHERE secret_hash = $1",
            sha256_hex(secret)
        );
        let Some(webhook) = db.first(select).await? else {
            refuse!(NotFound, "No webhook has this address. It may have been replaced; ask the workflow's owner.");
        };
        Ok(webhook)
    }

    /// Starts the workflow with `body` as its message. A repeat with the same `delivery_id` gets the first run.
    pub async fn start(self, engine: &Engine, body: String, delivery_id: Option<&str>) -> Result<RunId> {
        let workspace = workspaces::get(&engine.store, &self.workspace).await?;
        let workflow = workflows::get(&engine.store, &workspace.id, &self.workflow_id).await?;
        let program = engine.definitions.program(&workspace.id, &workflow.id, workflow.version).await?;
        let message = without_half_characters(body);
        let request = Start {
            inputs: inputs_in(&message, &program)?,
            message,
            idempotency_key: delivery_id.map(|delivery_id| idempotency_key(&workflow.id, delivery_id)),
            meter: Meter::of_starts(&workspace, || format!("{}/{}", workspace.id, workflow.id)),
        };
        let actor = Actor { id: self.maker_id, name: format!("{} (webhook)", self.maker_name) };
        match start::start(engine, &workspace, &actor, &workflow, request).await {
            Ok(started) => Ok(started.run.head.id),
            // The reasons name steps, hosts and variables, which the sender must not learn.
            Err(error) if error.code == Code::NotRunnable => {
                Err(Error { message: "The workflow cannot run as it stands. Tell its owner.".into(), ..error })
            }
            Err(error) => Err(error),
        }
    }
}

fn idempotency_key(workflow_id: &WorkflowId, delivery_id: &str) -> String {
    format!("webhook:{}", json::fingerprint([workflow_id.as_str(), delivery_id].into()))
}

/// Python may read the message as JSON again, and cannot take half a character. A body that is not JSON stays as it is.
fn without_half_characters(body: String) -> String {
    match json::without_half_characters(body.as_bytes()) {
        Cow::Owned(fixed) if json::parse::<Value>(&fixed).is_ok() => String::from_utf8_lossy(&fixed).into_owned(),
        _ => body,
    }
}

/// Only the workflow's inputs are taken from the body, so that a sender cannot set what a step should set.
fn inputs_in(body: &str, program: &Program) -> Result<Object> {
    let mut sent: Object = json::parse(body).unwrap_or_default();
    let inputs: Object = program.inputs().filter_map(|(key, _)| sent.remove_entry(key)).collect();
    if inputs.values().any(|value| json::deeper_than(value, JSON_DEPTH)) {
        refuse!(LimitExceeded, "The JSON nests deeper than the limit of {JSON_DEPTH} levels. Flatten it.");
    }
    Ok(inputs)
}
