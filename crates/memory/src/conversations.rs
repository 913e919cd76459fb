//! The history of conversations, and the context that is prepared for their next turn.
//!
//! Recording a message makes no memory. Ingesting a whole transcript does both.

use synapse_accounts::Workspace;
use synapse_base::ids::new_uuid;
use synapse_base::secret::sha256_hex;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Result, Timestamp, json, refuse};
use synapse_store::{Db, Json, Tx, row, sql};

use crate::ids::{IngestionId, MemoryId};
use crate::jobs::Payload;
use crate::rows::changes::{next_generation, next_generation_if_kept};
use crate::text::redact;
use crate::{FixedIds, Ids, Prepared, Scope, Voice};

row! {
    #[derive(Debug, Clone)]
    pub struct Message {
        pub id: String,
        /// The first has position 1. A message that was erased leaves a gap.
        pub position: u32,
        pub role: String,
        pub at: Timestamp,
        pub content: String,
    }
}

#[derive(Clone, PartialEq)]
pub struct Conversation {
    pub scope: Scope,
    pub id: String,
}

/// A message that has been checked, and has lost its credentials.
pub struct NewMessage {
    role: &'static str,
    content: String,
    at: Timestamp,
    event_id: Option<String>,
}

impl NewMessage {
    pub fn new(role: &str, content: &str, event_id: Option<String>) -> Result<Self> {
        let Some(role) = ["user", "assistant"].into_iter().find(|known| known.eq_ignore_ascii_case(role)) else {
            refuse!(InvalidArguments, "`role` must be user or assistant, not {}.", quote(role));
        };
        if content.trim().is_empty() {
            refuse!(InvalidArguments, "`content` is empty. Send what was said.");
        }
        Ok(Self { role, content: redact(content), at: Timestamp::now(), event_id: event_id.map(|id| sha256_hex(&id)) })
    }
}

pub enum Transcript {
    Queued { ingestion_id: IngestionId, turns: usize },
    Duplicate { ingestion_id: IngestionId },
}

impl Conversation {
    pub fn new(scope: Scope, id: String) -> Result<Self> {
        if let Some(fault) = name_fault(&id) {
            refuse!(InvalidArguments, "`conversation_id` {fault}.");
        }
        Ok(Self { scope, id })
    }

    /// Finds the recorded conversation with this id that fits `ids`. If several people use the id, they must say whose.
    pub async fn find(
        db: &Db,
        workspace: &Workspace,
        id: &str,
        ids: &Ids,
        fixed_ids: &FixedIds,
    ) -> Result<Option<Self>> {
        ids.refuse_customer(workspace.isolation)?;
        let select = sql!(
            workspace.id,
            "SELECT s.level, s.customer_id, s.user_id FROM conversations c
             JOIN memory_scopes s ON s.workspace_id = c.workspace_id AND s.scope = c.scope
             WHERE c.workspace_id = $1 AND c.id = $2 AND s.customer_id = COALESCE($3, s.customer_id)
               AND s.user_id = COALESCE($4, s.user_id) LIMIT 2",
            id,
            ids.customer_id.as_deref(),
            ids.user_id.as_deref(),
        );
        let mut found = db.all(select).await?;
        if found.len() > 1 {
            refuse!(
                InvalidScope,
                "Several people have a conversation {}. Say whose, with `user_id` and any `customer_id`.",
                quote(id)
            );
        }
        let scope = found.pop().map(|(level, customer, user)| Scope::new(workspace.id.clone(), level, customer, user));
        Ok(scope.filter(|scope| fixed_ids.allow(scope)).map(|scope| Self { scope, id: id.into() }))
    }

    /// Two batches that took their users' locks as they came to them could each wait for the other.
    pub async fn lock_in_order(tx: &Tx, mut all: Vec<&Self>) -> Result<()> {
        all.sort_by_key(|conversation| &conversation.scope.key);
        all.dedup_by_key(|conversation| &conversation.scope.key);
        for conversation in all {
            next_generation_if_kept(tx, &conversation.scope.workspace, &conversation.scope.key).await?;
        }
        Ok(())
    }

    /// A message without a `user_id` belongs to whoever has the conversation, so that erasing them erases it too.
    pub async fn or_its_only_owners(self, db: &Db, workspace: &Workspace) -> Result<Self> {
        let ids = self.scope.ids();
        if ids.user_id.is_some() {
            return Ok(self);
        }
        let recorded = Self::find(db, workspace, &self.id, &ids, &FixedIds::default()).await?;
        Ok(recorded.unwrap_or(self))
    }

    /// Returns `None` if its event was recorded before.
    pub async fn append(&self, tx: &Tx, message: NewMessage) -> Result<Option<Message>> {
        let workspace = &self.scope.workspace;
        let key = &self.scope.key;
        next_generation(tx, &self.scope).await?;
        if let Some(event_id) = &message.event_id {
            let seen = sql!(
                workspace,
                "SELECT id FROM conversation_messages WHERE workspace_id = $1 AND scope = $2 AND event_id = $3",
                key,
                event_id
            );
            if tx.first::<String>(seen).await?.is_some() {
                return Ok(None);
            }
        }
        let lengthen = sql!(
            workspace,
            "INSERT INTO conversations (workspace_id, id, scope, length, anticipated) VALUES ($1, $2, $3, 1, '[]')
             ON CONFLICT (workspace_id, id, scope) DO UPDATE SET length = conversations.length + 1 RETURNING length",
            &self.id,
            key,
        );
        let NewMessage { role, content, at, event_id } = message;
        let message = Message { id: new_uuid(), position: tx.one(lengthen).await?, role: role.into(), at, content };
        let insert = sql!(
            workspace,
            "INSERT INTO conversation_messages (workspace_id, scope, conversation_id, position, id, event_id, role,
                                                at, content)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            key,
            &self.id,
            message.position,
            &message.id,
            event_id.as_deref(),
            role,
            at,
            &message.content,
        );
        tx.execute(insert).await?;
        Ok(Some(message))
    }

    /// Records a whole transcript and makes memories of it, once.
    pub async fn ingest(&self, tx: &Tx, transcript: Prepared) -> Result<Transcript> {
        let workspace = &self.scope.workspace;
        let key = &self.scope.key;
        next_generation(tx, &self.scope).await?;
        let spoken: Vec<_> =
            transcript.utterances.iter().map(|utterance| (&utterance.speaker, &utterance.text)).collect();
        let hash = sha256_hex(&json::to_text(&spoken));
        let earlier = sql!(
            workspace,
            "SELECT transcript_hash, ingestion_id FROM conversations
             WHERE workspace_id = $1 AND id = $2 AND scope = $3 AND transcript_hash IS NOT NULL",
            &self.id,
            key,
        );
        match tx.first::<(String, IngestionId)>(earlier).await? {
            Some((earlier, ingestion_id)) if earlier == hash => return Ok(Transcript::Duplicate { ingestion_id }),
            Some(_) => refuse!(
                TranscriptConflict,
                "The conversation {} has another transcript. Use a new `conversation_id`.",
                quote(&self.id)
            ),
            None => {}
        }
        let turns = transcript.utterances.len();
        for utterance in &transcript.utterances {
            let role = if utterance.voice == Voice::Assistant { "assistant" } else { "user" };
            let at = utterance.said.map_or_else(Timestamp::now, |said| said.at);
            self.append(tx, NewMessage { role, content: utterance.text.clone(), at, event_id: None }).await?;
        }
        let ingestion_id = transcript.save(tx).await?.id;
        let update = sql!(
            workspace,
            "UPDATE conversations SET transcript_hash = $4, ingestion_id = $5
             WHERE workspace_id = $1 AND id = $2 AND scope = $3",
            &self.id,
            key,
            hash,
            &ingestion_id,
        );
        tx.execute(update).await?;
        Ok(Transcript::Queued { ingestion_id, turns })
    }

    pub async fn messages_from(&self, db: &Db, position: u32, most: u32) -> Result<Vec<Message>> {
        let select = sql!(
            self.scope.workspace,
            "SELECT id, position, role, at, content FROM conversation_messages
             WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3 AND position >= $4
             ORDER BY position LIMIT $5",
            &self.scope.key,
            &self.id,
            position,
            most,
        );
        db.all(select).await
    }

    /// Returns the last `most` messages, oldest first, and how many there are in all.
    pub async fn recent(&self, db: &Db, most: u32) -> Result<(Vec<Message>, u32)> {
        let workspace = &self.scope.workspace;
        let key = &self.scope.key;
        let count = sql!(
            workspace,
            "SELECT COUNT(*) FROM conversation_messages
             WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3",
            key,
            &self.id
        );
        let last = sql!(
            workspace,
            "SELECT id, position, role, at, content FROM conversation_messages
             WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3 ORDER BY position DESC LIMIT $4",
            key,
            &self.id,
            most,
        );
        let mut messages: Vec<Message> = db.all(last).await?;
        messages.reverse();
        let total = db.one(count).await?;
        Ok((messages, total))
    }

    pub async fn ask_for_anticipation(&self, tx: &Tx) -> Result<()> {
        Payload::Anticipate { conversation_id: self.id.clone() }.enqueue(tx, &self.scope).await
    }

    /// Returns the ids of the memories that were prepared for the next turn. Only ids are kept, so a memory that was
    /// deleted since then is not served.
    pub async fn anticipated(&self, db: &Db) -> Result<Vec<MemoryId>> {
        let select = sql!(
            self.scope.workspace,
            "SELECT anticipated FROM conversations WHERE workspace_id = $1 AND id = $2 AND scope = $3",
            &self.id,
            &self.scope.key
        );
        Ok(db.first(select).await?.map(|Json(ids)| ids).unwrap_or_default())
    }
}
