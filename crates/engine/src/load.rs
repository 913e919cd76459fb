//! Brings a stored run, and the versions that it pinned, into memory.

use std::sync::Arc;

use synapse_base::ids::{RunId, WorkflowId};
use synapse_base::{Code, Error, Result, Timestamp};
use synapse_definitions::pins::{Pinned, Pins};
use synapse_definitions::workflows::Workflow;
use synapse_store::{Db, Json, WorkspaceId, row, sql};
use synapse_workflow::Program;
use synapse_workflow::machine::{Row, Run, Status};

use crate::engine::Engine;
use crate::live::{InUse, LiveRun, StoredSize};
use crate::runs::{RunKind, StatusColumn, no_such_run};

/// The key of a turn's own program among its run's programs. No workflow has this id.
const TURN_PROGRAM: &str = "";

/// What a run is a run of: a workflow, or in a turn an agent.
pub(crate) struct Root {
    pub(crate) kind: RunKind,
    pub(crate) id: String,
    pub(crate) version: u32,
    pub(crate) pins: Arc<Pins>,
}

impl Root {
    pub(crate) fn of_workflow(workflow: &Workflow, pins: Arc<Pins>) -> Self {
        Self { kind: RunKind::Workflow, id: workflow.id.to_string(), version: workflow.version, pins }
    }

    /// Returns the key of the program at which the run begins.
    pub(crate) fn program_key(&self) -> &str {
        if self.kind.is_a_turn() { TURN_PROGRAM } else { &self.id }
    }

    pub(crate) async fn load_pinned(&self, engine: &Engine, workspace: &WorkspaceId) -> Result<Pinned> {
        let mut pinned = match self.kind {
            RunKind::Workflow | RunKind::DryRun | RunKind::Chat => {
                self.pins.load(&engine.definitions, workspace).await?
            }
            RunKind::Assistant => Pinned { resources: engine.extensions.assistant.resources()?, ..Pinned::default() },
        };
        let program = if self.kind.is_a_turn() {
            Program::for_chat(&self.id, &pinned.resources.agents[&self.id].agent.name).into()
        } else {
            engine.definitions.program(workspace, &WorkflowId::new(&self.id), self.version).await?
        };
        pinned.programs.insert(self.program_key().into(), program);
        Ok(pinned)
    }
}

pub(crate) struct Loaded<'e> {
    pub(crate) run: InUse<'e>,
    /// The run was failed in its row, of which its machine knows nothing.
    pub(crate) was_given_up: bool,
}

row! {
    struct StoredRun {
        kind: RunKind,
        definition_id: String,
        definition_version: u32,
        status: StatusColumn,
        revision: u32,
        history_length: u32,
        pins: Json<Arc<Pins>>,
        restored_at: Option<Timestamp>,
        snapshot: String,
    }
}

pub(crate) async fn load<'e>(engine: &'e Engine, workspace: &WorkspaceId, run_id: &RunId) -> Result<Loaded<'e>> {
    let room = engine.live.room_for(stored_bytes(&engine.store, workspace, run_id).await?).await;
    let select = sql!(
        workspace,
        "SELECT kind, workflow_id, workflow_version, status, revision, history_length, pins, restored_at, snapshot
         FROM runs WHERE workspace_id = $1 AND id = $2",
        run_id,
    );
    let stored: StoredRun = engine.store.first(select).await?.ok_or_else(|| no_such_run(run_id))?;
    let values = large_values(&engine.store, workspace, run_id, stored.revision).await?;
    let root =
        Root { kind: stored.kind, id: stored.definition_id, version: stored.definition_version, pins: stored.pins.0 };
    let pinned = root.load_pinned(engine, workspace).await?;
    let mut size = StoredSize::default();
    size.add_values(&values);
    let parse = || Run::load(&stored.snapshot, values, &pinned.programs);
    let run = if room.is_some() { synapse_tasks::compute(parse).await? } else { parse()? };
    let was_given_up = stored.status.0 == Status::Failed && !run.status().is_over();
    let live = LiveRun {
        id: run_id.clone(),
        kind: stored.kind,
        run,
        pins: root.pins,
        pinned,
        restored_at: stored.restored_at,
        revision: stored.revision,
        history_length: stored.history_length,
        size,
        starter: None,
    };
    Ok(Loaded { run: InUse { live: Box::new(live), _room: room }, was_given_up })
}

/// Neither database reads a value to tell its length in bytes.
async fn stored_bytes(db: &Db, workspace: &WorkspaceId, run_id: &RunId) -> Result<usize> {
    let select = sql!(
        workspace,
        "SELECT OCTET_LENGTH(snapshot) + (SELECT COALESCE(SUM(OCTET_LENGTH(value)), 0) FROM run_values
                                          WHERE workspace_id = $1 AND run_id = $2)
         FROM runs WHERE workspace_id = $1 AND id = $2",
        run_id,
    );
    Ok(db.first::<i64>(select).await?.unwrap_or_default() as usize)
}

row! {
    /// These columns are NULL for a run that has no large values.
    struct ValueColumns {
        owner: Option<u32>,
        name: Option<String>,
        value: Option<String>,
    }
}

/// The join makes sure that the values are those of `revision`.
async fn large_values(db: &Db, workspace: &WorkspaceId, run_id: &RunId, revision: u32) -> Result<Vec<Row>> {
    let select = sql!(
        workspace,
        "SELECT owner, name, value FROM runs r
         LEFT JOIN run_values v ON v.workspace_id = r.workspace_id AND v.run_id = r.id
         WHERE r.workspace_id = $1 AND r.id = $2 AND r.revision = $3",
        run_id,
        revision,
    );
    let rows: Vec<ValueColumns> = db.all(select).await?;
    if rows.is_empty() {
        return Err(changed_meanwhile());
    }
    let into_row = |row: ValueColumns| Some(Row { owner: row.owner?, name: row.name?, value: row.value? });
    Ok(rows.into_iter().filter_map(into_row).collect())
}

pub(crate) fn changed_meanwhile() -> Error {
    Error::new(Code::VersionConflict, "The run changed meanwhile.")
}
