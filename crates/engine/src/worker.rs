//! Claims the runs' jobs, makes their calls, and hands each result back to its run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::json;
use synapse_accounts::credits::Charge;
use synapse_accounts::{Workspace, workspaces};
use synapse_base::conversation::Conversation;
use synapse_base::{Code, Error, Result};
use synapse_store::jobs::{Job, Queue, patiently};
use synapse_store::{Listener, tables};
use synapse_telemetry::run_span;
use synapse_workflow::machine::{Call, Event, Returned, Ticket, Usage};
use tracing::Instrument;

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
        QUEUE.start(&self.node, JOBS_AT_ONCE, move |job| {
            let span = run_span!(ERROR, "step", &job.subject);
            perform(engine.clone(), job).instrument(span)
        });
        timers::start_firing(self);
        schedules::start_firing(self);
        announcements::start_sending(self);
        self.node.spawn(self.tools.clone().keep_closing_unwanted_apps(self.store.clone()));
        Ok(waiting)
    }
}

async fn perform(engine: Arc<Engine>, mut job: Job) -> Result<()> {
    let mut cancelled = engine.store.listen(&cancel_topic(&job.subject));
    let workspace = match patiently(|| workspaces::get(&engine.store, &job.workspace)).await {
        // Its run was being saved while its workspace was being deleted.
        Err(gone) if gone.code == Code::NotFound => {
            return engine.store.write(|tx| async move { tables::purge(&tx, &job.workspace).await }).await;
        }
        workspace => workspace?,
    };
    let task = serde_json::from_str(&std::mem::take(&mut job.payload)).map_err(Error::internal)?;
    let (event, charge) = match task {
        Task::Continue => (Event::Continue, None),
        Task::Call(ticket, call) => tokio::select! {
            made = make_and_charge(&engine, &workspace, &job, ticket, call) => made?,
            () = until_dropped(&engine, &job, &mut cancelled) => return Ok(()),
        },
    };
    patiently(|| {
        engine.deliver(&workspace, &job.subject, event.clone(), Cause::Job(job.clone().into(), charge.clone()))
    })
    .await
}

async fn until_dropped(engine: &Engine, job: &Job, cancelled: &mut Listener) {
    loop {
        cancelled.woken().await;
        if Box::pin(job.is_current(&engine.store)).await == Ok(false) {
            return;
        }
    }
}

async fn make_and_charge(
    engine: &Engine,
    workspace: &Workspace,
    job: &Job,
    ticket: Ticket,
    call: Call,
) -> Result<(Event, Option<Charge>)> {
    let mut charge = None;
    if let (Call::Model { model, .. } | Call::Agent { model, .. }, Some(_)) = (&call, workspace.plan()) {
        match Box::pin(patiently(|| engine.open_charge(workspace, &job.subject, model))).await {
            Ok(opened) => charge = Some(opened),
            Err(error) if error.code == Code::Internal => return Err(error),
            Err(refusal) => return Ok((Event::Barred(ticket, refusal.message), None)),
        }
    }
    let event = make(engine, workspace, job, ticket, call).await?;
    let usage = if let Event::Returned(_, returned) = &event { returned.usage } else { Usage::default() };
    Ok((
        event,
        charge.filter(|_| usage != Usage::default()).map(|charge| charge.of(usage.input_tokens, usage.output_tokens)),
    ))
}

async fn make(engine: &Engine, workspace: &Workspace, job: &Job, ticket: Ticket, call: Call) -> Result<Event> {
    let (started, seconds) = (Instant::now(), |seconds: u32| Duration::from_secs(seconds.into()));
    let (result, usage) = match call {
        Call::Model { model, prompt, timeout_seconds } => {
            let (reply, usage) =
                engine.models.complete(workspace, &model, Conversation::of(&prompt), seconds(timeout_seconds)).await;
            (reply.map(|reply| reply.text.into()), usage)
        }
        Call::Agent { model, mut conversation, timeout_seconds, is_chat } => {
            if is_chat {
                patiently(|| engine.background_of(workspace, &job.subject)).await?.add_to(&mut conversation);
            }
            let (reply, usage) =
                engine.models.complete(workspace, &model, *conversation, seconds(timeout_seconds)).await;
            (reply.map(|reply| json!(reply)), usage)
        }
        Call::Code { code, state } => {
            let _passed = engine.sandbox_gates.pass(&workspace.id).await;
            (engine.sandbox.run(code, state).await.map_err(|error| error.to_string()), Usage::default())
        }
        Call::Search(search) => {
            (for_the_run(Box::pin(patiently(|| engine.search(workspace, &search))).await)?, Usage::default())
        }
        Call::Ingest { base, records } => {
            (for_the_run(Box::pin(patiently(|| engine.ingest(workspace, &base, &records))).await)?, Usage::default())
        }
        // Boxed, so that a thousand jobs that wait for a model do not each hold room for an app's connection.
        Call::Tool(call) => return Box::pin(tool_calls::make(engine, workspace, job, ticket, call, false)).await,
        Call::Rehearsal(call) => return Box::pin(tool_calls::make(engine, workspace, job, ticket, call, true)).await,
    };
    Ok(Event::Returned(ticket, Returned { result, usage, elapsed_ms: started.elapsed().as_millis() as u64 }))
}
