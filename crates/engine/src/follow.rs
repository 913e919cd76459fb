//! Following a run as it goes. Everything comes from the store, so a follower can join late, or after a restart.

use std::sync::Arc;

use synapse_base::ids::RunId;
use synapse_base::{Result, Timestamp};
use synapse_store::{Listener, Node, WorkspaceId};
use synapse_workflow::machine::{Record, Status};

use crate::runs::{self, RunView};
use crate::topics;

const RECORDS_AT_ONCE: u32 = 200;

pub struct Follower {
    node: Arc<Node>,
    workspace: WorkspaceId,
    run_id: RunId,
    commits: Listener,
    records_seen: u32,
    /// This is set while the follower has reported all there is of a run that goes on.
    reported: Option<Moment>,
}

#[derive(Clone, Copy, PartialEq)]
struct Moment {
    updated_at: Timestamp,
    status: Status,
}

pub struct Progress {
    /// These are the records that are new to this follower.
    pub records: Vec<Record>,
    /// This is `None` while there are more records to catch up on.
    pub run: Option<RunView>,
}

impl Follower {
    pub fn new(node: Arc<Node>, workspace: WorkspaceId, run_id: RunId, records_seen: u32) -> Self {
        let commits = node.store.listen(&topics::progress(&run_id));
        Self { node, workspace, run_id, commits, records_seen, reported: None }
    }

    /// Returns at once the first time, and after that when the run has moved. Returns `None` when the server stops.
    pub async fn next(&mut self) -> Result<Option<Progress>> {
        let db = &self.node.store;
        loop {
            if self.reported.is_some() && self.node.stopping.run_until_cancelled(self.commits.woken()).await.is_none() {
                return Ok(None);
            }
            // The run is read first, so that the records are at least as new as its status.
            let run = runs::get(db, &self.workspace, &self.run_id).await?;
            let records = runs::history(db, &self.workspace, &self.run_id, self.records_seen, RECORDS_AT_ONCE).await?;
            let moment = Moment { updated_at: run.head.updated_at, status: run.head.status };
            if records.is_empty() && self.reported == Some(moment) {
                continue;
            }
            let is_caught_up = records.len() < RECORDS_AT_ONCE as usize;
            self.records_seen += records.len() as u32;
            self.reported = if is_caught_up && !run.is_settled() { Some(moment) } else { None };
            return Ok(Some(Progress { records, run: is_caught_up.then_some(run) }));
        }
    }
}
