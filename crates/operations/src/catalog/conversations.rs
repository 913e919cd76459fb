//! The memory API's conversations and turn events.

use std::sync::LazyLock;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::{Code, Error, Result, Timestamp, refuse};
use synapse_memory::Document;
use synapse_memory::conversations::{Conversation, Message, NewMessage, Transcript};
use synapse_memory::text::dates::Moment;
use synapse_memory::text::one_line;

use synapse_store::Tx;

use super::memories::{Owner, item_signature, read_batch, reply, text_or_json};
use crate::Signature;
use crate::operation::Call;

pub(super) const RECENT_MESSAGES: u32 = 20;
const MOST_MESSAGES: u32 = 1_000;

#[derive(Deserialize, JsonSchema)]
pub(super) struct Record {
    conversation_id: String,
    /// user or assistant.
    role: String,
    content: String,
    /// A repeat with the same one is dropped.
    event_id: Option<String>,
    session_id: Option<String>,
    #[serde(flatten)]
    owner: Owner,
}

static RECORD: LazyLock<Signature> = LazyLock::new(item_signature::<Record>);

/// A message's receipt, or `None` for a repeat.
type Recorded = Result<Option<Object>>;

/// Records the valid ones in one commit, and gives an outcome for each.
async fn record_all(call: &Call, messages: Vec<Result<Record>>, anticipates: bool) -> Result<Vec<Recorded>> {
    let check = |record: Result<Record>| {
        let Record { conversation_id, role, content, event_id, session_id, owner } = record?;
        Ok((
            Conversation::new(owner.scope(call)?, conversation_id)?,
            NewMessage::new(&role, &content, event_id)?,
            session_id,
        ))
    };
    let (checked, workspace): (Vec<Result<_>>, _) =
        (messages.into_iter().map(check).collect(), call.caller.workspace.clone());
    let save = move |tx: Tx| async move {
        Conversation::lock_in_order(&tx, checked.iter().flatten().map(|(conversation, ..)| conversation).collect())
            .await?;
        let (mut outcomes, mut changed) = (Vec::new(), Vec::new());
        for message in checked {
            let owned = async {
                let (conversation, message, session_id) = message?;
                Ok((conversation.or_its_only_owners(&tx, &workspace).await?, message, session_id))
            };
            let (conversation, message, session_id) = match owned.await {
                Ok(valid) => valid,
                Err(error @ Error { code: Code::Unavailable | Code::Unconfirmed | Code::Internal, .. }) => {
                    return Err(error);
                }
                Err(error) => {
                    outcomes.push(Err(error));
                    continue;
                }
            };
            let recorded = conversation.append(&tx, message).await?;
            if anticipates && recorded.is_some() && !changed.contains(&conversation) {
                conversation.ask_for_anticipation(&tx).await?;
                changed.push(conversation.clone());
            }
            outcomes.push(Ok(recorded.map(|message| receipt(&conversation, &message, session_id))));
        }
        Ok(outcomes)
    };
    call.store().write(save).await
}

fn receipt(conversation: &Conversation, message: &Message, session_id: Option<String>) -> Object {
    reply(json!({
        "message_id": message.id,
        "conversation_id": conversation.id,
        "session_id": session_id.as_ref().unwrap_or(&conversation.id),
        "recorded_at": message.at.to_string(),
        "conversation_message_count": message.position,
    }))
}

pub(super) async fn record(call: Call, record: Record) -> Result<Object> {
    let recorded = record_all(&call, vec![Ok(record)], false).await?.remove(0)?;
    Ok(recorded.unwrap_or_else(|| reply(json!({"status": "duplicate"}))))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct RecordMany {
    messages: Vec<Value>,
}

pub(super) async fn record_many(call: Call, RecordMany { messages }: RecordMany) -> Result<Object> {
    let outcomes = record_all(&call, read_batch(&RECORD, messages)?, false).await?;
    let error = |(index, outcome): (usize, &Recorded)| {
        outcome.as_ref().err().map(|error| json!({"index": index, "error": error.message}))
    };
    let errors: Vec<_> = outcomes.iter().enumerate().filter_map(error).collect();
    let (total, results) = (outcomes.len(), outcomes.into_iter().flatten().flatten().collect::<Vec<_>>());
    Ok(reply(
        json!({"total": total, "succeeded": total - errors.len(), "failed": errors.len(), "results": results, "errors": errors}),
    ))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Events {
    events: Vec<Value>,
}

pub(super) async fn report_events(call: Call, Events { events }: Events) -> Result<Object> {
    let is_pinned = call.pins.ids().user_id.is_some();
    let has_user: Vec<_> = events.iter().map(|event| is_pinned || !event["user_id"].is_null()).collect();
    let of_a_user = |(event, has_user)| match has_user {
        true => event,
        false => refuse!(InvalidScope, "An event needs `user_id`."),
    };
    let events = read_batch(&RECORD, events)?.into_iter().zip(has_user).map(of_a_user).collect();
    let result = |outcome: &Recorded| match outcome {
        Ok(Some(_)) => json!({"status": "accepted"}),
        Ok(None) => json!({"status": "duplicate"}),
        Err(error) => json!({"status": "rejected", "reason": error.message}),
    };
    let results: Vec<_> = record_all(&call, events, true).await?.iter().map(result).collect();
    let count = |status: &str| results.iter().filter(|result| result["status"] == status).count();
    Ok(reply(json!({"accepted": count("accepted"), "rejected": count("rejected"), "results": results})))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Ingest {
    conversation_id: String,
    /// Lines of `Speaker: text`, or a list of {role, content, timestamp, speaker}.
    #[schemars(schema_with = "text_or_json")]
    transcript: Value,
    started_at: Option<String>,
    #[serde(default)]
    metadata: Object,
    #[serde(flatten)]
    owner: Owner,
}

pub(super) async fn ingest(
    call: Call,
    Ingest { conversation_id, transcript, started_at, mut metadata, owner }: Ingest,
) -> Result<Object> {
    let conversation = Conversation::new(owner.scope(&call)?, conversation_id.clone())?;
    if conversation.scope.ids().user_id.is_none() {
        refuse!(InvalidScope, "A transcript belongs to one user. Send `user_id`.");
    }
    metadata.insert("conversation_id".into(), conversation_id.as_str().into());
    let written = started_at.map(|time| Moment::parse("started_at", &time)).transpose()?;
    let document = Document {
        scope: conversation.scope.clone(),
        content: transcript,
        is_conversation: true,
        id: None,
        written,
        metadata,
    };
    let prepared = document.prepare().await?;
    let (status, ingestion_id, turns) =
        match call.store().write(|tx| async move { conversation.ingest(&tx, prepared).await }).await? {
            Transcript::Queued { ingestion_id, turns } => ("queued", ingestion_id, turns),
            Transcript::Duplicate { ingestion_id } => ("duplicate", ingestion_id, 0),
        };
    Ok(reply(json!({
        "conversation_id": conversation_id,
        "external_conversation_id": conversation_id,
        "ingestion_id": ingestion_id,
        "status": status,
        "summary_status": "skipped",
        "turns_recorded": turns,
        "queued_at": Timestamp::now().to_string(),
    })))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Read {
    conversation_id: String,
    /// The first position to give, from 1.
    start: Option<u32>,
    limit: Option<u32>,
    #[serde(flatten)]
    owner: Owner,
}

impl Read {
    async fn conversation(self, call: &Call) -> Result<Option<Conversation>> {
        Conversation::find(
            call.store(),
            &call.caller.workspace,
            &self.conversation_id,
            &self.owner.ids(call)?,
            &call.pins,
        )
        .await
    }
}

pub(super) fn turn(message: &Message) -> Value {
    let Message { id, position, role, at, content } = message;
    json!({"role": role, "content": content, "timestamp": at.to_string(), "message_id": id, "position": position})
}

pub(super) fn as_prompt(messages: &[Message]) -> String {
    messages
        .iter()
        .map(|message| format!("{}: {}", message.role, one_line(&message.content)))
        .collect::<Vec<_>>()
        .join("\n")
}

pub(super) async fn list(call: Call, read: Read) -> Result<Object> {
    let (start, limit) = (read.start.unwrap_or(1), read.limit.unwrap_or(100).min(MOST_MESSAGES));
    let messages = match read.conversation(&call).await? {
        Some(conversation) => conversation.messages_from(call.store(), start, limit).await?,
        None => Vec::new(),
    };
    Ok(reply(json!({"turns": messages.iter().map(turn).collect::<Vec<_>>()})))
}

pub(super) async fn for_prompt(call: Call, read: Read) -> Result<Object> {
    let (recent, total) = match read.conversation(&call).await? {
        Some(conversation) => conversation.recent(call.store(), RECENT_MESSAGES).await?,
        None => Default::default(),
    };
    Ok(reply(json!({
        "available": !recent.is_empty(),
        "formatted_context": as_prompt(&recent),
        "recent_messages": recent.iter().map(turn).collect::<Vec<_>>(),
        "recent_message_count": recent.len(),
        "compacted_message_count": 0,
        "total_message_count": total,
    })))
}
