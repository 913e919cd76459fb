//! The operations by which the console talks to Synapse AI.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::ids::SessionId;
use synapse_base::words::shorten;
use synapse_chats::assistant;

use super::result::ChatResult;
use crate::catalog::common::NoArguments;
use crate::pipeline::{Effect, Operation, OperationContext, Page, Time, define};

const CHATS_SHOWN: u32 = 20;
const MESSAGE_CHARS_SHOWN: usize = 120;

pub static ASK_ASSISTANT: Operation<AskAssistant, ChatResult> =
    define("ask_assistant", Role::Builder, Effect::Writes, "Send Synapse AI a message.")
        .only_in_the_console()
        .calls(&ask_assistant);

#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct AskAssistant {
    pub message: String,
    pub session_id: Option<SessionId>,
}

async fn ask_assistant(context: OperationContext, arguments: AskAssistant) -> Result<ChatResult> {
    Ok(assistant::ask(context.engine(), &context.caller, arguments.message, arguments.session_id).await?.into())
}

pub static LIST_ASSISTANT_CHATS: Operation<NoArguments, Page<AssistantChat>> =
    define("list_assistant_chats", Role::Builder, Effect::Reads, "List one's own chats with Synapse AI.")
        .only_in_the_console()
        .calls(&list_assistant_chats);

#[derive(Clone, Serialize, JsonSchema)]
pub struct AssistantChat {
    pub id: SessionId,
    /// The start of its first message.
    pub message: String,
    pub at: Time,
}

async fn list_assistant_chats(context: OperationContext, _: NoArguments) -> Result<Page<AssistantChat>> {
    let chats = assistant::chats_of(context.store(), &context.caller, CHATS_SHOWN).await?;
    Ok(Page::whole(chats.into_iter().map(|chat| AssistantChat {
        id: chat.session_id,
        message: shorten(&chat.first_message, MESSAGE_CHARS_SHOWN),
        at: Time(chat.started_at),
    })))
}
