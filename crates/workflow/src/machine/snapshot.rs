//! Saves a run as a snapshot and some rows, and loads it again.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::{Error, Result, json};

use super::context::Programs;
use super::state::{Changes, Control, InlineSlot, Row, Run, Slots};
use super::upgrade;

/// A change to the types in `state` that a stored run does not fit needs a new version, and a step in `upgrade`.
const VERSION: u32 = 2;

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

#[derive(Deserialize)]
struct Header {
    version: u32,
}

impl Run {
    /// Returns the snapshot, and the changes since the last save to the values that are too large for it.
    pub fn save(&mut self) -> (String, Changes) {
        let (slots, changes) = self.slots.save();
        (json::to_text(&Saved { version: VERSION, control: &self.control, slots }), changes)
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
        let loaded = loaded.map_err(unreadable)?;
        Ok(Self { control: loaded.control, slots: Slots::load(loaded.slots, rows).map_err(unreadable)? })
    }
}

fn unreadable(cause: serde_json::Error) -> Error {
    Error::internal(format!("A run's saved state cannot be read: {cause}"))
}
