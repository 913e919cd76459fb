//! Who calls an operation, and what the operation has to work with.

use std::sync::Arc;

use parking_lot::Mutex;
use synapse_accounts::meters::Meter;
use synapse_accounts::{Caller, Workspace};
use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_base::json::Object;
use synapse_base::{Problem, Reader};
use synapse_definitions::Definitions;
use synapse_engine::Engine;
use synapse_memory::{FixedIds, Ids, Memory};
use synapse_oauth::AuthorizationServer;
use synapse_secrets::SecretKey;
use synapse_store::{Store, WorkspaceId};
use tokio::sync::SetOnce;

use super::list::OperationList;
use super::replacing::ReplaceGuard;
use super::services::Services;
use super::transport::Transport;

/// Who calls, and how. A transport makes one for each request.
#[derive(Clone)]
pub struct RequestContext {
    pub caller: Caller,
    pub transport: Transport,
    /// The end user and the customer that the connection's headers name.
    pub fixed_ids: FixedIds,
    pub awaited_run: AwaitedRun,
}

/// The run that a request waits for. With it, a transport can report on that run before the request has its result.
#[derive(Clone, Default)]
pub struct AwaitedRun(Arc<SetOnce<RunId>>);

impl AwaitedRun {
    pub fn id(&self) -> Option<&RunId> {
        self.0.get()
    }

    /// Never returns if the request waits for no run.
    pub async fn once_known(&self) -> &RunId {
        self.0.wait().await
    }

    pub(crate) fn note(&self, run_id: &RunId) {
        _ = self.0.set(run_id.clone());
    }
}

impl RequestContext {
    /// Makes the context of a request that names no end user.
    pub fn new(caller: Caller, transport: Transport) -> Self {
        Self { caller, transport, fixed_ids: FixedIds::default(), awaited_run: AwaitedRun::default() }
    }

    /// Has the rest of the request act for this end user, as if its headers named them.
    pub fn fix_user(&mut self, user_id: Option<String>) -> Result<()> {
        self.fixed_ids = FixedIds::new(self.fixed_ids.apply(Ids { user_id, customer_id: None })?)?;
        Ok(())
    }
}

/// The server's settings for the four memory tools.
#[derive(Debug, Clone, Copy)]
pub struct MemorySettings {
    pub default_max_results: u32,
    /// Whether each logged exchange is also reported as a turn of its conversation.
    pub stream_events: bool,
}

/// The first argument of every operation's function: the request's context, and the parts of the server.
#[derive(Clone)]
pub struct OperationContext {
    pub caller: Caller,
    pub(crate) transport: Transport,
    pub fixed_ids: FixedIds,
    pub(crate) awaited_run: AwaitedRun,
    pub services: Arc<Services>,
    pub memory: Arc<Memory>,
    pub memory_settings: MemorySettings,
    pub(crate) oauth: Arc<AuthorizationServer>,
    pub(crate) catalog: OperationList,
    /// If this is set, a change is made and then rolled back.
    pub(crate) dry_run: Option<Arc<DryRun>>,
    /// This is set for a person in the console, who is asked before anything is replaced.
    pub(crate) replace_guard: Option<Arc<ReplaceGuard>>,
}

impl OperationContext {
    pub fn store(&self) -> &Store {
        &self.services.store
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.services.engine
    }

    pub(crate) fn definitions(&self) -> &Definitions {
        &self.services.definitions
    }

    pub fn workspace(&self) -> &Workspace {
        &self.caller.workspace
    }

    pub fn workspace_id(&self) -> &WorkspaceId {
        &self.caller.workspace.id
    }

    pub(crate) fn reader(&self) -> Reader {
        self.transport.reader()
    }

    /// Words `problems` for the caller.
    pub(crate) fn warnings(&self, problems: Vec<Problem>) -> Vec<String> {
        problems.iter().map(|problem| problem.told_to(self.reader())).collect()
    }

    /// What counts the caller's starts toward the plan, if that limits them.
    pub(crate) fn meter_of_starts(&self) -> Option<Meter> {
        Meter::of_starts(self.workspace(), || self.caller.sender())
    }

    pub(crate) fn secret_key(&self) -> &SecretKey {
        &self.services.tools.key
    }

    /// The server's address, with no slash at its end.
    pub(crate) fn public_url(&self) -> &str {
        &self.services.public_url
    }
}

/// What a dry run saw before its transaction was rolled back.
#[derive(Default)]
pub(crate) struct DryRun {
    pub(crate) changed_workflow: Mutex<Option<ChangedWorkflow>>,
}

/// The documents of a workflow before and after a change. A new workflow has none before.
pub(crate) struct ChangedWorkflow {
    pub(crate) before: Option<Object>,
    pub(crate) after: Object,
}
