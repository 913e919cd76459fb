//! A memory, and its row.

use std::sync::Arc;

use jiff::civil::Date;
use serde::{Deserialize, Serialize};
use synapse_base::ids::new_uuid;
use synapse_base::json::{self, Object};
use synapse_base::secret::sha256_hex;
use synapse_base::words::quote;
use synapse_base::{Error, Result, Timestamp, refuse};
use synapse_store::{Db, FromValue, Json, Value, WorkspaceId, row, sql, text_enum};

use crate::ids::MemoryId;
use crate::text::dates::Moment;
use crate::text::transcript::THE_USER;
use crate::text::{normalized, one_line};
use crate::{FixedIds, Scope, Voice};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    /// This is one message, word for word.
    Episode,
    Fact,
    Preference,
    #[serde(alias = "event")]
    TemporalEvent,
}

text_enum!(Kind);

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
        pub id: MemoryId,
        pub kind: Kind,
        pub voice: Voice,
        pub speaker: String,
        /// This digest of its conversation or document is the column `thread`. It is empty for an extracted fact.
        pub(crate) conversation: String,
        /// This is when it was last said.
        pub said_at: Timestamp,
        /// This is the day of an event. For anything else, it is the day of `said_at` where the speaker was.
        pub day: Day,
        pub stored_at: Timestamp,
        pub updated_at: Timestamp,
        pub document_id: String,
        /// A fact was extracted from this episode.
        pub source_id: Option<MemoryId>,
        pub superseded_on: Option<Day>,
        pub metadata: Option<Json<Arc<Object>>>,
        pub content: String,
    }
}

pub(crate) const RECORD_COLUMNS: usize = 14;

/// Expands to a `SELECT` of a [`Record`]'s columns, followed by `$rest`.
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
            id: MemoryId::new(new_uuid()),
            kind,
            voice,
            speaker: speaker.into(),
            conversation: String::new(),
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

    /// Returns a fact that is drawn from this episode.
    pub(crate) fn fact(&self, kind: Kind, text: &str, day: Date) -> Self {
        let fact =
            Self::new(kind, Voice::Person, &self.speaker, text, Moment { at: self.said_at, day }, &self.document_id);
        Self { source_id: Some(self.id.clone()), metadata: self.metadata.clone(), ..fact }
    }

    pub(crate) fn is_a_current_fact(&self) -> bool {
        self.source_id.is_some() && self.superseded_on.is_none()
    }

    /// This is false for a person whom a transcript calls by name.
    pub(crate) fn is_by_the_user(&self) -> bool {
        self.voice == Voice::Person && ["", THE_USER].contains(&self.speaker.as_str())
    }

    pub(crate) async fn find(db: &Db, scope: &Scope, id: &MemoryId) -> Result<Option<Self>> {
        let select = sql!(
            scope.workspace,
            select_records!(" FROM memories WHERE workspace_id = $1 AND id = $2 AND scope = $3"),
            id,
            &scope.key
        );
        db.first(select).await
    }

    /// Returns those of `ids` that the scope still has.
    pub(crate) async fn find_all(db: &Db, scope: &Scope, ids: &[MemoryId]) -> Result<Vec<Self>> {
        let mut records = Vec::new();
        for id in ids {
            records.extend(Self::find(db, scope, id).await?);
        }
        Ok(records)
    }

    pub async fn get(db: &Db, workspace: &WorkspaceId, fixed_ids: &FixedIds, id: &MemoryId) -> Result<(Scope, Self)> {
        let select = sql!(workspace, "SELECT scope FROM memories WHERE workspace_id = $1 AND id = $2", id);
        if let Some(scope) = Scope::allowed(db, workspace, fixed_ids, select).await?
            && let Some(record) = Self::find(db, &scope, id).await?
        {
            return Ok((scope, record));
        }
        refuse!(NotFound, "There is no memory {}. Fetch the context to see the ids that there are.", quote(id))
    }

    /// What is no longer true is not listed among facts.
    pub fn shown_kind(&self) -> Kind {
        if self.superseded_on.is_some() { Kind::Episode } else { self.kind }
    }

    /// Writes it as a model is shown it: dated, on one line, and with who said it unless it is a fact.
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

    /// This is the same each time that one statement is made. An event on another day is another event.
    pub(crate) fn fingerprint(&self) -> String {
        let day = (self.kind == Kind::TemporalEvent).then(|| self.day.0.to_string());
        let text = normalized(&self.content);
        // "Yes" says something else after each question.
        let unique_id = (text.len() <= 6 && !text.contains(' ')).then_some(&self.id);
        let statement = (self.source_id.is_some(), self.voice, self.speaker.to_lowercase(), day, unique_id, text);
        sha256_hex(&json::to_text(&statement))[..32].into()
    }
}
