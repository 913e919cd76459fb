//! One call to one model, tried until it answers or its time is up.

use std::sync::OnceLock;
use std::time::Duration;

use genai::adapter::AdapterKind;
use synapse_base::conversation::{Conversation, Reply, without_thoughts};
use synapse_telemetry::metrics::{MODEL_CALLS, MODEL_SECONDS, MODEL_TOKENS};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::Instrument;
use tracing::field::Empty;

use crate::failure::Failure;
use crate::{Target, Tokens, ollama, through_genai};

const TRIES: u32 = 5;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const CONNECT_TIME: Duration = Duration::from_secs(10);

/// Made on first use: reading the system's certificates would slow every start.
type Clients = OnceLock<Result<(reqwest::Client, genai::Client), String>>;

#[derive(Default)]
pub struct Models {
    /// These take the proxy that the environment names.
    for_the_internet: Clients,
    for_local_servers: Clients,
}

/// What a provider answered with HTTP 200.
pub(crate) struct Completion {
    /// An error if the reply is not whole. Its tokens are spent all the same.
    pub(crate) reply: Result<Reply, Failure>,
    pub(crate) tokens: Tokens,
}

impl Models {
    /// A conversation that the model refuses as too long is sent again, shorter.
    ///
    /// The tokens of every try are added to `spent`, which is right even if this future is dropped.
    pub async fn complete(
        &self,
        target: &Target,
        mut conversation: Conversation,
        time: Duration,
        spent: &mut Tokens,
    ) -> Result<Reply, String> {
        let deadline = Instant::now() + time;
        let name = target.full_name();
        let (mut tries, mut saw_less, mut may_change_effort) = (0, false, true);
        let mut target = target.clone();
        loop {
            let failure = match timeout_at(deadline, self.counted_try(&target, &conversation, spent)).await {
                Ok(Ok(reply)) => return Ok(Reply { text: without_thoughts(&reply.text).into(), saw_less, ..reply }),
                Ok(Err(failure)) if failure.is_overflow() && conversation.shrink() => {
                    saw_less = true;
                    continue;
                }
                Ok(Err(failure)) if failure.mend(&mut conversation, &mut may_change_effort) => continue,
                Ok(Err(failure)) if failure.points_to_responses() && target.wire == AdapterKind::OpenAI => {
                    target.wire = AdapterKind::OpenAIResp;
                    continue;
                }
                Ok(Err(failure)) => failure,
                Err(_) => {
                    return Err(format!(
                        "{name} gave no reply within the step's `timeout_seconds` of {}.",
                        time.as_secs()
                    ));
                }
            };
            tries += 1;
            // A provider may echo the key that it refuses. A short one is a placeholder for a local server.
            let secret = target.key.as_deref().filter(|key| key.len() >= 8);
            let cause = secret.map_or(failure.cause.clone(), |key| failure.cause.replace(key, "[key]"));
            let backoff = (FIRST_BACKOFF * 2u32.pow(tries - 1)).mul_f64(rand::random_range(0.75..1.25));
            let wait = failure.retry_after.unwrap_or(backoff);
            if !failure.is_transient || tries == TRIES {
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

    async fn counted_try(
        &self,
        target: &Target,
        conversation: &Conversation,
        spent: &mut Tokens,
    ) -> Result<Reply, Failure> {
        let before = *spent;
        let prompt = Tokens::estimate_prompt(conversation);
        // This stands if the try is cut off: the provider bills a prompt that it has read.
        *spent += prompt;
        let tried = self.measured_try(target, conversation).await;
        *spent = before;
        let Completion { reply, tokens } = tried?;
        if tokens.is_none() {
            *spent += prompt;
            *spent += reply.as_ref().map(Tokens::estimate_reply).unwrap_or_default();
        } else {
            *spent += tokens;
        }
        reply
    }

    async fn measured_try(&self, target: &Target, conversation: &Conversation) -> Result<Completion, Failure> {
        let mut measured = Measured { provider: target.provider, began: Instant::now(), outcome: "cut_off" };
        let span = tracing::info_span!(
            "model",
            gen_ai.provider.name = target.provider,
            gen_ai.request.model = target.model,
            gen_ai.usage.input_tokens = Empty,
            gen_ai.usage.output_tokens = Empty,
            otel.status_code = Empty
        );
        let tried = self.try_once(target, conversation).instrument(span.clone()).await;
        if let Ok(Completion { tokens, .. }) = &tried {
            MODEL_TOKENS.with_label_values(&[target.provider, "input"]).inc_by(tokens.input);
            MODEL_TOKENS.with_label_values(&[target.provider, "output"]).inc_by(tokens.output);
            span.record("gen_ai.usage.input_tokens", tokens.input.cast_signed());
            span.record("gen_ai.usage.output_tokens", tokens.output.cast_signed());
        }
        if tried.as_ref().is_ok_and(|completion| completion.reply.is_ok()) {
            measured.outcome = "ok";
        } else {
            measured.outcome = "failed";
            span.record("otel.status_code", "error");
        }
        tried
    }

    async fn try_once(&self, target: &Target, conversation: &Conversation) -> Result<Completion, Failure> {
        let is_local = target.is_local();
        let clients = if is_local { &self.for_local_servers } else { &self.for_the_internet };
        let clients = clients.get_or_init(|| {
            // A redirect would carry the key to another host.
            let http =
                reqwest::Client::builder().connect_timeout(CONNECT_TIME).redirect(reqwest::redirect::Policy::none());
            let http = if is_local { http.no_proxy() } else { http };
            let http = http.build().map_err(|error| error.to_string())?;
            Ok((http.clone(), genai::Client::builder().with_reqwest(http).build().map_err(|error| error.to_string())?))
        });
        let (http, genai) = clients.as_ref().map_err(Failure::lasting)?;
        match target.wire {
            AdapterKind::Ollama => ollama::ask(http, target, conversation).await,
            _ => through_genai::ask(genai, target, conversation).await,
        }
    }
}

/// Counts when it is dropped, so that a try that timed out counts too.
struct Measured {
    provider: &'static str,
    began: Instant,
    outcome: &'static str,
}

impl Drop for Measured {
    fn drop(&mut self) {
        MODEL_CALLS.with_label_values(&[self.provider, self.outcome]).inc();
        MODEL_SECONDS.with_label_values(&[self.provider]).observe(self.began.elapsed().as_secs_f64());
    }
}
