//! Ollama's own wire. Only there can it be told not to drop the start of a prompt that overflows its context.

use serde_json::{Value, json};
use synapse_base::conversation::Reply;
use synapse_base::json::{items, text};

use super::{Flow, OnText, append, copy_members, list_in, requested_call};
use crate::dialect::Reasoning;
use crate::request::{Group, Part, Request, caption};

pub(super) fn body(request: &Request<'_>) -> Value {
    let model = &request.target.model;
    let mut body = json!({"model": model, "stream": request.is_streamed, "truncate": false, "shift": false});
    let system = request.instructions().map(|text| json!({"role": "system", "content": text}));
    let groups = request.groups();
    body["messages"] = system.into_iter().chain(groups.iter().flat_map(|group| messages(request, group))).collect();
    for tool in request.tools.offered() {
        let function = json!({"name": tool.name, "description": tool.description, "parameters": tool.input_schema});
        list_in(&mut body["tools"]).push(json!({"type": "function", "function": function}));
    }
    if let Some(most) = request.conversation.max_output_tokens {
        body["options"] = json!({"num_predict": most});
    }
    match request.dialect.reasoning {
        // This model always thinks, and ignores `true` and `false`.
        Some(Reasoning::Off | Reasoning::Minimal) if model.contains("gpt-oss") => body["think"] = "low".into(),
        Some(reasoning) if model.contains("gpt-oss") => body["think"] = reasoning.name().into(),
        Some(reasoning) => body["think"] = (reasoning != Reasoning::Off).into(),
        None => {}
    }
    if let Some(output) = &request.output {
        body["format"] = output.schema.clone();
    }
    body
}

fn messages(request: &Request<'_>, group: &Group<'_>) -> Vec<Value> {
    match group {
        Group::User(parts) => {
            let mut message = json!({"role": "user"});
            let mut lines = Vec::new();
            for part in parts {
                match part {
                    Part::Text(text) => lines.push((*text).to_owned()),
                    Part::File(file) => {
                        lines.push(caption(file));
                        list_in(&mut message["images"]).push(request.base64(file).into());
                    }
                }
            }
            message["content"] = lines.join("\n\n").into();
            vec![message]
        }
        Group::Assistant(reply) => {
            let calls = request.calls_of(reply);
            let calls: Value =
                calls.map(|call| json!({"function": {"name": call.name, "arguments": call.arguments}})).collect();
            let mut message = json!({"role": "assistant", "content": reply.text, "tool_calls": calls});
            copy_members(&mut message, &request.verbatim(reply).unwrap_or_default(), &["thinking"]);
            vec![message]
        }
        Group::Results(results) => results
            .iter()
            .map(|result| json!({"role": "tool", "tool_name": result.name, "content": result.content}))
            .collect(),
    }
}

pub(super) fn add_event(body: &mut Value, event: &Value, on_text: OnText<'_>) -> Flow {
    if body.is_null() {
        *body = json!({"message": {"content": ""}, "done": false});
    }
    on_text(text(&event["message"]["content"]));
    for name in ["content", "thinking", "tool_calls"] {
        append(&mut body["message"][name], &event["message"][name]);
    }
    copy_members(body, event, &["done", "done_reason", "prompt_eval_count", "eval_count"]);
    if event["done"] == true { Flow::HasEnded } else { Flow::GoesOn }
}

pub(super) fn reply(body: &Value) -> Reply {
    let message = &body["message"];
    let read = |call: &Value| requested_call(&Value::Null, &call["function"]["name"], &call["function"]["arguments"]);
    let thinking = Some(text(&message["thinking"])).filter(|thinking| !thinking.is_empty());
    Reply {
        calls: items(&message["tool_calls"]).map(read).collect(),
        verbatim: thinking.map(|thinking| json!({"thinking": thinking})),
        ..Reply::saying(text(&message["content"]))
    }
}
