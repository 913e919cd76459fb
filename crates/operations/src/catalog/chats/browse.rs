//! The console's lists of chats, and of the end users who have nothing but chats.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::Result;
use synapse_base::ids::SessionId;
use synapse_base::words::shorten;
use synapse_chats::browse::{self, Chat};
use synapse_definitions::agents::AGENTS;

use crate::pipeline::{
    Effect, Operation, OperationContext, Page, PageBuilder, PageRequest, Time, define, non_empty, paged_arguments,
};

const CHATS_A_PAGE: u32 = 20;
const USERS_A_PAGE: u32 = 50;
const MESSAGE_CHARS_SHOWN: usize = 120;

#[derive(Clone, Serialize, JsonSchema)]
pub struct ChatSummary {
    pub id: SessionId,
    /// The start of its first message.
    pub message: String,
    /// These two are of its latest turn.
    pub started_by: String,
    pub at: Time,
}

fn page_of(chats: Vec<Chat>, mut page: PageBuilder<ChatSummary>) -> Page<ChatSummary> {
    for chat in chats {
        let message = shorten(&chat.start_of_first_message, MESSAGE_CHARS_SHOWN);
        let summary = ChatSummary { id: chat.session_id, message, started_by: chat.started_by, at: Time(chat.at) };
        page.push(chat.run_id.into(), summary);
    }
    page.finish()
}

pub static LIST_ASSISTANT_CHATS: Operation<PageRequest, Page<ChatSummary>> =
    define("list_assistant_chats", Role::Builder, Effect::Reads, "List one's own chats with Synapse AI.")
        .only_in_the_console()
        .calls(&list_assistant_chats);

async fn list_assistant_chats(context: OperationContext, arguments: PageRequest) -> Result<Page<ChatSummary>> {
    let page = PageBuilder::new(arguments.limit, CHATS_A_PAGE);
    let before = non_empty(arguments.cursor.as_deref());
    let chats = browse::with_assistant(context.store(), &context.caller, before, page.rows_to_fetch()).await?;
    Ok(page_of(chats, page))
}

pub static LIST_CHATS: Operation<ListChats, Page<ChatSummary>> =
    define("list_chats", Role::Viewer, Effect::Reads, "List an agent's chats, the latest first.")
        .only_in_the_console()
        .calls(&list_chats);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ListChats {
    pub agent_id: String,
    pub cursor: Option<String>,
}

paged_arguments!(ListChats);

async fn list_chats(context: OperationContext, arguments: ListChats) -> Result<Page<ChatSummary>> {
    let db = context.store();
    let workspace = context.workspace_id();
    let agent = AGENTS.get(db, workspace, &arguments.agent_id).await?;
    let page = PageBuilder::new(None, CHATS_A_PAGE);
    let before = non_empty(arguments.cursor.as_deref());
    let chats = browse::with_agent(db, workspace, &agent.id, before, page.rows_to_fetch()).await?;
    Ok(page_of(chats, page))
}

pub static LIST_CHAT_USERS: Operation<ListChatUsers, Page<ChatUser>> =
    define("list_chat_users", Role::Builder, Effect::Reads, "List the end users who have chats and no memories.")
        .only_in_the_console()
        .calls(&list_chat_users);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ListChatUsers {
    /// A part of the user's or the customer's id.
    pub query: Option<String>,
    pub cursor: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ChatUser {
    pub user_id: String,
    pub customer_id: Option<String>,
    pub chats: u32,
}

async fn list_chat_users(context: OperationContext, arguments: ListChatUsers) -> Result<Page<ChatUser>> {
    // A cursor is the two ids, which have no line break of their own, on two lines.
    let after = arguments.cursor.as_deref().and_then(|cursor| cursor.split_once('\n')).unwrap_or_default();
    let text = arguments.query.as_deref().unwrap_or_default().trim();
    let mut page = PageBuilder::new(None, USERS_A_PAGE);
    let users =
        browse::users_with_no_memory(context.store(), context.workspace_id(), text, after, page.rows_to_fetch());
    for user in users.await? {
        let cursor = format!("{}\n{}", user.user_id, user.customer_id);
        let customer_id = non_empty(Some(user.customer_id));
        page.push(cursor, ChatUser { user_id: user.user_id, customer_id, chats: user.chats });
    }
    Ok(page.finish())
}
