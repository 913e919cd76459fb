//! Runs that are in this node's memory.

use std::collections::HashMap;
use std::sync::Arc;

use synapse_base::ids::RunId;
use synapse_base::limits::MIB;
use synapse_base::{Cache, Timestamp};
use synapse_definitions::pins::{Pinned, Pins};
use synapse_store::WorkspaceId;
use synapse_workflow::machine::{Changes, Row, Run};
use tokio::sync::{Semaphore, SemaphorePermit, oneshot};

use crate::runs::{Completion, RunKind};

const CACHE_BYTES: usize = 64 * MIB;
/// The runs that are taking an event may weigh this much together. The others wait for room.
const IN_USE_BYTES: usize = 64 * MIB;
/// No run counts for more, so that a huge one neither shuts the others out nor is pushed out by each of them.
const HEAVIEST_RUN: usize = 16 * MIB;
/// A lighter run needs no room, and so never waits behind heavy ones.
const LIGHT_RUN: usize = 64 << 10;
/// These two estimate the memory that a run takes, from the length of its JSON.
const BYTES_PER_RUN: usize = 16 << 10;
const BYTES_PER_JSON_BYTE: usize = 2;

pub(crate) struct LiveRun {
    pub(crate) id: RunId,
    pub(crate) kind: RunKind,
    pub(crate) run: Run,
    pub(crate) pins: Arc<Pins>,
    pub(crate) pinned: Pinned,
    pub(crate) restored_at: Option<Timestamp>,
    pub(crate) revision: u32,
    pub(crate) history_length: u32,
    pub(crate) size: StoredSize,
    pub(crate) starter: Option<oneshot::Sender<Completion>>,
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

    fn json_bytes(&self) -> usize {
        self.snapshot + self.all_values
    }

    fn weight(&self) -> usize {
        weight_of(self.json_bytes())
    }
}

fn weight_of(json_bytes: usize) -> usize {
    HEAVIEST_RUN.min(BYTES_PER_RUN + BYTES_PER_JSON_BYTE * json_bytes)
}

/// A run outside the cache, and the room that it takes.
pub(crate) struct InUse<'a> {
    pub(crate) live: Box<LiveRun>,
    pub(crate) _room: Room<'a>,
}

pub(crate) type Room<'a> = Option<SemaphorePermit<'a>>;

pub(crate) struct LiveRuns {
    /// A run stays here between two calls, so that a step does not read the whole state back. An idle run is here
    /// only in the middle of a long loop.
    working: Cache<(WorkspaceId, RunId), Box<LiveRun>>,
    bytes_in_use: Semaphore,
}

impl LiveRuns {
    pub(crate) fn new() -> Self {
        Self { working: Cache::new(CACHE_BYTES), bytes_in_use: Semaphore::new(IN_USE_BYTES) }
    }

    /// Waits for room for a run that has this many bytes in the store.
    pub(crate) async fn room_for(&self, json_bytes: usize) -> Room<'_> {
        let weight = weight_of(json_bytes);
        if weight <= LIGHT_RUN {
            return None;
        }
        self.bytes_in_use.acquire_many(weight as u32).await.ok()
    }

    /// A run that must wait for room does so in the cache, which may drop it meanwhile.
    pub(crate) async fn take(&self, workspace: &WorkspaceId, run_id: &RunId) -> Option<InUse<'_>> {
        let key = (workspace.clone(), run_id.clone());
        let live = self.working.take(&key)?;
        if live.size.weight() <= LIGHT_RUN {
            return Some(InUse { live, _room: None });
        }
        let json_bytes = live.size.json_bytes();
        self.keep(workspace, live);
        let room = self.room_for(json_bytes).await;
        Some(InUse { live: self.working.take(&key)?, _room: room })
    }

    pub(crate) fn keep(&self, workspace: &WorkspaceId, live: Box<LiveRun>) {
        let weight = live.size.weight();
        self.working.insert((workspace.clone(), live.id.clone()), live, weight);
    }
}
