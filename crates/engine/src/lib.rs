//! Stores workflows and drives their runs.
//!
//! The machine in `synapse-workflow` decides; this crate commits what it decided and only then acts on it.

mod cache;
mod model_access;
pub mod runs;
pub mod schedules;
mod timers;
pub mod tool_use;
pub mod webhooks;
mod worker;
pub mod workflows;

use std::sync::Arc;

use synapse_sandbox::Sandbox;
use synapse_store::Store;
use synapse_tools::Tools;
use tokio_util::sync::CancellationToken;

pub use model_access::ModelAccess;

pub struct Engine {
    pub store: Store,
    pub tools: Tools,
    models: ModelAccess,
    sandbox: Sandbox,
    plans: workflows::PlanCache,
    live: runs::LiveRuns,
    /// Once cancelled, waits return and no job is claimed.
    stopping: CancellationToken,
}

impl Engine {
    pub fn new(
        store: Store,
        models: ModelAccess,
        sandbox: Sandbox,
        tools: Tools,
        stopping: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self { store, tools, models, sandbox, plans: Default::default(), live: Default::default(), stopping })
    }
}
