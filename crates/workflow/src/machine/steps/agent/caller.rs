//! An agent on the model `caller`. Its conversation becomes one prompt, and its calls are read from the reply's text.

use serde_json::{Value, json};
use synapse_base::conversation::{Conversation, Message, Reply, RequestedCall};
use synapse_base::json;
use synapse_base::limits::ATTACHMENTS;

use crate::machine::burst::{Burst, StepResult};
use crate::machine::prompts::Prompt;
use crate::machine::protocol::{Question, QuestionKind};
use crate::machine::state::ThreadId;
use crate::text::{extract_json, parse_json};

const HOW_TO_CALL: &str = "\
The tools above are the workflow's, not yours. To have one called, reply with JSON only: \
{\"tool\": \"<name>\", \"arguments\": {…}}, or a list of such calls. You will be asked again with the results. \
When the task is done, reply with the result alone.";

const UNCLEAR: &str = "\
That reply has a call among other words, so no call was made. To make it, send its JSON alone. If the reply is your \
result, send it again.";

const MALFORMED: &str = "\
That reply begins as a call, but is not valid JSON, so no call was made. Check its quotation marks and brackets, and \
send it again.";

const KEYS_OF_A_CALL: [&str; 4] = ["tool", "name", "arguments", "id"];

pub(super) fn question(step_id: &str, conversation: &Conversation) -> Question {
    let mut attachments: Vec<_> = conversation.files().filter(|file| file.can_be_shown()).cloned().collect();
    attachments.drain(..attachments.len().saturating_sub(ATTACHMENTS));
    Question { attachments, ..Question::new(QuestionKind::Model, step_id, prompt(conversation)) }
}

fn prompt(conversation: &Conversation) -> String {
    let mut prompt = Prompt::new(conversation.instructions.clone());
    let tools: Vec<_> = conversation.tools.iter().map(json::to_text).collect();
    prompt.section("The tools", &tools.join("\n"));
    for message in &conversation.messages {
        match message {
            Message::User(text) => prompt.section("Message to you", text),
            Message::Files(files) => prompt.section("Attached", &json::to_text(files)),
            Message::Assistant(reply) => {
                prompt.section("You replied", &reply.text);
                for call in &reply.calls {
                    prompt.section("You called", &json!({"tool": call.name, "arguments": call.arguments}).to_string());
                }
            }
            Message::Tool { name, content, .. } => prompt.section(&format!("Result of {name}"), content),
        }
    }
    prompt.section("Reply", if tools.is_empty() { "Reply with the result alone." } else { HOW_TO_CALL });
    prompt.into_text()
}

impl Burst<'_, '_> {
    /// Only a reply that is nothing but calls makes them. A result may quote a call, even from an untrusted source.
    pub(crate) fn resume_agent_loop_with_text(&mut self, id: ThreadId, text: &str, by: String) -> StepResult {
        if self.callable_tools(id).is_empty() && self.conversation(id)?.tools.is_empty() {
            return self.resume_agent_loop(id, Reply::saying(text), Some(by));
        }
        let correction = match Reading::of(text) {
            Reading::Calls(calls) => return self.resume_agent_loop(id, Reply { calls, ..Reply::default() }, Some(by)),
            Reading::Doubtful { correction } if !self.agent_loop(id).was_corrected => correction,
            Reading::Doubtful { .. } | Reading::Result => {
                return self.resume_agent_loop(id, Reply::saying(text), Some(by));
            }
        };
        self.agent_loop_mut(id).was_corrected = true;
        self.append_message(id, &Message::Assistant(Reply::saying(text)))?;
        self.append_message(id, &Message::User(correction.into()))
    }
}

/// What the text of a reply is taken for.
enum Reading {
    Calls(Vec<RequestedCall>),
    /// It may be meant as a call. Sent a second time, it is the result.
    Doubtful {
        correction: &'static str,
    },
    Result,
}

impl Reading {
    fn of(text: &str) -> Self {
        let unfenced = text.trim().trim_start_matches("```json").trim_matches('`');
        if let Some(whole) = parse_json(unfenced) {
            return read_calls(&whole).map_or(Self::Result, Self::Calls);
        }
        if extract_json(text).as_ref().and_then(read_calls).is_some() {
            Self::Doubtful { correction: UNCLEAR }
        } else if begins_as_a_call(unfenced) {
            Self::Doubtful { correction: MALFORMED }
        } else {
            Self::Result
        }
    }
}

fn begins_as_a_call(text: &str) -> bool {
    let is_an_opening = |c: char| c.is_whitespace() || "[{\"'“".contains(c);
    let after_the_key = text.trim_start_matches(is_an_opening).strip_prefix("tool");
    text.trim_start().starts_with(['{', '['])
        && after_the_key.is_some_and(|rest| rest.starts_with(['"', '\'', '”', ':']))
}

/// Reads one call, a list of calls, or an object with that list in `tool_calls`.
fn read_calls(found: &Value) -> Option<Vec<RequestedCall>> {
    let listed = found.as_array().or(found["tool_calls"].as_array());
    let written = listed.map_or(std::slice::from_ref(found), Vec::as_slice);
    if written.is_empty() {
        return None;
    }
    written.iter().map(read_call).collect()
}

fn read_call(call: &Value) -> Option<RequestedCall> {
    // An object with any other key is a result that happens to look like a call.
    if !call.as_object()?.keys().all(|key| KEYS_OF_A_CALL.contains(&key.as_str())) {
        return None;
    }
    let name = match call["tool"].as_str() {
        Some(name) => name,
        None if call.get("arguments").is_some() => call["name"].as_str()?,
        None => return None,
    };
    let arguments = if call["arguments"].is_null() { json!({}) } else { call["arguments"].clone() };
    Some(RequestedCall { id: String::new(), name: name.into(), arguments })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_call_is_told_from_a_result() {
        for call in [r#"{"tool": "find", "arguments": {}"#, "{'tool': 'find'}", " [{tool: find}]"] {
            assert!(begins_as_a_call(call), "{call}");
        }
        for result in ["tool: a hammer", r#"{"tools": 3"#, "[K1] says so"] {
            assert!(!begins_as_a_call(result), "{result}");
        }
    }
}
