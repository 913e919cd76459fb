//! An agent on the model `caller`: its conversation as one prompt, and calls read out of the reply's text.

use serde_json::{Value, json};
use synapse_base::conversation::{Conversation, Message, Reply, ToolUse};
use synapse_base::json;

use crate::machine::prompts::Prompt;
use crate::machine::thread::ThreadId;
use crate::machine::turn::{StepResult, Turn};
use crate::text::{extract_json, parse_json};

const HOW_TO_CALL: &str = "\
The tools above are the workflow's, not yours. To have one called, reply with JSON only: \
{\"tool\": \"<name>\", \"arguments\": {…}}, or a list of such calls. You will be asked again with the results. \
When the task is done, reply with the result alone.";

const UNCLEAR: &str = "That reply has a call among other words, so no call was made. To make it, send its JSON alone. \
If the reply is your result, send it again.";

pub(super) fn prompt(conversation: &Conversation) -> String {
    let mut prompt = Prompt(conversation.instructions.clone());
    let tools: Vec<_> = conversation.tools.iter().map(json::to_text).collect();
    prompt.section("The tools", &tools.join("\n"));
    for message in &conversation.messages {
        match message {
            Message::User(text) => prompt.section("Message to you", text),
            Message::Assistant(Reply { text, calls, .. }) => {
                prompt.section("You replied", text);
                for call in calls {
                    prompt.section("You called", &json!({"tool": call.name, "arguments": call.arguments}).to_string());
                }
            }
            Message::Tool { name, content, .. } => prompt.section(&format!("Result of {name}"), content),
        }
    }
    prompt.section("Reply", if tools.is_empty() { "Reply with the result alone." } else { HOW_TO_CALL });
    prompt.0
}

impl Turn<'_, '_> {
    /// Only a reply that is nothing but calls makes them: a result may quote one, even from an untrusted source.
    pub(in crate::machine) fn take_callers_reply(&mut self, id: ThreadId, text: &str, by: String) -> StepResult {
        let has_tools = !self.tools_of(id).is_empty() || !self.builtins(id).is_empty();
        let unfenced = text.trim().trim_start_matches("```json").trim_matches('`');
        if let Some(calls) = parse_json(unfenced).filter(|_| has_tools).as_ref().and_then(read_calls) {
            return self.take_agents_reply(id, Reply { calls, ..Reply::default() }, Some(by));
        }
        let is_unclear = has_tools && extract_json(text).as_ref().and_then(read_calls).is_some();
        if is_unclear && !std::mem::replace(&mut self.talk_mut(id).was_corrected, true) {
            self.append(id, &Message::Assistant(Reply::saying(text)))?;
            return self.append(id, &Message::User(UNCLEAR.into())).map(drop);
        }
        self.take_agents_reply(id, Reply::saying(text), Some(by))
    }
}

fn read_calls(found: &Value) -> Option<Vec<ToolUse>> {
    let listed = found.as_array().or(found["tool_calls"].as_array());
    let calls = listed.map_or(std::slice::from_ref(found), Vec::as_slice).iter().map(read_call);
    calls.collect::<Option<Vec<_>>>().filter(|calls| !calls.is_empty())
}

/// An object with any other key is a result that happens to look like a call.
fn read_call(call: &Value) -> Option<ToolUse> {
    let is_plain = call.as_object()?.keys().all(|key| ["tool", "name", "arguments", "id"].contains(&key.as_str()));
    let name = call["tool"].as_str().or(call.get("arguments").and(call["name"].as_str())).filter(|_| is_plain)?;
    let arguments = call.get("arguments").filter(|given| !given.is_null()).cloned().unwrap_or_else(|| json!({}));
    Some(ToolUse { id: String::new(), name: name.into(), arguments })
}
