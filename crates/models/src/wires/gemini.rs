//! Google's Gemini API.

use serde_json::{Value, json};
use synapse_base::conversation::{Reply, ToolSpec};
use synapse_base::json::{items, text};

use super::{Flow, OnText, append, copy_members, count, is_given, list_in, requested_call};
use crate::dialect::Reasoning;
use crate::request::{Group, Part, Request, ToolResult, caption};
use crate::tokens::Tokens;

/// Newer models refuse a call without a signature. Google offers this one for a call that they did not make.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body(request: &Request<'_>) -> Value {
    let mut body = json!({});
    if let Some(instructions) = request.instructions() {
        body["systemInstruction"] = json!({"parts": [{"text": instructions}]});
    }
    body["contents"] = contents(request).into();
    let declare = |tool: ToolSpec| json!({"name": tool.name, "description": tool.description, "parametersJsonSchema": tool.input_schema});
    let declarations: Value = request.tools.offered().map(declare).collect();
    if is_given(&declarations) {
        body["tools"] = json!([{"functionDeclarations": declarations}]);
    }
    let output_limit = request.conversation.max_output_tokens;
    if let Some(most) = output_limit {
        body["generationConfig"]["maxOutputTokens"] = most.into();
    }
    if let Some(reasoning) = request.dialect.reasoning {
        body["generationConfig"]["thinkingConfig"] = match reasoning {
            _ if request.dialect.takes_budget => json!({"thinkingBudget": reasoning.budget(output_limit)}),
            Reasoning::Off => json!({"thinkingLevel": "MINIMAL"}),
            _ => json!({"thinkingLevel": reasoning.name().to_uppercase()}),
        };
    }
    if let Some(output) = &request.output {
        body["generationConfig"]["responseMimeType"] = "application/json".into();
        body["generationConfig"]["responseJsonSchema"] = output.schema.clone();
    }
    body
}

fn contents(request: &Request<'_>) -> Vec<Value> {
    let mut contents: Vec<Value> = Vec::new();
    for group in request.groups() {
        let (role, mut parts): (_, Vec<_>) = match &group {
            Group::User(parts) => ("user", parts.iter().flat_map(|part| user_parts(request, part)).collect()),
            Group::Assistant(reply) => ("model", model_parts(request, reply)),
            Group::Results(results) => {
                let calls = contents.last().map_or(&Value::Null, |content| &content["parts"]);
                ("user", results.iter().map(|result| result_part(result, calls)).collect())
            }
        };
        parts.retain(|part| part["text"] != "" || is_given(&part["thoughtSignature"]));
        if !parts.is_empty() {
            contents.push(json!({"role": role, "parts": parts}));
        }
    }
    contents
}

fn user_parts(request: &Request<'_>, part: &Part<'_>) -> Vec<Value> {
    match part {
        Part::Text(text) => vec![json!({"text": text})],
        Part::File(file) => {
            let data = json!({"mimeType": file.mime, "data": request.base64(file)});
            vec![json!({"text": caption(file)}), json!({"inlineData": data})]
        }
    }
}

fn model_parts(request: &Request<'_>, reply: &Reply) -> Vec<Value> {
    if let Some(Value::Array(parts)) = request.verbatim(reply) {
        return parts;
    }
    let mut parts = vec![json!({"text": reply.text})];
    parts.extend(
        request.calls_of(reply).map(|call| json!({"functionCall": {"name": call.name, "args": call.arguments}})),
    );
    if let Some(first_call) = parts.get_mut(1).filter(|_| !request.dialect.takes_budget) {
        first_call["thoughtSignature"] = NO_SIGNATURE.into();
    }
    parts
}

/// A result has an id only if Gemini gave its call one.
fn result_part(result: &ToolResult<'_>, calls: &Value) -> Value {
    let mut response = json!({"name": result.name, "response": {"output": result.content}});
    if items(calls).any(|part| part["functionCall"]["id"] == result.call_id) {
        response["id"] = result.call_id.into();
    }
    json!({"functionResponse": response})
}

pub(super) fn add_event(body: &mut Value, event: &Value, on_text: OnText<'_>) -> Flow {
    if body.is_null() {
        *body = json!({"candidates": [{"content": {"parts": []}}]});
    }
    copy_members(body, event, &["usageMetadata", "promptFeedback"]);
    let candidate = &event["candidates"][0];
    copy_members(&mut body["candidates"][0], candidate, &["finishReason", "finishMessage"]);
    let parts = list_in(&mut body["candidates"][0]["content"]["parts"]);
    // A part with a signature must not be joined to another.
    let is_only_text = |part: &Value| part.as_object().is_some_and(|part| part.keys().eq(["text"]));
    for part in items(&candidate["content"]["parts"]) {
        on_text(words_of(part));
        match parts.last_mut() {
            Some(last) if is_only_text(last) && is_only_text(part) => append(&mut last["text"], &part["text"]),
            _ => parts.push(part.clone()),
        }
    }
    // No event says that it is the last.
    Flow::GoesOn
}

fn words_of(part: &Value) -> &str {
    if part["thought"] == true { "" } else { text(&part["text"]) }
}

pub(super) fn reply(body: &Value) -> Reply {
    let mut reply = Reply::default();
    let mut parts: Vec<_> = items(&body["candidates"][0]["content"]["parts"]).cloned().collect();
    let mut has_more = false;
    for part in &mut parts {
        reply.text += words_of(part);
        has_more |= is_given(&part["thoughtSignature"]) || is_given(&part["functionCall"]["id"]);
        if let Some(given) = part.get_mut("functionCall").filter(|call| call.is_object()) {
            let call = requested_call(&given["id"], &given["name"], &given["args"]);
            given["args"] = call.arguments.as_object().cloned().unwrap_or_default().into();
            reply.calls.push(call);
        }
    }
    Reply { verbatim: has_more.then(|| parts.into()), ..reply }
}

pub(super) fn tokens(usage: &Value) -> Tokens {
    let output = count(&usage["candidatesTokenCount"]).saturating_add(count(&usage["thoughtsTokenCount"]));
    Tokens::reported(count(&usage["promptTokenCount"]), output)
        .with_total(count(&usage["totalTokenCount"]))
        .with_cached(count(&usage["cachedContentTokenCount"]), 0)
}
