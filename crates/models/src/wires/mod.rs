//! The providers' wires. Each module writes a request's body, adds a stream's events to a reply's body, and reads that.

mod anthropic;
mod chat;
mod gemini;
mod ollama;
mod responses;
pub(crate) mod verbatim;

use reqwest::RequestBuilder;
use serde_json::{Value, json};
use synapse_base::conversation::{Reply, RequestedCall};
use synapse_base::json;
use synapse_base::secret::sha256_hex;

use crate::request::Request;
use crate::tokens::Tokens;

#[derive(Debug, Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(crate) enum Wire {
    /// OpenAI's Chat Completions, which most other providers and servers speak too.
    Chat,
    /// OpenAI's Responses API.
    Responses,
    Anthropic,
    Gemini,
    Ollama,
}

#[derive(PartialEq)]
pub(crate) enum Flow {
    GoesOn,
    HasEnded,
}

/// Hears the reply's own text in a stream's event.
type OnText<'a> = &'a mut dyn FnMut(&str);

impl Wire {
    /// The request, with its address and its key, but without its body.
    pub(crate) fn post(self, http: &reqwest::Client, request: &Request<'_>) -> RequestBuilder {
        let target = request.target;
        let post = |path: &str| http.post(format!("{}{path}", target.url));
        let key = target.key.as_deref().unwrap_or("none");
        match self {
            Self::Chat => post("chat/completions").bearer_auth(key),
            Self::Responses => post("responses").bearer_auth(key),
            Self::Anthropic => post("messages").header("x-api-key", key).header("anthropic-version", "2023-06-01"),
            Self::Gemini => {
                let method = if request.is_streamed { "streamGenerateContent?alt=sse" } else { "generateContent" };
                post(&format!("models/{}:{method}", target.model)).header("x-goog-api-key", key)
            }
            Self::Ollama if target.key.is_some() => post("api/chat").bearer_auth(key),
            Self::Ollama => post("api/chat"),
        }
    }

    pub(crate) fn body(self, request: &Request<'_>) -> Value {
        let mut body = match self {
            Self::Chat => chat::body(request),
            Self::Responses => responses::body(request),
            Self::Anthropic => anthropic::body(request),
            Self::Gemini => gemini::body(request),
            Self::Ollama => ollama::body(request),
        };
        if let Some(temperature) = request.temperature() {
            let settings = match self {
                Self::Chat | Self::Responses | Self::Anthropic => &mut body,
                Self::Gemini => &mut body["generationConfig"],
                Self::Ollama => &mut body["options"],
            };
            settings["temperature"] = temperature.into();
        }
        body
    }

    /// `body` starts as `null`. An event that is `null` is OpenAI's `[DONE]`.
    pub(crate) fn add_event(self, body: &mut Value, mut event: Value, on_text: OnText<'_>) -> Flow {
        if is_given(&event["error"]) {
            body["error"] = event["error"].take();
            return Flow::HasEnded;
        }
        match self {
            Self::Chat => chat::add_event(body, &event, on_text),
            Self::Responses => responses::add_event(body, &event, on_text),
            Self::Anthropic => anthropic::add_event(body, &event, on_text),
            Self::Gemini => gemini::add_event(body, &event, on_text),
            Self::Ollama => ollama::add_event(body, &event, on_text),
        }
    }

    /// Its `verbatim` is in the wire's own form, and not yet as it is stored.
    pub(crate) fn reply(self, body: &Value) -> Reply {
        match self {
            Self::Chat => chat::reply(body),
            Self::Responses => responses::reply(body),
            Self::Anthropic => anthropic::reply(body),
            Self::Gemini => gemini::reply(body),
            Self::Ollama => ollama::reply(body),
        }
    }

    pub(crate) fn tokens(self, body: &Value) -> Tokens {
        match self {
            Self::Chat => chat::tokens(&body["usage"]),
            Self::Responses => responses::tokens(&body["usage"]),
            Self::Anthropic => anthropic::tokens(&body["usage"]),
            Self::Gemini => gemini::tokens(&body["usageMetadata"]),
            Self::Ollama => Tokens::reported(count(&body["prompt_eval_count"]), count(&body["eval_count"])),
        }
    }
}

fn count(tokens: &Value) -> u64 {
    tokens.as_u64().unwrap_or_default()
}

/// Servers send `null`, or an empty value, for what they have nothing to say about.
fn is_given(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        Value::Bool(_) | Value::Number(_) => true,
    }
}

/// Adds a piece of text to text, or items to a list.
fn append(so_far: &mut Value, more: &Value) {
    match (so_far, more) {
        (Value::String(text), Value::String(more)) => text.push_str(more),
        (Value::Array(items), Value::Array(more)) => items.extend_from_slice(more),
        (so_far, more) if is_given(more) => *so_far = more.clone(),
        _ => {}
    }
}

/// Copies the members that `from` gives, of those that are named.
fn copy_members(to: &mut Value, from: &Value, names: &[&str]) {
    for name in names.iter().filter(|name| is_given(&from[name])) {
        to[name] = from[name].clone();
    }
}

/// The list in `value`, which is made one if it is not.
fn list_in(value: &mut Value) -> &mut Vec<Value> {
    if !value.is_array() {
        *value = json!([]);
    }
    value.as_array_mut().expect("it is a list now")
}

/// Arguments come as JSON in text on some wires. What is not an object is the model's mistake, and it will hear of it.
fn requested_call(id: &Value, name: &Value, arguments: &Value) -> RequestedCall {
    let arguments = match arguments {
        Value::String(text) if text.trim().is_empty() => Value::Null,
        Value::String(text) => json::parse(text).unwrap_or_else(|_| arguments.clone()),
        _ => arguments.clone(),
    };
    let arguments = if arguments.is_null() { json!({}) } else { arguments };
    RequestedCall { id: json::text(id).into(), name: json::text(name).into(), arguments }
}

/// OpenAI caches by itself. This key sends the calls of one agent to the same cache. Other servers may refuse it.
fn add_cache_key(body: &mut Value, request: &Request<'_>) {
    if let Some(instructions) = request.instructions().filter(|_| request.target.is_at_openai()) {
        body["prompt_cache_key"] = sha256_hex(instructions)[..32].into();
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::StdRng;
    use rand::seq::IndexedRandom;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::ending;

    /// Puts a value of another kind in some places.
    fn spoil(value: &mut Value, random: &mut StdRng) {
        if random.random_ratio(1, 8) {
            *value = [json!(null), json!(7), json!("x"), json!([[]]), json!({"a": 1})].choose(random).unwrap().clone();
        }
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| spoil(item, random)),
            Value::Object(members) => members.values_mut().for_each(|member| spoil(member, random)),
            _ => {}
        }
    }

    #[test]
    fn a_stream_of_any_shape_is_read_and_its_reply_has_only_words_that_were_heard() {
        let call = json!({"index": 0, "id": "a", "function": {"name": "f", "arguments": "{}"}});
        let delta = json!({"content": "a", "tool_calls": [call], "reasoning_details": [{"type": "t", "text": "b"}]});
        let parts = json!([{"text": "a"}, {"text": "a", "thought": true}, {"functionCall": {"name": "f", "args": {}}}]);
        let output = json!([{"type": "function_call", "arguments": "[]"}, {"type": "reasoning", "content": ["b"]}]);
        let events = [
            json!({"choices": [{"delta": delta, "finish_reason": "stop"}], "usage": {"prompt_tokens": 1}}),
            json!({"type": "response.output_item.done", "item": output[0]}),
            json!({"type": "response.completed", "response": {"status": "completed", "output": output}}),
            json!({"type": "content_block_start", "content_block": {"type": "text", "text": "a"}}),
            json!({"type": "content_block_delta", "index": 0, "delta": {"thinking": "b", "partial_json": "{"}}),
            json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 1}}),
            json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]}),
            json!({"message": {"content": "a", "thinking": "b", "tool_calls": [call]}, "done": true}),
        ];
        let mut random = StdRng::seed_from_u64(1);
        for wire in [Wire::Chat, Wire::Responses, Wire::Anthropic, Wire::Gemini, Wire::Ollama] {
            let mut whole_replies = 0;
            for _ in 0..500 {
                let (mut body, mut heard) = (Value::Null, String::new());
                for _ in 0..8 {
                    let mut event = events.choose(&mut random).unwrap().clone();
                    spoil(&mut event, &mut random);
                    if wire.add_event(&mut body, event, &mut |text| heard += text) == Flow::HasEnded {
                        break;
                    }
                }
                wire.tokens(&body);
                if ending::check(wire, &body).is_ok() {
                    whole_replies += 1;
                    assert!(wire.reply(&body).text.len() <= heard.len() && !heard.contains('b'), "{wire:?}: {body}");
                }
            }
            assert!(whole_replies > 20, "{wire:?}");
        }
    }
}
