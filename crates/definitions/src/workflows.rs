//! Workflows in the store. Most readers need no document, so these queries leave it out.

use synapse_base::ids::WorkflowId;
use synapse_base::json::Object;
use synapse_base::words::quote;
use synapse_base::{Code, Error, NextStep, Result, Timestamp, refuse};
use synapse_store::{Db, DefinitionStore, InList, Tx, WorkspaceId, row, sql};

use crate::versions;

pub(crate) const WORKFLOWS: DefinitionStore<Object, WorkflowId> = DefinitionStore::new("workflow");

/// Stands for the live version of a workflow that has only ever had a draft. Asking for its program is refused.
pub(crate) const NOT_PUBLISHED: u32 = 0;
pub const WHY_NOT_LIVE: &str = "It has no live version.";

row! {
    /// The live version of a workflow, without its document.
    #[derive(Debug, Clone)]
    pub struct Workflow {
        pub id: WorkflowId,
        pub name: String,
        pub tool_name: String,
        /// Whether MCP clients see it as a tool of its own.
        pub offered: bool,
        /// This is 0 until the workflow is first published, and no run can be started on that.
        pub version: u32,
        pub draft_version: Option<u32>,
        pub created_at: Timestamp,
        pub updated_at: Timestamp,
    }
}

impl Workflow {
    pub fn live_version(&self) -> Option<u32> {
        (self.version != NOT_PUBLISHED).then_some(self.version)
    }

    /// The version that an edit builds on: the draft, or else the live one.
    pub fn edited_version(&self) -> u32 {
        self.draft_version.unwrap_or(self.version)
    }

    /// Whether it has been edited, published or deleted since it was read.
    pub async fn has_changed(&self, db: &Db, workspace: &WorkspaceId) -> Result<bool> {
        let now = find(db, workspace, &self.id).await?.filter(|now| now.id == self.id);
        Ok(now.is_none_or(|now| (now.version, now.draft_version) != (self.version, self.draft_version)))
    }
}

macro_rules! select_workflows {
    ($rest:literal) => {
        concat!(
            "SELECT id, name, tool_name, offered, CASE WHEN version = draft_version THEN 0 ELSE version END AS live,
                    draft_version, created_at, saved_at
             FROM definitions d LEFT JOIN workflow_drafts f ON f.workspace_id = d.workspace_id AND workflow_id = id
             WHERE d.workspace_id = $1 AND is_current = 1 AND ",
            $rest
        )
    };
}

/// Looks for an id first, and then for an exact name.
pub async fn find(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Option<Workflow>> {
    let select = sql!(
        workspace,
        concat!(
            select_workflows!("kind = 'workflow' AND id = $2"),
            " UNION ALL ",
            select_workflows!("kind = 'workflow' AND name = $2")
        ),
        reference
    );
    Ok(db.shared().all::<Workflow>(select).await?.into_iter().max_by_key(|workflow| workflow.id.as_str() == reference))
}

pub async fn get(db: &Db, workspace: &WorkspaceId, reference: &str) -> Result<Workflow> {
    match find(db, workspace, reference).await? {
        Some(workflow) => Ok(workflow),
        None => Err(not_found(reference, &WORKFLOWS.suggest(db, workspace, reference).await?)),
    }
}

/// Finds those of these workflows that exist, in no order.
pub async fn with_ids(db: &Db, workspace: &WorkspaceId, ids: &[&str]) -> Result<Vec<Workflow>> {
    static SELECT: InList = InList::new(select_workflows!("kind = 'workflow' AND id"));
    SELECT.all(db, workspace, ids).await
}

pub(crate) fn not_found(reference: &str, hint: &str) -> Error {
    let message = format!("No workflow has the id or name {}.{hint}", quote(reference));
    Error::new(Code::NotFound, message).then(NextStep::ListWorkflows)
}

/// Lists workflows in the order of their names.
pub async fn list_after(db: &Db, workspace: &WorkspaceId, name: &str, most: u32) -> Result<Vec<Workflow>> {
    db.all(sql!(workspace, select_workflows!("kind = 'workflow' AND name > $2 ORDER BY name LIMIT $3"), name, most))
        .await
}

/// Lists the workflows that are tools of their own, in the order of their tool names.
pub async fn offered_after(db: &Db, workspace: &WorkspaceId, tool_name: &str, most: u32) -> Result<Vec<Workflow>> {
    let select = sql!(
        workspace,
        select_workflows!("offered = 1 AND tool_name > $2 ORDER BY tool_name LIMIT $3"),
        tool_name,
        most,
    );
    db.all(select).await
}

pub async fn offered_as(db: &Db, workspace: &WorkspaceId, tool_name: &str) -> Result<Option<Workflow>> {
    Ok(with_tool_name(db, workspace, tool_name).await?.filter(|workflow| workflow.offered))
}

pub(crate) async fn with_tool_name(db: &Db, workspace: &WorkspaceId, tool_name: &str) -> Result<Option<Workflow>> {
    db.shared().first(sql!(workspace, select_workflows!("tool_name = $2"), tool_name)).await
}

pub async fn document(db: &Db, workspace: &WorkspaceId, id: &WorkflowId, version: u32) -> Result<Object> {
    match WORKFLOWS.find_version(db, workspace, id, version).await? {
        Some(document) => Ok(document),
        None => refuse!(NotFound => ListVersions, "The workflow has no version {version}."),
    }
}

/// The version that was saved last, or 0 if there is none. After going back, it is neither live nor the draft.
pub async fn newest_version(db: &Db, workspace: &WorkspaceId, id: &WorkflowId) -> Result<u32> {
    WORKFLOWS.newest_version(db, workspace, id).await
}

/// Whether a workflow has this id, or had it before it was deleted.
pub async fn has_existed(db: &Db, workspace: &WorkspaceId, id: &str) -> Result<bool> {
    WORKFLOWS.has_existed(db, workspace, id).await
}

/// Whether the id was never used, and the name is not in use now.
pub async fn is_new(db: &Db, workspace: &WorkspaceId, id: &WorkflowId, name: &str) -> Result<bool> {
    WORKFLOWS.is_new(db, workspace, id, name).await
}

/// Refuses if the workflow has changed since it was read. Its versions stay, because its runs name them. The caller has
/// checked that nothing uses it.
pub async fn retire(tx: &Tx, workspace: &WorkspaceId, workflow: &Workflow) -> Result<()> {
    if workflow.has_changed(tx, workspace).await? {
        refuse!(
            VersionConflict,
            "{} was changed meanwhile, so it was not deleted. Ask for a new preview.",
            quote(&workflow.name)
        );
    }
    versions::leave_none_current(tx, workspace, &workflow.id).await?;
    versions::discard_draft(tx, workspace, &workflow.id).await?;
    WORKFLOWS.source(&workflow.id).forget(tx, workspace).await
}
