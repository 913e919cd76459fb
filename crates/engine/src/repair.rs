//! Retrying a run on newer definitions, or with corrected values.

use std::sync::Arc;

use synapse_accounts::{Caller, Workspace, credits};
use synapse_base::json::Object;
use synapse_base::{Code, Result};
use synapse_definitions::pinning;
use synapse_definitions::pins::{Pins, describe_new_version};
use synapse_definitions::workflows::{self, Workflow};
use synapse_store::{Json, WorkspaceId, sql};
use synapse_workflow::machine::Event;

use crate::cause::{CallerAction, Cause};
use crate::deliver::deliver;
use crate::engine::Engine;
use crate::repair_plan::RepairPlan;
pub use crate::repair_plan::Target;
use crate::runs::{RunHead, no_such_run};

impl Target {
    /// Refuses, with every reason, if this version cannot run.
    pub async fn of(engine: &Engine, workspace: &Workspace, workflow: Workflow) -> Result<Self> {
        let pins = pinning::of_workflow(&engine.definitions, workspace, &workflow).await?.into_pins(&workflow.name)?;
        Ok(Self { workflow, pins: pins.into() })
    }

    /// Names each definition that has another version here than in the run.
    async fn new_versions(&self, engine: &Engine, workspace: &WorkspaceId, run: &RunHead) -> Result<Vec<String>> {
        let select = sql!(workspace, "SELECT pins FROM runs WHERE workspace_id = $1 AND id = $2", &run.id);
        let Json(earlier): Json<Pins> = engine.store.first(select).await?.ok_or_else(|| no_such_run(&run.id))?;
        let own = describe_new_version("workflow", &self.workflow.name, run.definition_version, self.workflow.version);
        let pinned = self.pins.load(&engine.definitions, workspace).await?;
        Ok(own.into_iter().chain(self.pins.newer_than(&earlier, &pinned)).collect())
    }
}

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
        action.repair = Some(Arc::new(RepairPlan { target, new_versions, state_patch }));
    }
    deliver(engine, workspace, &run.id, Event::Retry, Cause::Caller(action)).await
}
