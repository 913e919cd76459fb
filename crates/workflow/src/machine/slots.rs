//! A run's data: values by thread and key.
//!
//! Small values travel in the snapshot. The rest are rows of their own, written only when they change, so a commit
//! costs what the step produced and not what the run has gathered.

use std::collections::BTreeMap;

use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::{MIB, RUN_STATE_BYTES};

use super::thread::ThreadId;

const INLINE_VALUE_BYTES: usize = 1024;
const INLINE_TOTAL_BYTES: usize = 4096;

/// A value that is stored beside the snapshot.
#[derive(Debug, Clone)]
pub struct Row {
    pub owner: u32,
    pub name: String,
    pub value: String,
}

/// What to do to a run's rows, in this order.
#[derive(Debug, Default)]
pub struct Changes {
    pub dropped_owners: Vec<u32>,
    pub written: Vec<Row>,
}

#[derive(Debug, Clone, Default)]
pub(super) struct Slots {
    owners: BTreeMap<ThreadId, BTreeMap<String, Slot>>,
    dropped_owners: Vec<ThreadId>,
    bytes: usize,
}

#[derive(Debug, Clone)]
struct Slot {
    value: Value,
    bytes: usize,
    home: Home,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Home {
    Snapshot,
    Row,
    OutdatedRow,
}

impl Slots {
    pub(super) fn get(&self, owner: ThreadId, key: &str) -> Option<&Value> {
        Some(&self.owners.get(&owner)?.get(key)?.value)
    }

    /// In the order of their keys.
    pub(super) fn of(&self, owner: ThreadId) -> impl DoubleEndedIterator<Item = (&str, &Value)> {
        self.owners.get(&owner).into_iter().flatten().map(|(key, slot)| (key.as_str(), &slot.value))
    }

    pub(super) fn bytes_of(&self, owner: ThreadId, key: &str) -> usize {
        self.owners.get(&owner).and_then(|slots| slots.get(key)).map_or(0, |slot| slot.bytes)
    }

    pub(super) fn bytes_owned_by(&self, owner: ThreadId) -> usize {
        self.owners.get(&owner).into_iter().flatten().map(|(_, slot)| slot.bytes).sum()
    }

    /// Steps ask before they change anything, so that one that fails can be tried again as it was.
    pub(super) fn check_room(&self, added: usize, freed: usize) -> Result<(), String> {
        if added > freed && self.bytes + added - freed > RUN_STATE_BYTES {
            let limit = RUN_STATE_BYTES / MIB;
            return Err(format!(
                "The run's state would pass the limit of {limit} MiB. Keep less in it, or split the work."
            ));
        }
        Ok(())
    }

    pub(super) fn put(&mut self, owner: ThreadId, key: impl Into<String>, value: impl Into<Value>) {
        self.insert(owner, key.into(), value.into(), Home::Snapshot);
    }

    pub(super) fn put_all(&mut self, owner: ThreadId, values: Object) -> Result<(), String> {
        self.check_room(json::byte_size(&values), 0)?;
        values.into_iter().for_each(|(key, value)| self.put(owner, key, value));
        Ok(())
    }

    fn insert(&mut self, owner: ThreadId, key: String, value: Value, home: Home) {
        let bytes = key.len() + json::byte_size(&value);
        let slots = self.owners.entry(owner).or_default();
        let old = slots.get(&key);
        self.bytes = self.bytes + bytes - old.map_or(0, |old| old.bytes);
        let home = if old.is_some_and(|old| old.home != Home::Snapshot) { Home::OutdatedRow } else { home };
        slots.insert(key, Slot { value, bytes, home });
    }

    pub(super) fn drop_owner(&mut self, owner: ThreadId) {
        self.bytes -= self.bytes_owned_by(owner);
        if self.owners.remove(&owner).is_some_and(|slots| slots.values().any(|slot| slot.home != Home::Snapshot)) {
            self.dropped_owners.push(owner);
        }
    }

    pub(super) fn save(&mut self) -> (Vec<(ThreadId, &str, &Value)>, Changes) {
        let mut changes = Changes { dropped_owners: std::mem::take(&mut self.dropped_owners), written: Vec::new() };
        let mut inline = Vec::new();
        let mut room = INLINE_TOTAL_BYTES;
        for (&owner, slots) in &mut self.owners {
            for (key, slot) in slots.iter_mut().filter(|(_, slot)| slot.home != Home::Row) {
                if slot.home == Home::Snapshot && slot.bytes <= room.min(INLINE_VALUE_BYTES) {
                    room -= slot.bytes;
                    inline.push((owner, key.as_str(), &slot.value));
                } else {
                    slot.home = Home::Row;
                    changes.written.push(Row { owner, name: key.clone(), value: slot.value.to_string() });
                }
            }
        }
        (inline, changes)
    }

    pub(super) fn load(inline: Vec<(ThreadId, String, Value)>, rows: Vec<Row>) -> serde_json::Result<Self> {
        let mut slots = Self::default();
        for (owner, key, value) in inline {
            slots.insert(owner, key, value, Home::Snapshot);
        }
        for Row { owner, name: key, value: text } in rows {
            slots.insert(owner, key, serde_json::from_str(&text)?, Home::Row);
        }
        Ok(slots)
    }
}
