//! Forgetting. After the commit, call [`Memory::scrub`], so that the text is in no file either.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use synapse_base::token::new_id;
use synapse_base::{Result, json};
use synapse_store::jobs::drop_jobs_of;
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};

use crate::record::next_generation_if_kept;
use crate::text::normalized;
use crate::{Level, Memory, Record, Scope};

/// Shorter text is looked for only as a whole message: "no" is a part of too many.
const QUOTABLE_BYTES: usize = 12;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub memories: u32,
    pub conversations: u32,
    pub messages: u32,
    pub ingestions: u32,
}

#[derive(Default)]
pub struct Erased {
    pub ids: Vec<String>,
    texts: BTreeSet<String>,
}

impl Erased {
    pub fn is_repeated_in(&self, content: &str) -> bool {
        let content = normalized(content);
        self.texts.iter().any(|text| content == *text || (text.len() >= QUOTABLE_BYTES && quotes(&content, text)))
    }
}

impl Memory {
    pub async fn scrub(&self, scope: &Scope) -> Result<()> {
        self.indexes.forget(scope);
        self.store.scrub().await
    }
}

/// Removes these memories and their other forms: the turn that a fact came from, the facts drawn from a turn, what
/// they superseded, and the messages and assistant's turns that repeat them. Returns all that went.
pub async fn memories(tx: &Tx, scope: &Scope, ids: &[String]) -> Result<Erased> {
    let workspace = &scope.workspace;
    next_generation_if_kept(tx, workspace, &scope.key).await?;
    let mut ahead = ids.to_vec();
    for id in ids {
        ahead.extend(
            tx.all::<String>(sql!(
                workspace,
                "SELECT fact_id FROM memory_sources WHERE workspace_id = $1 AND turn_id = $2",
                id
            ))
            .await?,
        );
    }
    let mut erased = Erased::default();
    while let Some(id) = ahead.pop() {
        let Some(record) = Record::find(tx, scope, &id).await? else { continue };
        ahead.extend(
            tx.all::<String>(sql!(
                workspace,
                "SELECT id FROM memories WHERE workspace_id = $1 AND superseded_by = $2",
                &id
            ))
            .await?,
        );
        ahead.extend(
            tx.all::<String>(sql!(
                workspace,
                "SELECT turn_id FROM memory_sources WHERE workspace_id = $1 AND fact_id = $2",
                &id
            ))
            .await?,
        );
        remove_row(tx, scope, &id).await?;
        erased.texts.insert(normalized(&record.content));
        erased.ids.push(id);
    }
    let replies = sql!(
        workspace,
        "SELECT id, content FROM memories WHERE workspace_id = $1 AND scope = $2 AND voice = 'assistant'",
        &scope.key
    );
    for (id, content) in tx.all::<(String, String)>(replies).await? {
        if erased.is_repeated_in(&content) {
            remove_row(tx, scope, &id).await?;
            erased.ids.push(id);
        }
    }
    let messages = sql!(
        workspace,
        "SELECT conversation_id, position, content FROM conversation_messages WHERE workspace_id = $1 AND scope = $2",
        &scope.key,
    );
    for (conversation, position, _) in tx
        .all::<(String, i64, String)>(messages)
        .await?
        .into_iter()
        .filter(|(.., content)| erased.is_repeated_in(content))
    {
        let delete = sql!(
            workspace,
            "DELETE FROM conversation_messages WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3 AND position = $4",
            &scope.key,
            conversation,
            position,
        );
        tx.execute(delete).await?;
    }
    Ok(erased)
}

/// "Room 1" is not in "room 12".
fn quotes(content: &str, text: &str) -> bool {
    let goes_on = |c: char| c.is_ascii_alphanumeric();
    content
        .match_indices(text)
        .any(|(at, _)| !content[..at].ends_with(goes_on) && !content[at + text.len()..].starts_with(goes_on))
}

pub(crate) async fn remove_row(tx: &Tx, scope: &Scope, id: &str) -> Result<()> {
    tx.execute(sql!(scope.workspace, "DELETE FROM memories WHERE workspace_id = $1 AND id = $2", id)).await?;
    let epoch = sql!(
        scope.workspace,
        "UPDATE memory_scopes SET epoch = $3 WHERE workspace_id = $1 AND scope = $2",
        &scope.key,
        new_id("epoch")
    );
    tx.execute(epoch).await.map(drop)
}

/// A person's scope; a customer's with those of its users; or, with no ids, the shared ones.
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

/// What [`everything`] would remove.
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
    let (workspace, counts) = (&scope.workspace, count(tx, scope).await?);
    for key in scopes_within(tx, scope).await? {
        // First, as this waits for the scope's writers.
        tx.execute(sql!(workspace, "DELETE FROM memory_scopes WHERE workspace_id = $1 AND scope = $2", &key)).await?;
        tx.execute(sql!(workspace, "DELETE FROM memories WHERE workspace_id = $1 AND scope = $2", &key)).await?;
        tx.execute(sql!(workspace, "DELETE FROM ingestions WHERE workspace_id = $1 AND scope = $2", &key)).await?;
        tx.execute(sql!(workspace, "DELETE FROM conversations WHERE workspace_id = $1 AND scope = $2", &key)).await?;
        tx.execute(sql!(workspace, "DELETE FROM conversation_messages WHERE workspace_id = $1 AND scope = $2", &key))
            .await?;
        drop_jobs_of(tx, workspace, &key).await?;
    }
    Ok(counts)
}

/// Removes a conversation's history. The memories drawn from it stay.
pub async fn conversation(tx: &Tx, scope: &Scope, id: &str) -> Result<Counts> {
    let (workspace, key) = (&scope.workspace, &scope.key);
    let conversations = tx
        .execute(sql!(
            workspace,
            "DELETE FROM conversations WHERE workspace_id = $1 AND scope = $2 AND id = $3",
            key,
            id
        ))
        .await?;
    let messages = sql!(
        workspace,
        "DELETE FROM conversation_messages WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3",
        key,
        id
    );
    Ok(Counts {
        conversations: conversations as u32,
        messages: tx.execute(messages).await? as u32,
        ..Counts::default()
    })
}

pub async fn save_receipt(tx: &Tx, scope: &Scope, id: &str, receipt: &json::Object) -> Result<()> {
    let insert = sql!(
        scope.workspace,
        "INSERT INTO erasures (workspace_id, id, receipt) VALUES ($1, $2, $3)",
        id,
        Json(receipt)
    );
    tx.execute(insert).await.map(drop)
}

pub async fn receipt(db: &Db, workspace: &WorkspaceId, id: &str) -> Result<Option<json::Object>> {
    let select = sql!(workspace, "SELECT receipt FROM erasures WHERE workspace_id = $1 AND id = $2", id);
    Ok(db.first(select).await?.map(|Json(receipt)| receipt))
}
