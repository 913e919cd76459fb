//! What a repair changes in a run, and how that reaches the run in memory and its row.

use std::sync::Arc;

use futures::FutureExt;
use synapse_accounts::Caller;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_definitions::pins::Pins;
use synapse_definitions::workflows::Workflow;
use synapse_store::{Json, sql};
use synapse_workflow::machine::{Event, Repair};

use crate::engine::Engine;
use crate::extensions::ExtraWrite;
use crate::live::LiveRun;
use crate::load::Root;

pub(crate) struct RepairPlan {
    /// Without this the run keeps its definitions.
    pub(crate) target: Option<Target>,
    pub(crate) new_versions: Vec<String>,
    pub(crate) state_patch: Object,
}

/// A version of a workflow, with the current versions of all that it names.
#[derive(Clone)]
pub struct Target {
    pub(crate) workflow: Workflow,
    pub(crate) pins: Arc<Pins>,
}

impl RepairPlan {
    /// Gives `live` its new definitions. Returns the event for its machine, and the write that saves those definitions.
    pub(crate) async fn take_up(
        &self,
        engine: &Engine,
        caller: &Caller,
        live: &mut LiveRun,
    ) -> Result<(Event, Option<ExtraWrite>)> {
        let mut repair = Box::new(Repair {
            earlier: None,
            new_versions: self.new_versions.clone(),
            state_patch: self.state_patch.clone(),
            by: caller.actor.name.clone(),
        });
        let Some(Target { workflow, pins }) = self.target.clone() else { return Ok((Event::Repair(repair), None)) };
        let root = Root { kind: live.kind, id: workflow.id.to_string(), version: workflow.version, pins: pins.clone() };
        let earlier = std::mem::replace(&mut live.pinned, root.load_pinned(engine, &caller.workspace.id).await?);
        repair.earlier = Some((earlier.programs, earlier.resources));
        let update = sql!(
            caller.workspace.id,
            "UPDATE runs SET workflow_version = $3, workflow_name = $4, pins = $5 WHERE workspace_id = $1 AND id = $2",
            &live.id,
            workflow.version,
            workflow.name,
            Json(&pins),
        );
        live.pins = pins;
        let save_pins: ExtraWrite = Box::new(|tx| async move { tx.execute(update).await.map(drop) }.boxed());
        Ok((Event::Repair(repair), Some(save_pins)))
    }
}
