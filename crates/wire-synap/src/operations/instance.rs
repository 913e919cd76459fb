//! The workspace as Synap's clients know it, which is as an instance.

use schemars::JsonSchema;
use serde::Serialize;
use synapse_accounts::{Isolation, Role};
use synapse_base::Result;
use synapse_base::secret::sha256_hex;
use synapse_operations::catalog::common::NoArguments;
use synapse_operations::pipeline::{Effect, Operation, OperationContext, define};
use synapse_store::WorkspaceId;

pub static WHOAMI: Operation<NoArguments, Instance> =
    define("whoami", Role::Runner, Effect::Reads, "The key's workspace, and how it tells end users apart.")
        .memory_route()
        .calls(&whoami);

#[derive(Clone, Serialize, JsonSchema)]
pub struct Instance {
    pub client_id: String,
    pub instance_id: String,
    pub user_context_isolation: Isolation,
}

async fn whoami(context: OperationContext, _: NoArguments) -> Result<Instance> {
    let instance_id = instance_id(context.workspace_id());
    Ok(Instance {
        client_id: instance_id.replace("inst_", "cli_"),
        instance_id,
        user_context_isolation: context.workspace().isolation,
    })
}

pub(super) fn instance_id(workspace: &WorkspaceId) -> String {
    format!("inst_{}", &sha256_hex(&workspace.to_string())[..16])
}
