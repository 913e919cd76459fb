//! `synapse workspaces`: the operator makes, changes, exports and deletes workspaces.

use anyhow::{Result, bail};
use serde_json::Value;
use synapse_operations::catalog::billing::{GRANT_CREDITS, GrantCredits};
use synapse_operations::catalog::workspaces::{
    CREATE_WORKSPACE, CreateWorkspace, DELETE_WORKSPACE, EXPORT_WORKSPACE, ExportWorkspace, LIST_WORKSPACES,
    UPDATE_WORKSPACE, UpdateWorkspace, WorkspaceRef, WorkspaceResult,
};
use synapse_operations::{Delete, PageRequest};

use crate::cli::Workspaces;
use crate::client::Client;
use crate::output::{or_dash, print_done, print_line, print_table};

pub async fn workspaces(client: Client, command: Workspaces) -> Result<()> {
    match command {
        Workspaces::Create { name, isolation, plan, lend_providers } => {
            let arguments = CreateWorkspace { name, isolation, plan, lend_providers };
            print_line(&client.call(&CREATE_WORKSPACE, arguments).await?.id);
        }
        Workspaces::List => print_workspaces(client.call_for_all(&LIST_WORKSPACES, PageRequest::default()).await?),
        Workspaces::Set { name, plan, lend_providers } => {
            let arguments = UpdateWorkspace { workspace: Some(name), plan, lend_providers };
            print_workspaces(vec![client.call(&UPDATE_WORKSPACE, arguments).await?]);
        }
        Workspaces::Grant { name, credits, note } => {
            let arguments = GrantCredits { workspace: Some(name), credits, note: note.unwrap_or_default() };
            print_workspaces(vec![client.call(&GRANT_CREDITS, arguments).await?]);
        }
        Workspaces::Export { name } => export(&client, name).await?,
        Workspaces::Delete { name, yes: is_confirmed } => delete(&client, name, is_confirmed).await?,
    }
    Ok(())
}

/// Each page is printed when it arrives, because a whole workspace may not fit in memory.
async fn export(client: &Client, name: String) -> Result<()> {
    let mut cursor = None;
    loop {
        let page = client.call(&EXPORT_WORKSPACE, ExportWorkspace { workspace: Some(name.clone()), cursor }).await?;
        for row in page.items {
            print_line(&Value::Object(row).to_string());
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(());
        }
    }
}

async fn delete(client: &Client, name: String, is_confirmed: bool) -> Result<()> {
    let target = WorkspaceRef { workspace: Some(name.clone()) };
    let outcome = client.call(&DELETE_WORKSPACE, Delete::preview(target.clone())).await?;
    if !is_confirmed {
        let note = outcome.preview.map(|preview| preview.note).unwrap_or_default();
        bail!("Nothing was deleted. {note} Then add --yes.");
    }
    client.call(&DELETE_WORKSPACE, Delete { target, confirm_token: outcome.confirm_token }).await?;
    print_done("Deleted", &name);
    Ok(())
}

fn print_workspaces(workspaces: Vec<WorkspaceResult>) {
    let rows = workspaces.into_iter().map(|workspace| {
        // The amount is written as in JSON, where a whole number ends in `.0`.
        let credits_left = workspace.credits_left.map(Value::from);
        [
            workspace.id,
            workspace.name,
            workspace.isolation.to_string(),
            workspace.lend_providers.to_string(),
            or_dash(workspace.plan),
            or_dash(credits_left),
        ]
    });
    print_table(["ID", "NAME", "ISOLATION", "LEND PROVIDERS", "PLAN", "CREDITS LEFT"], rows);
}
