//! Who built or deleted what. A row is written in the transaction of the change itself.

use serde_json::Value;
use synapse_base::token::new_id;
use synapse_base::{Result, Timestamp};
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};

use crate::Caller;

row! {
    pub struct Entry {
        pub id: String,
        pub at: Timestamp,
        pub actor_id: String,
        pub actor_name: String,
        pub key_id: String,
        pub action: String,
        pub metadata: Json<Value>,
    }
}

pub async fn record(tx: &Tx, workspace: &WorkspaceId, caller: &Caller, action: &str, metadata: Value) -> Result<()> {
    let insert = sql!(
        workspace,
        "INSERT INTO audit_log (workspace_id, id, at, actor_id, actor_name, key_id, action, metadata)
         VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
        new_id("aud"),
        Timestamp::now(),
        &caller.actor.id,
        &caller.actor.name,
        &caller.key_id,
        action,
        Json(metadata),
    );
    tx.execute(insert).await.map(drop)
}

/// Newest first.
pub async fn list(db: &Db, workspace: &WorkspaceId, before: Option<&str>, most: u32) -> Result<Vec<Entry>> {
    let select = sql!(
        workspace,
        "SELECT id, at, actor_id, actor_name, key_id, action, metadata FROM audit_log
         WHERE workspace_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        before.unwrap_or("z"),
        most,
    );
    db.all(select).await
}
