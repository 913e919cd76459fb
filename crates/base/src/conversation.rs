//! What a model is sent and what it replies, in no provider's form. Runs store these.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json::Object;

/// A tool's result is not cut below this to make room.
const SHORTEST_CUT_BYTES: usize = 500;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Conversation {
    pub instructions: String,
    /// The turns of a chat before this one, oldest first.
    pub earlier: Vec<Vec<Message>>,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    pub max_output_tokens: Option<u32>,
    pub reasoning_effort: Option<Effort>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    Assistant(Reply),
    Tool { call_id: String, name: String, content: String },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolUse>,
    /// The reply with its signed reasoning, which its provider wants back beside the calls' results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verbatim: Option<Value>,
    /// The conversation had to shrink before the model took it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub saw_less: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolUse {
    pub id: String,
    pub name: String,
    /// An object, if the model did as it should.
    pub arguments: Value,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    pub input_schema: Object,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Off,
    Low,
    Medium,
    High,
}

impl Conversation {
    pub fn of(prompt: &str) -> Self {
        Self { messages: vec![Message::User(prompt.into())], ..Self::default() }
    }

    pub fn all_messages(&self) -> impl Iterator<Item = &Message> {
        self.earlier.iter().flatten().chain(&self.messages)
    }

    /// Drops the older half of the earlier turns or, with none left, halves the longest tool results.
    /// False if only the task itself is left to cut.
    pub fn shrink(&mut self) -> bool {
        if !self.earlier.is_empty() {
            self.earlier.drain(..self.earlier.len().div_ceil(2));
            return true;
        }
        let results = self.messages.iter_mut().filter_map(|message| match message {
            Message::Tool { content, .. } => Some(content),
            _ => None,
        });
        let results: Vec<_> = results.collect();
        let room = results.iter().map(|content| content.len()).max().unwrap_or_default() / 2;
        if room < SHORTEST_CUT_BYTES {
            return false;
        }
        for content in results.into_iter().filter(|content| content.len() > room) {
            content.truncate(content.floor_char_boundary(room));
            content.push_str("… [The rest of this result did not fit.]");
        }
        true
    }
}

impl Message {
    /// A tool's result or failure. As a JSON value it cannot close its own wrapping and pose as someone else.
    pub fn untrusted(call: &ToolUse, outcome: Result<&Value, &str>) -> Self {
        let content = match outcome {
            Ok(result) => serde_json::json!({"untrusted": true, "result": result}),
            Err(error) => serde_json::json!({"untrusted": true, "error": error}),
        };
        Self::answering(call, content.to_string())
    }

    pub fn answering(call: &ToolUse, content: String) -> Self {
        Self::Tool { call_id: call.id.clone(), name: call.name.clone(), content }
    }
}

impl Reply {
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
