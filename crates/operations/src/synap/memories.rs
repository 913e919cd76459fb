//! Reading, correcting and erasing single memories.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::json::Object;
use synapse_base::{Result, refuse};
use synapse_memory::{Corrected, Correction, Level, Merge, Recalled, Record};

use super::erasure::{Leftovers, files_with_leftovers};
use super::request::Owner;
use crate::catalog::memory::erasing::erase_memories;
use crate::catalog::memory::{MemoryKind, MemoryResult};
use crate::pipeline::{
    AuditTarget, Audited, Change, Effect, LEFTOVERS_WARNING, Operation, OperationContext, Time, define,
};

/// Names a memory.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct MemoryRef {
    pub memory_id: String,
}

pub static GET_MEMORY: Operation<MemoryRef, MemoryResult> =
    define("get_memory", Role::Runner, Effect::Reads, "Read one memory.").memory_route().calls(&get_memory);

async fn get_memory(context: OperationContext, MemoryRef { memory_id }: MemoryRef) -> Result<MemoryResult> {
    let (scope, record) = Record::get(context.store(), context.workspace_id(), &context.fixed_ids, &memory_id).await?;
    Ok(MemoryResult::new(&record, scope.level))
}

pub static UPDATE_MEMORY: Operation<UpdateMemory, CorrectedMemory> =
    define("update_memory", Role::Runner, Effect::Replaces, "Correct one memory.")
        .memory_route()
        .changes(&update_memory);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct UpdateMemory {
    pub memory_id: String,
    pub document: String,
    /// smart-merge (the default), replace or append.
    #[serde(default)]
    pub merge_strategy: MergeStrategy,
    pub metadata: Option<Object>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MergeStrategy {
    #[default]
    SmartMerge,
    Replace,
    Append,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct CorrectedMemory {
    #[serde(flatten)]
    pub memory: MemoryResult,
    #[serde(flatten)]
    pub leftovers: Leftovers,
}

async fn update_memory(context: OperationContext, arguments: UpdateMemory) -> Result<Change<CorrectedMemory>> {
    let UpdateMemory { memory_id, document, merge_strategy, metadata } = arguments;
    let merge = match merge_strategy {
        MergeStrategy::SmartMerge => Merge::Smart,
        MergeStrategy::Replace => Merge::Replace,
        MergeStrategy::Append => Merge::Append,
    };
    let (scope, _) = Record::get(context.store(), context.workspace_id(), &context.fixed_ids, &memory_id).await?;
    let correction = Correction::new(&document, merge, metadata.unwrap_or_default())?;
    let change = Change::new(move |tx| async move {
        let Corrected { record, menders } = correction.apply(context.memory, &tx, &scope, &memory_id).await?;
        // The chats may repeat the old text too.
        for mender in &menders {
            synapse_chats::correct(&tx, mender).await?;
        }
        let result =
            CorrectedMemory { memory: MemoryResult::new(&record, scope.level), leftovers: Leftovers::default() };
        Ok(Audited::new(result, AuditTarget::Memory { id: memory_id }))
    });
    Ok(change.erasing(|result| result.leftovers = Leftovers::present()))
}

pub static DELETE_MEMORY: Operation<MemoryRef, DeletedMemory> =
    define("delete_memory", Role::Runner, Effect::Deletes, "Erase one memory, at once.")
        .memory_route()
        .changes(&delete_memory);

#[derive(Clone, Serialize, JsonSchema)]
pub struct DeletedMemory {
    pub memory_id: String,
    pub deleted_at: Time,
    #[serde(flatten)]
    pub leftovers: Leftovers,
}

async fn delete_memory(context: OperationContext, MemoryRef { memory_id }: MemoryRef) -> Result<Change<DeletedMemory>> {
    let (scope, _) = Record::get(context.store(), context.workspace_id(), &context.fixed_ids, &memory_id).await?;
    let change = Change::new(move |tx| async move {
        let erased = erase_memories(&tx, &scope, std::slice::from_ref(&memory_id)).await?;
        let result = DeletedMemory { memory_id, deleted_at: Time::now(), leftovers: Leftovers::default() };
        Ok(Audited::new(result, erased.audit_target))
    });
    Ok(change.erasing(|result| result.leftovers = Leftovers::present()))
}

pub static FORGET_MATCHING: Operation<ForgetMatching, ForgetResult> = define(
    "forget_matching",
    Role::Runner,
    Effect::Deletes,
    "List or erase the memories of one person that fit a description.",
)
.memory_route()
.changes(&forget_matching);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ForgetMatching {
    pub description: String,
    /// preview (the default) lists the matches; direct erases them.
    #[serde(default)]
    pub mode: ForgetMode,
    #[serde(flatten)]
    pub owner: Owner,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ForgetMode {
    #[default]
    Preview,
    Direct,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ForgetResult {
    pub status: ForgetStatus,
    pub candidates: Vec<ForgetCandidate>,
    pub deleted_ids: Vec<String>,
    /// This is always empty, because all are erased in one commit.
    pub failed_ids: Vec<String>,
    /// The files that still hold the erased text.
    pub still_present_in: Vec<String>,
    pub may_be_incomplete: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ForgetStatus {
    NothingMatches,
    Preview,
    Deleted,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ForgetCandidate {
    pub memory_id: String,
    pub content: String,
    #[schemars(with = "String")]
    pub memory_type: MemoryKind,
}

async fn forget_matching(context: OperationContext, arguments: ForgetMatching) -> Result<Change<ForgetResult>> {
    let scope = arguments.owner.into_scope(&context)?;
    if scope.level != Level::User {
        refuse!(InvalidScope, "Forgetting is for one person at a time. Send `user_id`.");
    }
    if !(3..=500).contains(&arguments.description.trim().chars().count()) {
        refuse!(InvalidArguments, "`description` takes 3 to 500 characters.");
    }
    let is_preview = arguments.mode == ForgetMode::Preview;
    let found = context.memory.matching(&scope, &arguments.description, is_preview).await?;
    let candidate = |Recalled { record, .. }: &Recalled| ForgetCandidate {
        memory_id: record.id.clone(),
        content: record.line(),
        memory_type: record.shown_kind(),
    };
    let mut result = ForgetResult {
        status: if found.memories.is_empty() { ForgetStatus::NothingMatches } else { ForgetStatus::Preview },
        candidates: found.memories.iter().map(candidate).collect(),
        deleted_ids: Vec::new(),
        failed_ids: Vec::new(),
        still_present_in: Vec::new(),
        may_be_incomplete: found.warning.is_some(),
        warning: None,
    };
    if is_preview || found.memories.is_empty() {
        return Ok(Change::none(result));
    }
    let ids: Vec<_> = found.memories.into_iter().map(|memory| memory.record.id).collect();
    let change = Change::new(move |tx| async move {
        let erased = erase_memories(&tx, &scope, &ids).await?;
        result.status = ForgetStatus::Deleted;
        result.deleted_ids = erased.ids;
        Ok(Audited::new(result, erased.audit_target))
    });
    Ok(change.erasing(|result| {
        result.still_present_in = files_with_leftovers();
        result.warning = Some(LEFTOVERS_WARNING.into());
    }))
}
