//! One call to one model, tried until it answers or its time is up.

use std::time::Duration;

use genai::adapter::AdapterKind;
use synapse_base::conversation::{Conversation, Reply, without_thoughts};
use synapse_tasks::{Backoff, BackoffBuilder, Busy};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::Instrument;

use crate::completion::Completion;
use crate::connections::Connections;
use crate::corrections::Corrections;
use crate::failure::Failure;
use crate::measurement::Measurement;
use crate::target::Target;
use crate::tokens::Tokens;
use crate::{ollama, through_genai};

/// The pauses between five tries. Each is twice as long as the one before.
const BACKOFF: Backoff = Backoff::new().with_min_delay(Duration::from_secs(1)).with_max_times(4);

/// What a call does when its provider refuses it as one too many.
#[derive(Clone, Copy, PartialEq)]
pub enum IfBusy {
    Wait,
    /// The caller waits, and can hold back its other calls too.
    Return,
}

#[derive(Debug)]
pub struct ModelError {
    pub message: String,
    /// This is set only under [`IfBusy::Return`].
    pub busy: Option<Busy>,
}

impl From<String> for ModelError {
    fn from(message: String) -> Self {
        Self { message, busy: None }
    }
}

#[derive(Default)]
pub struct Models {
    connections: Connections,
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
        if_busy: IfBusy,
    ) -> Result<Reply, ModelError> {
        let deadline = Instant::now() + time;
        let name = target.full_name();
        let mut target = target.clone();
        let mut corrections = Corrections::default();
        let mut pauses = BACKOFF.build();
        let mut tries = 0;
        loop {
            let Ok(outcome) = timeout_at(deadline, self.counted_try(&target, &conversation, spent)).await else {
                let seconds = time.as_secs();
                return Err(format!("{name} gave no reply within the step's `timeout_seconds` of {seconds}.").into());
            };
            let failure = match outcome {
                Ok(reply) => {
                    let text = without_thoughts(&reply.text).into();
                    return Ok(Reply { text, saw_less: corrections.has_shortened(), ..reply });
                }
                Err(failure) => failure,
            };
            // A corrected request is a new one. It is sent at once, and does not count as a retry.
            if corrections.apply(&failure, &mut target, &mut conversation) {
                continue;
            }

            tries += 1;
            let cause = target.hide_key_in(&failure.cause);
            let pause = match pauses.next() {
                Some(pause) if failure.is_transient => pause,
                _ => return Err(format!("{name} failed on try {tries}: {cause}").into()),
            };
            let wait = failure.retry_after.unwrap_or_else(|| with_jitter(pause));
            if wait >= deadline.saturating_duration_since(Instant::now()) {
                let wait = wait.as_secs_f64();
                return Err(format!(
                    "{name} failed, and a wait of {wait:.0} s would pass the step's `timeout_seconds`: {cause}"
                )
                .into());
            }
            if if_busy == IfBusy::Return && failure.busy.is_some() {
                tracing::warn!("{name} is busy: {cause}");
                return Err(ModelError { message: format!("{name} failed: {cause}"), busy: failure.busy });
            }
            tracing::warn!("{name} failed on try {tries}, next in {wait:.1?}: {cause}");
            sleep(wait).await;
        }
    }

    /// Makes one try, and adds its tokens to `spent`.
    async fn counted_try(
        &self,
        target: &Target,
        conversation: &Conversation,
        spent: &mut Tokens,
    ) -> Result<Reply, Failure> {
        let before = *spent;
        let prompt = Tokens::estimate_prompt(conversation);
        // The estimate stays if the try is cut off, because the provider bills a prompt that it has read.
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
        let measurement = Measurement::begin(target);
        let tried = self.try_once(target, conversation).instrument(measurement.span()).await;
        measurement.finish(&tried);
        tried
    }

    async fn try_once(&self, target: &Target, conversation: &Conversation) -> Result<Completion, Failure> {
        let clients = self.connections.to(target)?;
        match target.wire {
            AdapterKind::Ollama => ollama::ask(&clients.http, target, conversation).await,
            _ => through_genai::ask(&clients.genai, target, conversation).await,
        }
    }
}

/// Keeps calls that failed together from retrying together. The jitter of [`Backoff`] would only make pauses longer.
fn with_jitter(pause: Duration) -> Duration {
    pause.mul_f64(rand::random_range(0.75..1.25))
}
