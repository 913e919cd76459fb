//! Claims the runs' jobs, makes their calls, and hands each result back to its run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::{Workspace, workspaces};
use synapse_base::{Error, Result};
use synapse_store::jobs::{Job, Queue, patiently};
use synapse_workflow::machine::{Call, Event, Returned, Ticket, Usage};
use tokio_util::task::TaskTracker;

use crate::runs::{Cause, cancel_topic};
use crate::{Engine, schedules, timers};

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
    /// Works on `tasks` until the server stops. Returns how many jobs the last server left unfinished.
    pub async fn start_working(self: &Arc<Self>, tasks: &TaskTracker) -> Result<u64> {
        let engine = self.clone();
        let perform = move |job| perform(engine.clone(), job);
        let recovered = QUEUE.start(&self.store, JOBS_AT_ONCE, tasks, &self.stopping, perform).await?;
        timers::start_firing(self, tasks).await?;
        schedules::start_firing(self, tasks).await?;
        Ok(recovered)
    }
}

async fn perform(engine: Arc<Engine>, job: Job) -> Result<()> {
    let mut cancelled = engine.store.listen(&cancel_topic(&job.subject));
    let workspace = patiently(|| workspaces::get(&engine.store, &job.workspace)).await?;
    let event = match serde_json::from_str(&job.payload).map_err(Error::internal)? {
        Task::Continue => Event::Continue,
        Task::Call(ticket, call) => tokio::select! {
            event = make(&engine, &workspace, &job, ticket, call) => event?,
            () = cancelled.woken() => return Ok(()),
        },
    };
    patiently(|| engine.deliver(&workspace, &job.subject, event.clone(), Cause::Job(job.clone()))).await
}

async fn make(engine: &Engine, workspace: &Workspace, job: &Job, ticket: Ticket, call: Call) -> Result<Event> {
    let started = Instant::now();
    let (result, usage) = match call {
        Call::Tool(call) => return patiently(|| engine.call_tool(workspace, job, ticket, &call)).await,
        Call::Model { model, prompt, timeout_seconds } => {
            let time = Duration::from_secs(timeout_seconds.into());
            match engine.models.complete(workspace, &model, &prompt, time).await {
                Ok((text, usage)) => (text.map(Value::String), usage),
                Err(why) => (Err(why), Usage::default()),
            }
        }
        Call::Code { code, state } => {
            (engine.sandbox.run(code, state).await.map_err(|error| error.to_string()), Usage::default())
        }
    };
    Ok(Event::Returned(ticket, Returned { result, usage, elapsed_ms: started.elapsed().as_millis() as u64 }))
}
