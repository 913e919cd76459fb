//! Sending an agent a message, and reading or cancelling the turns of a chat.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_accounts::Role;
use synapse_base::files::File;
use synapse_base::ids::{RunId, SessionId};
use synapse_base::words::quote;
use synapse_base::{Result, refuse};
use synapse_chats::{ChatMessage, GivenHistory, turns};
use synapse_engine::runs::{self, RunView};
use synapse_engine::{control, settling};
use synapse_memory::Ids;

use super::result::ChatResult;
use crate::catalog::runs::{CHAT_WAIT, is_visible};
use crate::pipeline::{Effect, Operation, OperationContext, define, non_empty, numeric_cursor};

const TURNS_SHOWN: u32 = 30;

pub static CHAT_WITH_AGENT: Operation<ChatWithAgent, ChatResult> = define(
    "chat_with_agent",
    Role::Runner,
    Effect::Writes,
    "Send an agent one message and wait for its reply. Pass the session_id back to go on. If the call times out, do not \
     resend: list_runs has the turn and its session_id.",
)
.waiting_for_a_run()
.calls(&chat_with_agent);

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct ChatWithAgent {
    /// Its id or name. Default: the session's.
    pub agent: Option<String>,
    pub message: String,
    /// From upload_file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<File>,
    pub session_id: Option<SessionId>,
    /// Whose chat it is, for an agent with memory.
    pub user_id: Option<String>,
    pub customer_id: Option<String>,
    /// Default 120, at most 600.
    pub wait_seconds: Option<f64>,
    /// Only a wire whose clients keep the chat themselves gives this.
    #[serde(skip)]
    pub history: Option<GivenHistory>,
}

async fn chat_with_agent(context: OperationContext, arguments: ChatWithAgent) -> Result<ChatResult> {
    let message = ChatMessage {
        agent: non_empty(arguments.agent),
        text: arguments.message,
        attachments: arguments.attachments,
        session_id: non_empty(arguments.session_id),
        ids: Ids { user_id: arguments.user_id, customer_id: arguments.customer_id },
        history: arguments.history,
    };
    let sent = synapse_chats::send(context.engine(), &context.caller, &context.fixed_ids, message).await?;
    let run_id = sent.run.head.id.clone();
    context.awaited_run.note(&run_id);
    let timeout = CHAT_WAIT.timeout(arguments.wait_seconds);
    let run = if timeout.is_zero() {
        sent.run
    } else {
        settling::wait_after_saving(context.engine(), context.workspace_id(), &run_id, timeout, Some(sent.run)).await?
    };
    Ok(ChatResult { warning: sent.warning.map(String::from), ..run.into() })
}

/// Names a chat.
#[derive(Clone, Deserialize, JsonSchema)]
pub struct ChatRef {
    pub session_id: SessionId,
}

pub static GET_CHAT: Operation<ChatRef, ChatResult> =
    define("get_chat", Role::Viewer, Effect::Reads, "Read a chat's latest turn.").not_over_mcp().calls(&get_chat);

async fn get_chat(context: OperationContext, ChatRef { session_id }: ChatRef) -> Result<ChatResult> {
    Ok(latest_run_of(&context, &session_id).await?.into())
}

pub static CANCEL_CHAT: Operation<ChatRef, ChatResult> =
    define("cancel_chat", Role::Runner, Effect::Writes, "Stop the turn that a chat is in.")
        .not_over_mcp()
        .calls(&cancel_chat);

async fn cancel_chat(context: OperationContext, ChatRef { session_id }: ChatRef) -> Result<ChatResult> {
    let run_id = latest_run_of(&context, &session_id).await?.head.id;
    control::cancel(context.engine(), &context.caller, &run_id).await?;
    Ok(runs::get(context.store(), context.workspace_id(), &run_id).await?.into())
}

pub static LIST_TURNS: Operation<ListTurns, TurnList> =
    define("list_turns", Role::Viewer, Effect::Reads, "List a chat's latest turns, oldest first.")
        .not_over_mcp()
        .calls(&list_turns);

#[derive(Clone, Deserialize, JsonSchema)]
pub struct ListTurns {
    pub session_id: SessionId,
    /// The `next_cursor` of the page before, for earlier turns.
    pub cursor: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct TurnList {
    pub turns: Vec<TurnSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub next_cursor: Option<String>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct TurnSummary {
    pub run_id: RunId,
    /// What the user said.
    pub message: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<File>,
}

async fn list_turns(context: OperationContext, ListTurns { session_id, cursor }: ListTurns) -> Result<TurnList> {
    // This refuses a chat that the caller may not see.
    latest_run_of(&context, &session_id).await?;
    let before = numeric_cursor(cursor.as_deref(), u32::MAX)?;
    let mut turns =
        turns::before(context.store(), context.workspace_id(), &session_id, before, TURNS_SHOWN + 1).await?;
    let mut next_cursor = None;
    if turns.len() > TURNS_SHOWN as usize {
        turns.remove(0);
        next_cursor = Some(turns[0].position.to_string());
    }
    let turns = turns.into_iter().map(|turn| TurnSummary {
        run_id: turn.run_id,
        message: turn.message,
        attachments: turn.attachments.0,
    });
    Ok(TurnList { turns: turns.collect(), next_cursor })
}

pub(super) async fn latest_run_of(context: &OperationContext, session_id: &SessionId) -> Result<RunView> {
    if let Some(turn) = turns::last(context.store(), context.workspace_id(), session_id).await? {
        let run = runs::get(context.store(), context.workspace_id(), &turn.run_id).await?;
        if is_visible(context, &run.head).await? {
            return Ok(run);
        }
    }
    refuse!(NotFound => ListWaiting, "There is no session {}.", quote(session_id))
}
