//! Retrying a run on newer definitions, or with corrected values.

mod request;
mod target;

use std::sync::Arc;

use synapse_accounts::{Caller, Workspace, credits};
use synapse_base::json::Object;
use synapse_base::{Code, Result};
use synapse_definitions::workflows;
use synapse_workflow::machine::Event;

use crate::cause::{CallerAction, Cause};
use crate::deliver::deliver;
use crate::engine::Engine;
use crate::runs::RunHead;
pub(crate) use request::RepairRequest;
pub use target::Target;

/// Names the definitions of a run that have changed since it began. There are none if the live workflow cannot run.
pub async fn changed_since(engine: &Engine, workspace: &Workspace, run: &RunHead) -> Result<Vec<String>> {
    if run.kind.is_a_turn() {
        return Ok(Vec::new());
    }
    let Some(workflow) = workflows::find(&engine.store, &workspace.id, &run.definition_id).await? else {
        return Ok(Vec::new());
    };
    match Target::of(engine, workspace, workflow).await {
        Ok(target) => target.new_versions(engine, &workspace.id, run).await,
        Err(error) if error.code == Code::NotRunnable => Ok(Vec::new()),
        Err(error) => Err(error),
    }
}

/// `run` is of a workflow. Without a `target` it keeps its definitions.
pub async fn retry(
    engine: &Engine,
    caller: &Caller,
    run: &RunHead,
    target: Option<Target>,
    state_patch: Object,
) -> Result<()> {
    let workspace = &caller.workspace;
    credits::ensure_some_left(&engine.store, workspace).await?;
    let new_versions = match &target {
        Some(target) => target.new_versions(engine, &workspace.id, run).await?,
        None => Vec::new(),
    };
    let mut action = CallerAction::new(caller, "retry_run", &run.id);
    if !new_versions.is_empty() || !state_patch.is_empty() {
        action.target.new_versions.clone_from(&new_versions);
        action.target.corrected_keys = state_patch.keys().cloned().collect();
        action.repair = Some(Arc::new(RepairRequest { target, new_versions, state_patch }));
    }
    deliver(engine, workspace, &run.id, Event::Retry, Cause::Caller(action)).await
}
