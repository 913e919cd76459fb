//! Claims the runs' jobs, makes their calls, and hands each result back to its run.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::{Workspace, workspaces};
use synapse_base::{Code, Error, Result};
use synapse_store::jobs::{Job, Queue};
use synapse_workflow::machine::{Call, Event, Returned, Ticket, Usage};
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use crate::Engine;
use crate::runs::{Cause, cancel_topic};

pub(crate) const QUEUE: Queue = Queue("run");

/// Most of them only wait for a provider.
const JOBS_AT_ONCE: usize = 2_048;
const JOBS_A_CLAIM: usize = 128;
const DATABASE_RETRY: Duration = Duration::from_millis(500);

/// A job's payload. Every kind can safely be repeated if a crash cut it off.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Task {
    Continue,
    Call(Ticket, Call),
}

pub struct Worker {
    tasks: TaskTracker,
    /// Jobs that the last server left unfinished.
    pub recovered: u64,
}

impl Worker {
    pub async fn start(engine: &Arc<Engine>) -> Result<Self> {
        let recovered = QUEUE.recover(&engine.store).await?;
        let tasks = TaskTracker::new();
        tasks.spawn(engine.stopping.clone().run_until_cancelled_owned(claim_jobs(engine.clone(), tasks.clone())));
        tasks.close();
        Ok(Self { tasks, recovered })
    }

    /// Returns when the engine is stopping and the jobs under way are saved.
    pub async fn drained(&self) {
        self.tasks.wait().await;
    }
}

async fn claim_jobs(engine: Arc<Engine>, tasks: TaskTracker) {
    let places = Arc::new(Semaphore::new(JOBS_AT_ONCE));
    let mut enqueued = QUEUE.listen(&engine.store);
    loop {
        drop(places.acquire().await);
        let wanted = places.available_permits().min(JOBS_A_CLAIM);
        let jobs = match QUEUE.claim(&engine.store, wanted as u32).await {
            Ok(jobs) => jobs,
            Err(error) => {
                tracing::error!("cannot claim jobs: {error}");
                tokio::time::sleep(DATABASE_RETRY).await;
                continue;
            }
        };
        let took_all = jobs.len() < wanted;
        for job in jobs {
            let (engine, place) = (engine.clone(), places.clone().acquire_owned().await);
            tasks.spawn(async move {
                if let Err(error) = perform(&engine, &job).await {
                    tracing::error!(run = job.subject, "a job is left for the next start: {error}");
                }
                drop(place);
            });
        }
        if took_all {
            enqueued.woken().await;
        }
    }
}

async fn perform(engine: &Arc<Engine>, job: &Job) -> Result<()> {
    let mut cancelled = engine.store.listen(&cancel_topic(&job.subject));
    let workspace = patiently(|| workspaces::get(&engine.store, &job.workspace)).await?;
    let event = match serde_json::from_str(&job.payload).map_err(Error::internal)? {
        Task::Continue => Event::Continue,
        Task::Call(ticket, call) => tokio::select! {
            returned = make(engine, &workspace, call) => Event::Returned(ticket, returned),
            () = cancelled.woken() => return Ok(()),
        },
    };
    patiently(|| engine.deliver(&workspace, &job.subject, event.clone(), Cause::Job(job.clone()))).await
}

async fn make(engine: &Engine, workspace: &Workspace, call: Call) -> Returned {
    let started = Instant::now();
    let (result, usage) = match call {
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
    Returned { result, usage, elapsed_ms: started.elapsed().as_millis() as u64 }
}

/// Holds on to a result, which may have cost money, until the database is back.
async fn patiently<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    loop {
        match attempt().await {
            Err(error) if error.code == Code::Unavailable => tokio::time::sleep(DATABASE_RETRY).await,
            settled => return settled,
        }
    }
}
