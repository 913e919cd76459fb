//! The client of one MCP request. The other files of this module add its methods.

use synapse_base::Result;
use synapse_base::ids::RunId;
use synapse_engine::runs::{self, RunView};
use synapse_operations::Operations;
use synapse_operations::pipeline::RequestContext;
use synapse_store::WorkspaceId;

/// What a client can do besides taking a result.
#[derive(Clone, Copy, Default)]
pub struct Capabilities {
    /// It can show its user a form.
    pub forms: bool,
    /// It can keep the id of a task, and ask about that later.
    pub tasks: bool,
}

pub struct McpClient<'a> {
    pub operations: &'a Operations,
    pub context: &'a RequestContext,
    pub capabilities: Capabilities,
}

impl McpClient<'_> {
    pub(super) fn workspace_id(&self) -> &WorkspaceId {
        &self.context.caller.workspace.id
    }

    pub(super) async fn run(&self, run_id: &RunId) -> Result<RunView> {
        runs::get(&self.operations.services.store, self.workspace_id(), run_id).await
    }
}
