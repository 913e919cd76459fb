//! A run's call to a model: whether it may be made, and what it is charged however it ends.

use std::time::{Duration, Instant};

use synapse_accounts::credits::{self, Charge};
use synapse_base::conversation::{Conversation, Reply};
use synapse_base::ids::WorkflowId;
use synapse_base::money::{Credits, Usd};
use synapse_base::{Code, Result, refuse};
use synapse_models::Tokens;
use synapse_tasks::{DATABASE_RETRY, retry_transient};
use synapse_workflow::machine::{Event, Output, Returned, Usage};

use super::attempt::{Attempt, CallResult, returned};
use crate::cause::Cause;
use crate::deliver::deliver;
use crate::runs::{self, RunHead, RunKind};

pub(super) struct ModelCall {
    model: String,
    conversation: Conversation,
    timeout: Duration,
    /// An agent takes the whole reply, and any other step only its text.
    into_output: fn(Reply) -> Output,
}

impl ModelCall {
    pub(super) fn of_agent(model: String, conversation: Conversation, timeout_seconds: u32) -> Self {
        Self { model, conversation, timeout: Duration::from_secs(timeout_seconds.into()), into_output: Output::Reply }
    }

    pub(super) fn of_prompt(model: String, prompt: String, timeout_seconds: u32) -> Self {
        let call = Self::of_agent(model, Conversation::of(&prompt), timeout_seconds);
        Self { into_output: |reply| Output::Text(reply.text), ..call }
    }

    /// Returns `None` if the job was `dropped` first.
    pub(super) async fn make(
        self,
        attempt: Attempt<'_>,
        dropped: impl Future<Output = ()>,
    ) -> Result<Option<CallResult>> {
        let Self { model, conversation, timeout, into_output } = self;
        let models = &attempt.engine.definitions.models;
        let charge = match Box::pin(retry_transient(|| open_charge(attempt, &model))).await {
            Ok(charge) => charge,
            Err(error) if error.code == Code::Internal => return Err(error),
            Err(refusal) => return Ok(Some(CallResult::free(Event::Blocked(attempt.ticket, refusal.message)))),
        };
        // An attempt that a crash cut off had most likely sent the same prompt.
        let mut spent = Tokens::default();
        for _ in 0..attempt.job.times_cut_off() {
            spent += Tokens::estimate_prompt(&conversation);
        }

        let started = Instant::now();
        let reply = tokio::select! {
            reply = models.complete(attempt.workspace, &model, conversation, timeout, &mut spent) => Some(reply),
            () = dropped => None,
        };

        let used = models.priced(attempt.workspace, &model, spent);
        let charge = charge.of(used);
        let usage = Usage {
            input_tokens: used.input_tokens,
            output_tokens: used.output_tokens,
            usd: Usd::from_f64(used.usd.unwrap_or_default()),
            credits: Credits::from_f64(charge.credits()),
        };
        let charge = if spent.is_none() { None } else { Some(charge) };
        let Some(reply) = reply else {
            if let Some(charge) = charge {
                Box::pin(charge_dropped_call(attempt, charge, usage)).await?;
            }
            return Ok(None);
        };
        let returned = Returned { usage, ..returned(started, reply.map(into_output)) };
        Ok(Some(CallResult { event: Event::Returned(attempt.ticket, returned), charge }))
    }
}

/// This retries like `retry_transient`, whose closure could not borrow the conversation mutably.
pub(super) async fn add_chat_background(attempt: Attempt<'_>, conversation: &mut Conversation) -> Result<()> {
    loop {
        match attempt.engine.extensions.chats.add_background(attempt.workspace, attempt.run_id, conversation).await {
            Err(error) if error.code.is_transient() => tokio::time::sleep(DATABASE_RETRY).await,
            added => return added,
        }
    }
}

/// Returns the charge for a call that is about to be made, still without its tokens.
async fn open_charge(attempt: Attempt<'_>, model: &str) -> Result<Charge> {
    let Attempt { engine, workspace, run_id, .. } = attempt;
    credits::ensure_some_left(&engine.store, workspace).await?;
    let run = runs::head(&engine.store, &workspace.id, run_id).await?;
    if workspace.plan().is_some() && run.kind == RunKind::Workflow {
        ensure_within_own_limit(attempt, &run).await?;
    }
    let model = engine.definitions.models.full_name(workspace, model);
    Charge::open(&engine.store, workspace, run_id, run.definition_name, model).await
}

/// The machine checks every workflow's limit too, but only the ledger knows the calls whose replies never reached it.
async fn ensure_within_own_limit(attempt: Attempt<'_>, run: &RunHead) -> Result<()> {
    let Attempt { engine, workspace, .. } = attempt;
    let workflow_id = WorkflowId::new(&run.definition_id);
    let program = engine.definitions.program(&workspace.id, &workflow_id, run.definition_version).await?;
    let Some(limit) = program.max_credits else { return Ok(()) };
    if Credits::from_f64(credits::spent_by(&engine.store, &workspace.id, &run.id).await?) >= limit {
        refuse!(OutOfCredits, "The run has spent its `max_run_credits` of {limit}. Raise that, and start a new run.");
    }
    Ok(())
}

/// The run hears of the cost too, so that its limits count it after a retry.
async fn charge_dropped_call(attempt: Attempt<'_>, charge: Charge, usage: Usage) -> Result<()> {
    let Attempt { engine, workspace, run_id, .. } = attempt;
    charge.save_alone(&engine.store, &workspace.id).await?;
    retry_transient(|| deliver(engine, workspace, run_id, Event::Spent(usage), Cause::DroppedJob)).await
}
