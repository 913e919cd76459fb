//! A run's call to a model: whether it may be made, and what it is charged however it ends.

use std::time::{Duration, Instant};

use synapse_accounts::Workspace;
use synapse_accounts::credits::{self, Charge};
use synapse_base::conversation::Conversation;
use synapse_base::money::{Credits, Usd};
use synapse_base::{Code, Result, refuse};
use synapse_models::Tokens;
use synapse_store::jobs::Job;
use synapse_store::{row, sql};
use synapse_tasks::retry_transient;
use synapse_workflow::machine::{Event, Output, Returned, Ticket, Usage};

use crate::Engine;
use crate::runs::{Cause, no_such_run};

pub(crate) struct ModelCall {
    pub(crate) model: String,
    pub(crate) conversation: Conversation,
    pub(crate) timeout_seconds: u32,
    /// An agent takes the whole reply, and any other step only its text.
    pub(crate) is_an_agents: bool,
}

impl Engine {
    /// The event for the run, and the charge to save with it. `None` if the job was `dropped` first.
    pub(crate) async fn call_model(
        &self,
        workspace: &Workspace,
        job: &Job,
        ticket: Ticket,
        call: ModelCall,
        dropped: impl Future<Output = ()>,
    ) -> Result<Option<(Event, Option<Charge>)>> {
        let ModelCall { model, conversation, timeout_seconds, is_an_agents } = call;
        let charge = match Box::pin(retry_transient(|| self.open_charge(workspace, &job.subject, &model))).await {
            Ok(charge) => charge,
            Err(error) if error.code == Code::Internal => return Err(error),
            Err(refusal) => return Ok(Some((Event::Blocked(ticket, refusal.message), None))),
        };
        // An attempt that a crash cut off had most likely sent the same prompt.
        let mut spent = Tokens::default();
        for _ in 0..job.times_cut_off() {
            spent += Tokens::estimate_prompt(&conversation);
        }
        let (started, time) = (Instant::now(), Duration::from_secs(timeout_seconds.into()));
        let reply = tokio::select! {
            reply = self.models.complete(workspace, &model, conversation, time, &mut spent) => Some(reply),
            () = dropped => None,
        };
        let used = self.models.priced(workspace, &model, spent);
        let charge = charge.of(used);
        let usage = Usage {
            input_tokens: used.input_tokens,
            output_tokens: used.output_tokens,
            usd: Usd::from_f64(used.usd.unwrap_or_default()),
            credits: Credits::from_f64(charge.credits()),
        };
        let charge = (!spent.is_none()).then_some(charge);
        let Some(reply) = reply else {
            if let Some(charge) = charge {
                Box::pin(self.charge_dropped_call(workspace, &job.subject, charge, usage)).await?;
            }
            return Ok(None);
        };
        let result = reply.map(|reply| if is_an_agents { Output::Reply(reply) } else { Output::Text(reply.text) });
        let elapsed_ms = started.elapsed().as_millis() as u64;
        Ok(Some((Event::Returned(ticket, Returned { result, usage, elapsed_ms }), charge)))
    }

    /// The run hears of it too, so that its limits count it after a retry.
    async fn charge_dropped_call(
        &self,
        workspace: &Workspace,
        run_id: &str,
        charge: Charge,
        usage: Usage,
    ) -> Result<()> {
        charge.save_alone(&self.store, &workspace.id).await?;
        retry_transient(|| self.deliver(workspace, run_id, Event::Spent(usage), Cause::DroppedJob)).await
    }

    /// The charge for a call that is about to be made, still without its tokens.
    async fn open_charge(&self, workspace: &Workspace, run_id: &str, model: &str) -> Result<Charge> {
        row! {
            struct Spender {
                id: String,
                name: String,
                version: u32,
                session_id: Option<String>,
            }
        }
        credits::ensure_some_left(&self.store, workspace).await?;
        let select = sql!(
            workspace.id,
            "SELECT workflow_id, workflow_name, workflow_version, session_id FROM runs WHERE workspace_id = $1 AND id = $2",
            run_id
        );
        let spender: Spender = self.store.first(select).await?.ok_or_else(|| no_such_run(run_id))?;
        // The machine checks every workflow's limit. The ledger also knows the calls whose replies never reached it.
        if workspace.plan().is_some()
            && spender.session_id.is_none()
            && let Some(most) = self.plan(&workspace.id, &spender.id, spender.version).await?.max_credits
            && Credits::from_f64(credits::spent_by(&self.store, &workspace.id, run_id).await?) >= most
        {
            refuse!(
                OutOfCredits,
                "The run has spent its `max_run_credits` of {most}. Raise that, and start a new run."
            );
        }
        Charge::open(&self.store, workspace, run_id, spender.name, self.models.full_name(workspace, model)).await
    }
}
