//! Erases memories, conversations and whole scopes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use synapse_base::{Result, json};
use synapse_store::jobs::drop_jobs_of;
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};

use crate::ids::MemoryId;
pub use crate::rows::changes::announce;
use crate::rows::changes::next_generation_if_kept;
use crate::rows::copies::{self, MessageInContext};
use crate::rows::facts;
use crate::rows::write::remove_row;
use crate::{Level, Record, Scope, Topic};

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub memories: u32,
    pub conversations: u32,
    pub messages: u32,
    pub ingestions: u32,
}

#[derive(Default)]
pub struct Erased {
    pub ids: Vec<MemoryId>,
    pub topic: Topic,
}

/// Removes these memories and their other forms: the episode that a fact came from, the facts drawn from an episode,
/// what they superseded, the messages that quote them, and the assistant's replies that repeat them.
pub async fn memories(tx: &Tx, scope: &Scope, ids: &[MemoryId]) -> Result<Erased> {
    next_generation_if_kept(tx, &scope.workspace, &scope.key).await?;
    let mut erased = Erased::default();
    let records = with_linked(tx, scope, ids).await?;
    if records.is_empty() {
        return Ok(erased);
    }
    // The replies are read first, while their questions are still there.
    let replies = copies::replies(tx, scope).await?;
    for record in records {
        remove_row(tx, scope, &record.id).await?;
        erased.topic.add(&record);
        erased.ids.push(record.id);
    }
    erased.topic.learn_others(tx, scope, &[]).await?;
    for reply in replies {
        if erased.topic.is_retold_in(&reply.question, &reply.content) && !erased.ids.contains(&reply.id) {
            remove_row(tx, scope, &reply.id).await?;
            erased.ids.push(reply.id);
        }
    }
    for MessageInContext { message, question } in copies::messages(tx, scope).await? {
        let is_a_copy = match question {
            Some(question) => erased.topic.is_retold_in(&question, &message.content),
            None => erased.topic.is_quoted_in(&message.content),
        };
        if is_a_copy {
            message.delete(tx, scope).await?;
        }
    }
    Ok(erased)
}

/// Returns these memories, the episodes that they came from, the facts drawn from them, and what they superseded.
pub async fn with_linked(db: &Db, scope: &Scope, ids: &[MemoryId]) -> Result<Vec<Record>> {
    let mut pending = ids.to_vec();
    for id in ids {
        pending.extend(facts::facts_of(db, scope, id).await?);
    }
    let mut seen = HashSet::new();
    let mut records = Vec::new();
    while let Some(id) = pending.pop() {
        if !seen.insert(id.clone()) {
            continue;
        }
        let Some(record) = Record::find(db, scope, &id).await? else { continue };
        let superseded =
            sql!(scope.workspace, "SELECT id FROM memories WHERE workspace_id = $1 AND superseded_by = $2", &id);
        pending.extend(db.all::<MemoryId>(superseded).await?);
        pending.extend(facts::episodes_of(db, scope, &id).await?);
        records.push(record);
    }
    Ok(records)
}

/// Returns the keys of a person's scope, of a customer's with those of its users or, with no ids, of the shared ones.
async fn scopes_within(db: &Db, scope: &Scope) -> Result<Vec<String>> {
    if scope.level != Level::Customer {
        return Ok(scope.owned().into_iter().map(|scope| scope.key).collect());
    }
    db.all(sql!(
        scope.workspace,
        "SELECT scope FROM memory_scopes WHERE workspace_id = $1 AND customer_id = $2 ORDER BY scope",
        &scope.customer_id
    ))
    .await
}

/// Counts what [`everything`] would remove.
pub async fn count(db: &Db, scope: &Scope) -> Result<Counts> {
    let mut total = Counts::default();
    for key in scopes_within(db, scope).await? {
        let select = sql!(
            scope.workspace,
            "SELECT (SELECT COUNT(*) FROM memories WHERE workspace_id = $1 AND scope = $2),
                    (SELECT COUNT(*) FROM conversations WHERE workspace_id = $1 AND scope = $2),
                    (SELECT COUNT(*) FROM conversation_messages WHERE workspace_id = $1 AND scope = $2),
                    (SELECT COUNT(*) FROM ingestions WHERE workspace_id = $1 AND scope = $2)",
            key,
        );
        let (memories, conversations, messages, ingestions): (u32, u32, u32, u32) = db.one(select).await?;
        total.memories += memories;
        total.conversations += conversations;
        total.messages += messages;
        total.ingestions += ingestions;
    }
    Ok(total)
}

/// Removes all that is kept of `scope`, down to its ids.
pub async fn everything(tx: &Tx, scope: &Scope) -> Result<Counts> {
    let workspace = &scope.workspace;
    let counts = count(tx, scope).await?;
    for key in scopes_within(tx, scope).await? {
        // This row goes first, because deleting it waits for the scope's writers.
        tx.execute(sql!(workspace, "DELETE FROM memory_scopes WHERE workspace_id = $1 AND scope = $2", &key)).await?;
        tx.execute(sql!(workspace, "DELETE FROM memories WHERE workspace_id = $1 AND scope = $2", &key)).await?;
        tx.execute(sql!(workspace, "DELETE FROM ingestions WHERE workspace_id = $1 AND scope = $2", &key)).await?;
        tx.execute(sql!(workspace, "DELETE FROM conversations WHERE workspace_id = $1 AND scope = $2", &key)).await?;
        tx.execute(sql!(workspace, "DELETE FROM conversation_messages WHERE workspace_id = $1 AND scope = $2", &key))
            .await?;
        drop_jobs_of(tx, workspace, &key).await?;
        announce(tx, &key);
    }
    Ok(counts)
}

/// Removes a conversation's history. The memories drawn from it stay.
pub async fn conversation(tx: &Tx, scope: &Scope, id: &str) -> Result<Counts> {
    tx.scrub_afterwards();
    let delete_conversation = sql!(
        scope.workspace,
        "DELETE FROM conversations WHERE workspace_id = $1 AND scope = $2 AND id = $3",
        &scope.key,
        id
    );
    let delete_messages = sql!(
        scope.workspace,
        "DELETE FROM conversation_messages WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3",
        &scope.key,
        id
    );
    let conversations = tx.execute(delete_conversation).await? as u32;
    let messages = tx.execute(delete_messages).await? as u32;
    Ok(Counts { conversations, messages, ..Counts::default() })
}

pub async fn save_receipt(tx: &Tx, scope: &Scope, id: &str, receipt: &json::Object) -> Result<()> {
    let insert = sql!(
        scope.workspace,
        "INSERT INTO erasures (workspace_id, id, receipt) VALUES ($1, $2, $3)",
        id,
        Json(receipt)
    );
    tx.execute(insert).await?;
    Ok(())
}

pub async fn receipt(db: &Db, workspace: &WorkspaceId, id: &str) -> Result<Option<json::Object>> {
    let select = sql!(workspace, "SELECT receipt FROM erasures WHERE workspace_id = $1 AND id = $2", id);
    Ok(db.first(select).await?.map(|Json(receipt)| receipt))
}
