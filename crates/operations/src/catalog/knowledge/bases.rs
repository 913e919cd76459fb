//! Making, listing and deleting bases, and turning knowledge on or off.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::{Role, workspaces};
use synapse_base::Result;
use synapse_base::ids::KnowledgeBaseId;
use synapse_deletion::ensure_base_unused;
use synapse_knowledge::{Base, bases};
use synapse_store::{Db, Tx, WorkspaceId};

use crate::catalog::common::resolve_workspace;
use crate::pipeline::{
    AuditTarget, Audited, Change, Delete, DeleteOutcome, Deletion, Effect, Operation, OperationContext, PageBuilder,
    PageRequest, define, paged_result,
};

/// Names a knowledge base.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct KnowledgeBaseRef {
    /// The base's id or exact name.
    pub kb: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct KnowledgeBaseResult {
    pub id: KnowledgeBaseId,
    pub name: String,
    pub description: String,
    pub active: bool,
    pub documents: u32,
    /// The documents that are found by their words, and not yet by their meaning.
    pub pending_documents: u32,
    /// The documents that an older reader read. Adding their files again reads them anew.
    pub outdated_documents: u32,
    pub passages: u32,
}

impl KnowledgeBaseResult {
    async fn of(db: &Db, workspace: &WorkspaceId, base: Base) -> Result<Self> {
        let (documents, pending_documents) = base.counts(db, workspace).await?;
        let outdated_documents = base.count_outdated(db, workspace).await?;
        Ok(Self {
            id: base.id,
            name: base.name,
            description: base.description,
            active: base.is_active,
            documents,
            pending_documents,
            outdated_documents,
            passages: base.passages,
        })
    }
}

pub(super) async fn find_base(context: &OperationContext, reference: &str) -> Result<Base> {
    bases::get(context.store(), context.workspace_id(), reference).await
}

pub static CREATE_KNOWLEDGE_BASE: Operation<CreateKnowledgeBase, KnowledgeBaseResult> = define(
    "create_knowledge_base",
    Role::Builder,
    Effect::Writes,
    "Make a base for documents. An agent with it in `knowledge` answers from it, with citations.",
)
.needing_knowledge()
.changes(&create_base);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct CreateKnowledgeBase {
    pub name: String,
    /// What is in it, so that a model knows when to search it.
    #[serde(default)]
    pub description: String,
}

async fn create_base(context: OperationContext, arguments: CreateKnowledgeBase) -> Result<Change<KnowledgeBaseResult>> {
    let base = Base::new(arguments.name, arguments.description);
    Ok(Change::new(move |tx| async move { save(&tx, context.workspace_id(), base).await }))
}

pub static UPDATE_KNOWLEDGE_BASE: Operation<UpdateKnowledgeBase, KnowledgeBaseResult> =
    define("update_knowledge_base", Role::Builder, Effect::Writes, "Rename or describe a base, or make it inactive.")
        .needing_knowledge()
        .not_over_mcp()
        .changes(&update_base);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct UpdateKnowledgeBase {
    /// The base's id or exact name.
    pub kb: String,
    pub name: Option<String>,
    pub description: Option<String>,
    /// An inactive base keeps its documents, and is not searched.
    pub active: Option<bool>,
}

async fn update_base(context: OperationContext, arguments: UpdateKnowledgeBase) -> Result<Change<KnowledgeBaseResult>> {
    Ok(Change::new(move |tx| async move {
        let mut base = bases::get(&tx, context.workspace_id(), &arguments.kb).await?;
        base.name = arguments.name.unwrap_or(base.name);
        base.description = arguments.description.unwrap_or(base.description);
        base.is_active = arguments.active.unwrap_or(base.is_active);
        save(&tx, context.workspace_id(), base).await
    }))
}

async fn save(tx: &Tx, workspace: &WorkspaceId, base: Base) -> Result<Audited<KnowledgeBaseResult>> {
    base.save(tx, workspace).await?;
    let target = audit_target(&base);
    Ok(Audited::new(KnowledgeBaseResult::of(tx, workspace, base).await?, target))
}

fn audit_target(base: &Base) -> AuditTarget {
    AuditTarget::KnowledgeBase { id: base.id.clone(), name: base.name.clone(), active: base.is_active }
}

pub static GET_KNOWLEDGE_BASE: Operation<KnowledgeBaseRef, KnowledgeBaseResult> =
    define("get_knowledge_base", Role::Viewer, Effect::Reads, "Read one base.")
        .needing_knowledge()
        .not_over_mcp()
        .calls(&get_base);

async fn get_base(context: OperationContext, arguments: KnowledgeBaseRef) -> Result<KnowledgeBaseResult> {
    let base = find_base(&context, &arguments.kb).await?;
    KnowledgeBaseResult::of(context.store(), context.workspace_id(), base).await
}

pub static LIST_KNOWLEDGE_BASES: Operation<PageRequest, KnowledgeBaseList> =
    define("list_knowledge_bases", Role::Viewer, Effect::Reads, "List the knowledge bases, with their descriptions.")
        .needing_knowledge()
        .calls(&list_bases);

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct KnowledgeBaseList {
    pub knowledge_bases: Vec<KnowledgeBaseResult>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

paged_result!(KnowledgeBaseList, knowledge_bases, KnowledgeBaseResult);

async fn list_bases(context: OperationContext, arguments: PageRequest) -> Result<KnowledgeBaseList> {
    let after = arguments.cursor.unwrap_or_default();
    let mut page = PageBuilder::new(arguments.limit, 50);
    for base in bases::list(context.store(), context.workspace_id(), &after, page.rows_to_fetch()).await? {
        let shown = KnowledgeBaseResult::of(context.store(), context.workspace_id(), base).await?;
        page.push(shown.name.clone(), shown);
    }
    let page = page.finish();
    Ok(KnowledgeBaseList { knowledge_bases: page.items, next_cursor: page.next_cursor })
}

pub static DELETE_KNOWLEDGE_BASE: Operation<Delete<KnowledgeBaseRef>, DeleteOutcome> = define(
    "delete_knowledge_base",
    Role::Builder,
    Effect::Deletes,
    "Delete a base. Call twice: a preview gives the confirm_token.",
)
.needing_knowledge()
.deletes(&delete_base);

async fn delete_base(context: OperationContext, arguments: KnowledgeBaseRef) -> Result<Deletion> {
    let workspace = context.workspace_id().clone();
    let base = find_base(&context, &arguments.kb).await?;
    ensure_base_unused(context.store(), &workspace, &base).await?;
    let (documents, _) = base.counts(context.store(), &workspace).await?;
    let mut deletion = Deletion::of(audit_target(&base), "All its documents go with it.", |tx| async move {
        ensure_base_unused(&tx, &workspace, &base).await?;
        base.delete(&tx, &workspace).await
    })?;
    // A document that is added after the preview makes the token invalid.
    deletion.will_delete.insert("documents".into(), documents.into());
    deletion.identity = deletion.will_delete.clone().into();
    Ok(deletion)
}

pub static SET_KNOWLEDGE: Operation<SetKnowledge, KnowledgeSwitch> = define(
    "set_knowledge",
    Role::Admin,
    Effect::Writes,
    "Turn knowledge on or off for the workspace. Off, its documents are kept and its tools are hidden.",
)
.not_over_mcp()
.changes(&set_knowledge);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct SetKnowledge {
    pub enabled: bool,
    /// Another workspace than the key's own, by id or name. For the operator only.
    pub workspace: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct KnowledgeSwitch {
    pub enabled: bool,
}

async fn set_knowledge(context: OperationContext, arguments: SetKnowledge) -> Result<Change<KnowledgeSwitch>> {
    let enabled = arguments.enabled;
    let workspace = resolve_workspace(&context, arguments.workspace).await?;
    Ok(Change::in_workspace(workspace, move |tx, workspace| async move {
        workspaces::set_knowledge(&tx, &workspace, enabled).await?;
        Ok(Audited::new(KnowledgeSwitch { enabled }, AuditTarget::Knowledge { enabled }))
    }))
}
