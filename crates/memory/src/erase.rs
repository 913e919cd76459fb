//! Forgetting.

use serde::{Deserialize, Serialize};
use synapse_base::ids::new_id;
use synapse_base::{Result, json};
use synapse_store::jobs::drop_jobs_of;
use synapse_store::{Db, Json, Tx, WorkspaceId, sql};

use crate::index::{ANY_ERASE, erase_topic};
use crate::record::next_generation_if_kept;
use crate::{Level, Record, Scope, Topic, copies};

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
    pub topic: Topic,
}

/// After the commit, what went from the scope or the workspace `owner` leaves every node's cache, and SQLite's files.
pub fn announce(tx: &Tx, owner: &str) {
    tx.wake(&erase_topic(owner));
    tx.wake(ANY_ERASE);
    tx.scrub_afterwards();
}

/// Removes these memories and their other forms: the turn that a fact came from, the facts drawn from a turn, what
/// they superseded, the messages that quote them, and the assistant's replies that retell them. Returns all that went.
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
    // Read first, while their questions are still there.
    let replies = copies::replies(tx, scope).await?;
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
        erased.topic.add(&record);
        erased.ids.push(id);
    }
    if erased.ids.is_empty() {
        return Ok(erased);
    }
    erased.topic.learn_others(tx, scope, &[]).await?;
    for reply in replies {
        if erased.topic.is_retold_in(&reply.question, &reply.content) && !erased.ids.contains(&reply.id) {
            remove_row(tx, scope, &reply.id).await?;
            erased.ids.push(reply.id);
        }
    }
    for (message, question) in copies::messages(tx, scope).await? {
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

pub(crate) async fn remove_row(tx: &Tx, scope: &Scope, id: &str) -> Result<()> {
    tx.execute(sql!(scope.workspace, "DELETE FROM memories WHERE workspace_id = $1 AND id = $2", id)).await?;
    announce(tx, &scope.key);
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
        announce(tx, &key);
    }
    Ok(counts)
}

/// Removes a conversation's history. The memories drawn from it stay.
pub async fn conversation(tx: &Tx, scope: &Scope, id: &str) -> Result<Counts> {
    let (workspace, key) = (&scope.workspace, &scope.key);
    tx.scrub_afterwards();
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
