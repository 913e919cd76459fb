//! What a repair changes in a run, and how that reaches the run in memory and its row.

use futures::FutureExt;
use synapse_accounts::Caller;
use synapse_base::Result;
use synapse_base::json::Object;
use synapse_store::{Json, sql};
use synapse_workflow::machine::{Event, Repair};

use super::Target;
use crate::engine::Engine;
use crate::extensions::ExtraWrite;
use crate::live::LiveRun;

pub(crate) struct RepairRequest {
    /// Without this the run keeps its definitions.
    pub(super) target: Option<Target>,
    pub(super) new_versions: Vec<String>,
    pub(super) state_patch: Object,
}

impl RepairRequest {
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
        let Some(target) = &self.target else { return Ok((Event::Repair(repair), None)) };
        let earlier = std::mem::replace(&mut live.pinned, target.load(engine, &caller.workspace.id).await?);
        repair.earlier = Some((earlier.programs, earlier.resources));
        let update = sql!(
            caller.workspace.id,
            "UPDATE runs SET workflow_version = $3, workflow_name = $4, pins = $5 WHERE workspace_id = $1 AND id = $2",
            &live.id,
            target.workflow.version,
            &target.workflow.name,
            Json(&target.pins),
        );
        live.pins = target.pins.clone();
        let save_pins: ExtraWrite = Box::new(|tx| async move { tx.execute(update).await.map(drop) }.boxed());
        Ok((Event::Repair(repair), Some(save_pins)))
    }
}
