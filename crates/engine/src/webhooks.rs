//! A secret address that starts one workflow, and can do nothing else.

use std::borrow::Cow;

use serde_json::Value;
use synapse_accounts::meters::Meter;
use synapse_accounts::{Actor, workspaces};
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::secret::{new_secret, sha256_hex};
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_store::{Db, Tx, WorkspaceId, install_sql, sql};

use crate::runs::Start;
use crate::{Engine, workflows};

/// Returns the secret, which is not kept. An earlier one stops working.
pub async fn create(tx: &Tx, workspace: &WorkspaceId, workflow_id: &str, actor: &Actor) -> Result<String> {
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
    tx.execute(insert).await.map(|_| secret)
}

pub async fn exists(db: &Db, workspace: &WorkspaceId, workflow_id: &str) -> Result<bool> {
    let select =
        sql!(workspace, "SELECT created_at FROM webhooks WHERE workspace_id = $1 AND workflow_id = $2", workflow_id);
    Ok(db.first::<Timestamp>(select).await?.is_some())
}

/// False if the workflow had none.
pub async fn delete(tx: &Tx, workspace: &WorkspaceId, workflow_id: &str) -> Result<bool> {
    let delete = sql!(workspace, "DELETE FROM webhooks WHERE workspace_id = $1 AND workflow_id = $2", workflow_id);
    Ok(tx.execute(delete).await? == 1)
}

/// What a valid secret stands for.
pub struct Webhook {
    workspace: WorkspaceId,
    workflow_id: String,
    actor: Actor,
}

impl Engine {
    pub async fn webhook(&self, secret: &str) -> Result<Webhook> {
        let select = install_sql!(
            "SELECT workspace_id, workflow_id, actor_id, actor_name FROM webhooks WHERE secret_hash = $1",
            sha256_hex(secret)
        );
        let Some((workspace, workflow_id, id, name)) = self.store.first::<(_, _, _, String)>(select).await? else {
            refuse!(NotFound, "No webhook has this address. It may have been replaced; ask the workflow's owner.");
        };
        Ok(Webhook { workspace, workflow_id, actor: Actor { id, name: format!("{name} (webhook)") } })
    }

    /// Returns the run's id. Of the body's keys only the workflow's inputs are taken, so a sender cannot set what a
    /// step should.
    pub async fn start_by_webhook(&self, hook: Webhook, body: String, delivery_id: Option<&str>) -> Result<String> {
        let workspace = workspaces::get(&self.store, &hook.workspace).await?;
        let workflow = workflows::get(&self.store, &workspace.id, &hook.workflow_id).await?;
        let plan = self.plan(&workspace.id, &workflow.id, workflow.version).await?;
        // Python may read the message as JSON again, and cannot take half a character.
        let body = match json::without_half_characters(body.as_bytes()) {
            Cow::Owned(mended) if json::parse::<Value>(&mended).is_ok() => {
                String::from_utf8_lossy(&mended).into_owned()
            }
            _ => body,
        };
        let mut sent: Object = json::parse(&body).unwrap_or_default();
        let inputs: Object = plan.inputs().filter_map(|(key, _)| sent.remove_entry(key)).collect();
        if inputs.values().any(|value| json::deeper_than(value, JSON_DEPTH)) {
            refuse!(LimitExceeded, "The JSON nests deeper than the limit of {JSON_DEPTH} levels. Flatten it.");
        }
        let idempotency_key =
            delivery_id.map(|id| format!("webhook:{}", json::fingerprint([&*workflow.id, id].into())));
        let meter = Meter::of_starts(&workspace, || format!("{}/{}", workspace.id, workflow.id));
        match self
            .start(&workspace, &hook.actor, &workflow, Start { message: body, inputs, idempotency_key, meter })
            .await
        {
            Ok(run) => Ok(run.head.id),
            // The reasons name steps, hosts and variables, which are not the sender's business.
            Err(error) if error.code == Code::NotRunnable => {
                Err(Error { message: "The workflow cannot run as it stands. Tell its owner.".into(), ..error })
            }
            Err(error) => Err(error),
        }
    }
}
