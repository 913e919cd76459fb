//! Saves a run as a snapshot and some rows, and loads it again.
//!
//! A thread in a pass of a concurrent loop is a row, with its small values. So a commit writes the passes that have
//! moved, and not all that are under way.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::{Error, Result, json};

use super::context::Programs;
use super::state::{Changes, Control, InlineSlot, Row, Run, Slots, Thread};
use super::upgrade;

/// A change to the types in `state` that a stored run does not fit needs a new version, and a step in `upgrade`.
const VERSION: u32 = 2;
/// The name of a thread's row. Its owner is the thread itself.
const THREAD_ROW: &str = "_/thread";

#[derive(Serialize)]
struct Saved<'r> {
    version: u32,
    control: &'r Control,
    slots: Vec<InlineSlot<&'r str, &'r Value>>,
}

#[derive(Deserialize)]
struct Loaded {
    version: u32,
    control: Control,
    slots: Vec<InlineSlot<String, Value>>,
}

#[derive(Serialize)]
struct SavedThread<'r> {
    thread: &'r Thread,
    slots: Vec<InlineSlot<&'r str, &'r Value>>,
}

#[derive(Deserialize)]
struct LoadedThread {
    thread: Thread,
    slots: Vec<InlineSlot<String, Value>>,
}

#[derive(Deserialize)]
struct Header {
    version: u32,
}

impl Run {
    /// Returns the snapshot, and the changes since the last save to the values that are too large for it.
    pub fn save(&mut self) -> (String, Changes) {
        let mut changes = self.slots.begin_save();
        self.save_changed_passes(&mut changes.written);
        let owners: Vec<_> = self.threads_where(|thread| thread.concurrent_pass.is_none()).collect();
        let slots = self.slots.save(&owners, &mut changes.written);
        (json::to_text(&Saved { version: VERSION, control: &self.control, slots }), changes)
    }

    fn save_changed_passes(&mut self, written: &mut Vec<Row>) {
        for id in self.slots.take_changed_owners() {
            let Some(thread) = self.control.threads.get(&id) else { continue };
            if thread.concurrent_pass.is_some() {
                self.slots.note_row(id);
                let slots = self.slots.save(&[id], written);
                let value = json::to_text(&SavedThread { thread, slots });
                written.push(Row { owner: id, name: THREAD_ROW.into(), value });
            }
        }
    }

    /// Rebuilds a run from its last snapshot and its rows. Only an older snapshot needs the run's `programs`.
    pub fn load(snapshot: &str, rows: Vec<Row>, programs: &Programs) -> Result<Self> {
        // Nearly every snapshot is of this version, and is read only once.
        let loaded = serde_json::from_str::<Loaded>(snapshot);
        let version = match &loaded {
            Ok(loaded) => loaded.version,
            Err(_) => serde_json::from_str::<Header>(snapshot).map_err(unreadable)?.version,
        };
        if version > VERSION {
            return Err(Error::internal("A newer Synapse saved this run. Upgrade this one."));
        }
        if version < VERSION {
            return upgrade::load_snapshot_1(snapshot, rows, programs).map_err(unreadable);
        }
        loaded.and_then(|loaded| Self::from_parts(loaded, rows)).map_err(unreadable)
    }

    fn from_parts(loaded: Loaded, mut rows: Vec<Row>) -> serde_json::Result<Self> {
        let mut inline = loaded.slots;
        let mut threads = Vec::new();
        for row in rows.extract_if(.., |row| row.name == THREAD_ROW) {
            let LoadedThread { thread, slots } = serde_json::from_str(&row.value)?;
            inline.extend(slots);
            threads.push((row.owner, thread));
        }
        let mut run = Self { control: loaded.control, slots: Slots::load(inline, rows)? };
        for (id, thread) in threads {
            run.slots.note_row(id);
            run.add_thread(id, thread);
        }
        Ok(run)
    }
}

fn unreadable(cause: serde_json::Error) -> Error {
    Error::internal(format!("A run's saved state cannot be read: {cause}"))
}
