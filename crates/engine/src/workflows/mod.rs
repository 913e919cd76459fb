//! Workflows and their versions.

mod draft;
mod plans;
mod tool_name;

use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Db, Json, Tx, WorkspaceId, row, sql};

pub use draft::{Draft, Saved};
pub(crate) use plans::ProgramCache;

row! {
    /// A workflow without its document.
    #[derive(Debug, Clone)]
    pub struct Workflow {
        pub id: String,
        pub name: String,
        pub tool_name: String,
        pub offered: bool,
        pub version: u32,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
    }
}

macro_rules! select_workflows {
    ($rest:literal) => {
        concat!("SELECT id, name, tool_name, offered, version, created_at, updated_at FROM workflows ", $rest)
    };
}

/// By id, or else by exact name.
pub async fn find(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Workflow>> {
    let select = sql!(
        workspace,
        select_workflows!("WHERE (workspace_id = $1 AND id = $2) OR (workspace_id = $1 AND name = $2)"),
        reference
    );
    Ok(db.all::<Workflow>(select).await?.into_iter().max_by_key(|workflow| workflow.id == reference))
}

pub async fn get(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Workflow> {
    match find(db, workspace, reference).await? {
        Some(workflow) => Ok(workflow),
        None => {
            refuse!(NotFound, "No workflow has the id or name {}. list_orchestrations shows them.", quote(reference))
        }
    }
}

/// In the order of their names.
pub async fn list_after(db: &Db, workspace: &WorkspaceId, name: &str, most: u32) -> Result<Vec<Workflow>> {
    db.all(sql!(
        workspace,
        select_workflows!("WHERE workspace_id = $1 AND name > $2 ORDER BY name LIMIT $3"),
        name,
        most
    ))
    .await
}

/// Those that are tools of their own, in the order of their tool names.
pub async fn offered_after(db: &Db, workspace: &WorkspaceId, tool_name: &str, most: u32) -> Result<Vec<Workflow>> {
    let select = sql!(
        workspace,
        select_workflows!("WHERE workspace_id = $1 AND offered = 1 AND tool_name > $2 ORDER BY tool_name LIMIT $3"),
        tool_name,
        most,
    );
    db.all(select).await
}

pub async fn offered_as(db: &Db, workspace: &WorkspaceId, tool_name: &str) -> Result<Option<Workflow>> {
    db.first(sql!(
        workspace,
        select_workflows!("WHERE workspace_id = $1 AND tool_name = $2 AND offered = 1"),
        tool_name
    ))
    .await
}

pub async fn document(db: &Db, workspace: &WorkspaceId, id: &str, version: u32) -> Result<Object> {
    let select = sql!(
        workspace,
        "SELECT document FROM workflow_versions WHERE workspace_id = $1 AND workflow_id = $2 AND version = $3",
        id,
        version,
    );
    match db.first(select).await? {
        Some(Json(document)) => Ok(document),
        None => refuse!(NotFound, "The workflow has no version {version}. Leave `version` out to get the current one."),
    }
}

/// The newest version ever saved under `id`, even if the workflow was deleted since; 0 if there is none.
pub async fn last_version(db: &Db, workspace: &WorkspaceId, id: &str) -> Result<u32> {
    let select =
        sql!(workspace, "SELECT MAX(version) FROM workflow_versions WHERE workspace_id = $1 AND workflow_id = $2", id);
    Ok(db.one::<Option<u32>>(select).await?.unwrap_or_default())
}

/// Refuses if it has changed or come into use since it was read. Its versions stay, because its runs name them.
pub async fn delete(tx: &Tx, workspace: &WorkspaceId, workflow: &Workflow) -> Result<()> {
    crate::in_use::refuse_for_workflow(tx, workspace, workflow).await?;
    let delete = sql!(
        workspace,
        "DELETE FROM workflows WHERE workspace_id = $1 AND id = $2 AND version = $3",
        &workflow.id,
        workflow.version
    );
    if tx.execute(delete).await? == 0 {
        refuse!(
            VersionConflict,
            "{} was changed meanwhile, so it was not deleted. Ask for a new preview.",
            quote(&workflow.name)
        );
    }
    Ok(())
}

/// Newest first: each one's number, time and author.
pub async fn versions(
    db: &Db,
    workspace: &WorkspaceId,
    id: &str,
    before: u32,
    most: u32,
) -> Result<Vec<(u32, Timestamp, Option<String>)>> {
    let select = sql!(
        workspace,
        "SELECT version, v.created_at, a.name FROM workflow_versions v LEFT JOIN actors a ON a.workspace_id = v.workspace_id AND a.id = v.actor_id
         WHERE v.workspace_id = $1 AND workflow_id = $2 AND version < $3 ORDER BY version DESC LIMIT $4",
        id,
        before,
        most,
    );
    db.all(select).await
}
