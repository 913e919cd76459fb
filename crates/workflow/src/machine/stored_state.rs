//! Reads the state of a stored run without its workflow, whichever version saved it.

use serde::Deserialize;
use serde_json::Value;

use super::state::{ROOT, ThreadId};
use crate::keys::{self, MESSAGE_KEYS};

/// The values of the top workflow's state. What cannot be read is left out.
#[derive(Default, Deserialize)]
pub struct StoredState {
    slots: Vec<(ThreadId, String, Value)>,
}

impl StoredState {
    /// The owner of the rows that hold this state's large values.
    pub const OWNER: u32 = ROOT;
    /// The name of the message. Of its two keys, steps are less likely to have replaced this one.
    pub const MESSAGE: &str = MESSAGE_KEYS[1];

    pub fn in_snapshot(snapshot: &str) -> Self {
        serde_json::from_str(snapshot).unwrap_or_default()
    }

    pub fn add_row(&mut self, name: String, value: &str) {
        self.slots.extend(serde_json::from_str(value).ok().map(|value| (ROOT, name, value)));
    }

    pub fn message(&self) -> Option<&str> {
        self.slots.iter().find(|(owner, name, _)| *owner == ROOT && name == Self::MESSAGE)?.2.as_str()
    }

    pub fn values(&self) -> impl Iterator<Item = &Value> {
        let shown = self.slots.iter().filter(|(owner, name, _)| *owner == ROOT && !keys::is_internal(name));
        shown.map(|(_, _, value)| value)
    }
}
