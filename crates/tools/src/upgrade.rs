//! Encrypts the headers that a database of schema 9 holds as plain text.

use synapse_base::Result;
use synapse_secrets::SecretKey;
use synapse_store::{Json, Store, WorkspaceId, install_sql, row, sql};

use crate::tool::Tool;

row! {
    struct StoredVersion {
        workspace: WorkspaceId,
        id: String,
        version: u32,
        document: Json<Tool>,
    }
}

/// Every version of a tool is sealed in place, because runs still use the older ones.
pub async fn seal_stored_headers(store: &Store, key: &SecretKey) -> Result<()> {
    let unsealed = install_sql!(
        r#"SELECT workspace_id, id, version, document FROM definitions
           WHERE kind = 'tool' AND document LIKE '%"headers":{"%' AND document NOT LIKE '%"sealed_headers":{"%'"#
    );
    let mut updates = Vec::new();
    for StoredVersion { workspace, id, version, document } in store.all(unsealed).await? {
        let Json(Tool::Http(tool)) = document else { continue };
        let tool = tool.sealed(key, &workspace, None)?;
        if !tool.sealed.is_empty() {
            updates.push(sql!(
                workspace,
                "UPDATE definitions SET document = $4
                 WHERE workspace_id = $1 AND kind = 'tool' AND id = $2 AND version = $3",
                id,
                version,
                Json(&tool),
            ));
        }
    }
    if updates.is_empty() {
        return Ok(());
    }
    let save = store.write(|tx| async move {
        for update in updates {
            tx.execute(update).await?;
        }
        Ok(())
    });
    save.await?;
    store.scrub().await
}
