//! Reading, correcting and erasing single memories. The console and the memory API both use these.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_memory::{Corrected, Correction, MemoryId, Merge, Record};

use super::erasing::{Leftovers, erase_memories};
use super::result::MemoryResult;
use crate::pipeline::{AuditTarget, Audited, Change, Effect, Operation, OperationContext, Time, define};

/// Names a memory.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct MemoryRef {
    pub memory_id: MemoryId,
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

#[derive(Clone, Deserialize, JsonSchema)]
pub struct UpdateMemory {
    pub memory_id: MemoryId,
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
        let Corrected { record, correctors } = correction.apply(context.memory, &tx, &scope, &memory_id).await?;
        // The chats may repeat the old text too.
        for corrector in &correctors {
            synapse_chats::correct(&tx, corrector).await?;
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
    pub memory_id: MemoryId,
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
