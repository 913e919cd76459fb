//! Reading the history of a conversation.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_memory::conversations::{Conversation, Message};
use synapse_memory::text::one_line;
use synapse_operations::pipeline::{Effect, Operation, OperationContext, Time, define};

use crate::operations::request::Owner;

pub(crate) const RECENT_MESSAGES: u32 = 20;
const DEFAULT_MESSAGES: u32 = 100;
const MOST_MESSAGES: u32 = 1_000;

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct ReadConversation {
    pub conversation_id: String,
    /// The first position to give, from 1.
    pub start: Option<u32>,
    pub limit: Option<u32>,
    #[serde(flatten)]
    pub owner: Owner,
}

impl ReadConversation {
    async fn find(self, context: &OperationContext) -> Result<Option<Conversation>> {
        let ids = self.owner.ids(context)?;
        Conversation::find(context.store(), context.workspace(), &self.conversation_id, &ids, &context.fixed_ids).await
    }
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct MessageResult {
    pub role: String,
    pub content: String,
    pub timestamp: Time,
    pub message_id: String,
    /// Its place in the conversation, from 1.
    pub position: u32,
}

impl From<Message> for MessageResult {
    fn from(Message { id, position, role, at, content }: Message) -> Self {
        Self { role, content, timestamp: Time(at), message_id: id, position }
    }
}

/// Writes one message a line, so that none can pose as another.
pub(crate) fn as_prompt(messages: &[Message]) -> String {
    let lines: Vec<_> =
        messages.iter().map(|message| format!("{}: {}", message.role, one_line(&message.content))).collect();
    lines.join("\n")
}

pub static LIST_MESSAGES: Operation<ReadConversation, MessageList> =
    define("list_messages", Role::Runner, Effect::Reads, "Read a conversation's history.")
        .memory_route()
        .calls(&list_messages);

#[derive(Clone, Serialize, JsonSchema)]
pub struct MessageList {
    pub turns: Vec<MessageResult>,
}

async fn list_messages(context: OperationContext, arguments: ReadConversation) -> Result<MessageList> {
    let start = arguments.start.unwrap_or(1);
    let limit = arguments.limit.unwrap_or(DEFAULT_MESSAGES).min(MOST_MESSAGES);
    let messages = match arguments.find(&context).await? {
        Some(conversation) => conversation.messages_from(context.store(), start, limit).await?,
        None => Vec::new(),
    };
    Ok(MessageList { turns: messages.into_iter().map(MessageResult::from).collect() })
}

pub static GET_PROMPT_CONTEXT: Operation<ReadConversation, PromptContext> =
    define("get_prompt_context", Role::Runner, Effect::Reads, "A conversation's last messages, as text for a prompt.")
        .memory_route()
        .calls(&get_prompt_context);

#[derive(Clone, Serialize, JsonSchema)]
pub struct PromptContext {
    pub available: bool,
    pub formatted_context: String,
    pub recent_messages: Vec<MessageResult>,
    pub recent_message_count: usize,
    /// This is always 0, because this server compacts nothing.
    pub compacted_message_count: u32,
    pub total_message_count: u32,
}

async fn get_prompt_context(context: OperationContext, arguments: ReadConversation) -> Result<PromptContext> {
    let (recent, total_message_count) = match arguments.find(&context).await? {
        Some(conversation) => conversation.recent(context.store(), RECENT_MESSAGES).await?,
        None => (Vec::new(), 0),
    };
    Ok(PromptContext {
        available: !recent.is_empty(),
        formatted_context: as_prompt(&recent),
        recent_message_count: recent.len(),
        recent_messages: recent.into_iter().map(MessageResult::from).collect(),
        compacted_message_count: 0,
        total_message_count,
    })
}
