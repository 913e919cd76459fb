//! How a reply ended. A provider may answer HTTP 200 with half a reply, so only known good endings are accepted.

use genai::adapter::AdapterKind;
use genai::chat::StopReason;
use serde_json::Value;
use synapse_base::json::{self, items};
use synapse_base::words::{quote, shorten};

use crate::failure::Failure;

/// What Together and Hugging Face's TGI say in place of `stop`. genai knows the other good endings.
const END_OF_TEXT: &[&str] = &["eos", "eos_token"];
const QUOTED_CHARS: usize = 1_000;

const CUT_OFF: &str = "the model reached its output limit before it had finished. Ask for less at once, or raise an \
                       agent's `max_output_tokens`.";

/// Fails unless `body` holds a whole reply.
pub(crate) fn check(wire: AdapterKind, body: &Value) -> Result<(), Failure> {
    // OpenRouter puts an error that came in the middle of a reply into the choice.
    for holder in [body, &body["choices"][0]] {
        if let Some(words) = error_in(holder) {
            let cause = format!("it answered with an error: {}", shorten(&words, QUOTED_CHARS));
            if Failure::is_for_lack_of_money(holder) {
                return Err(Failure::permanent(cause));
            }
            return Err(Failure::transient(cause));
        }
    }
    if let Some(words) = refusal_in(body) {
        return Err(Failure::permanent(format!("the model refused: {}", shorten(words, QUOTED_CHARS))));
    }
    match wire {
        AdapterKind::Anthropic => check_reason(&body["stop_reason"], &Value::Null),
        AdapterKind::Gemini => check_gemini(body),
        AdapterKind::Ollama => check_ollama(body),
        AdapterKind::OpenAIResp => check_responses(body),
        _ => check_chat_completion(body),
    }
}

fn check_chat_completion(body: &Value) -> Result<(), Failure> {
    let choice = &body["choices"][0];
    if !choice["message"].is_object() {
        let words = in_brackets(body.get("message").unwrap_or(&body["detail"]));
        return Err(Failure::transient(format!("its reply held no message{words}")));
    }
    match choice.get("finish_reason") {
        Some(reason) => check_reason(reason, &choice["native_finish_reason"]),
        // A server without this field never says how a reply ended. An empty field means that the reply broke off.
        None => Ok(()),
    }
}

fn check_responses(body: &Value) -> Result<(), Failure> {
    let reason = &body["incomplete_details"]["reason"];
    match reason.as_str() {
        Some("max_output_tokens") => Err(Failure::permanent(CUT_OFF)),
        Some(_) => check_reason(reason, &Value::Null),
        None => check_reason(&body["status"], &Value::Null),
    }
}

fn check_gemini(body: &Value) -> Result<(), Failure> {
    if let Some(reason) = body["promptFeedback"]["blockReason"].as_str() {
        return Err(Failure::permanent(format!("the provider's content filter blocked the prompt ({reason}).")));
    }
    let candidate = &body["candidates"][0];
    check_reason(&candidate["finishReason"], &candidate["finishMessage"])
}

fn check_ollama(body: &Value) -> Result<(), Failure> {
    match body.get("done_reason") {
        // Older versions give no reason.
        None if body["done"] == true => Ok(()),
        _ if body["done"] == false => Err(Failure::transient("its reply broke off (`done` was false)")),
        _ => check_reason(&body["done_reason"], &Value::Null),
    }
}

/// `details` is what else the provider said about the ending, if anything.
fn check_reason(reason: &Value, details: &Value) -> Result<(), Failure> {
    let Some(reason) = reason.as_str().filter(|reason| !reason.is_empty()) else {
        return Err(Failure::transient("its reply broke off, and it gave no reason"));
    };
    match StopReason::from(reason.to_owned()) {
        StopReason::Completed(_) | StopReason::ToolCall(_) | StopReason::StopSequence(_) => Ok(()),
        StopReason::Other(_) if END_OF_TEXT.contains(&reason) => Ok(()),
        StopReason::MaxTokens(_) => Err(Failure::permanent(CUT_OFF)),
        StopReason::ContentFilter(_) => {
            Err(Failure::permanent(format!("the provider's content filter stopped the reply ({reason}).")))
        }
        StopReason::Other(_) => {
            Err(Failure::transient(format!("its reply broke off with {}{}", quote(reason), in_brackets(details))))
        }
    }
}

fn error_in(holder: &Value) -> Option<String> {
    match &holder["error"] {
        Value::String(words) if !words.is_empty() => Some(words.clone()),
        Value::Object(error) if !error.is_empty() => match error.get("message") {
            Some(Value::String(message)) => Some(message.clone()),
            _ => Some(json::to_text(error)),
        },
        _ => None,
    }
}

fn refusal_in(body: &Value) -> Option<&str> {
    let mut parts = items(&body["output"]).flat_map(|item| items(&item["content"]));
    let in_a_choice = body["choices"][0]["message"]["refusal"].as_str();
    in_a_choice.or_else(|| parts.find_map(|part| part["refusal"].as_str())).filter(|words| !words.is_empty())
}

fn in_brackets(words: &Value) -> String {
    words.as_str().map(|words| format!(" ({})", shorten(words, QUOTED_CHARS))).unwrap_or_default()
}
