//! OpenAI's Chat Completions, with what other providers add to it.

use serde_json::{Value, json};
use synapse_base::conversation::Reply;
use synapse_base::json::{self, items, text};

use super::{Flow, OnText, add_cache_key, append, copy_members, count, is_given, list_in, requested_call};
use crate::dialect::{Reasoning, Streaming};
use crate::request::{Group, Part, Request, caption, plain_text};
use crate::tokens::Tokens;

/// These providers refuse a message that carries its reasoning. The others ask for it.
const REFUSE_REASONING: &[&str] = &["mistral", "groq"];

pub(super) fn body(request: &Request<'_>) -> Value {
    let Request { target, dialect, .. } = request;
    let mut body = json!({"model": target.model, "stream": request.is_streamed});
    body["messages"] = messages(request).into();
    if request.is_streamed && dialect.streaming == Streaming::WithUsage {
        body["stream_options"] = json!({"include_usage": true});
    }
    for tool in request.tools.offered() {
        let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema, "strict": false});
        list_in(&mut body["tools"]).push(json!({"type": "function", "function": function}));
    }
    if let Some(most) = request.conversation.max_output_tokens {
        body[if dialect.limits_completion { "max_completion_tokens" } else { "max_tokens" }] = most.into();
    }
    match dialect.reasoning {
        Some(Reasoning::Off) if target.is_a_model_of_deepseek() => body["thinking"] = json!({"type": "disabled"}),
        Some(reasoning) => body["reasoning_effort"] = reasoning.name().into(),
        None => {}
    }
    match &request.output {
        Some(_) if target.is_a_model_of_deepseek() => body["response_format"] = json!({"type": "json_object"}),
        Some(output) => {
            let format = json!({"name": "reply", "schema": output.schema, "strict": output.is_strict});
            body["response_format"] = json!({"type": "json_schema", "json_schema": format});
        }
        None => {}
    }
    add_cache_key(&mut body, request);
    // Claude caches only when it is asked to.
    if target.provider == "openrouter" && target.model.contains("claude") && dialect.takes_cache_marks {
        body["cache_control"] = json!({"type": "ephemeral"});
    }
    body
}

fn messages(request: &Request<'_>) -> Vec<Value> {
    let mut messages = Vec::from_iter(request.instructions().map(|text| json!({"role": "system", "content": text})));
    for group in request.groups() {
        match group {
            Group::User(parts) => {
                // Mistral refuses a user's message right after a tool's.
                if request.target.provider == "mistral" && messages.last().is_some_and(|last| last["role"] == "tool") {
                    messages.push(json!({"role": "assistant", "content": "I have the results."}));
                }
                let with_files = || parts.iter().flat_map(|part| user_parts(request, part)).collect();
                messages
                    .push(json!({"role": "user", "content": plain_text(&parts).map_or_else(with_files, Value::from)}));
            }
            Group::Assistant(reply) => messages.push(assistant_message(request, reply)),
            Group::Results(results) => messages.extend(
                results
                    .iter()
                    .map(|result| json!({"role": "tool", "tool_call_id": result.call_id, "content": result.content})),
            ),
        }
    }
    messages
}

fn user_parts(request: &Request<'_>, part: &Part<'_>) -> Vec<Value> {
    let file = match part {
        Part::Text("") => return Vec::new(),
        Part::Text(text) => return vec![json!({"type": "text", "text": text})],
        Part::File(file) => file,
    };
    let url = request.data_url(file);
    let content = if !file.is_pdf() {
        json!({"type": "image_url", "image_url": {"url": url}})
    } else if request.target.provider == "mistral" {
        json!({"type": "document_url", "document_url": url})
    } else {
        json!({"type": "file", "file": {"filename": file.name, "file_data": url}})
    };
    vec![json!({"type": "text", "text": caption(file)}), content]
}

fn assistant_message(request: &Request<'_>, reply: &Reply) -> Value {
    let verbatim = request.verbatim(reply).filter(|_| !REFUSE_REASONING.contains(&request.target.provider));
    let verbatim = verbatim.unwrap_or_default();
    let mut message = json!({"role": "assistant", "content": reply.text});
    for (position, call) in request.calls_of(reply).enumerate() {
        let function = json!({"name": call.name, "arguments": json::to_text(&call.arguments)});
        let mut call = json!({"id": call.id, "type": "function", "function": function});
        copy_members(&mut call, &verbatim["tool_calls"][position], &["extra_content"]);
        list_in(&mut message["tool_calls"]).push(call);
    }
    if request.dialect.needs_blank_reasoning {
        message["reasoning_content"] = " ".into();
    }
    copy_members(&mut message, &verbatim, &["reasoning_content", "reasoning_details"]);
    message
}

pub(super) fn add_event(body: &mut Value, event: &Value, on_text: OnText<'_>) -> Flow {
    if body.is_null() {
        *body = json!({"choices": [{"message": {"content": ""}, "finish_reason": null}], "names_endings": false});
    }
    if event.is_null() {
        // For a server that never says how a reply ended, the stream's own end must do.
        if body["names_endings"] == false {
            body["choices"] = json!([{"message": body["choices"][0]["message"].take()}]);
        }
        return Flow::HasEnded;
    }
    let choice = &event["choices"][0];
    if choice.get("finish_reason").is_some() {
        body["names_endings"] = true.into();
    }
    for holder in [&event["x_groq"], event] {
        copy_members(body, holder, &["usage"]);
    }
    copy_members(&mut body["choices"][0], choice, &["finish_reason", "native_finish_reason", "error"]);

    let message = &mut body["choices"][0]["message"];
    let delta = choice.get("delta").unwrap_or(&choice["message"]);
    let words = text_of(&delta["content"]);
    on_text(&words);
    append(&mut message["content"], &words.into());
    for name in ["refusal", "reasoning", "reasoning_content"] {
        append(&mut message[name], &delta[name]);
    }
    for detail in items(&delta["reasoning_details"]).filter(|detail| detail.is_object()) {
        add_reasoning_detail(list_in(&mut message["reasoning_details"]), detail);
    }
    for piece in items(&delta["tool_calls"]) {
        add_to_calls(list_in(&mut message["tool_calls"]), piece);
    }
    Flow::GoesOn
}

/// OpenRouter streams a block of reasoning in pieces, and wants it back whole.
fn add_reasoning_detail(details: &mut Vec<Value>, piece: &Value) {
    let continues = |last: &&mut Value| {
        last["type"] == piece["type"] && last["index"] == piece["index"] && piece.get("data").is_none()
    };
    let Some(last) = details.last_mut().filter(continues) else { return details.push(piece.clone()) };
    for name in ["text", "summary"].into_iter().filter(|name| is_given(&piece[name])) {
        append(&mut last[name], &piece[name]);
    }
    copy_members(last, piece, &["signature", "id", "format"]);
}

/// A call comes in pieces that share an index. Some servers give all calls the same index, or none, and only a new id.
fn add_to_calls(calls: &mut Vec<Value>, piece: &Value) {
    let is_same_call = |call: &Value| {
        let has_another_id = is_given(&piece["id"]) && is_given(&call["id"]) && piece["id"] != call["id"];
        let names_another = piece["index"].is_null() && !is_given(&piece["id"]) && is_given(&piece["function"]["name"]);
        call["index"] == piece["index"] && !has_another_id && !names_another
    };
    let position = calls.iter().rposition(is_same_call).unwrap_or_else(|| {
        calls.push(json!({"index": piece["index"], "function": {}}));
        calls.len() - 1
    });
    let call = &mut calls[position];
    copy_members(call, piece, &["id", "extra_content"]);
    copy_members(&mut call["function"], &piece["function"], &["name"]);
    append(&mut call["function"]["arguments"], &piece["function"]["arguments"]);
}

/// Mistral's reasoning models write a list of parts, some of which are thoughts.
fn text_of(content: &Value) -> String {
    let parts = items(content).filter(|part| part["type"] == "text").map(|part| text(&part["text"]));
    parts.chain([text(content)]).collect()
}

pub(super) fn reply(body: &Value) -> Reply {
    let message = &body["choices"][0]["message"];
    let calls = || items(&message["tool_calls"]);
    let mut verbatim = Value::Null;
    if is_given(&message["reasoning"]) {
        verbatim["reasoning_content"] = message["reasoning"].clone();
    }
    copy_members(&mut verbatim, message, &["reasoning_content", "reasoning_details"]);
    // Gemini signs its calls on this wire too.
    if calls().any(|call| is_given(&call["extra_content"])) {
        verbatim["tool_calls"] = calls().map(|call| json!({"extra_content": call["extra_content"]})).collect();
    }
    let read = |call: &Value| requested_call(&call["id"], &call["function"]["name"], &call["function"]["arguments"]);
    Reply {
        calls: calls().map(read).collect(),
        verbatim: Some(verbatim).filter(is_given),
        ..Reply::saying(text_of(&message["content"]))
    }
}

pub(super) fn tokens(usage: &Value) -> Tokens {
    let details = &usage["prompt_tokens_details"];
    // DeepSeek and Together have names of their own.
    let read = [&details["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]];
    Tokens::reported(count(&usage["prompt_tokens"]), count(&usage["completion_tokens"]))
        .with_total(count(&usage["total_tokens"]))
        .with_cached(read.into_iter().map(count).max().unwrap_or_default(), count(&details["cache_write_tokens"]))
}
