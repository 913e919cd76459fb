//! A run's data: values by thread and key.
//!
//! Small values travel in the snapshot. The rest are rows of their own, written only when they change, so a commit
//! costs what the step produced and not what the run has gathered.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::{MIB, RUN_STATE_BYTES};

use super::ThreadId;
use super::key::{Key, Series};
use crate::state::ParsedTexts;

const INLINE_VALUE_BYTES: usize = 1024;
const INLINE_TOTAL_BYTES: usize = 4096;

/// A value that is stored beside the snapshot. Its owner and its name identify it within the run.
#[derive(Debug, Clone)]
pub struct Row {
    /// The id of the thread that owns the value.
    pub owner: u32,
    pub name: String,
    /// The value as JSON text.
    pub value: String,
}

/// What to do to a run's rows: first delete those of `dropped_owners`, then insert or replace `written`.
#[derive(Debug, Default)]
pub struct Changes {
    pub dropped_owners: Vec<u32>,
    pub written: Vec<Row>,
}

/// A value in the snapshot: its owner, its name and itself. Saving borrows the last two, and loading owns them.
#[derive(Serialize, Deserialize)]
pub(crate) struct InlineSlot<N, V>(ThreadId, N, V);

#[derive(Debug, Clone, Default)]
pub(crate) struct Slots {
    owners: BTreeMap<ThreadId, BTreeMap<String, Slot>>,
    /// The threads that had rows and were removed since the last save.
    dropped_owners: Vec<ThreadId>,
    bytes: usize,
}

#[derive(Debug, Clone)]
struct Slot {
    value: Value,
    bytes: usize,
    storage: Storage,
    parsed: ParsedTexts,
}

/// A value that has been a row stays one, so that an old row never hides a newer value.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Storage {
    Snapshot,
    Row,
    OutdatedRow,
}

impl Slots {
    fn slot(&self, owner: ThreadId, key: Key<'_>) -> Option<&Slot> {
        self.owners.get(&owner)?.get(&*key.stored_name())
    }

    fn owned_by(&self, owner: ThreadId) -> impl Iterator<Item = (&String, &Slot)> {
        self.owners.get(&owner).into_iter().flatten()
    }

    pub(crate) fn get(&self, owner: ThreadId, key: Key<'_>) -> Option<&Value> {
        Some(&self.slot(owner, key)?.value)
    }

    /// The JSON that has been found in the texts of a value. It goes when the value does.
    pub(crate) fn parsed_texts(&self, owner: ThreadId, key: Key<'_>) -> Option<&ParsedTexts> {
        Some(&self.slot(owner, key)?.parsed)
    }

    pub(crate) fn total_bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn has(&self, owner: ThreadId, key: Key<'_>) -> bool {
        self.slot(owner, key).is_some()
    }

    /// The state keys that the thread owns and their values, in the order of the keys.
    pub(crate) fn state_of(&self, owner: ThreadId) -> impl Iterator<Item = (&str, &Value)> {
        let state = self.owned_by(owner).filter(|(name, _)| !Key::is_reserved(name));
        state.map(|(name, slot)| (name.as_str(), &slot.value))
    }

    pub(crate) fn series(&self, owner: ThreadId, series: Series) -> impl Iterator<Item = &Value> {
        self.owned_by(owner).filter(move |(name, _)| name.starts_with(series.prefix())).map(|(_, slot)| &slot.value)
    }

    pub(crate) fn bytes_of(&self, owner: ThreadId, key: Key<'_>) -> usize {
        self.slot(owner, key).map_or(0, |slot| slot.bytes)
    }

    pub(crate) fn bytes_owned_by(&self, owner: ThreadId) -> usize {
        self.owned_by(owner).map(|(_, slot)| slot.bytes).sum()
    }

    /// A step asks before it changes anything, so that one which fails can be tried again as it was.
    pub(crate) fn check_room(&self, added: usize) -> Result<(), String> {
        self.check_room_to_replace(added, 0)
    }

    pub(crate) fn check_room_to_replace(&self, added: usize, freed: usize) -> Result<(), String> {
        if added > freed && self.bytes + added - freed > RUN_STATE_BYTES {
            let limit = RUN_STATE_BYTES / MIB;
            return Err(format!(
                "The run's state would pass the limit of {limit} MiB. Keep less in it, or split the work."
            ));
        }
        Ok(())
    }

    pub(crate) fn put(&mut self, owner: ThreadId, key: Key<'_>, value: impl Into<Value>) {
        self.insert(owner, key.stored_name().into_owned(), value.into(), Storage::Snapshot);
    }

    /// Stores all of the values, or none if there is no room for them.
    pub(crate) fn put_all(&mut self, owner: ThreadId, values: Vec<(Key<'_>, Value)>) -> Result<(), String> {
        let by_name = values.into_iter().map(|(key, value)| (key.stored_name().into_owned(), value));
        self.put_object(owner, by_name.collect())
    }

    /// Stores each member under its own name, as a workflow's first state needs. Without room it stores none.
    pub(crate) fn put_object(&mut self, owner: ThreadId, values: Object) -> Result<(), String> {
        self.check_room(json::byte_size(&values))?;
        for (name, value) in values {
            self.insert(owner, name, value, Storage::Snapshot);
        }
        Ok(())
    }

    /// Sets a slot to null, if it exists. Only a thread's removal deletes rows.
    pub(crate) fn clear(&mut self, owner: ThreadId, key: Key<'_>) {
        if self.has(owner, key) {
            self.put(owner, key, Value::Null);
        }
    }

    fn insert(&mut self, owner: ThreadId, name: String, value: Value, mut storage: Storage) {
        let bytes = name.len() + json::byte_size(&value);
        let slots = self.owners.entry(owner).or_default();
        if let Some(old) = slots.get(&name) {
            self.bytes -= old.bytes;
            if old.storage != Storage::Snapshot {
                storage = Storage::OutdatedRow;
            }
        }
        self.bytes += bytes;
        slots.insert(name, Slot { value, bytes, storage, parsed: ParsedTexts::default() });
    }

    pub(crate) fn drop_owner(&mut self, owner: ThreadId) {
        self.bytes -= self.bytes_owned_by(owner);
        let Some(slots) = self.owners.remove(&owner) else { return };
        if slots.values().any(|slot| slot.storage != Storage::Snapshot) {
            self.dropped_owners.push(owner);
        }
    }

    /// Returns the values for the snapshot, and the changes to the rows since the last save.
    pub(crate) fn save(&mut self) -> (Vec<InlineSlot<&str, &Value>>, Changes) {
        let mut changes = Changes { dropped_owners: std::mem::take(&mut self.dropped_owners), written: Vec::new() };
        let mut inline = Vec::new();
        let mut room = INLINE_TOTAL_BYTES;
        for (&owner, slots) in &mut self.owners {
            for (name, slot) in slots {
                match slot.storage {
                    Storage::Row => {}
                    Storage::Snapshot if slot.bytes <= room.min(INLINE_VALUE_BYTES) => {
                        room -= slot.bytes;
                        inline.push(InlineSlot(owner, name.as_str(), &slot.value));
                    }
                    Storage::Snapshot | Storage::OutdatedRow => {
                        slot.storage = Storage::Row;
                        changes.written.push(Row { owner, name: name.clone(), value: slot.value.to_string() });
                    }
                }
            }
        }
        (inline, changes)
    }

    pub(crate) fn load(inline: Vec<InlineSlot<String, Value>>, rows: Vec<Row>) -> serde_json::Result<Self> {
        let mut slots = Self::default();
        for InlineSlot(owner, name, value) in inline {
            slots.insert(owner, name, value, Storage::Snapshot);
        }
        for row in rows {
            slots.insert(row.owner, row.name, serde_json::from_str(&row.value)?, Storage::Row);
        }
        Ok(slots)
    }
}
