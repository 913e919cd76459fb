//! One try's request, in the terms that all wires share.

use serde_json::{Number, Value};
use synapse_base::conversation::{Conversation, Message, Reply, RequestedCall};
use synapse_base::files::File;
use synapse_base::json::{self, Object};

use crate::body::Placeholders;
use crate::dialect::{Dialect, Streaming};
use crate::files::is_a_note;
use crate::schemas::{OutputFormat, Toolset};
use crate::target::Target;
use crate::wires::verbatim;

pub(crate) struct Request<'a> {
    pub(crate) target: &'a Target,
    pub(crate) conversation: &'a Conversation,
    pub(crate) dialect: Dialect,
    pub(crate) is_streamed: bool,
    pub(crate) tools: Toolset<'a>,
    /// This is `None` if the provider is not told the shape of the reply.
    pub(crate) output: Option<OutputFormat<'a>>,
    pub(crate) placeholders: Placeholders,
}

/// Messages in a row that a provider takes as one.
pub(crate) enum Group<'a> {
    User(Vec<Part<'a>>),
    Assistant(&'a Reply),
    /// The results of one reply's calls.
    Results(Vec<ToolResult<'a>>),
}

pub(crate) enum Part<'a> {
    Text(&'a str),
    File(&'a File),
}

pub(crate) struct ToolResult<'a> {
    pub(crate) call_id: &'a str,
    /// The name that the model knows the tool by.
    pub(crate) name: &'a str,
    pub(crate) content: &'a str,
}

/// An earlier call, as the model knows its tool.
pub(crate) struct EarlierCall<'a> {
    pub(crate) id: &'a str,
    pub(crate) name: &'a str,
    pub(crate) arguments: Object,
}

impl<'a> Request<'a> {
    pub(crate) fn new(target: &'a Target, conversation: &'a Conversation, dialect: Dialect, is_heard: bool) -> Self {
        Self {
            target,
            conversation,
            dialect,
            is_streamed: is_heard && dialect.streaming != Streaming::Refused,
            tools: Toolset::new(&conversation.tools, target),
            output: OutputFormat::new(target, dialect, conversation),
            placeholders: Placeholders::new(),
        }
    }

    pub(crate) fn instructions(&self) -> Option<&'a str> {
        Some(self.conversation.instructions.as_str()).filter(|instructions| !instructions.trim().is_empty())
    }

    pub(crate) fn temperature(&self) -> Option<Number> {
        self.conversation.temperature.clone().filter(|_| self.dialect.takes_temperature)
    }

    /// Nothing may stand between a reply's calls and their results, so the results' files come after them all.
    pub(crate) fn groups(&self) -> Vec<Group<'_>> {
        let mut groups = Vec::new();
        for message in self.conversation.all_messages() {
            match (message, groups.as_mut_slice()) {
                (Message::User(text), [.., Group::User(parts)]) if is_a_note(text) => parts.push(Part::Text(text)),
                (Message::User(text), _) => groups.push(Group::User(vec![Part::Text(text)])),
                (Message::Files(files), [.., Group::User(parts)]) => parts.extend(files.iter().map(Part::File)),
                (Message::Files(files), _) => groups.push(Group::User(files.iter().map(Part::File).collect())),
                (Message::Assistant(reply), _) => groups.push(Group::Assistant(reply)),
                (Message::Tool { call_id, name, content }, earlier) => {
                    let result = ToolResult { call_id, name: self.tools.offered_name(name), content };
                    match earlier {
                        [.., Group::Results(results)] | [.., Group::Results(results), Group::User(_)] => {
                            results.push(result);
                        }
                        _ => groups.push(Group::Results(vec![result])),
                    }
                }
            }
        }
        groups.retain(|group| !matches!(group, Group::User(parts) if parts.is_empty()));
        groups
    }

    pub(crate) fn calls_of<'r>(&'r self, reply: &'r Reply) -> impl Iterator<Item = EarlierCall<'r>> {
        reply.calls.iter().map(|call: &RequestedCall| EarlierCall {
            id: &call.id,
            name: self.tools.offered_name(&call.name),
            arguments: self.tools.offered_arguments(call),
        })
    }

    /// The reply as this provider gave it, if it wants that back.
    pub(crate) fn verbatim(&self, reply: &Reply) -> Option<Value> {
        verbatim::from_stored(reply.verbatim.as_ref()?, self.target.provider, self.dialect.wire)
    }

    pub(crate) fn base64(&self, file: &File) -> String {
        self.placeholders.of(file)
    }

    pub(crate) fn data_url(&self, file: &File) -> String {
        format!("data:{};base64,{}", file.mime, self.base64(file))
    }
}

/// The words before a file, by which the model tells it from others.
pub(crate) fn caption(file: &File) -> String {
    format!("File {}:", json::to_text(&file.name))
}

/// The text of a user's messages that have no files.
pub(crate) fn plain_text(parts: &[Part<'_>]) -> Option<String> {
    let texts = parts.iter().map(|part| if let Part::Text(text) = part { Some(*text) } else { None });
    Some(texts.collect::<Option<Vec<_>>>()?.join("\n\n"))
}
