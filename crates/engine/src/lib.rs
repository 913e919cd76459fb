//! Stores workflows and agents, and drives their runs.
//!
//! The machine in `synapse-workflow` decides; this crate commits what it decided and only then acts on it.

pub mod agents;
mod announcements;
pub mod assistant;
pub mod bundle;
mod cache;
mod charges;
pub mod chats;
pub mod in_use;
pub mod knowledge;
mod model_access;
mod pinning;
mod pins;
pub mod runs;
pub mod schedules;
mod timers;
mod tool_calls;
pub mod webhooks;
mod worker;
pub mod workflows;

use std::sync::{Arc, OnceLock, Weak};

use synapse_knowledge::Knowledge;
use synapse_memory::Memory;
use synapse_sandbox::Sandbox;
use synapse_store::jobs::Gates;
use synapse_store::{Node, Store};
use synapse_tools::Tools;

pub use model_access::ModelAccess;
pub use synapse_models::{OwnAccess, keyed_providers};

pub struct Engine {
    pub store: Store,
    /// Once it is stopping, waits return.
    pub node: Arc<Node>,
    pub tools: Arc<Tools>,
    pub models: ModelAccess,
    pub knowledge: Arc<Knowledge>,
    /// Where users reach the server, with no slash at its end.
    pub public_url: String,
    /// Handed in from above, for the assistant.
    catalog: OnceLock<Weak<dyn assistant::Catalog>>,
    sandbox: Arc<Sandbox>,
    sandbox_gates: Gates,
    memory: Arc<Memory>,
    plans: workflows::ProgramCache,
    definitions: pins::Definitions,
    live: runs::LiveRuns,
}

impl Engine {
    pub fn new(
        memory: Arc<Memory>,
        knowledge: Arc<Knowledge>,
        models: ModelAccess,
        sandbox: Arc<Sandbox>,
        tools: Tools,
        public_url: &str,
        node: Arc<Node>,
    ) -> Arc<Self> {
        let (store, (plans, definitions, live, catalog)) = (memory.store.clone(), Default::default());
        let public_url = public_url.trim_end_matches('/').into();
        Arc::new(Self {
            store,
            tools: tools.into(),
            models,
            knowledge,
            public_url,
            catalog,
            sandbox,
            sandbox_gates: Gates::new(2 * std::thread::available_parallelism().map_or(1, usize::from)),
            memory,
            plans,
            definitions,
            live,
            node,
        })
    }
}
