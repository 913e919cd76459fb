//! The memory API's writes, and single memories. In its replies a field is left out, never null: the SDK throws on one.

use std::sync::LazyLock;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use synapse_base::ids::new_uuid;
use synapse_base::json::Object;
use synapse_base::secret::sha256_hex;
use synapse_base::words::quote;
use synapse_base::{Error, Result, Timestamp, refuse};
use synapse_engine::chats::Turns;
use synapse_knowledge::Content;
use synapse_memory::text::dates::Moment;
use synapse_memory::{
    Corrected, Correction, Document, FixedIds, Ids, Ingestion, Level, MEMORIES_A_REQUEST, Merge, Prepared, Record,
    Scope, Voice,
};

use super::forgetting::tell_of_leftovers;
use super::{context, conversations};
use crate::arguments::{self, Others};
use crate::content::TextOrFile;
use crate::memory_tools::{Backend, MemorySettings, Whose};
use crate::operation::{Call, Change};
use crate::{Effect, Signature};

const BATCH_ITEMS: usize = 1_000;

/// An object without its nulls.
pub(super) fn reply(value: Value) -> Object {
    let Value::Object(mut members) = value else { return Object::new() };
    members.retain(|_, member| !member.is_null());
    members
}

/// The ids of a request to the memory API.
#[derive(Default, Deserialize, JsonSchema)]
pub(super) struct Owner {
    #[serde(flatten)]
    whose: Whose,
    /// Custom hierarchies are not supported.
    scope: Option<Object>,
}

impl Owner {
    pub(super) fn ids(self, call: &Call) -> Result<Ids> {
        if self.scope.is_some_and(|levels| !levels.is_empty()) {
            refuse!(
                NotSupported,
                "A custom `scope` is not supported, and ignoring it would widen who sees the memory. Use `user_id`."
            );
        }
        self.whose.under(&call.pins)
    }

    pub(super) fn scope(self, call: &Call) -> Result<Scope> {
        self.ids(call)?.scope_in(&call.caller.workspace)
    }
}

/// Reads each item of a batch as its own route would, so that one bad item spoils no other.
pub(super) fn read_batch<T: DeserializeOwned>(signature: &Signature, items: Vec<Value>) -> Result<Vec<Result<T>>> {
    if items.len() > BATCH_ITEMS {
        refuse!(LimitExceeded, "A batch is limited to {BATCH_ITEMS} items. Send it in parts.");
    }
    let read = |item| match item {
        Value::Object(given) => arguments::read(arguments::tidy(signature, Others::IgnoredUnlessIds, given)?),
        _ => refuse!(InvalidArguments, "Each item of a batch must be an object."),
    };
    Ok(items.into_iter().map(read).collect())
}

pub(super) fn item_signature<T: JsonSchema>() -> Signature {
    Signature::of::<T, Object>("The item", "", Effect::Writes)
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Nothing {}

pub(super) fn instance_id(call: &Call) -> String {
    format!("inst_{}", &sha256_hex(&call.workspace().to_string())[..16])
}

pub(super) async fn whoami(call: Call, _: Nothing) -> Result<Object> {
    let (instance_id, isolation) = (instance_id(&call), call.caller.workspace.isolation);
    Ok(reply(
        json!({"client_id": instance_id.replace("inst_", "cli_"), "instance_id": instance_id, "user_context_isolation": isolation}),
    ))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Create {
    #[schemars(schema_with = "text_or_json")]
    document: Value,
    /// ai-chat-conversation (the default) and meeting-transcript are read as turns; anything else as a document.
    document_type: Option<String>,
    document_id: Option<String>,
    /// When it was said or written.
    document_created_at: Option<String>,
    #[serde(default)]
    metadata: Object,
    #[serde(flatten)]
    owner: Owner,
}

pub(super) fn text_or_json(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"type": ["string", "object", "array"]})
}

impl Create {
    async fn prepare(self, call: &Call) -> Result<Prepared> {
        let document = Document {
            scope: self.owner.scope(call)?,
            content: self.document,
            is_conversation: self
                .document_type
                .is_none_or(|kind| ["ai-chat-conversation", "meeting-transcript"].contains(&kind.as_str())),
            id: self.document_id,
            written: self.document_created_at.map(|time| Moment::parse("document_created_at", &time)).transpose()?,
            metadata: self.metadata,
        };
        document.prepare().await
    }
}

fn ingestion_reply(ingestion: Ingestion) -> Object {
    let time = |time: Option<Timestamp>| time.map(|time| time.to_string());
    reply(json!({
        "ingestion_id": ingestion.id,
        "document_id": ingestion.document_id,
        "status": ingestion.status,
        "queued_at": ingestion.queued_at.to_string(),
        "started_at": time(ingestion.started_at),
        "completed_at": time(ingestion.completed_at),
        "memories_created": ingestion.memory_ids.0.len(),
        "memory_ids": ingestion.memory_ids.0,
        "error_message": ingestion.error,
    }))
}

pub(super) async fn create(call: Call, create: Create) -> Result<Object> {
    let prepared = create.prepare(&call).await?;
    call.store().write(|tx| async move { prepared.save(&tx).await }).await.map(ingestion_reply)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Upload {
    /// The file's name, whose ending says how text is read.
    name: Option<String>,
    #[serde(flatten)]
    content: TextOrFile,
    /// Default: document.
    document_type: Option<String>,
    #[serde(default)]
    metadata: Object,
    #[serde(flatten)]
    owner: Owner,
}

pub(super) async fn upload(
    call: Call,
    Upload { name, content, document_type, metadata, owner }: Upload,
) -> Result<Object> {
    let (text, warnings) = match content.decoded()? {
        Content::Text(text) => (text, Vec::new()),
        file => {
            let reading = call.engine.knowledge.read(name.as_deref().unwrap_or("upload.txt"), &file).await?;
            let passages: Vec<_> = reading.passages.into_iter().map(|passage| passage.text).collect();
            (passages.join("\n\n"), reading.warnings)
        }
    };
    let document_type = document_type.or(Some("document".into()));
    let given =
        Create { document: text.into(), document_type, document_id: None, document_created_at: None, metadata, owner };
    let mut created = create(call, given).await?;
    created.extend((!warnings.is_empty()).then(|| ("warnings".into(), warnings.into())));
    Ok(created)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct CreateMany {
    documents: Vec<Value>,
    /// Store none if one is invalid.
    #[serde(default)]
    fail_fast: bool,
}

/// One commit, because the SDK sends the whole batch again after a 5xx.
pub(super) async fn create_many(call: Call, CreateMany { documents, fail_fast }: CreateMany) -> Result<Object> {
    static ITEM: LazyLock<Signature> = LazyLock::new(item_signature::<Create>);
    let (mut results, mut valid, mut memories) = (Vec::new(), Vec::new(), 0);
    for (at, create) in read_batch::<Create>(&ITEM, documents)?.into_iter().enumerate() {
        match async { create?.prepare(&call).await }.await {
            Ok(prepared) if memories + prepared.memories() > MEMORIES_A_REQUEST => {
                refuse!(
                    LimitExceeded,
                    "The batch is past the limit of {MEMORIES_A_REQUEST} turns or passages. Send it in parts."
                )
            }
            Ok(prepared) => {
                memories += prepared.memories();
                valid.push((at, prepared));
            }
            Err(error) if fail_fast => {
                return Err(Error { message: format!("Nothing was stored. Document {}: {error}", at + 1), ..error });
            }
            Err(error) => {
                let (id, now) = (new_uuid(), Timestamp::now().to_string());
                let failed = json!({"ingestion_id": id, "document_id": id, "status": "failed", "queued_at": now, "error_message": error.message});
                results.push((at, reply(failed)));
            }
        }
    }
    let (succeeded, failed) = (valid.len(), results.len());
    // One order for taking the scopes' locks.
    valid.sort_by(|(_, a), (_, b)| a.scope_key().cmp(b.scope_key()));
    let save = |tx| async move {
        for (at, prepared) in valid {
            results.push((at, ingestion_reply(prepared.save(&tx).await?)));
        }
        results.sort_by_key(|(at, _)| *at);
        Ok(results.into_iter().map(|(_, result)| result).collect::<Vec<_>>())
    };
    let results = call.store().write(save).await?;
    Ok(reply(
        json!({"batch_id": new_uuid(), "total": results.len(), "succeeded": succeeded, "failed": failed, "results": results}),
    ))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Status {
    ingestion_id: String,
}

pub(super) async fn status(call: Call, Status { ingestion_id }: Status) -> Result<Object> {
    Ingestion::get(call.store(), call.workspace(), &call.pins, &ingestion_id).await.map(ingestion_reply)
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Named {
    pub(super) memory_id: String,
}

pub(super) fn memory_reply(record: &Record, level: Level) -> Object {
    let content = if record.voice == Voice::Assistant {
        format!("Assistant: {}", record.content)
    } else {
        record.content.clone()
    };
    reply(json!({
        "memory_id": record.id,
        "memory_type": record.shown_kind(),
        "content": content,
        "confidence": 1.0,
        "scope": level.name(),
        "speaker": Some(&record.speaker).filter(|speaker| !speaker.is_empty()),
        "date": record.day.0.to_string(),
        "said_at": record.said_at.to_string(),
        "created_at": record.stored_at.to_string(),
        "updated_at": record.updated_at.to_string(),
        "source_document_id": record.document_id,
        "source_memory_id": record.source_id,
        "superseded_on": record.superseded_on.map(|day| day.0.to_string()),
    }))
}

pub(super) async fn get(call: Call, Named { memory_id }: Named) -> Result<Object> {
    let (scope, record) = Record::get(call.store(), call.workspace(), &call.pins, &memory_id).await?;
    Ok(memory_reply(&record, scope.level))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Update {
    memory_id: String,
    document: String,
    /// smart-merge (the default), replace or append.
    merge_strategy: Option<String>,
    metadata: Option<Object>,
}

pub(super) async fn update(
    call: Call,
    Update { memory_id, document, merge_strategy, metadata }: Update,
) -> Result<Change<Object>> {
    let merge = match merge_strategy.as_deref() {
        None | Some("smart-merge") => Merge::Smart,
        Some("replace") => Merge::Replace,
        Some("append") => Merge::Append,
        Some(other) => {
            refuse!(InvalidArguments, "`merge_strategy` must be smart-merge, replace or append, not {}.", quote(other))
        }
    };
    let (scope, _) = Record::get(call.store(), call.workspace(), &call.pins, &memory_id).await?;
    let correction = Correction::new(&document, merge, metadata.unwrap_or_default())?;
    let memory = call.memory.clone();
    let change = Change::new(move |tx| async move {
        let Corrected { record, menders } = correction.apply(memory, &tx, &scope, &memory_id).await?;
        for mender in &menders {
            Turns::of(&tx, &scope.workspace, &mender.scope.ids()).await?.mend(&tx, mender).await?;
        }
        Ok((memory_reply(&record, scope.level), json!({"type": "memory", "id": memory_id})))
    });
    Ok(change.erasing(tell_of_leftovers))
}

/// The memory API in this process.
impl Backend for Call {
    fn settings(&self) -> MemorySettings {
        self.memory_settings
    }

    fn pins(&self) -> &FixedIds {
        &self.pins
    }

    async fn check(&self, ids: &Ids) -> Result<()> {
        ids.refuse_customer(self.caller.workspace.isolation)
    }

    async fn create(&self, body: Value) -> Result<Value> {
        create(self.clone(), arguments::read(reply(body))?).await.map(Value::Object)
    }

    async fn fetch(&self, level: &'static str, mut body: Value) -> Result<Value> {
        body["level"] = level.into();
        context::fetch(self.clone(), arguments::read(reply(body))?).await.map(Value::Object)
    }

    async fn status(&self, ingestion_id: &str, patience: Duration) -> Result<Value> {
        let ingestion = Ingestion::finished(self.store(), self.workspace(), &self.pins, ingestion_id, patience).await?;
        Ok(ingestion_reply(ingestion).into())
    }

    async fn report(&self, body: Value) -> Result<Value> {
        conversations::report_events(self.clone(), arguments::read(reply(body))?).await.map(Value::Object)
    }
}
