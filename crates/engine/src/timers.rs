//! Tells runs that their timers are due.

use std::sync::Arc;

use synapse_accounts::workspaces;
use synapse_base::{Error, Result};
use synapse_store::jobs::Job;
use synapse_tasks::retry_transient;
use synapse_telemetry::run_span;
use synapse_workflow::machine::Event;
use tracing::Instrument;

use crate::cause::Cause;
use crate::deliver::deliver;
use crate::engine::Engine;
use crate::give_up::start_queue;
use crate::queues::{TIMERS, Timer};

const FIRING_AT_ONCE: usize = 128;

pub(crate) fn start_firing(engine: &Arc<Engine>) {
    start_queue(engine, TIMERS, FIRING_AT_ONCE, fire);
}

async fn fire(engine: Arc<Engine>, job: Job) -> Result<()> {
    let Timer(run_id, ticket) = serde_json::from_str(&job.payload).map_err(Error::internal)?;
    let workspace = retry_transient(|| workspaces::get(&engine.store, &job.workspace)).await?;
    retry_transient(|| deliver(&engine, &workspace, &run_id, Event::Due(ticket), Cause::job(&job, None)))
        .instrument(run_span!(ERROR, "timer", run_id.as_str()))
        .await
}
