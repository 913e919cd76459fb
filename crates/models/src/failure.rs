//! One failed try, and whether another is worth making.

use std::time::{Duration, SystemTime};

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;
use synapse_base::conversation::{Conversation, Effort, Message};
use synapse_base::json::items;
use synapse_base::words::shorten;

use crate::through_genai;

/// Providers agree on no code for a prompt that is too long. These are parts of their messages.
const OVERFLOW_WORDS: &[&str] = &[
    "context length",
    "context_length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "maximum prompt length",
    "exceeds the maximum number of tokens",
    "reduce the length",
    "http 413",
];

pub(crate) struct Failure {
    pub(crate) cause: String,
    pub(crate) is_transient: bool,
    pub(crate) retry_after: Option<Duration>,
}

impl Failure {
    pub(crate) fn passing(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_transient: true, retry_after: None }
    }

    /// The same request would fail in the same way.
    pub(crate) fn lasting(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_transient: false, retry_after: None }
    }

    /// OpenAI answers 429 for an empty account too, which no wait mends.
    pub(crate) fn is_for_lack_of_money(body: &Value) -> bool {
        body["error"]["code"] == "insufficient_quota"
    }

    pub(crate) fn is_overflow(&self) -> bool {
        let cause = self.cause.to_lowercase();
        OVERFLOW_WORDS.iter().any(|words| cause.contains(words))
    }

    /// OpenAI has some models, and tools with reasoning for others, only on its newer wire.
    pub(crate) fn points_to_responses(&self) -> bool {
        !self.is_transient && self.cause.contains("v1/responses")
    }

    /// Changes what a provider has refused for a reason that is not the user's choice. False if there is nothing to change.
    pub(crate) fn mend(&self, conversation: &mut Conversation, may_change_effort: &mut bool) -> bool {
        let says = |words: &str| !self.is_transient && self.cause.contains(words);
        // Claude's signed reasoning is good only after the very same prompt, which a new memory or a cut has changed.
        if says("bound to a different conversation") {
            let replies = conversation.messages.iter_mut().filter_map(|message| match message {
                Message::Assistant(reply) => reply.verbatim.take(),
                _ => None,
            });
            return replies.count() > 0;
        }
        if says("reasoning_content") && says("must be passed back") {
            return through_genai::add_blank_reasoning(conversation);
        }
        let effort = match conversation.reasoning_effort {
            // On this wire OpenAI's newer models call tools only without reasoning.
            None if says("Function tools with reasoning_effort") => Effort::Off,
            // Some of Claude's cannot be kept from thinking.
            Some(Effort::Off) if says("thinking") => Effort::Low,
            _ => return false,
        };
        conversation.reasoning_effort = Some(effort);
        std::mem::take(may_change_effort)
    }

    pub(crate) fn of_status(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let said = json["error"]["message"].as_str().or(json["error"].as_str()).unwrap_or(body);
        let is_transient = (status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429))
            && !Self::is_for_lack_of_money(&json);
        let cause = format!("it answered HTTP {}: {}", status.as_u16(), shorten(said.trim(), 1_000));
        Self { cause, is_transient, retry_after: retry_after(headers).or_else(|| retry_delay(&json)) }
    }
}

/// `Retry-After` is a number of seconds or an HTTP date.
fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}

/// Gemini says it in the body, as `"retryDelay": "13s"`.
fn retry_delay(body: &Value) -> Option<Duration> {
    let delay = items(&body["error"]["details"]).find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The address may hold a password.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        Self::passing(format!("the request failed: {}", causes.last().map(ToString::to_string).unwrap_or_default()))
    }
}

impl From<genai::Error> for Failure {
    fn from(error: genai::Error) -> Self {
        use genai::webc::Error as Web;
        match error {
            genai::Error::WebModelCall { webc_error, .. } => match webc_error {
                Web::ResponseFailedStatus { status, headers, body } => Self::of_status(status, &headers, &body),
                Web::Reqwest(error) => error.into(),
                _ => Self::passing("its reply was not JSON; check the provider's address"),
            },
            // Its own text repeats the whole request.
            genai::Error::ChatResponseGeneration { cause, .. } => {
                Self::passing(format!("its reply could not be read: {}", shorten(&cause, 500)))
            }
            other => Self::lasting(shorten(&other.to_string(), 500)),
        }
    }
}
