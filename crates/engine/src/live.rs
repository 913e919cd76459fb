//! Runs that are in this node's memory.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};

use synapse_base::Cache;
use synapse_base::ids::RunId;
use synapse_definitions::pins::Pinned;
use synapse_store::WorkspaceId;
use synapse_workflow::machine::{Changes, Row, Run};
use tokio::sync::{Mutex, MutexGuard};

use crate::runs::RunKind;

const LOCKS: usize = 1024;
const CACHE_BYTES: usize = 64 << 20;
/// These two estimate the memory that a run takes, from the length of its JSON.
const BYTES_PER_RUN: usize = 16 << 10;
const BYTES_PER_JSON_BYTE: usize = 2;

pub(crate) struct LiveRun {
    pub(crate) id: RunId,
    pub(crate) kind: RunKind,
    pub(crate) run: Run,
    pub(crate) pinned: Pinned,
    pub(crate) revision: u32,
    pub(crate) history_length: u32,
    pub(crate) size: StoredSize,
}

impl LiveRun {
    /// Someone waits for a chat's reply, so a turn takes no place unless it can run a workflow.
    pub(crate) fn takes_a_place(&self) -> bool {
        !self.kind.is_a_turn() || self.pinned.programs.len() > 1
    }
}

/// Keeps count of the bytes that a run has in the store.
#[derive(Default)]
pub(crate) struct StoredSize {
    snapshot: usize,
    /// The length of each large value, by its owner and then by its name.
    values: HashMap<u32, HashMap<String, usize>>,
    all_values: usize,
}

impl StoredSize {
    pub(crate) fn add_values(&mut self, rows: &[Row]) {
        for row in rows {
            let replaced = self.values.entry(row.owner).or_default().insert(row.name.clone(), row.value.len());
            self.all_values += row.value.len();
            self.all_values -= replaced.unwrap_or_default();
        }
    }

    pub(crate) fn update(&mut self, snapshot: &str, changes: &Changes) {
        self.snapshot = snapshot.len();
        for owner in &changes.dropped_owners {
            self.all_values -= self.values.remove(owner).unwrap_or_default().values().sum::<usize>();
        }
        self.add_values(&changes.written);
    }

    fn bytes_in_memory(&self) -> usize {
        BYTES_PER_RUN + BYTES_PER_JSON_BYTE * (self.snapshot + self.all_values)
    }
}

pub(crate) struct LiveRuns {
    /// Events reach a run one at a time. The check of its revision would keep them apart too, but by wasting work.
    locks: Vec<Mutex<()>>,
    hasher: RandomState,
    /// A run stays here between two calls, so that a step does not read the whole state back. An idle run is never
    /// here.
    working: Cache<(WorkspaceId, RunId), Box<LiveRun>>,
}

impl LiveRuns {
    pub(crate) fn new() -> Self {
        let locks = std::iter::repeat_with(Mutex::default).take(LOCKS).collect();
        Self { locks, hasher: RandomState::new(), working: Cache::new(CACHE_BYTES) }
    }

    pub(crate) async fn lock(&self, run_id: &RunId) -> MutexGuard<'_, ()> {
        self.locks[self.hasher.hash_one(run_id) as usize % LOCKS].lock().await
    }

    pub(crate) fn take(&self, workspace: &WorkspaceId, run_id: &RunId) -> Option<Box<LiveRun>> {
        self.working.take(&(workspace.clone(), run_id.clone()))
    }

    pub(crate) fn keep(&self, workspace: &WorkspaceId, live: Box<LiveRun>) {
        let bytes = live.size.bytes_in_memory();
        self.working.insert((workspace.clone(), live.id.clone()), live, bytes);
    }
}
