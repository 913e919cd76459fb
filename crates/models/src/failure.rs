//! One failed try, and whether another is worth making.

use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use serde_json::Value;
use synapse_base::json::items;
use synapse_base::words::shorten;
use synapse_tasks::{Busy, read_retry_after};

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
    pub(crate) busy: Option<Busy>,
}

impl Failure {
    pub(crate) fn transient(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_transient: true, retry_after: None, busy: None }
    }

    /// The same request would fail again in the same way.
    pub(crate) fn permanent(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_transient: false, retry_after: None, busy: None }
    }

    /// OpenAI also answers 429 for an empty account, and waiting does not fix that.
    pub(crate) fn is_for_lack_of_money(body: &Value) -> bool {
        body["error"]["code"] == "insufficient_quota"
    }

    pub(crate) fn is_overflow(&self) -> bool {
        let cause = self.cause.to_lowercase();
        OVERFLOW_WORDS.iter().any(|words| cause.contains(words))
    }

    /// Whether the failure is permanent, and its cause contains these words.
    pub(crate) fn is_refusal_with(&self, words: &str) -> bool {
        !self.is_transient && self.cause.contains(words)
    }

    pub(crate) fn of_status(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let said = json["error"]["message"].as_str().or(json["error"].as_str()).unwrap_or(body);
        let is_transient = (status.is_server_error() || matches!(status.as_u16(), 408 | 409 | 429))
            && !Self::is_for_lack_of_money(&json);
        let cause = format!("it answered HTTP {}: {}", status.as_u16(), shorten(said.trim(), 1_000));
        let in_header = headers.get(RETRY_AFTER).and_then(|header| read_retry_after(header.as_bytes()));
        let retry_after = in_header.or_else(|| retry_delay(&json));
        Self { cause, is_transient, retry_after, busy: Busy::of(status.as_u16(), retry_after) }
    }
}

/// Gemini puts the delay in the body, as `"retryDelay": "13s"`.
fn retry_delay(body: &Value) -> Option<Duration> {
    let delay = items(&body["error"]["details"]).find_map(|detail| detail["retryDelay"].as_str())?;
    Duration::try_from_secs_f64(delay.strip_suffix('s')?.parse().ok()?).ok()
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The address may hold a password.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let innermost = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::transient(format!("the request failed: {innermost}"))
    }
}

impl From<genai::Error> for Failure {
    fn from(error: genai::Error) -> Self {
        use genai::webc::Error as Web;
        match error {
            genai::Error::WebModelCall { webc_error, .. } => match webc_error {
                Web::ResponseFailedStatus { status, headers, body } => Self::of_status(status, &headers, &body),
                Web::Reqwest(error) => error.into(),
                _ => Self::transient("its reply was not JSON; check the provider's address"),
            },
            // This error's own text repeats the whole request, so only its cause is shown.
            genai::Error::ChatResponseGeneration { cause, .. } => {
                Self::transient(format!("its reply could not be read: {}", shorten(&cause, 500)))
            }
            other => Self::permanent(shorten(&other.to_string(), 500)),
        }
    }
}
