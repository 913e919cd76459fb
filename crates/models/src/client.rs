//! One prompt to one model, tried until it answers or its time is up.

use std::sync::OnceLock;
use std::time::Duration;

use genai::adapter::AdapterKind;
use genai::chat::{ChatOptions, ChatRequest, StopReason};
use genai::resolver::{AuthData, Endpoint};
use genai::{ModelIden, ServiceTarget};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout_at};

use crate::Target;
use crate::failure::Failure;

const TRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const CONNECT_TIME: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Models {
    /// Made on first use: reading the system's certificates would slow every start.
    clients: OnceLock<Result<(reqwest::Client, genai::Client), String>>,
}

pub struct Completion {
    /// An error if the model stopped before it had finished. Its tokens are spent all the same.
    pub text: Result<String, String>,
    pub input_tokens: u64,
    pub output_tokens: u64,
}

impl Models {
    pub async fn complete(&self, target: &Target, prompt: &str, time: Duration) -> Result<Completion, String> {
        let deadline = Instant::now() + time;
        let name = format!("{}/{}", target.provider, target.model);
        let mut tries = 0;
        loop {
            tries += 1;
            let failure = match timeout_at(deadline, self.try_once(target, prompt)).await {
                Ok(Ok(completion)) => return Ok(completion),
                Ok(Err(failure)) => failure,
                Err(_) => {
                    return Err(format!(
                        "{name} gave no reply within the step's `timeout_seconds` of {}.",
                        time.as_secs()
                    ));
                }
            };
            // A provider may echo the key that it refuses. A short one is a placeholder for a local server.
            let secret = target.key.as_deref().filter(|key| key.len() >= 8);
            let cause = secret.map_or(failure.cause.clone(), |key| failure.cause.replace(key, "[key]"));
            let backoff = (FIRST_BACKOFF * 2u32.pow(tries - 1)).mul_f64(rand::random_range(0.75..1.25));
            let wait = failure.retry_after.unwrap_or(backoff);
            if !failure.may_pass || tries == TRIES {
                return Err(format!("{name} failed on try {tries}: {cause}"));
            }
            if wait >= deadline.saturating_duration_since(Instant::now()) {
                let wait = wait.as_secs_f64();
                return Err(format!(
                    "{name} failed, and a wait of {wait:.0} s would pass the step's `timeout_seconds`: {cause}"
                ));
            }
            tracing::warn!("{name} failed on try {tries}, next in {wait:.1?}: {cause}");
            sleep(wait).await;
        }
    }

    async fn try_once(&self, target: &Target, prompt: &str) -> Result<Completion, Failure> {
        let clients = self.clients.get_or_init(|| {
            // A redirect would carry the key to another host.
            let http =
                reqwest::Client::builder().connect_timeout(CONNECT_TIME).redirect(reqwest::redirect::Policy::none());
            let http = http.build().map_err(|error| error.to_string())?;
            Ok((http.clone(), genai::Client::builder().with_reqwest(http).build().map_err(|error| error.to_string())?))
        });
        let (http, genai) = clients.as_ref().map_err(|cause| Failure { may_pass: false, ..Failure::passing(cause) })?;
        match target.wire {
            AdapterKind::Ollama => ask_ollama(http, target, prompt).await,
            _ => ask_through_genai(genai, target, prompt).await,
        }
    }
}

async fn ask_through_genai(client: &genai::Client, target: &Target, prompt: &str) -> Result<Completion, Failure> {
    let (mut model, mut options) = (target.model.clone(), ChatOptions::default());
    if target.wire == AdapterKind::OpenAI {
        // genai reads the end of `mistral-medium` as a reasoning effort and cuts it off. The name must go as written.
        options = options.with_extra_body(json!({"model": model}));
        model.push('_');
    }
    let service = ServiceTarget {
        endpoint: Endpoint::from_owned(target.url.as_str()),
        auth: AuthData::from_single(target.key.as_deref().unwrap_or("none")),
        model: ModelIden::new(target.wire, model),
    };
    let reply = client.exec_chat(service, ChatRequest::from_user(prompt), Some(&options)).await?;
    let count = |tokens: Option<i32>| tokens.and_then(|tokens| tokens.try_into().ok()).unwrap_or_default();
    Ok(Completion {
        input_tokens: count(reply.usage.prompt_tokens),
        output_tokens: count(reply.usage.completion_tokens),
        text: match &reply.stop_reason {
            Some(StopReason::MaxTokens(_)) => Err(CUT_OFF.into()),
            Some(StopReason::ContentFilter(why)) => {
                Err(format!("The provider's content filter stopped the reply ({why})."))
            }
            _ => Ok(reply.texts().concat()),
        },
    })
}

const CUT_OFF: &str = "The model reached its output limit before it had finished. Ask for less in one step.";

/// Ollama drops the start of a prompt that overflows its context unless told not to, and genai cannot tell it.
async fn ask_ollama(http: &reqwest::Client, target: &Target, prompt: &str) -> Result<Completion, Failure> {
    let messages = json!([{"role": "user", "content": prompt}]);
    let request =
        json!({"model": target.model, "messages": messages, "stream": false, "truncate": false, "shift": false});
    let response = http.post(format!("{}api/chat", target.url)).json(&request).send().await?;
    let (status, headers) = (response.status(), response.headers().clone());
    if !status.is_success() {
        return Err(Failure::of_status(status, &headers, &response.text().await?));
    }
    let reply: Value = response.json().await?;
    let text = reply["message"]["content"].as_str().ok_or_else(|| Failure::passing("its reply held no message"))?;
    Ok(Completion {
        text: if reply["done_reason"] == "length" { Err(CUT_OFF.into()) } else { Ok(text.into()) },
        input_tokens: reply["prompt_eval_count"].as_u64().unwrap_or_default(),
        output_tokens: reply["eval_count"].as_u64().unwrap_or_default(),
    })
}
