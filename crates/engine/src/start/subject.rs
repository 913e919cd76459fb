//! What a new run is of.

use futures::future::BoxFuture;
use synapse_accounts::Workspace;
use synapse_base::Result;
use synapse_base::ids::SessionId;
use synapse_base::json::Object;
use synapse_definitions::agents::StoredAgent;
use synapse_definitions::pins::{Person, Pins};
use synapse_definitions::workflows::Workflow;
use synapse_definitions::{Definitions, pinning};
use synapse_store::WorkspaceId;

use crate::engine::Engine;
use crate::load::Root;
use crate::runs::RunKind;

#[derive(Default)]
pub struct DryRun {
    /// The results that stand in for steps, by their ids.
    pub step_results: Object,
    /// The run takes only this step, and its inputs are what that finds in the state.
    pub only_step: Option<String>,
}

pub struct Subject {
    pub(super) root: Root,
    pub(super) name: String,
    pub(super) session_id: Option<SessionId>,
    /// It counts only in a dry run.
    pub(super) dry_run: DryRun,
}

impl Subject {
    /// Refuses, with every reason, if the workflow cannot run.
    pub fn workflow<'a>(
        definitions: &'a Definitions,
        workspace: &'a Workspace,
        workflow: &'a Workflow,
    ) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let pins = pinning::of_workflow(definitions, workspace, workflow).await?.into_pins(&workflow.name)?.into();
            let root = Root::of_workflow(workflow, pins);
            Ok(Self { root, name: workflow.name.clone(), session_id: None, dry_run: DryRun::default() })
        })
    }

    /// Whether one of its steps, or of its children's, reads the memories of a user whom the step names.
    pub async fn recalls(&self, engine: &Engine, workspace: &WorkspaceId) -> Result<bool> {
        let pinned = self.root.load_pinned(engine, workspace).await?;
        Ok(pinned.programs.values().flat_map(|program| program.steps()).any(|step| step.recalls()))
    }

    pub fn chat(agent: &StoredAgent, pins: Pins, session_id: SessionId) -> Self {
        let root = Root { kind: RunKind::Chat, id: agent.id.to_string(), version: agent.version, pins: pins.into() };
        Self { root, name: agent.name.clone(), session_id: Some(session_id), dry_run: DryRun::default() }
    }

    /// `agent_id` is the assistant's key in its resources.
    pub fn assistant(agent_id: &str, name: &str, person: Person, session_id: SessionId) -> Self {
        let root =
            Root { kind: RunKind::Assistant, id: agent_id.into(), version: 0, pins: Pins::of_person(person).into() };
        Self { root, name: name.into(), session_id: Some(session_id), dry_run: DryRun::default() }
    }
}
