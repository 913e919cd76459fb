//! Replays stored runs. It reads, and runs Python; only with `calls_models` does anything leave the server.

use std::sync::Arc;

use futures::future::BoxFuture;
use synapse_accounts::Workspace;
use synapse_base::ids::RunId;
use synapse_base::limits::{MIB, REPLAYED_RUN_BYTES};
use synapse_base::{Code, Result};
use synapse_definitions::pins::{Pinned, Pins};
use synapse_definitions::workflows::Workflow;
use synapse_store::{Json, row, sql};
use synapse_workflow::machine::{Event, Record, Status};
use synapse_workflow::replay::{Next, Original, Recording, Replay, Report};

use crate::calls;
use crate::engine::Engine;
use crate::repair::Target;
use crate::runs::{StatusColumn, Summary, no_such_run};

const NO_JOURNAL: &str = "Its replies were not kept whole: it is a dry run, or began before this server kept them.";

/// A version of a workflow, through which runs are replayed.
pub struct Replayer<'a> {
    engine: &'a Engine,
    workspace: &'a Workspace,
    workflow: Workflow,
    pinned: Pinned,
    pub calls_models: bool,
}

pub struct Replayed {
    /// This tells a reader which run it is. It is empty if the run has no journal.
    pub subject: String,
    pub report: Report,
}

impl Replayed {
    fn incomplete(reason: &str) -> Self {
        Self { subject: String::new(), report: Report::incomplete(reason) }
    }
}

row! {
    struct StoredRun {
        status: StatusColumn,
        revision: u32,
        pins: Json<Arc<Pins>>,
        summary: Json<Summary>,
        bytes: i64,
    }
}

impl<'a> Replayer<'a> {
    /// Refuses, with every reason, if this version cannot run.
    pub async fn new(engine: &'a Engine, workspace: &'a Workspace, workflow: Workflow) -> Result<Self> {
        let target = Target::of(engine, workspace, workflow).await?;
        let pinned = target.load(engine, &workspace.id).await?;
        Ok(Self { engine, workspace, workflow: target.workflow, pinned, calls_models: false })
    }

    pub fn replay<'r>(&'r self, run_id: &'r RunId) -> BoxFuture<'r, Result<Replayed>> {
        Box::pin(async move {
            let stored = self.stored(run_id).await?;
            if stored.bytes as usize > REPLAYED_RUN_BYTES {
                return Ok(Replayed::incomplete(&format!(
                    "Its record is past the limit of {} MiB.",
                    REPLAYED_RUN_BYTES / MIB
                )));
            }
            let room = self.engine.live.room_for(stored.bytes as usize).await;
            let select = sql!(
                self.workspace.id,
                "SELECT records, journal FROM run_history WHERE workspace_id = $1 AND run_id = $2 ORDER BY upto",
                run_id
            );
            let rows: Vec<(Json<Vec<Record>>, String)> = self.engine.store.all(select).await?;
            let StatusColumn(status) = stored.status;
            if status != Status::Completed && self.stored(run_id).await?.revision != stored.revision {
                return Ok(Replayed::incomplete("It is at work. Replay it when it has paused or ended."));
            }
            let (records, journal): (Vec<_>, String) = rows.into_iter().unzip();
            let read = || Recording::read(&journal);
            let recording = if room.is_some() { synapse_tasks::compute(read).await } else { read() };
            let Some(recording) = recording else { return Ok(Replayed::incomplete(NO_JOURNAL)) };
            drop(journal);
            // A replay may wait for Python or a model, and live runs must not wait for it.
            drop(room);

            let Json(Summary { response, failure, under_way, .. }) = stored.summary;
            let history = records.into_iter().flat_map(|Json(records)| records).collect();
            let original = Original { status, history, under_way, response, failure };
            let recorded = stored.pins.0.load(&self.engine.definitions, &self.workspace.id).await?;
            let Pinned { programs, resources, .. } = &self.pinned;
            let subject = recording.subject();
            let report = match Replay::new(recording, &self.workflow.id, programs, resources, &recorded.resources) {
                Ok(replay) => self.play(replay, original).await?,
                Err(refusal) => Report::of_refused_start(&original, &refusal.message),
            };
            Ok(Replayed { subject, report })
        })
    }

    async fn stored(&self, run_id: &RunId) -> Result<StoredRun> {
        let select = sql!(
            self.workspace.id,
            "SELECT status, revision, pins, summary,
                    (SELECT COALESCE(SUM(OCTET_LENGTH(records) + OCTET_LENGTH(journal)), 0) FROM run_history
                     WHERE workspace_id = $1 AND run_id = $2)
             FROM runs WHERE workspace_id = $1 AND id = $2",
            run_id
        );
        self.engine.store.first(select).await?.ok_or_else(|| no_such_run(run_id))
    }

    async fn play(&self, mut replay: Replay<'_>, original: Original) -> Result<Report> {
        replay.calls_models = self.calls_models;
        loop {
            let next =
                if replay.is_small() { replay.advance() } else { synapse_tasks::compute(|| replay.advance()).await };
            match next {
                Next::More => tokio::task::consume_budget().await,
                Next::Done => return Ok(replay.report(original)),
                Next::Call(ticket, call) => {
                    match Box::pin(calls::make_for_a_replay(self.engine, self.workspace, &self.workflow.name, call))
                        .await
                    {
                        Ok(returned) => replay.give(Event::Returned(ticket, returned)),
                        Err(error) if error.code == Code::NotRunnable => replay.go_without(&error.message),
                        Err(error) => return Err(error),
                    }
                }
            }
        }
    }
}
