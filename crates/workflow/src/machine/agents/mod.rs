//! An agent at work: a model and its tools, in a loop.
//!
//! A [`Talk`] is the thread that holds the conversation and calls the model. Each call in a reply gets a [`Use`], a
//! thread below it, so that calls run, wait for approval and survive a crash each on its own. A delegate's members are
//! talks below its own.

mod briefing;
mod caller;
mod talk;
mod team;
mod uses;

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::Timestamp;
use synapse_base::conversation::{Message, ToolUse};

use team::Task;

use super::Member;
use super::thread::{Role, ThreadId, is_default};
use super::turn::{StepResult, Turn};
use crate::format::{Action, AgentStep};

/// Each message is a value of its own, so that a commit writes only the new ones.
const MESSAGE: &str = "_/message/";
/// What the talk ends with.
const RESULT: &str = "_/result";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Talk {
    /// `None` in a tool step.
    agent: Option<String>,
    began_at: Timestamp,
    /// How many messages it has, or has kept a place for.
    messages: u32,
    pub(super) turns: u32,
    /// Its last reply could not be used.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) was_corrected: bool,
    /// With its members'.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) usd: synapse_base::money::Usd,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tasks: Vec<Task>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Use {
    /// The message that asks for it, and which of its calls it is.
    message: u32,
    index: u32,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) decided_by: Option<String>,
    #[serde(skip_serializing_if = "is_default")]
    is_rehearsed: bool,
    /// The task whose end it waits for, if it is not all of them.
    #[serde(skip_serializing_if = "is_default")]
    task: Option<usize>,
}

fn message_key(position: u32) -> String {
    format!("{MESSAGE}{position:06}")
}

impl<'c> Turn<'_, 'c> {
    fn talk(&self, id: ThreadId) -> &Talk {
        match &self.run.thread(id).role {
            Role::Talk(talk) => talk,
            _ => unreachable!("the caller has looked at the role"),
        }
    }

    fn talk_mut(&mut self, id: ThreadId) -> &mut Talk {
        match &mut self.run.thread_mut(id).role {
            Role::Talk(talk) => talk,
            _ => unreachable!("the caller has looked at the role"),
        }
    }

    fn use_mut(&mut self, id: ThreadId) -> &mut Use {
        match &mut self.run.thread_mut(id).role {
            Role::Use(used) => used,
            _ => unreachable!("the caller has looked at the role"),
        }
    }

    fn member(&self, talk: ThreadId) -> &'c Member {
        static NOBODY: LazyLock<Member> = LazyLock::new(Member::default);
        self.talk(talk).agent.as_ref().map_or(&NOBODY, |id| &self.context.roster.agents[id])
    }

    /// The agent's name, or in a tool step the step's.
    pub(super) fn speaker(&self, talk: ThreadId) -> &'c str {
        if self.talk(talk).agent.is_some() { &self.member(talk).agent.name } else { &self.step(talk).name }
    }

    /// What the step asks of its own agent. It asks nothing of that agent's members.
    fn orders(&self, talk: ThreadId) -> Option<&'c AgentStep> {
        match &self.step(talk).action {
            Action::Agent(orders) if !self.run.thread(self.run.parent_of(talk)).is_an_agents() => Some(orders),
            _ => None,
        }
    }

    /// A finishing tool has given the result, so the model is not called again.
    pub(super) fn has_result(&self, talk: ThreadId) -> bool {
        self.run.slots.get(talk, RESULT).is_some()
    }

    fn messages(&self, talk: ThreadId) -> impl Iterator<Item = StepResult<Message>> {
        let stored = self.run.slots.of(talk).filter(|(key, _)| key.starts_with(MESSAGE));
        let unreadable = |cause| format!("A saved message of the agent's conversation cannot be read: {cause}.");
        stored.map(move |(_, message)| Message::deserialize(message).map_err(unreadable))
    }

    /// Returns its position.
    fn append(&mut self, talk: ThreadId, message: &Message) -> StepResult<u32> {
        let (position, message) = (self.talk(talk).messages, json!(message));
        self.run.slots.check_room(synapse_base::json::byte_size(&message), 0)?;
        self.run.slots.put(talk, message_key(position), message);
        self.talk_mut(talk).messages += 1;
        Ok(position)
    }

    /// The calls of the reply that the thread is for, with its own last.
    fn calls_up_to(&self, id: ThreadId) -> &[Value] {
        let Role::Use(used) = &self.run.thread(id).role else { unreachable!("the caller has looked at the role") };
        let message = self.run.slots.get(self.run.parent_of(id), &message_key(used.message));
        let calls = message.and_then(|message| message["assistant"]["calls"].as_array());
        &calls.expect("a use is made from its message")[..=used.index as usize]
    }

    /// The call that the thread is for, as the model wrote it.
    pub(super) fn tool_use(&self, id: ThreadId) -> ToolUse {
        self.calls_up_to(id).last().and_then(|call| ToolUse::deserialize(call).ok()).expect("it was stored as one")
    }
}
