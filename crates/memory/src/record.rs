//! A memory, and its row.

use std::sync::Arc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use synapse_base::ids::{new_id, new_uuid};
use synapse_base::json::{self, Object};
use synapse_base::secret::sha256_hex;
use synapse_base::{Error, Result, Timestamp};
use synapse_search::terms;
use synapse_store::{Db, FromValue, Json, Tx, Value, WorkspaceId, row, sql, text_enum};

use crate::text::dates::Moment;
use crate::text::{normalized, one_line};
use crate::{Scope, erase};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// A turn, word for word.
    Episode,
    Fact,
    Preference,
    #[serde(alias = "event")]
    TemporalEvent,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Voice {
    Person,
    Assistant,
    Document,
}

text_enum!(Kind);
text_enum!(Voice);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Day(pub Date);

impl FromValue for Day {
    fn from_value(value: Value) -> Result<Self> {
        String::from_value(value)?.parse().map(Self).map_err(Error::internal)
    }
}

row! {
    #[derive(Debug, Clone)]
    pub struct Record {
        pub id: String,
        pub kind: Kind,
        pub voice: Voice,
        pub speaker: String,
        /// A digest of the conversation or document that it is a turn of. Empty for what a model extracted.
        pub(crate) thread: String,
        /// When it was last said.
        pub said_at: Timestamp,
        /// The day of an event; for anything else, the day of `said_at` where the speaker was.
        pub day: Day,
        pub stored_at: Timestamp,
        pub updated_at: Timestamp,
        pub document_id: String,
        /// The turn that it was extracted from.
        pub source_id: Option<String>,
        pub superseded_on: Option<Day>,
        pub metadata: Option<Json<Arc<Object>>>,
        pub content: String,
    }
}

pub(crate) const RECORD_COLUMNS: usize = 14;

/// `SELECT` of a [`Record`]'s columns, and then `$rest`.
macro_rules! select_records {
    ($rest:literal) => {
        concat!(
            "SELECT id, kind, voice, speaker, thread, said_at, day, stored_at, updated_at, document_id, source_id,
                    superseded_on, metadata, content",
            $rest
        )
    };
}
pub(crate) use select_records;

impl Record {
    pub(crate) fn new(kind: Kind, voice: Voice, speaker: &str, content: &str, said: Moment, document_id: &str) -> Self {
        let now = Timestamp::now();
        Self {
            id: new_uuid(),
            kind,
            voice,
            speaker: speaker.into(),
            thread: String::new(),
            said_at: said.at,
            day: Day(said.day),
            stored_at: now,
            updated_at: now,
            document_id: document_id.into(),
            source_id: None,
            superseded_on: None,
            metadata: None,
            content: content.replace('\0', ""),
        }
    }

    pub(crate) async fn find(db: &Db, scope: &Scope, id: &str) -> Result<Option<Self>> {
        db.first(sql!(
            scope.workspace,
            select_records!(" FROM memories WHERE workspace_id = $1 AND id = $2 AND scope = $3"),
            id,
            &scope.key
        ))
        .await
    }

    /// As a model is shown it: dated, on one line, and with who said it unless it is a fact.
    pub fn line(&self) -> String {
        let speaker = if self.kind == Kind::Episode && !self.speaker.is_empty() {
            format!("{}: ", self.speaker)
        } else {
            String::new()
        };
        let outdated =
            self.superseded_on.map(|Day(day)| format!("(history, superseded on {day}) ")).unwrap_or_default();
        format!("[{}] {outdated}{speaker}{}", self.day.0, one_line(&self.content))
    }

    /// The same for two tellings of one statement. An event on another day is another event.
    pub(crate) fn fingerprint(&self) -> String {
        let day = (self.kind == Kind::TemporalEvent).then(|| self.day.0.to_string());
        let text = normalized(&self.content);
        // "Yes" says something else after each question.
        let own = (text.len() <= 6 && !text.contains(' ')).then_some(&self.id);
        let statement = (self.source_id.is_some(), self.voice, self.speaker.to_lowercase(), day, own, text);
        sha256_hex(&json::to_text(&statement))[..32].into()
    }
}

/// A record with what search needs, worked out before the transaction.
pub(crate) struct Analysed {
    pub(crate) record: Record,
    fingerprint: String,
    analysis: terms::Analysis,
}

impl From<Record> for Analysed {
    fn from(record: Record) -> Self {
        Self { fingerprint: record.fingerprint(), analysis: terms::analyze(&record.content), record }
    }
}

impl Analysed {
    async fn update_text(&self, tx: &Tx, scope: &Scope, generation: i64) -> Result<()> {
        let update = sql!(
            scope.workspace,
            "UPDATE memories SET generation = $3, updated_at = $4, fingerprint = $5, is_english = $6, metadata = $7,
                                 content = $8, terms = $9, vector = NULL, vector_model = ''
             WHERE workspace_id = $1 AND id = $2",
            &self.record.id,
            generation,
            self.record.updated_at,
            &self.fingerprint,
            self.analysis.is_english,
            self.metadata().as_deref(),
            &self.record.content,
            Some(terms::to_bytes(&self.analysis.terms)),
        );
        tx.execute(update).await.map(drop)
    }

    fn metadata(&self) -> Option<String> {
        self.record.metadata.as_ref().map(|Json(metadata)| json::to_text(metadata))
    }

    /// Inserts it, or marks its earlier telling as seen again. Returns the id that it has.
    pub(crate) async fn save(&self, tx: &Tx, scope: &Scope, generation: i64) -> Result<String> {
        let record = &self.record;
        let upsert = sql!(
            scope.workspace,
            "INSERT INTO memories (workspace_id, scope, generation, id, kind, voice, speaker, thread, said_at, day, stored_at,
                                   updated_at, document_id, source_id, fingerprint, is_english, vector_model, metadata,
                                   content, terms)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, '', $17, $18, $19)
             ON CONFLICT (workspace_id, scope, fingerprint) DO UPDATE SET generation = $3, updated_at = $12,
                 day = CASE WHEN $9 >= memories.said_at THEN $10 ELSE memories.day END,
                 source_id = CASE WHEN $9 >= memories.said_at THEN $14 ELSE memories.source_id END,
                 superseded_on = CASE WHEN $9 >= memories.said_at AND $14 IS NULL THEN NULL ELSE memories.superseded_on END,
                 said_at = CASE WHEN $9 >= memories.said_at THEN $9 ELSE memories.said_at END
             RETURNING id",
            &scope.key,
            generation,
            &record.id,
            record.kind,
            record.voice,
            &record.speaker,
            &record.thread,
            record.said_at,
            record.day.0.to_string(),
            record.stored_at,
            record.updated_at,
            &record.document_id,
            record.source_id.as_deref(),
            &self.fingerprint,
            self.analysis.is_english,
            self.metadata().as_deref(),
            &record.content,
            Some(terms::to_bytes(&self.analysis.terms)),
        );
        tx.one(upsert).await
    }
}

/// Changes the text of a row that is there, and nothing of its place among the others. If the scope has this statement
/// already, the two become one under this id.
pub(crate) async fn rewrite(tx: &Tx, scope: &Scope, record: Record) -> Result<()> {
    let changed = Analysed::from(Record { updated_at: Timestamp::now(), ..record });
    let twin = sql!(
        scope.workspace,
        "SELECT id FROM memories WHERE workspace_id = $1 AND scope = $2 AND fingerprint = $3 AND id <> $4",
        &scope.key,
        &changed.fingerprint,
        &changed.record.id,
    );
    // A row that went earlier in this transaction has no place to take a twin's.
    if Record::find(tx, scope, &changed.record.id).await?.is_none() {
        return Ok(());
    }
    if let Some(twin) = tx.first::<String>(twin).await? {
        take_over(tx, scope, &changed.record.id, &twin).await?;
    }
    erase::announce(tx, &scope.key);
    changed.update_text(tx, scope, next_generation(tx, scope).await?).await
}

/// Removes `twin`, and gives `id` its sources, its facts and its history. If either is current, `id` then is.
async fn take_over(tx: &Tx, scope: &Scope, id: &str, twin: &str) -> Result<()> {
    let workspace = &scope.workspace;
    let statements = [
        sql!(
            workspace,
            "INSERT INTO memory_sources (workspace_id, fact_id, turn_id)
             SELECT workspace_id, $2, turn_id FROM memory_sources WHERE workspace_id = $1 AND fact_id = $3
             UNION
             SELECT workspace_id, fact_id, $2 FROM memory_sources WHERE workspace_id = $1 AND turn_id = $3
             ON CONFLICT DO NOTHING",
            id,
            twin,
        ),
        sql!(
            workspace,
            "UPDATE memories SET source_id = $2 WHERE workspace_id = $1 AND scope = $4 AND source_id = $3",
            id,
            twin,
            &scope.key,
        ),
        sql!(
            workspace,
            "UPDATE memories SET superseded_by = NULL, superseded_on = NULL WHERE workspace_id = $1 AND id = $2
             AND EXISTS (SELECT 1 FROM memories twin WHERE workspace_id = $1 AND id = $3 AND superseded_on IS NULL)",
            id,
            twin,
        ),
        sql!(
            workspace,
            "UPDATE memories SET superseded_by = NULLIF($2, id) WHERE workspace_id = $1 AND superseded_by = $3",
            id,
            twin,
        ),
        sql!(
            workspace,
            "UPDATE memories SET said_at = twin.said_at, day = twin.day FROM memories twin
             WHERE memories.workspace_id = $1 AND memories.id = $2
               AND twin.workspace_id = $1 AND twin.id = $3 AND twin.said_at > memories.said_at",
            id,
            twin,
        ),
    ];
    for statement in statements {
        tx.execute(statement).await?;
    }
    erase::remove_row(tx, scope, twin).await
}

/// Takes the scope's lock, creating it if need be, and returns the generation for what this transaction writes.
pub(crate) async fn next_generation(tx: &Tx, scope: &Scope) -> Result<i64> {
    let upsert = sql!(
        scope.workspace,
        "INSERT INTO memory_scopes (workspace_id, scope, level, customer_id, user_id, epoch, generation)
         VALUES ($1, $2, $3, $4, $5, $6, 1)
         ON CONFLICT (workspace_id, scope) DO UPDATE SET generation = memory_scopes.generation + 1 RETURNING generation",
        &scope.key,
        scope.level,
        &scope.customer_id,
        &scope.user_id,
        new_id("epoch"),
    );
    tx.one(upsert).await
}

/// As [`next_generation`], for background work, which must not bring an erased scope back.
pub(crate) async fn next_generation_if_kept(tx: &Tx, workspace: &WorkspaceId, key: &str) -> Result<Option<i64>> {
    let update = sql!(
        workspace,
        "UPDATE memory_scopes SET generation = generation + 1 WHERE workspace_id = $1 AND scope = $2 RETURNING generation",
        key,
    );
    tx.first(update).await
}
