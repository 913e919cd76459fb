//! Tools in the store. A version never changes, and outlives its tool, because runs keep the one that they began with.

use synapse_base::Result;
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};

use crate::HttpTool;

row! {
    pub struct Current {
        pub version: u32,
        pub tool: Json<HttpTool>,
    }
}

pub async fn find(db: &Db, workspace: &WorkspaceId, name: &str) -> Result<Option<Current>> {
    let select = sql!(
        workspace,
        "SELECT version, definition FROM tool_versions WHERE workspace_id = $1 AND name = $2 AND is_current = 1",
        name
    );
    db.first(select).await
}

pub async fn version(db: &Db, workspace: &WorkspaceId, name: &str, version: u32) -> Result<HttpTool> {
    let select = sql!(
        workspace,
        "SELECT definition FROM tool_versions WHERE workspace_id = $1 AND name = $2 AND version = $3",
        name,
        version
    );
    db.one(select).await.map(|Json(tool)| tool)
}

/// In the order of their names.
pub async fn list(db: &Db, workspace: &WorkspaceId, after: &str, most: u32) -> Result<Vec<Current>> {
    let select = sql!(
        workspace,
        "SELECT version, definition FROM tool_versions WHERE workspace_id = $1 AND name > $2 AND is_current = 1
         ORDER BY name LIMIT $3",
        after,
        most,
    );
    db.all(select).await
}

/// Replaces the tool of this name, and returns its version, which is new if it has changed. The caller holds the workspace's lock.
pub async fn save(tx: &Tx, workspace: &WorkspaceId, tool: &HttpTool) -> Result<u32> {
    if let Some(same) = find(tx, workspace, &tool.name).await?.filter(|current| current.tool.0 == *tool) {
        return Ok(same.version);
    }
    let last =
        sql!(workspace, "SELECT MAX(version) FROM tool_versions WHERE workspace_id = $1 AND name = $2", &tool.name);
    let last = tx.one::<Option<u32>>(last).await?.unwrap_or_default();
    retire(tx, workspace, &tool.name, last).await?;
    let insert = sql!(
        workspace,
        "INSERT INTO tool_versions (workspace_id, name, version, is_current, definition) VALUES ($1, $2, $3, 1, $4)",
        &tool.name,
        last + 1,
        Json(tool),
    );
    tx.execute(insert).await.map(|_| last + 1)
}

/// False if `version` was not the current one.
pub async fn retire(tx: &Tx, workspace: &WorkspaceId, name: &str, version: u32) -> Result<bool> {
    let update = sql!(
        workspace,
        "UPDATE tool_versions SET is_current = 0 WHERE workspace_id = $1 AND name = $2 AND version = $3 AND is_current = 1",
        name,
        version,
    );
    Ok(tx.execute(update).await? == 1)
}
