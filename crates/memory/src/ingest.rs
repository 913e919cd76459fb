//! Taking a document in. Its turns become memories in the commit that accepts it, so they can be recalled at once and
//! no copy of it waits in a queue. Vectors and facts follow in a job.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use synapse_base::ids::new_uuid;
use synapse_base::json::{self, Object};
use synapse_base::secret::sha256_hex;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Error, Result, Timestamp, refuse};
use synapse_store::{Db, Json, Store, Tx, WorkspaceId, row, sql};

use crate::record::{Analysed, next_generation};
use crate::text::dates::Moment;
use crate::text::transcript::{self, Turn};
use crate::text::{is_small_talk, redact, redact_members};
use crate::worker::{QUEUE, Task};
use crate::{FixedIds, Kind, Level, Record, Scope, Voice};

pub const MEMORIES_A_REQUEST: usize = 10_000;
const METADATA_BYTES: usize = 4096;

pub struct Document {
    pub scope: Scope,
    /// Text, a list of messages, or any JSON object.
    pub content: Value,
    pub is_conversation: bool,
    pub id: Option<String>,
    pub written: Option<Moment>,
    pub metadata: Object,
}

row! {
    #[derive(Debug, Clone)]
    pub struct Ingestion {
        pub id: String,
        pub document_id: String,
        /// queued, completed, partial_success or failed.
        pub status: String,
        pub queued_at: Timestamp,
        pub started_at: Option<Timestamp>,
        pub completed_at: Option<Timestamp>,
        pub memory_ids: Json<Vec<String>>,
        pub error: Option<String>,
    }
}

/// A document that is ready to be saved.
pub struct Prepared {
    pub(crate) scope: Scope,
    /// All of them, small talk too, without credentials.
    pub(crate) turns: Vec<Turn>,
    id: String,
    document_id: String,
    records: Vec<Analysed>,
}

impl Document {
    /// Reads it, on another thread if it is long.
    pub async fn prepare(self) -> Result<Prepared> {
        if json::byte_size(&self.content) < 4096 {
            return self.read();
        }
        tokio::task::spawn_blocking(|| self.read()).await.map_err(Error::internal)?
    }

    fn read(self) -> Result<Prepared> {
        if let Some(fault) = self.id.as_deref().and_then(name_fault) {
            refuse!(InvalidArguments, "`document_id` {fault}.");
        }
        let mut turns = self.turns()?;
        turns.retain(|turn| !turn.text.is_empty());
        if turns.is_empty() {
            refuse!(InvalidArguments, "There is no text to remember. Send what was said.");
        }
        check_count(turns.len())?;
        let is_exchange = turns.iter().any(|turn| !turn.speaker.is_empty());
        let scope = match self.scope.level {
            Level::Unnamed if !is_exchange => self.scope.client(),
            Level::Customer if is_exchange && self.is_from_log_exchange() => {
                self.scope.of_customer(Level::CustomerUnnamed)
            }
            _ => self.scope.clone(),
        };
        let (id, now) = (new_uuid(), Moment::now());
        let document_id = self.id.clone().unwrap_or_else(|| id.clone());
        let conversation = self.metadata.get("conversation_id").filter(|id| !id.is_null());
        let thread = sha256_hex(&conversation.map_or(id.clone(), Value::to_string))[..16].to_owned();
        let metadata = kept_metadata(self.metadata)?;
        let mut records = Vec::new();
        for turn in &mut turns {
            turn.text = redact(&turn.text);
            turn.said = turn.said.or(self.written);
            // Unattributed text about a person is taken as theirs. Any other is reference material.
            let is_spoken = self.is_conversation && (is_exchange || scope.level == Level::User);
            let (kind, voice) = if is_spoken { (Kind::Episode, turn.voice) } else { (Kind::Fact, Voice::Document) };
            for passage in transcript::passages(&turn.text).into_iter().filter(|passage| !is_small_talk(passage)) {
                let record = Record::new(kind, voice, &turn.speaker, passage, turn.said.unwrap_or(now), &document_id);
                records.push(Record { thread: thread.clone(), metadata: metadata.clone(), ..record });
            }
        }
        check_count(records.len())?;
        Ok(Prepared { scope, turns, id, document_id, records: records.into_iter().map(Analysed::from).collect() })
    }

    /// Our own tool marks what it sends as Synap's adapter does.
    fn is_from_log_exchange(&self) -> bool {
        self.metadata.get("source").is_some_and(|source| source == "mcp-server")
    }

    fn turns(&self) -> Result<Vec<Turn>> {
        let listed = self.content.as_array().or_else(|| self.content["messages"].as_array());
        Ok(match (&self.content, listed) {
            (_, Some(messages)) if self.is_conversation => transcript::messages(messages)?,
            (Value::String(text), _) if self.is_conversation => {
                let user_chars =
                    self.metadata.get("user_message_chars").and_then(Value::as_u64).map(|chars| chars as usize);
                transcript::exchange(text, user_chars)
                    .filter(|_| self.is_from_log_exchange())
                    .unwrap_or_else(|| transcript::lines(text))
            }
            (Value::String(text), _) => vec![Turn::new("", text)],
            (Value::Object(members), _) if !members.is_empty() => {
                let mut members = members.clone();
                redact_members(&mut members);
                vec![Turn::new("", &json::to_text(&members))]
            }
            _ => refuse!(InvalidArguments, "`document` must be text or an object that is not empty."),
        })
    }
}

fn check_count(count: usize) -> Result<()> {
    if count > MEMORIES_A_REQUEST {
        refuse!(
            LimitExceeded,
            "The document is past the limit of {MEMORIES_A_REQUEST} turns or passages. Send it in parts."
        );
    }
    Ok(())
}

pub(crate) fn kept_metadata(mut metadata: Object) -> Result<Option<Json<Arc<Object>>>> {
    metadata.shift_remove("user_message_chars");
    if json::byte_size(&metadata) > METADATA_BYTES {
        refuse!(LimitExceeded, "`metadata` is past the limit of {METADATA_BYTES} bytes. Put long text in `document`.");
    }
    redact_members(&mut metadata);
    Ok((!metadata.is_empty()).then(|| Json(metadata.into())))
}

impl Prepared {
    pub fn memories(&self) -> usize {
        self.records.len()
    }

    pub fn scope_key(&self) -> &str {
        &self.scope.key
    }

    pub async fn save(self, tx: &Tx) -> Result<Ingestion> {
        let (scope, now) = (&self.scope, Timestamp::now());
        let generation = next_generation(tx, scope).await?;
        let (mut ids, mut new_ids) = (Vec::new(), Vec::new());
        for analysed in &self.records {
            let id = analysed.save(tx, scope, generation).await?;
            new_ids.extend((id == analysed.record.id).then(|| id.clone()));
            ids.push(id);
        }
        let ingestion = Ingestion {
            id: self.id,
            document_id: self.document_id,
            status: if ids.is_empty() { "completed" } else { "queued" }.into(),
            queued_at: now,
            started_at: None,
            completed_at: ids.is_empty().then_some(now),
            memory_ids: Json(new_ids),
            error: None,
        };
        tx.execute(sql!(
            scope.workspace,
            "INSERT INTO ingestions (workspace_id, id, scope, document_id, status, queued_at, completed_at, memory_ids)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            &ingestion.id,
            &scope.key,
            &ingestion.document_id,
            &ingestion.status,
            now,
            ingestion.completed_at,
            Json(&ingestion.memory_ids.0),
        ))
        .await?;
        if !ids.is_empty() {
            let task = Task::Digest { ingestion_id: Some(ingestion.id.clone()), memory_ids: ids };
            QUEUE.enqueue(tx, &scope.workspace, &scope.key, json::to_text(&task)).await?;
        }
        Ok(ingestion)
    }
}

impl Ingestion {
    pub async fn get(db: &Db, workspace: &WorkspaceId, pins: &FixedIds, id: &str) -> Result<Self> {
        let scope = sql!(workspace, "SELECT scope FROM ingestions WHERE workspace_id = $1 AND id = $2", id);
        let select = sql!(
            workspace,
            "SELECT id, document_id, status, queued_at, started_at, completed_at, memory_ids, error FROM ingestions
             WHERE workspace_id = $1 AND id = $2",
            id,
        );
        if Scope::allowed(db, workspace, pins, scope).await?.is_some()
            && let Some(ingestion) = db.first(select).await?
        {
            return Ok(ingestion);
        }
        refuse!(NotFound, "There is no ingestion {}. Use the ingestion_id that log_exchange returned.", quote(id))
    }

    /// As [`get`](Self::get), once it is finished or `patience` has run out.
    pub async fn finished(
        store: &Store,
        workspace: &WorkspaceId,
        pins: &FixedIds,
        id: &str,
        patience: Duration,
    ) -> Result<Self> {
        let (mut finished, deadline) = (store.listen(id), tokio::time::Instant::now() + patience);
        loop {
            let ingestion = Self::get(store, workspace, pins, id).await?;
            if ingestion.completed_at.is_some() || tokio::time::Instant::now() >= deadline {
                return Ok(ingestion);
            }
            _ = tokio::time::timeout_at(deadline, finished.woken()).await;
        }
    }
}
