//! A reply's signed reasoning, as a run stores it until the provider wants it back.

use serde_json::{Value, json};
use synapse_base::json::text;

use super::{Wire, append, is_given};

pub(crate) fn to_stored(content: Value, provider: &str, wire: Wire) -> Value {
    json!({"provider": provider, "wire": <&str>::from(wire), "content": content})
}

/// Returns `None` for another provider's reply: the default model may change while a run waits.
pub(crate) fn from_stored(stored: &Value, provider: &str, wire: Wire) -> Option<Value> {
    if let Value::Array(parts) = stored {
        return upgrade(parts, wire);
    }
    (stored["provider"] == provider && stored["wire"] == <&str>::from(wire)).then(|| stored["content"].clone())
}

/// Reads what version 0.1.0 stored: a list of parts, each an object whose one member names its kind.
fn upgrade(parts: &[Value], wire: Wire) -> Option<Value> {
    let mut upgraded = Vec::new();
    let mut members = Value::Null;
    // A signature stands before the part that it is for.
    let mut signature = &Value::Null;
    for (kind, part) in parts.iter().filter_map(Value::as_object).flatten() {
        let arguments = || part["fn_arguments"].as_object().cloned().unwrap_or_default();
        match (wire, kind.as_str()) {
            (Wire::Chat, "ReasoningContent") => append(&mut members["reasoning_content"], part),
            (Wire::Chat, "Custom") => append(&mut members["reasoning_details"], &json!([part["data"]])),
            (Wire::Responses, "ThoughtSignature") => {
                upgraded.push(json!({"type": "reasoning", "encrypted_content": part, "summary": []}));
            }
            (Wire::Responses, "Text") => upgraded.push(json!({"role": "assistant", "content": part})),
            (Wire::Responses, "ToolCall") => upgraded.push(json!({
                "type": "function_call",
                "call_id": part["call_id"],
                "name": part["fn_name"],
                "arguments": Value::from(arguments()).to_string(),
            })),
            (Wire::Anthropic | Wire::Gemini, "ThoughtSignature") => signature = part,
            (Wire::Anthropic, "ReasoningContent") if is_given(signature) => {
                upgraded.push(json!({"type": "thinking", "thinking": part, "signature": signature}));
            }
            (Wire::Anthropic, "Custom") => upgraded.push(part["data"].clone()),
            (Wire::Anthropic, "Text") => upgraded.push(json!({"type": "text", "text": part})),
            (Wire::Anthropic, "ToolCall") => upgraded.push(
                json!({"type": "tool_use", "id": part["call_id"], "name": part["fn_name"], "input": arguments()}),
            ),
            (Wire::Gemini, "Text" | "ToolCall") => {
                let mut call = json!({"name": part["fn_name"], "args": arguments()});
                // Such an id was made up for a call that came without one.
                if !text(&part["call_id"]).starts_with("call#") {
                    call["id"] = part["call_id"].clone();
                }
                let mut part = if part.is_string() { json!({"text": part}) } else { json!({"functionCall": call}) };
                if is_given(signature) {
                    part["thoughtSignature"] = std::mem::replace(&mut signature, &Value::Null).clone();
                }
                upgraded.push(part);
            }
            _ => {}
        }
    }
    [members, upgraded.into()].into_iter().find(is_given)
}
