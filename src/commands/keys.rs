//! `synapse keys`: a workspace's API keys.

use anyhow::Result;
use synapse_operations::catalog::common::PageInWorkspace;
use synapse_operations::catalog::keys::{CREATE_KEY, CreateKey, LIST_KEYS, REVOKE_KEY, RevokeKey};

use crate::cli::Keys;
use crate::client::Client;
use crate::output::{or_dash, print_line, print_table};

pub async fn keys(client: Client, command: Keys, workspace: Option<String>) -> Result<()> {
    match command {
        Keys::Create { name, role, can_build } => {
            let created = client.call(&CREATE_KEY, CreateKey { name, role, can_build, workspace }).await?;
            print_line(&created.key);
        }
        Keys::List => list(&client, workspace).await?,
        Keys::Revoke { key } => {
            let revoked = client.call(&REVOKE_KEY, RevokeKey { key, workspace }).await?;
            print_line(&format!("Revoked {} ({})", revoked.name, revoked.id));
        }
    }
    Ok(())
}

async fn list(client: &Client, workspace: Option<String>) -> Result<()> {
    let keys = client.call_for_all(&LIST_KEYS, PageInWorkspace { workspace, ..Default::default() }).await?;
    let rows = keys.into_iter().map(|key| {
        [
            key.id.into(),
            key.name,
            key.role.to_string(),
            or_dash(key.person),
            or_dash(key.starts_with),
            or_dash(key.last_used_at),
            or_dash(key.revoked_at),
        ]
    });
    print_table(["ID", "NAME", "ROLE", "PERSON", "STARTS WITH", "LAST USED AT", "REVOKED AT"], rows);
    Ok(())
}
