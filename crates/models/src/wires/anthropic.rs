//! Anthropic's Messages API.

use serde_json::{Value, json};
use synapse_base::conversation::Reply;
use synapse_base::json::{items, text};

use super::{Flow, OnText, append, copy_members, count, is_given, list_in, requested_call};
use crate::dialect::Reasoning;
use crate::request::{Group, Part, Request, caption};
use crate::tokens::Tokens;

const LEAST_BUDGET: u32 = 1_024;
const COUNTS: &[&str] = &["input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens"];

pub(super) fn body(request: &Request<'_>) -> Value {
    let max_tokens = max_tokens(request);
    let mut body = json!({"model": request.target.model, "max_tokens": max_tokens, "stream": request.is_streamed});
    for tool in request.tools.offered() {
        let tool = json!({"name": tool.name, "description": tool.description, "input_schema": tool.input_schema});
        list_in(&mut body["tools"]).push(tool);
    }
    if let Some(instructions) = request.instructions() {
        body["system"] = json!([{"type": "text", "text": instructions}]);
    }
    body["messages"] = messages(request).into();
    if let Some(reasoning) = request.dialect.reasoning {
        add_thinking(&mut body, reasoning, request.dialect.takes_budget, max_tokens);
    }
    if let Some(output) = &request.output {
        body["output_config"]["format"] = json!({"type": "json_schema", "schema": output.schema});
    }
    if request.dialect.takes_cache_marks {
        add_cache_marks(&mut body);
    }
    body
}

/// This wire needs a limit. Without the user's it is the model's own, which a refusal names if the guess is too high.
fn max_tokens(request: &Request<'_>) -> u32 {
    let guess = match request.target.version().filter(|_| request.target.model.contains("claude")) {
        Some(version) if version >= (4, 7) => 128_000,
        Some(version) if version < (3, 5) => 4_096,
        Some(version) if version < (3, 7) => 8_192,
        Some(version) if version < (4, 5) && request.target.model.contains("opus") => 32_000,
        _ => 64_000,
    };
    request.conversation.max_output_tokens.unwrap_or(guess).min(request.dialect.output_limit.unwrap_or(u32::MAX))
}

fn add_thinking(body: &mut Value, reasoning: Reasoning, takes_budget: bool, max_tokens: u32) {
    let budget = reasoning.budget(Some(max_tokens));
    match reasoning {
        Reasoning::Off => body["thinking"] = json!({"type": "disabled"}),
        // Models that take a budget do not think without one.
        _ if takes_budget && budget < LEAST_BUDGET => {}
        _ if takes_budget => body["thinking"] = json!({"type": "enabled", "budget_tokens": budget}),
        Reasoning::Minimal => body["thinking"] = json!({"type": "between_tools"}),
        Reasoning::Low | Reasoning::Medium | Reasoning::High => {
            body["thinking"] = json!({"type": "adaptive"});
            body["output_config"]["effort"] = reasoning.name().into();
        }
    }
}

/// The tools, the instructions and the messages are each cached, so that a change to one keeps those before it.
fn add_cache_marks(body: &mut Value) {
    let last_message = items(&body["messages"]).count().saturating_sub(1);
    for place in ["/tools", "/system", &format!("/messages/{last_message}/content")] {
        if let Some(Value::Object(last)) = body.pointer_mut(place).and_then(|list| list.as_array_mut()?.last_mut()) {
            last.insert("cache_control".into(), json!({"type": "ephemeral"}));
        }
    }
}

fn messages(request: &Request<'_>) -> Vec<Value> {
    let mut messages: Vec<Value> = Vec::new();
    for group in request.groups() {
        let role = if matches!(group, Group::Assistant(_)) { "assistant" } else { "user" };
        let mut blocks = blocks(request, &group);
        // Anthropic refuses a blank block of text, even one that its model wrote.
        blocks.retain(|block| block["type"] != "text" || !text(&block["text"]).trim().is_empty());
        match messages.last_mut() {
            _ if blocks.is_empty() => {}
            Some(last) if last["role"] == role => list_in(&mut last["content"]).extend(blocks),
            _ => messages.push(json!({"role": role, "content": blocks})),
        }
    }
    messages
}

fn blocks(request: &Request<'_>, group: &Group<'_>) -> Vec<Value> {
    match group {
        Group::User(parts) => parts.iter().flat_map(|part| user_blocks(request, part)).collect(),
        Group::Assistant(reply) => {
            if let Some(Value::Array(blocks)) = request.verbatim(reply) {
                return blocks;
            }
            let calls = request.calls_of(reply).map(|call| {
                json!({"type": "tool_use", "id": call_id(call.id), "name": call.name, "input": call.arguments})
            });
            [json!({"type": "text", "text": reply.text})].into_iter().chain(calls).collect()
        }
        Group::Results(results) => results
            .iter()
            .map(|result| json!({"type": "tool_result", "tool_use_id": call_id(result.call_id), "content": result.content}))
            .collect(),
    }
}

/// Another provider may have made the call, with an id that Anthropic refuses.
fn call_id(id: &str) -> String {
    id.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_")
}

fn user_blocks(request: &Request<'_>, part: &Part<'_>) -> Vec<Value> {
    match part {
        Part::Text(text) => vec![json!({"type": "text", "text": text})],
        Part::File(file) => {
            let source = json!({"type": "base64", "media_type": file.mime, "data": request.base64(file)});
            let kind = if file.is_pdf() { "document" } else { "image" };
            vec![json!({"type": "text", "text": caption(file)}), json!({"type": kind, "source": source})]
        }
    }
}

pub(super) fn add_event(body: &mut Value, event: &Value, on_text: OnText<'_>) -> Flow {
    match text(&event["type"]) {
        "message_start" => copy_members(&mut body["usage"], &event["message"]["usage"], COUNTS),
        "content_block_start" if event["content_block"].is_object() => {
            on_text(text(&event["content_block"]["text"]));
            list_in(&mut body["content"]).push(event["content_block"].clone());
        }
        "content_block_delta" => {
            let position = event["index"].as_u64().and_then(|index| usize::try_from(index).ok());
            let delta = &event["delta"];
            if let Some(block) = position.and_then(|position| body["content"].get_mut(position)) {
                on_text(text(&delta["text"]));
                for name in ["text", "thinking", "signature", "partial_json"] {
                    if is_given(&delta[name]) {
                        append(&mut block[name], &delta[name]);
                    }
                }
            }
        }
        "message_delta" => {
            copy_members(body, &event["delta"], &["stop_reason", "stop_details"]);
            copy_members(&mut body["usage"], &event["usage"], COUNTS);
        }
        "message_stop" => return Flow::HasEnded,
        _ => {}
    }
    Flow::GoesOn
}

pub(super) fn reply(body: &Value) -> Reply {
    let mut reply = Reply::default();
    let mut blocks = Vec::new();
    let mut has_more = false;
    for block in items(&body["content"]) {
        match text(&block["type"]) {
            "text" => {
                reply.text += text(&block["text"]);
                blocks.push(json!({"type": "text", "text": block["text"]}));
            }
            "tool_use" => {
                // A stream gives the input as text.
                let input = block.get("partial_json").unwrap_or(&block["input"]);
                let call = requested_call(&block["id"], &block["name"], input);
                let input = call.arguments.as_object().cloned().unwrap_or_default();
                blocks.push(json!({"type": "tool_use", "id": call_id(&call.id), "name": call.name, "input": input}));
                reply.calls.push(call);
            }
            _ => {
                has_more = true;
                blocks.push(block.clone());
            }
        }
    }
    // Thinking must go back unchanged, and in its place among the other blocks.
    Reply { verbatim: has_more.then(|| blocks.into()), ..reply }
}

pub(super) fn tokens(usage: &Value) -> Tokens {
    let read = count(&usage["cache_read_input_tokens"]);
    let written = count(&usage["cache_creation_input_tokens"]);
    // Only on this wire are the cached tokens not among the input tokens.
    let input = count(&usage["input_tokens"]).saturating_add(read).saturating_add(written);
    Tokens::reported(input, count(&usage["output_tokens"])).with_cached(read, written)
}
