//! Forgetting the memories of one person that fit a description.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::{Result, refuse};
use synapse_memory::{Level, MemoryId, Recalled};
use synapse_operations::catalog::memory::MemoryKind;
use synapse_operations::catalog::memory::erasing::{erase_memories, files_with_leftovers};
use synapse_operations::pipeline::{Audited, Change, Effect, LEFTOVERS_WARNING, Operation, OperationContext, define};

use super::request::Owner;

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
    pub deleted_ids: Vec<MemoryId>,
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
    pub memory_id: MemoryId,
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
