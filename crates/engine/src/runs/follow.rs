//! Following a run as it goes. All of it comes from the store, so a follower can join late, or after a restart.

use std::sync::Arc;

use synapse_base::{Result, Timestamp};
use synapse_store::{Listener, WorkspaceId};
use synapse_workflow::machine::{Record, Status};

use super::{RunView, history, progress_topic};
use crate::Engine;

const RECORDS_AT_ONCE: u32 = 200;

pub struct Follower {
    engine: Arc<Engine>,
    workspace: WorkspaceId,
    run_id: String,
    commits: Listener,
    seen: u32,
    /// Set while it has told all there is of a run that goes on.
    told: Option<(Timestamp, Status)>,
}

pub struct Progress {
    /// Those that are new to this follower.
    pub records: Vec<Record>,
    /// `None` while there are more records to catch up on.
    pub run: Option<RunView>,
}

impl Engine {
    /// From after the first `seen` entries of its history.
    pub fn follow(self: &Arc<Self>, workspace: &WorkspaceId, run_id: &str, seen: u32) -> Follower {
        let commits = self.store.listen(&progress_topic(run_id));
        Follower {
            engine: self.clone(),
            workspace: workspace.clone(),
            run_id: run_id.into(),
            commits,
            seen,
            told: None,
        }
    }
}

impl Follower {
    /// At once the first time, and then when the run has moved. `None` when the server stops.
    pub async fn next(&mut self) -> Result<Option<Progress>> {
        loop {
            if self.told.is_some()
                && self.engine.node.stopping.run_until_cancelled(self.commits.woken()).await.is_none()
            {
                return Ok(None);
            }
            // The run first, so that the records are at least as new as its status.
            let run = self.engine.run(&self.workspace, &self.run_id).await?;
            let records =
                history(&self.engine.store, &self.workspace, &self.run_id, self.seen, RECORDS_AT_ONCE).await?;
            let now = (run.head.updated_at, run.head.status.0);
            if records.is_empty() && self.told == Some(now) {
                continue;
            }
            let is_caught_up = records.len() < RECORDS_AT_ONCE as usize;
            (self.seen, self.told) =
                (self.seen + records.len() as u32, (is_caught_up && !run.is_settled()).then_some(now));
            return Ok(Some(Progress { records, run: is_caught_up.then_some(run) }));
        }
    }
}
