//! The version of a workflow on which runs are retried or replayed.

use std::sync::Arc;

use synapse_accounts::Workspace;
use synapse_base::Result;
use synapse_definitions::pinning;
use synapse_definitions::pins::{Pinned, Pins, describe_new_version};
use synapse_definitions::workflows::Workflow;
use synapse_store::WorkspaceId;

use crate::engine::Engine;
use crate::load::Root;
use crate::runs::{self, RunHead, no_such_run};

/// A version of a workflow, with the current versions of all that it names.
#[derive(Clone)]
pub struct Target {
    pub(crate) workflow: Workflow,
    pub(super) pins: Arc<Pins>,
}

impl Target {
    /// Refuses, with every reason, if this version cannot run.
    pub async fn of(engine: &Engine, workspace: &Workspace, workflow: Workflow) -> Result<Self> {
        let pins = pinning::of_workflow(&engine.definitions, workspace, &workflow).await?.into_pins(&workflow.name)?;
        Ok(Self { workflow, pins: pins.into() })
    }

    pub(crate) async fn load(&self, engine: &Engine, workspace: &WorkspaceId) -> Result<Pinned> {
        Root::of_workflow(&self.workflow, self.pins.clone()).load_pinned(engine, workspace).await
    }

    /// Names each definition that has another version here than in the run.
    pub(super) async fn new_versions(
        &self,
        engine: &Engine,
        workspace: &WorkspaceId,
        run: &RunHead,
    ) -> Result<Vec<String>> {
        let earlier = runs::find_pins(&engine.store, workspace, &run.id).await?.ok_or_else(|| no_such_run(&run.id))?;
        let own = describe_new_version("workflow", &self.workflow.name, run.definition_version, self.workflow.version);
        let pinned = self.pins.load(&engine.definitions, workspace).await?;
        Ok(own.into_iter().chain(self.pins.newer_than(&earlier, &pinned)).collect())
    }
}
