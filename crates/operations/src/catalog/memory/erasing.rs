//! Erasing from memory and from the engine's chats together, which neither of those crates can do alone.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::Result;
use synapse_chats::Turns;
use synapse_memory::conversations::Conversation;
use synapse_memory::erase::{self, Counts};
use synapse_memory::{MemoryId, Scope};
use synapse_store::{Db, Tx};

use crate::pipeline::{AuditTarget, LEFTOVERS_WARNING};

async fn chat_turns_of(db: &Db, scope: &Scope) -> Result<Turns> {
    Turns::of(db, &scope.workspace, &scope.ids()).await
}

pub async fn count_everything(db: &Db, scope: &Scope) -> Result<Counts> {
    let turns = chat_turns_of(db, scope).await?;
    Ok(turns.added_to(erase::count(db, scope).await?))
}

pub async fn erase_everything(tx: &Tx, scope: &Scope) -> Result<Counts> {
    let turns = chat_turns_of(tx, scope).await?;
    turns.erase(tx, &scope.workspace).await?;
    Ok(turns.added_to(erase::everything(tx, scope).await?))
}

pub async fn count_conversation(db: &Db, conversation: &Conversation) -> Result<Counts> {
    let (_, messages) = conversation.recent(db, 0).await?;
    let turns = chat_turns_of(db, &conversation.scope).await?.in_session(&conversation.id);
    Ok(turns.added_to(Counts { conversations: messages.min(1), messages, ..Counts::default() }))
}

pub async fn erase_conversation(tx: &Tx, conversation: &Conversation) -> Result<Counts> {
    let scope = &conversation.scope;
    let turns = chat_turns_of(tx, scope).await?.in_session(&conversation.id);
    turns.erase(tx, &scope.workspace).await?;
    Ok(turns.added_to(erase::conversation(tx, scope, &conversation.id).await?))
}

pub struct ErasedMemories {
    pub ids: Vec<MemoryId>,
    pub audit_target: AuditTarget,
}

/// Erases `ids` from whichever of the scope's own parts holds them, with the chat turns that repeat them.
pub async fn erase_memories(tx: &Tx, scope: &Scope, ids: &[MemoryId]) -> Result<ErasedMemories> {
    let mut erased_ids = Vec::new();
    for part in scope.owned() {
        let erased = erase::memories(tx, &part, ids).await?;
        if erased.ids.is_empty() {
            continue;
        }
        let turns = chat_turns_of(tx, &part).await?.that_hold(tx, &part.workspace, &erased.topic, &part.ids()).await?;
        turns.erase(tx, &part.workspace).await?;
        erased_ids.extend(erased.ids);
    }
    let audit_target = AuditTarget::Memories { scope: scope.level.name(), count: erased_ids.len() };
    Ok(ErasedMemories { ids: erased_ids, audit_target })
}

/// This says that SQLite's files still hold erased text. Usually they do not, and both fields are left out.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct Leftovers {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub still_present_in: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

impl Leftovers {
    pub fn present() -> Self {
        Self { still_present_in: files_with_leftovers(), warning: Some(LEFTOVERS_WARNING.into()) }
    }
}

pub fn files_with_leftovers() -> Vec<String> {
    vec!["synapse.db".into(), "synapse.db-wal".into()]
}
