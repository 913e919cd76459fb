//! Adding messages to the histories of conversations.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::{Role, Workspace};
use synapse_base::{Error, Result, refuse};
use synapse_memory::conversations::{Conversation, NewMessage};
use synapse_operations::pipeline::{Effect, Operation, OperationContext, Time, define};
use synapse_store::Tx;

use crate::operations::request::{Owner, read_batch};

pub static RECORD_MESSAGE: Operation<RecordMessage, RecordedMessage> =
    define("record_message", Role::Runner, Effect::Writes, "Add a message to a conversation's history.")
        .memory_route()
        .calls(&record_message);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct RecordMessage {
    pub conversation_id: String,
    /// user or assistant.
    pub role: String,
    pub content: String,
    /// A repeat with the same one is dropped.
    pub event_id: Option<String>,
    pub session_id: Option<String>,
    #[serde(flatten)]
    pub owner: Owner,
}

#[derive(Clone, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RecordedMessage {
    New(MessageReceipt),
    Repeat { status: EventStatus },
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct MessageReceipt {
    pub message_id: String,
    pub conversation_id: String,
    pub session_id: String,
    pub recorded_at: Time,
    pub conversation_message_count: u32,
}

async fn record_message(context: OperationContext, message: RecordMessage) -> Result<RecordedMessage> {
    match record_all(&context, vec![Ok(message)], NextContext::Leave).await?.remove(0) {
        Outcome::Recorded(receipt) => Ok(RecordedMessage::New(receipt)),
        Outcome::Repeat => Ok(RecordedMessage::Repeat { status: EventStatus::Duplicate }),
        Outcome::Refused(error) => Err(error),
    }
}

pub static RECORD_MESSAGES: Operation<RecordMessages, RecordedMessages> =
    define("record_messages", Role::Runner, Effect::Writes, "Add several messages to conversations' histories.")
        .memory_route()
        .calls(&record_messages);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct RecordMessages {
    // Each stays JSON until it is read as a `RecordMessage`, so that a bad one can be refused by itself.
    pub messages: Vec<Value>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct RecordedMessages {
    pub total: usize,
    pub succeeded: usize,
    pub failed: usize,
    /// A repeat counts as succeeded, but has no receipt.
    pub results: Vec<MessageReceipt>,
    pub errors: Vec<RefusedMessage>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct RefusedMessage {
    /// Its place in the batch, from 0.
    pub index: usize,
    pub error: String,
}

async fn record_messages(context: OperationContext, arguments: RecordMessages) -> Result<RecordedMessages> {
    let messages = read_batch(&RECORD_MESSAGE, arguments.messages)?;
    let total = messages.len();
    let mut results = Vec::new();
    let mut errors = Vec::new();
    for (index, outcome) in record_all(&context, messages, NextContext::Leave).await?.into_iter().enumerate() {
        match outcome {
            Outcome::Recorded(receipt) => results.push(receipt),
            Outcome::Repeat => {}
            Outcome::Refused(error) => errors.push(RefusedMessage { index, error: error.message }),
        }
    }
    Ok(RecordedMessages { total, succeeded: total - errors.len(), failed: errors.len(), results, errors })
}

pub static REPORT_EVENTS: Operation<ReportEvents, ReportedEvents> = define(
    "report_events",
    Role::Runner,
    Effect::Writes,
    "Add reported turns to conversations' histories, and prepare their next context.",
)
.memory_route()
.calls(&report_events);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ReportEvents {
    // Each is read as a `RecordMessage`.
    pub events: Vec<Value>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ReportedEvents {
    pub accepted: usize,
    pub rejected: usize,
    pub results: Vec<EventResult>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct EventResult {
    pub status: EventStatus,
    /// Why it was rejected.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EventStatus {
    Accepted,
    Duplicate,
    Rejected,
}

async fn report_events(context: OperationContext, arguments: ReportEvents) -> Result<ReportedEvents> {
    record_events(&context, read_batch(&RECORD_MESSAGE, arguments.events)?).await
}

pub(crate) async fn record_events(
    context: &OperationContext,
    events: Vec<Result<RecordMessage>>,
) -> Result<ReportedEvents> {
    let ensure_a_user = |event: RecordMessage| {
        if event.owner.user_id.is_none() && context.fixed_ids.ids().user_id.is_none() {
            refuse!(InvalidScope, "An event needs `user_id`.");
        }
        Ok(event)
    };
    let events = events.into_iter().map(|event| event.and_then(ensure_a_user)).collect();
    let mut results = Vec::new();
    for outcome in record_all(context, events, NextContext::Prepare).await? {
        results.push(match outcome {
            Outcome::Recorded(_) => EventResult { status: EventStatus::Accepted, reason: None },
            Outcome::Repeat => EventResult { status: EventStatus::Duplicate, reason: None },
            Outcome::Refused(error) => EventResult { status: EventStatus::Rejected, reason: Some(error.message) },
        });
    }
    let count = |status| results.iter().filter(|result| result.status == status).count();
    Ok(ReportedEvents { accepted: count(EventStatus::Accepted), rejected: count(EventStatus::Rejected), results })
}

/// Whether a job is to prepare the memories for the next turn of each conversation that gains a message.
#[derive(Clone, Copy, PartialEq)]
enum NextContext {
    Prepare,
    Leave,
}

enum Outcome {
    Recorded(MessageReceipt),
    Repeat,
    Refused(Error),
}

struct CheckedMessage {
    conversation: Conversation,
    message: NewMessage,
    session_id: Option<String>,
}

impl CheckedMessage {
    fn new(context: &OperationContext, given: RecordMessage) -> Result<Self> {
        Ok(Self {
            conversation: Conversation::new(given.owner.into_scope(context)?, given.conversation_id)?,
            message: NewMessage::new(&given.role, &given.content, given.event_id)?,
            session_id: given.session_id,
        })
    }
}

/// Records the valid messages in one commit, and returns an outcome for each message.
async fn record_all(
    context: &OperationContext,
    messages: Vec<Result<RecordMessage>>,
    next_context: NextContext,
) -> Result<Vec<Outcome>> {
    let checked: Vec<_> = messages.into_iter().map(|message| CheckedMessage::new(context, message?)).collect();
    let mut recorder = Recorder { workspace: context.workspace().clone(), next_context, being_prepared: Vec::new() };
    let transaction = move |tx: Tx| async move {
        let conversations = checked.iter().flatten().map(|message| &message.conversation).collect();
        Conversation::lock_in_order(&tx, conversations).await?;
        let mut outcomes = Vec::new();
        for message in checked {
            outcomes.push(match message {
                Ok(message) => recorder.record(&tx, message).await?,
                Err(error) => Outcome::Refused(error),
            });
        }
        Ok(outcomes)
    };
    context.store().write(transaction).await
}

struct Recorder {
    workspace: Workspace,
    next_context: NextContext,
    /// The conversations whose next context has been asked for in this commit.
    being_prepared: Vec<Conversation>,
}

impl Recorder {
    /// An error is a failure of the database, which ends the whole batch.
    async fn record(&mut self, tx: &Tx, checked: CheckedMessage) -> Result<Outcome> {
        let conversation = match checked.conversation.or_its_only_owners(tx, &self.workspace).await {
            Ok(conversation) => conversation,
            Err(error) if error.code.is_the_servers_fault() => return Err(error),
            Err(error) => return Ok(Outcome::Refused(error)),
        };
        let Some(message) = conversation.append(tx, checked.message).await? else { return Ok(Outcome::Repeat) };
        if self.next_context == NextContext::Prepare && !self.being_prepared.contains(&conversation) {
            conversation.ask_for_anticipation(tx).await?;
            self.being_prepared.push(conversation.clone());
        }
        Ok(Outcome::Recorded(MessageReceipt {
            message_id: message.id,
            session_id: checked.session_id.unwrap_or_else(|| conversation.id.clone()),
            conversation_id: conversation.id,
            recorded_at: Time(message.at),
            conversation_message_count: message.position,
        }))
    }
}
