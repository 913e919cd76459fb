//! OpenAI's Responses API.

use serde_json::{Value, json};
use synapse_base::conversation::Reply;
use synapse_base::json::{self, items, text};

use super::{Flow, OnText, add_cache_key, count, is_given, list_in, requested_call};
use crate::request::{Group, Part, Request, caption, plain_text};
use crate::tokens::Tokens;

/// OpenAI refuses a lower `max_output_tokens`.
const LEAST_OUTPUT_LIMIT: u32 = 16;
const FIRST_WITH_PHASES: (u32, u32) = (5, 3);

pub(super) fn body(request: &Request<'_>) -> Value {
    let mut body = json!({"model": request.target.model, "stream": request.is_streamed, "store": false});
    // The provider stores nothing, so the reasoning must come with the reply and go back with the next request.
    if !request.conversation.tools.is_empty() && !request.target.model.starts_with("gpt-4") {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(instructions) = request.instructions() {
        body["instructions"] = instructions.into();
    }
    body["input"] = request.groups().iter().flat_map(|group| input_items(request, group)).collect();
    for tool in request.tools.offered() {
        // Strict mode is the default on this wire, and makes the model fill in every optional argument.
        list_in(&mut body["tools"]).push(json!({
            "type": "function",
            "name": tool.name,
            "description": tool.description,
            "parameters": tool.input_schema,
            "strict": false,
        }));
    }
    if let Some(most) = request.conversation.max_output_tokens {
        body["max_output_tokens"] = most.max(LEAST_OUTPUT_LIMIT).into();
    }
    if let Some(reasoning) = request.dialect.reasoning {
        body["reasoning"] = json!({"effort": reasoning.name()});
    }
    if let Some(output) = &request.output {
        body["text"]["format"] =
            json!({"type": "json_schema", "name": "reply", "schema": output.schema, "strict": output.is_strict});
    }
    add_cache_key(&mut body, request);
    body
}

fn input_items(request: &Request<'_>, group: &Group<'_>) -> Vec<Value> {
    match group {
        Group::User(parts) => {
            let with_files = || parts.iter().flat_map(|part| user_parts(request, part)).collect();
            vec![json!({"role": "user", "content": plain_text(parts).map_or_else(with_files, Value::from)})]
        }
        Group::Assistant(reply) => match request.verbatim(reply) {
            Some(Value::Array(output)) => output,
            _ => assistant_items(request, reply),
        },
        Group::Results(results) => results
            .iter()
            .map(|result| json!({"type": "function_call_output", "call_id": result.call_id, "output": result.content}))
            .collect(),
    }
}

fn user_parts(request: &Request<'_>, part: &Part<'_>) -> Vec<Value> {
    let file = match part {
        Part::Text(text) => return vec![json!({"type": "input_text", "text": text})],
        Part::File(file) => file,
    };
    let content = if file.is_pdf() {
        json!({"type": "input_file", "filename": file.name, "file_data": request.data_url(file)})
    } else {
        json!({"type": "input_image", "image_url": request.data_url(file), "detail": "auto"})
    };
    vec![json!({"type": "input_text", "text": caption(file)}), content]
}

fn assistant_items(request: &Request<'_>, reply: &Reply) -> Vec<Value> {
    let mut output = Vec::new();
    if !reply.text.is_empty() {
        let mut message = json!({"role": "assistant", "content": reply.text});
        if request.target.is_a_model_of_openai() && request.target.version() >= Some(FIRST_WITH_PHASES) {
            message["phase"] = if reply.calls.is_empty() { "final_answer" } else { "commentary" }.into();
        }
        output.push(message);
    }
    output.extend(request.calls_of(reply).map(|call| {
        json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": json::to_text(&call.arguments)})
    }));
    output
}

pub(super) fn add_event(body: &mut Value, event: &Value, on_text: OnText<'_>) -> Flow {
    match text(&event["type"]) {
        // Items come one after another, so the deltas that follow are this item's.
        "response.output_item.added" => body["is_in_commentary"] = is_commentary(&event["item"]).into(),
        "response.output_text.delta" if body["is_in_commentary"] != true => on_text(text(&event["delta"])),
        "response.output_item.done" => list_in(&mut body["output"]).push(event["item"].clone()),
        "response.completed" | "response.incomplete" | "response.failed" if event["response"].is_object() => {
            let streamed = body["output"].take();
            *body = event["response"].clone();
            // Some gateways do not repeat the items at the end.
            if !is_given(&body["output"]) {
                body["output"] = streamed;
            }
            return Flow::HasEnded;
        }
        "error" => {
            body["error"] = event.clone();
            return Flow::HasEnded;
        }
        _ => {}
    }
    Flow::GoesOn
}

/// A model says there what it is about to do.
fn is_commentary(item: &Value) -> bool {
    item["phase"] == "commentary"
}

pub(super) fn reply(body: &Value) -> Reply {
    let of_type = |kind: &'static str| items(&body["output"]).filter(move |item| item["type"] == kind);
    let parts = of_type("message").filter(|item| !is_commentary(item)).flat_map(|item| items(&item["content"]));
    let read = |item: &Value| requested_call(&item["call_id"], &item["name"], &item["arguments"]);
    let has_more = items(&body["output"]).any(|item| item["type"] == "reasoning" || is_given(&item["phase"]));
    // Reasoning that is only an id cannot go back, because the provider has not stored it.
    let can_go_back =
        of_type("reasoning").all(|item| is_given(&item["encrypted_content"]) || is_given(&item["content"]));
    let as_input = |item: &Value| {
        let mut item = item.clone();
        if item["type"] == "function_call" && !read(&item).arguments.is_object() {
            item["arguments"] = "{}".into();
        }
        remove_nulls(&mut item);
        item
    };
    Reply {
        calls: of_type("function_call").map(read).collect(),
        verbatim: (has_more && can_go_back).then(|| items(&body["output"]).map(as_input).collect()),
        ..Reply::saying(parts.map(|part| text(&part["text"])).collect::<String>())
    }
}

/// A member that may be `null` in an output item may only be left out of an input item.
fn remove_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(remove_nulls),
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(remove_nulls);
        }
        _ => {}
    }
}

pub(super) fn tokens(usage: &Value) -> Tokens {
    let details = &usage["input_tokens_details"];
    Tokens::reported(count(&usage["input_tokens"]), count(&usage["output_tokens"]))
        .with_total(count(&usage["total_tokens"]))
        .with_cached(count(&details["cached_tokens"]), count(&details["cache_write_tokens"]))
}
