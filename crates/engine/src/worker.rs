//! Claims the runs' jobs, makes their calls, and hands each result back to its run.

use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use synapse_accounts::credits::Charge;
use synapse_accounts::{Workspace, workspaces};
use synapse_base::conversation::Conversation;
use synapse_base::{Code, Error, Result};
use synapse_store::jobs::{Job, Queue};
use synapse_store::{Listener, tables};
use synapse_tasks::retry_transient;
use synapse_telemetry::run_span;
use synapse_workflow::machine::{Call, Event, Output, Returned, Ticket, Usage};
use tracing::Instrument;

use crate::charges::ModelCall;
use crate::knowledge::for_the_run;
use crate::runs::{Cause, cancel_topic};
use crate::{Engine, announcements, schedules, timers, tool_calls};

pub(crate) const QUEUE: Queue = Queue("run");

/// Most of them only wait for a provider.
const JOBS_AT_ONCE: usize = 2_048;

/// A job's payload. One that a crash cut off is repeated, but for a tool call that writes.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Continue,
    Call(Ticket, Call),
}

impl Engine {
    /// Works until the node stops. Returns how many steps were waiting.
    pub async fn start_working(self: &Arc<Self>) -> Result<i64> {
        let (engine, (waiting, _)) = (self.clone(), QUEUE.waiting(&self.store).await?);
        let for_giving_up = self.clone();
        QUEUE.start(
            &self.node,
            JOBS_AT_ONCE,
            move |job| {
                let span = run_span!(ERROR, "step", &job.subject);
                perform(engine.clone(), job).instrument(span)
            },
            move |job, reason| give_up(for_giving_up.clone(), job, reason),
        );
        timers::start_firing(self);
        schedules::start_firing(self);
        announcements::start_sending(self);
        self.node.spawn(self.tools.clone().keep_closing_unwanted_apps(self.store.clone()));
        Ok(waiting)
    }
}

async fn perform(engine: Arc<Engine>, mut job: Job) -> Result<()> {
    let mut cancelled = engine.store.listen(&cancel_topic(&job.subject));
    let workspace = match retry_transient(|| workspaces::get(&engine.store, &job.workspace)).await {
        // Its run was being saved while its workspace was being deleted.
        Err(gone) if gone.code == Code::NotFound => {
            return engine.store.write(|tx| async move { tables::purge(&tx, &job.workspace).await }).await;
        }
        workspace => workspace?,
    };
    let task = serde_json::from_str(&std::mem::take(&mut job.payload)).map_err(Error::internal)?;
    let (event, charge) = match task {
        Task::Continue => (Event::Continue, None),
        Task::Call(ticket, call) => {
            let dropped = until_dropped(&engine, &job, &mut cancelled);
            let Some(made) = make(&engine, &workspace, &job, ticket, call, dropped).await? else { return Ok(()) };
            made
        }
    };
    let deliver =
        || engine.deliver(&workspace, &job.subject, event.clone(), Cause::Job(job.clone().into(), charge.clone()));
    let delivered = job.keep_trying(&engine.store, deliver).await;
    if let (Err(_), Some(charge)) = (&delivered, &charge) {
        Box::pin(charge.save_alone(&engine.store, &workspace.id)).await?;
    }
    delivered
}

async fn give_up(engine: Arc<Engine>, job: Job, reason: String) -> Result<()> {
    let ticket = match serde_json::from_str(&job.payload) {
        Ok(Task::Call(ticket, _)) => Some(ticket),
        Ok(Task::Continue) | Err(_) => None,
    };
    engine.give_up_on_run(&job, ticket, reason).await
}

async fn until_dropped(engine: &Engine, job: &Job, cancelled: &mut Listener) {
    loop {
        cancelled.woken().await;
        if Box::pin(job.is_current(&engine.store)).await == Ok(false) {
            return;
        }
    }
}

/// The event for the run, and the charge to save with it. `None` if the job was `dropped` first.
async fn make(
    engine: &Engine,
    workspace: &Workspace,
    job: &Job,
    ticket: Ticket,
    call: Call,
    dropped: impl Future<Output = ()>,
) -> Result<Option<(Event, Option<Charge>)>> {
    let call = match call {
        Call::Model { model, prompt, timeout_seconds } => {
            ModelCall { model, conversation: Conversation::of(&prompt), timeout_seconds, is_an_agents: false }
        }
        Call::Agent { model, mut conversation, timeout_seconds, is_chat } => {
            if is_chat {
                retry_transient(|| engine.background_of(workspace, &job.subject)).await?.add_to(&mut conversation);
            }
            ModelCall { model, conversation: *conversation, timeout_seconds, is_an_agents: true }
        }
        call => {
            return tokio::select! {
                event = make_without_a_model(engine, workspace, job, ticket, call) => Ok(Some((event?, None))),
                () = dropped => Ok(None),
            };
        }
    };
    engine.call_model(workspace, job, ticket, call, dropped).await
}

async fn make_without_a_model(
    engine: &Engine,
    workspace: &Workspace,
    job: &Job,
    ticket: Ticket,
    call: Call,
) -> Result<Event> {
    let started = Instant::now();
    let result = match call {
        Call::Code { code, state } => {
            let _passed = engine.sandbox_gates.pass(&workspace.id).await;
            engine.sandbox.run(code, state).await.map(Output::Code).map_err(|error| error.to_string())
        }
        Call::Search(search) => {
            for_the_run(Box::pin(retry_transient(|| engine.search(workspace, &search))).await)?.map(Output::Found)
        }
        Call::Ingest { base, records } => {
            for_the_run(Box::pin(retry_transient(|| engine.ingest(workspace, &base, &records))).await)?
                .map(Output::Ingested)
        }
        // Boxed, so that a thousand jobs that wait for a model do not each hold room for an app's connection.
        Call::Tool(call) => return Box::pin(tool_calls::make(engine, workspace, job, ticket, call, false)).await,
        Call::DryRun(call) => return Box::pin(tool_calls::make(engine, workspace, job, ticket, call, true)).await,
        Call::Model { .. } | Call::Agent { .. } => return Err(Error::internal("A call to a model must be charged.")),
    };
    let elapsed_ms = started.elapsed().as_millis() as u64;
    Ok(Event::Returned(ticket, Returned { result, usage: Usage::default(), elapsed_ms }))
}
