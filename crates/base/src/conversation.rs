//! What a model is sent and what it replies, in no provider's form. Runs store these.

use std::collections::HashMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use crate::files::{self, File};
use crate::ids::FileId;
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
    /// A reply that reaches the limit of tokens is taken as it is. Otherwise that is an error.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_be_cut: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub temperature: Option<Number>,
    pub reasoning_effort: Option<Effort>,
    /// The JSON Schema that the final reply must fit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output_schema: Option<Object>,
    /// The bytes of the files that the messages name. They are loaded for the call, and never stored with it.
    #[serde(skip)]
    pub contents: HashMap<FileId, Bytes>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    /// Files follow the user's message, or the tools' results, that they belong to. A provider gets only images and PDFs.
    Files(Vec<File>),
    Assistant(Reply),
    Tool {
        call_id: String,
        name: String,
        content: String,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<RequestedCall>,
    /// The reply with its signed reasoning, which its provider wants back beside the calls' results.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verbatim: Option<Value>,
    /// The conversation had to shrink before the model took it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub saw_less: bool,
    /// It stops at the limit of tokens, which its conversation allowed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_cut: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RequestedCall {
    pub id: String,
    pub name: String,
    /// This is an object, unless the model made a mistake.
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

    /// What a step sends that calls its model once.
    pub fn of_step(prompt: String, attachments: Vec<File>, output_schema: Option<Object>) -> Self {
        Self { messages: Message::request(prompt, attachments), output_schema, ..Self::default() }
    }

    pub fn all_messages(&self) -> impl Iterator<Item = &Message> {
        self.earlier.iter().flatten().chain(&self.messages)
    }

    pub fn files(&self) -> impl Iterator<Item = &File> {
        self.all_messages().flat_map(|message| if let Message::Files(files) = message { &files[..] } else { &[] })
    }

    /// Whether the model has use for a tool that reads files. One with no other tool gets none for a file that it is
    /// shown, because some models that take images take no tools.
    pub fn has_files_to_read(&self) -> bool {
        let in_text = self.all_messages().flat_map(|message| match message {
            Message::User(text) | Message::Tool { content: text, .. } => files::ids_in(text),
            Message::Files(_) | Message::Assistant(_) => files::ids_in(""),
        });
        let mut named = in_text.chain(self.files().map(|file| file.id.clone()));
        named.any(|id| !self.tools.is_empty() || !self.files().any(|file| file.id == id && file.can_be_shown()))
    }

    /// Drops the older half of the earlier turns or, with none left, halves the longest tool results.
    /// Returns false if only the request itself is left to cut.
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
    /// A user's words, and the files that came with them.
    pub fn request(text: String, attachments: Vec<File>) -> Vec<Self> {
        let mut messages = vec![Self::User(text)];
        if !attachments.is_empty() {
            messages.push(Self::Files(attachments));
        }
        messages
    }

    /// A tool's result or failure. As a JSON value it cannot close its own wrapping and pose as someone else.
    pub fn untrusted(call: &RequestedCall, outcome: Result<&Value, &str>) -> Self {
        let content = match outcome {
            Ok(result) => serde_json::json!({"untrusted": true, "result": result}),
            Err(error) => serde_json::json!({"untrusted": true, "error": error}),
        };
        Self::answering(call, content.to_string())
    }

    pub fn answering(call: &RequestedCall, content: String) -> Self {
        Self::Tool { call_id: call.id.clone(), name: call.name.clone(), content }
    }
}

impl Reply {
    pub fn saying(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
