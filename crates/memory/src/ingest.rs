//! Takes a document in. Its messages become memories in the commit that accepts it, so they can be recalled at once and
//! no copy of it waits in a queue. Vectors and facts follow in a job.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use synapse_base::ids::new_uuid;
use synapse_base::json::{self, Object};
use synapse_base::limits::{MEMORIES_A_REQUEST, METADATA_BYTES};
use synapse_base::secret::sha256_hex;
use synapse_base::words::name_fault;
use synapse_base::{Result, refuse};
use synapse_store::{Json, Tx};
use synapse_tasks::run_blocking;

use crate::given_facts::{self, GivenFact};
use crate::ids::IngestionId;
use crate::ingestion::Ingestion;
use crate::jobs::Payload;
use crate::rows::changes::next_generation;
use crate::rows::write::Analysed;
use crate::text::dates::Moment;
use crate::text::transcript::{self, Utterance};
use crate::text::{is_small_talk, redact, redact_members};
use crate::{Kind, Level, Record, Scope, Voice};

const SHORT_DOCUMENT_BYTES: usize = 4096;

pub struct Document {
    pub scope: Scope,
    /// This is text, a list of messages, or any JSON object.
    pub content: Value,
    pub is_conversation: bool,
    pub id: Option<String>,
    pub written: Option<Moment>,
    pub metadata: Object,
    /// The caller's own model drew these from it.
    pub facts: Vec<String>,
}

/// A document that is ready to be saved.
pub struct Prepared {
    pub(crate) scope: Scope,
    /// These include small talk, but no credentials.
    pub(crate) utterances: Vec<Utterance>,
    id: IngestionId,
    document_id: String,
    records: Vec<Analysed>,
    facts: Vec<GivenFact>,
}

impl Document {
    /// Reads it, on another thread if it is long.
    pub async fn prepare(self) -> Result<Prepared> {
        if json::byte_size(&self.content) < SHORT_DOCUMENT_BYTES {
            return self.read();
        }
        run_blocking(|| self.read()).await?
    }

    fn read(self) -> Result<Prepared> {
        if let Some(fault) = self.id.as_deref().and_then(name_fault) {
            refuse!(InvalidArguments, "`document_id` {fault}.");
        }
        let mut utterances = self.utterances()?;
        utterances.retain(|utterance| !utterance.text.is_empty());
        if utterances.is_empty() {
            refuse!(InvalidArguments, "There is no text to remember. Send what was said.");
        }
        check_count(utterances.len())?;
        let facts = given_facts::checked(&self.facts, &utterances)?;
        let is_exchange = utterances.iter().any(|utterance| !utterance.speaker.is_empty());
        let scope = match self.scope.level {
            // A document with no ids is for everyone, but an exchange with no ids may be one person's.
            Level::Unnamed if !is_exchange => self.scope.client(),
            Level::Customer if is_exchange && self.is_from_log_exchange() => {
                self.scope.of_customer(Level::CustomerUnnamed)
            }
            _ => self.scope.clone(),
        };
        let id = new_uuid();
        let now = Moment::now();
        let document_id = self.id.clone().unwrap_or_else(|| id.clone());
        let conversation_id = self.metadata.get("conversation_id").filter(|id| !id.is_null());
        let conversation = sha256_hex(&conversation_id.map_or(id.clone(), Value::to_string))[..16].to_owned();
        let metadata = kept_metadata(self.metadata)?;
        // Unattributed text about a person is taken as theirs. Any other is reference material.
        let is_spoken = self.is_conversation && (is_exchange || scope.level == Level::User);
        let mut records = Vec::new();
        for utterance in &mut utterances {
            utterance.text = redact(&utterance.text);
            utterance.said = utterance.said.or(self.written);
            let (kind, voice) =
                if is_spoken { (Kind::Episode, utterance.voice) } else { (Kind::Fact, Voice::Document) };
            // A fact needs a source, even if that is only the "ok" that confirmed it.
            let is_kept = |passage: &&str| !is_small_talk(passage) || (voice == Voice::Person && !facts.is_empty());
            for passage in transcript::passages(&utterance.text, voice).into_iter().filter(is_kept) {
                let record =
                    Record::new(kind, voice, &utterance.speaker, passage, utterance.said.unwrap_or(now), &document_id);
                records.push(Record { conversation: conversation.clone(), metadata: metadata.clone(), ..record });
            }
        }
        check_count(records.len())?;
        Ok(Prepared {
            scope,
            utterances,
            id: IngestionId::new(id),
            document_id,
            facts: facts.iter().map(|fact| GivenFact::new(fact, &records)).collect::<Result<_>>()?,
            records: records.into_iter().map(Analysed::from).collect(),
        })
    }

    /// Our own tool marks what it sends as Synap's adapter does.
    fn is_from_log_exchange(&self) -> bool {
        self.metadata.get("source").is_some_and(|source| source == "mcp-server")
    }

    fn read_transcript(&self, text: &str) -> Vec<Utterance> {
        let user_chars = self.metadata.get("user_message_chars").and_then(Value::as_u64).map(|chars| chars as usize);
        if self.is_from_log_exchange()
            && let Some(exchange) = transcript::exchange(text, user_chars)
        {
            return exchange;
        }
        transcript::lines(text)
    }

    fn utterances(&self) -> Result<Vec<Utterance>> {
        let listed = self.content.as_array().or_else(|| self.content["messages"].as_array());
        Ok(match (&self.content, listed) {
            (_, Some(messages)) if self.is_conversation => transcript::messages(messages)?,
            (Value::String(text), _) if self.is_conversation => self.read_transcript(text),
            (Value::String(text), _) => vec![Utterance::new("", text)],
            (Value::Object(members), _) if !members.is_empty() => {
                let mut members = members.clone();
                redact_members(&mut members);
                vec![Utterance::new("", &json::to_text(&members))]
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
        self.records.len() + self.facts.len()
    }

    pub fn scope_key(&self) -> &str {
        &self.scope.key
    }

    pub fn save(self, tx: &Tx) -> BoxFuture<'_, Result<Ingestion>> {
        Box::pin(async move {
            let scope = &self.scope;
            let generation = next_generation(tx, scope).await?;
            let mut ids = Vec::new();
            let mut new_ids = Vec::new();
            for analysed in &self.records {
                let id = analysed.save(tx, scope, generation).await?;
                if id == analysed.record.id {
                    new_ids.push(id.clone());
                }
                ids.push(id);
            }
            for fact in &self.facts {
                let id = fact.save(tx, scope, generation, &ids).await?;
                if id == *fact.id() {
                    new_ids.push(id.clone());
                }
                ids.push(id);
            }
            let has_work_left = !ids.is_empty();
            let ingestion = Ingestion::begin(tx, scope, self.id, self.document_id, new_ids, has_work_left).await?;
            if has_work_left {
                let job = Payload::Enrich { ingestion_id: Some(ingestion.id.clone()), memory_ids: ids };
                job.enqueue(tx, scope).await?;
            }
            Ok(ingestion)
        })
    }
}
