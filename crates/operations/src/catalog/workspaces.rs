//! Making, changing, exporting and deleting a workspace. None of these operations is an MCP tool.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::credits::{Balance, in_credits};
use synapse_accounts::workspaces::{self, DEFAULT_NAME};
use synapse_accounts::{Isolation, Role, Workspace, plans};
use synapse_announcements::messengers;
use synapse_base::json::Object;
use synapse_base::{Result, refuse};
use synapse_bundles::Form;
use synapse_engine::places;
use synapse_knowledge::bases;
use synapse_memory::erase;
use synapse_store::{Db, Tx, WorkspaceId, tables};
use synapse_tools::apps;

use super::common::resolve_workspace;
use crate::pipeline::{
    AuditTarget, Audited, Change, Delete, DeleteOutcome, Deletion, Effect, Operation, OperationContext, Page,
    PageBuilder, PageRequest, define, non_empty, paged_arguments, to_object,
};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WorkspaceResult {
    pub id: String,
    pub name: String,
    pub isolation: Isolation,
    pub lend_providers: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub plan: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub credits_left: Option<f64>,
}

impl WorkspaceResult {
    pub(super) async fn of(db: &Db, workspace: Workspace) -> Result<Self> {
        Ok(Self {
            credits_left: Balance::of(db, &workspace.id).await?.left(&workspace).map(in_credits),
            id: workspace.id.to_string(),
            name: workspace.name,
            isolation: workspace.isolation,
            lend_providers: workspace.lent_providers,
            plan: workspace.plan_name,
        })
    }

    fn audit_target(&self) -> AuditTarget {
        AuditTarget::Workspace {
            id: self.id.clone(),
            name: self.name.clone(),
            plan: self.plan.clone(),
            lend_providers: self.lend_providers,
        }
    }
}

/// Reads the workspace again after a change.
async fn audited(db: &Db, id: &WorkspaceId) -> Result<Audited<WorkspaceResult>> {
    let shown = WorkspaceResult::of(db, workspaces::get(db, id).await?).await?;
    let target = shown.audit_target();
    Ok(Audited::new(shown, target))
}

pub static CREATE_WORKSPACE: Operation<CreateWorkspace, WorkspaceResult> =
    define("create_workspace", Role::Operator, Effect::Writes, "Make a workspace. It shares nothing with the others.")
        .not_over_mcp()
        .changes(&create_workspace);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateWorkspace {
    pub name: String,
    #[serde(default)]
    pub isolation: Isolation,
    /// Default: none, and so no quota.
    pub plan: Option<String>,
    /// Let it use the provider keys and private hosts of the server's environment.
    #[serde(default)]
    pub lend_providers: bool,
}

async fn create_workspace(_: OperationContext, arguments: CreateWorkspace) -> Result<Change<WorkspaceResult>> {
    Ok(Change::new(move |tx| async move {
        let workspace = workspaces::create(&tx, arguments.name, arguments.isolation, arguments.lend_providers).await?;
        plans::assign(&tx, &workspace.id, arguments.plan.as_deref().unwrap_or(plans::NONE)).await?;
        audited(&tx, &workspace.id).await
    }))
}

pub static UPDATE_WORKSPACE: Operation<UpdateWorkspace, WorkspaceResult> = define(
    "update_workspace",
    Role::Operator,
    Effect::Writes,
    "Set a workspace's plan, or whether it is lent the install's providers and private hosts.",
)
.not_over_mcp()
.changes(&update_workspace);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UpdateWorkspace {
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
    /// A plan's name, or `none`.
    pub plan: Option<String>,
    pub lend_providers: Option<bool>,
}

async fn update_workspace(context: OperationContext, arguments: UpdateWorkspace) -> Result<Change<WorkspaceResult>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        if let Some(plan) = arguments.plan {
            plans::assign(&tx, &workspace, &plan).await?;
            places::admit(&tx, &workspace).await?;
        }
        if let Some(is_lent) = arguments.lend_providers {
            workspaces::set_lent(&tx, &workspace, is_lent).await?;
        }
        audited(&tx, &workspace).await
    }))
}

pub static LIST_WORKSPACES: Operation<PageRequest, Page<WorkspaceResult>> =
    define("list_workspaces", Role::Operator, Effect::Reads, "List the workspaces.")
        .not_over_mcp()
        .calls(&list_workspaces);

async fn list_workspaces(context: OperationContext, arguments: PageRequest) -> Result<Page<WorkspaceResult>> {
    let after = arguments.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(arguments.limit, 100);
    for workspace in workspaces::list(context.store(), &after, page.rows_to_fetch()).await? {
        let shown = WorkspaceResult::of(context.store(), workspace).await?;
        page.push(shown.id.clone(), shown);
    }
    Ok(page.finish())
}

pub static EXPORT_WORKSPACE: Operation<ExportWorkspace, Page<ExportedRow>> = define(
    "export_workspace",
    Role::Owner,
    Effect::Reads,
    "Read all that a workspace holds but its secrets, page by page.",
)
.not_over_mcp()
.calls(&export_workspace);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ExportWorkspace {
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}

paged_arguments!(ExportWorkspace);

/// A row of any table. It has the name of its `table`, and that table's columns.
pub type ExportedRow = Object;

/// The one row of an export's first page.
#[derive(Serialize)]
struct FirstRow {
    table: &'static str,
    settings: WorkspaceResult,
    default_model: Option<String>,
    bundle: Object,
}

/// The audit log records the first page. Cursors are sealed, so that nobody can skip that page.
async fn export_workspace(context: OperationContext, arguments: ExportWorkspace) -> Result<Page<ExportedRow>> {
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    let Some(cursor) = non_empty(arguments.cursor) else { return first_page(&context, workspace).await };
    let Some(last_place) = context.secret_key().open_json::<Option<Object>>(&cursor, &cursor_binding(&workspace))
    else {
        refuse!(InvalidArguments, "`cursor` is not a `next_cursor` of this export. Leave it out to start over.");
    };
    let items = tables::export(context.store(), &workspace, last_place.as_ref()).await?;
    let next_cursor = match items.last() {
        Some(row) => Some(seal_cursor(&context, &workspace, Some(tables::place_of(row)))?),
        None => None,
    };
    Ok(Page { items, next_cursor })
}

async fn first_page(context: &OperationContext, id: WorkspaceId) -> Result<Page<ExportedRow>> {
    let workspace = workspaces::get(context.store(), &id).await?;
    let row = FirstRow {
        table: "workspace",
        default_model: workspace.default_model.clone(),
        settings: WorkspaceResult::of(context.store(), workspace).await?,
        bundle: synapse_bundles::export(context.definitions(), &id, &[], context.caller.role, Form::Plain).await?,
    };
    let page = Page { items: vec![to_object(&row)?], next_cursor: Some(seal_cursor(context, &id, None)?) };
    let change = Change::audit_only(page, row.settings.audit_target());
    context.commit(EXPORT_WORKSPACE.name, change.within(id)).await
}

/// `last_place` names the last row that was given. With none, the cursor leads to the first row of the first table.
fn seal_cursor(context: &OperationContext, workspace: &WorkspaceId, last_place: Option<Object>) -> Result<String> {
    context.secret_key().seal_json(&last_place, &cursor_binding(workspace))
}

fn cursor_binding(workspace: &WorkspaceId) -> String {
    format!("export {workspace}")
}

pub static DELETE_WORKSPACE: Operation<Delete<WorkspaceRef>, DeleteOutcome> = define(
    "delete_workspace",
    Role::Owner,
    Effect::Deletes,
    "Delete a workspace. Call twice: a preview gives the confirm_token.",
)
.not_over_mcp()
.deletes(&delete_workspace);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct WorkspaceRef {
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
}

async fn delete_workspace(context: OperationContext, arguments: WorkspaceRef) -> Result<Deletion> {
    let id = resolve_workspace(&context, arguments.workspace).await?;
    let name = workspaces::get(context.store(), &id).await?.name;
    let operators_own = workspaces::find(context.store(), DEFAULT_NAME).await?;
    let Some(operators_own) = operators_own.filter(|own| own.id != id) else {
        refuse!(InUse, "`{DEFAULT_NAME}` is the operator's own workspace, and cannot be deleted.");
    };
    let target = AuditTarget::DeletedWorkspace { id: id.to_string(), name };
    let note =
        "All of it goes: workflows, runs, documents, memories, keys, members and the audit log. Export it first.";
    let mut deletion = Deletion::of(target, note, |tx| async move { delete_with_contents(&tx, &id).await })?;
    // The workspace's own log goes with it, so the operator's log says who deleted it.
    deletion.change = deletion.change.within(operators_own.id);
    Ok(deletion)
}

async fn delete_with_contents(tx: &Tx, id: &WorkspaceId) -> Result<()> {
    workspaces::lock(tx, id).await?;
    tx.wake(apps::CHANGED);
    tx.wake(messengers::CHANGED);
    let bases = bases::list(tx, id, "", u32::MAX).await?;
    workspaces::delete(tx, id).await?;
    erase::announce(tx, &id.to_string());
    // Each base leaves a job behind that drops its vector index.
    for base in bases {
        base.delete(tx, id).await?;
    }
    Ok(())
}
