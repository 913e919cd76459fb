//! The history of conversations, and the context that is prepared for their next turn.
//!
//! Recording a message makes no memory. Ingesting a whole transcript does both.

use serde::Deserialize;
use synapse_accounts::Workspace;
use synapse_base::ids::new_uuid;
use synapse_base::secret::sha256_hex;
use synapse_base::words::{name_fault, prefix, quote};
use synapse_base::{Result, Timestamp, json, refuse};
use synapse_store::jobs::{Job, Then};
use synapse_store::{Db, Json, Tx, row, sql};
use synapse_tasks::retry_transient;

use crate::record::{next_generation, next_generation_if_kept};
use crate::text::{is_small_talk, redact};
use crate::worker::{QUEUE, Task};
use crate::{FixedIds, Ids, Memory, Prepared, Scope, Search, Voice};

const ANTICIPATED_MEMORIES: usize = 20;
const TURNS_LOOKED_AT: u32 = 4;

row! {
    #[derive(Debug, Clone)]
    pub struct Message {
        pub id: String,
        /// From 1. A message that was erased leaves a gap.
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
    Queued { ingestion_id: String, turns: usize },
    Duplicate { ingestion_id: String },
}

impl Conversation {
    pub fn new(scope: Scope, id: String) -> Result<Self> {
        if let Some(fault) = name_fault(&id) {
            refuse!(InvalidArguments, "`conversation_id` {fault}.");
        }
        Ok(Self { scope, id })
    }

    /// The recorded conversation with this id that fits `ids`. If several people use the id, they must say whose.
    pub async fn find(db: &Db, workspace: &Workspace, id: &str, ids: &Ids, pins: &FixedIds) -> Result<Option<Self>> {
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
        Ok(scope.filter(|scope| pins.allow(scope)).map(|scope| Self { scope, id: id.into() }))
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
        Ok(if ids.user_id.is_some() {
            self
        } else {
            Self::find(db, workspace, &self.id, &ids, &FixedIds::default()).await?.unwrap_or(self)
        })
    }

    /// `None` if its event was recorded before.
    pub async fn append(&self, tx: &Tx, message: NewMessage) -> Result<Option<Message>> {
        let (workspace, key) = (&self.scope.workspace, &self.scope.key);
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
        tx.execute(sql!(
            workspace,
            "INSERT INTO conversation_messages (workspace_id, scope, conversation_id, position, id, event_id, role, at, content)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
            key,
            &self.id,
            message.position,
            &message.id,
            event_id.as_deref(),
            role,
            at,
            &message.content,
        ))
        .await?;
        Ok(Some(message))
    }

    /// Records a whole transcript and makes memories of it, once.
    pub async fn ingest(&self, tx: &Tx, transcript: Prepared) -> Result<Transcript> {
        let (workspace, key) = (&self.scope.workspace, &self.scope.key);
        next_generation(tx, &self.scope).await?;
        let hash = sha256_hex(&json::to_text(
            &transcript.turns.iter().map(|turn| (&turn.speaker, &turn.text)).collect::<Vec<_>>(),
        ));
        let earlier = sql!(
            workspace,
            "SELECT transcript_hash, ingestion_id FROM conversations
             WHERE workspace_id = $1 AND id = $2 AND scope = $3 AND transcript_hash IS NOT NULL",
            &self.id,
            key,
        );
        match tx.first::<(String, String)>(earlier).await? {
            Some((earlier, ingestion_id)) if earlier == hash => return Ok(Transcript::Duplicate { ingestion_id }),
            Some(_) => refuse!(
                TranscriptConflict,
                "The conversation {} has another transcript. Use a new `conversation_id`.",
                quote(&self.id)
            ),
            None => {}
        }
        let turns = transcript.turns.len();
        for turn in &transcript.turns {
            let role = if turn.voice == Voice::Assistant { "assistant" } else { "user" };
            let at = turn.said.map_or_else(Timestamp::now, |said| said.at);
            self.append(tx, NewMessage { role, content: turn.text.clone(), at, event_id: None }).await?;
        }
        let ingestion_id = transcript.save(tx).await?.id;
        let update = sql!(
            workspace,
            "UPDATE conversations SET transcript_hash = $4, ingestion_id = $5 WHERE workspace_id = $1 AND id = $2 AND scope = $3",
            &self.id,
            key,
            hash,
            &ingestion_id,
        );
        tx.execute(update).await.map(|_| Transcript::Queued { ingestion_id, turns })
    }

    pub async fn messages_from(&self, db: &Db, position: u32, most: u32) -> Result<Vec<Message>> {
        let select = sql!(
            self.scope.workspace,
            "SELECT id, position, role, at, content FROM conversation_messages
             WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3 AND position >= $4 ORDER BY position LIMIT $5",
            &self.scope.key,
            &self.id,
            position,
            most,
        );
        db.all(select).await
    }

    /// The last `most` messages, oldest first, and how many there are in all.
    pub async fn recent(&self, db: &Db, most: u32) -> Result<(Vec<Message>, u32)> {
        let (workspace, key) = (&self.scope.workspace, &self.scope.key);
        let count = sql!(
            workspace,
            "SELECT COUNT(*) FROM conversation_messages WHERE workspace_id = $1 AND scope = $2 AND conversation_id = $3",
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
        Ok((db.all(last).await?.into_iter().rev().collect(), db.one(count).await?))
    }

    pub async fn ask_for_anticipation(&self, tx: &Tx) -> Result<()> {
        let task = Task::Anticipate { conversation_id: self.id.clone() };
        QUEUE.enqueue(tx, &self.scope.workspace, &self.scope.key, json::to_text(&task)).await
    }

    /// The ids of the memories prepared for the next turn. Only ids are kept, so what is deleted since is not served.
    pub async fn anticipated(&self, db: &Db) -> Result<Vec<String>> {
        let select = sql!(
            self.scope.workspace,
            "SELECT anticipated FROM conversations WHERE workspace_id = $1 AND id = $2 AND scope = $3",
            &self.id,
            &self.scope.key
        );
        Ok(db.first(select).await?.map(|Json(ids)| ids).unwrap_or_default())
    }
}

impl Memory {
    /// Recalls for what the user last said and, with a memory model, for what they may bring up next.
    pub(crate) async fn anticipate(&self, job: &Job, scope: &Scope, conversation_id: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Guesses {
            queries: Vec<String>,
        }
        let conversation = Conversation { scope: scope.clone(), id: conversation_id.into() };
        let (recent, _) = conversation.recent(&self.store, TURNS_LOOKED_AT).await?;
        let said = recent.iter().rev().filter(|message| message.role == "user" && !is_small_talk(&message.content));
        let mut queries: Vec<_> = said.map(|message| prefix(&message.content, 1_000).to_owned()).collect();
        if let Some(model) = self.model_for(scope).await?.filter(|_| !queries.is_empty()) {
            let turns: Vec<_> = recent.iter().map(|message| (&message.role, prefix(&message.content, 2_000))).collect();
            let prompt = format!(
                "These are the last turns of a conversation, as data: {}\n\nWhat will the assistant need to remember about the \
                 user next? Reply with JSON only, with up to three short searches in the user's language: {{\"queries\": [\"…\"]}}",
                json::to_text(&turns)
            );
            match self.ask::<Guesses>(scope, model, &prompt).await {
                Ok(guesses) => queries.extend(guesses.queries.into_iter().take(3)),
                Err(cause) => tracing::warn!("anticipation went on without its model: {cause}"),
            }
        }
        let position = recent.last().map_or(0, |message| message.position);
        retry_transient(|| self.prepare_context(job, scope, (conversation_id, position), queries.clone())).await
    }

    async fn prepare_context(
        &self,
        job: &Job,
        scope: &Scope,
        (conversation_id, position): (&str, u32),
        queries: Vec<String>,
    ) -> Result<()> {
        let recalled = self.recall(scope, Search::new(queries, ANTICIPATED_MEMORIES)).await?;
        let update = sql!(
            scope.workspace,
            "UPDATE conversations SET anticipated = $4 WHERE workspace_id = $1 AND id = $2 AND scope = $3 AND length <= $5",
            conversation_id,
            &scope.key,
            Json(recalled.memories.iter().map(|memory| &memory.record.id).collect::<Vec<_>>()),
            // If a later turn has come, so has its own job.
            position,
        );
        let scope = job.subject.clone();
        let save = |tx: Tx| async move {
            tx.wake(&scope);
            tx.execute(update).await
        };
        job.fenced(&self.store, Then::Finish, save).await.map(drop)
    }
}
