//! Saves and loads a run's values.
//!
//! Small values travel in the snapshot. The rest are rows of their own, written only when they change, so a commit
//! costs what the step produced and not what the run has gathered.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json;

use super::{Content, Slot, Slots};
use crate::machine::state::ThreadId;
use crate::machine::state::results::Results;

const INLINE_VALUE_BYTES: usize = 1024;
const INLINE_TOTAL_BYTES: usize = 4096;
/// A row that starts with this says where its value is gathered. No JSON starts in this way.
const GATHERED_MARK: char = '@';

/// A value that is stored beside the snapshot. Its owner and its name identify it within the run.
#[derive(Debug, Clone)]
pub struct Row {
    /// The id of the thread or the loop that owns the value.
    pub owner: u32,
    pub name: String,
    /// The value as text, which only the machine can read.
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

impl Slots {
    pub(crate) fn note_change(&mut self, owner: ThreadId) {
        self.changed_owners.insert(owner);
    }

    /// Something other than a value is stored under the owner, and must be deleted with it.
    pub(crate) fn note_row(&mut self, owner: ThreadId) {
        self.owners.entry(owner).or_default().has_rows = true;
    }

    pub(crate) fn take_changed_owners(&mut self) -> BTreeSet<ThreadId> {
        std::mem::take(&mut self.changed_owners)
    }

    /// Returns the owners to delete, and the new results of loops.
    pub(crate) fn begin_save(&mut self) -> Changes {
        let mut changes = Changes { dropped_owners: std::mem::take(&mut self.dropped_owners), written: Vec::new() };
        self.results.save(&mut changes);
        changes
    }

    /// Returns the values of `owners` that fit in one snapshot, and adds to `written` the others that have changed.
    pub(crate) fn save(&mut self, owners: &[ThreadId], written: &mut Vec<Row>) -> Vec<InlineSlot<&str, &Value>> {
        let mut room = INLINE_TOTAL_BYTES;
        for &owner in owners {
            self.write_rows(owner, &mut room, written);
        }
        let mut inline = Vec::new();
        for &owner in owners {
            let Some(owned) = self.owners.get(&owner) else { continue };
            for name in &owned.not_in_rows {
                inline.push(InlineSlot(owner, name.as_str(), &**self.value_in(&owned.slots[name])));
            }
        }
        inline
    }

    fn write_rows(&mut self, owner: ThreadId, room: &mut usize, written: &mut Vec<Row>) {
        let Some(owned) = self.owners.get_mut(&owner) else { return };
        owned.not_in_rows.retain(|name| {
            let slot = owned.slots.get_mut(name).expect("each of these names has a slot");
            let value = match &slot.content {
                Content::Value(_) if !slot.has_a_row && slot.bytes <= INLINE_VALUE_BYTES.min(*room) => {
                    *room -= slot.bytes;
                    return true;
                }
                Content::Value(value) => json::to_text(value),
                Content::Gathered(gathered) => format!("{GATHERED_MARK}{}", json::to_text(gathered)),
            };
            slot.has_a_row = true;
            owned.has_rows = true;
            written.push(Row { owner, name: name.clone(), value });
            false
        });
    }

    pub(crate) fn load(inline: Vec<InlineSlot<String, Value>>, rows: Vec<Row>) -> serde_json::Result<Self> {
        let mut slots = Self::default();
        for InlineSlot(owner, name, value) in inline {
            slots.insert(owner, name, Content::Value(value.into()));
        }
        for row in rows {
            if Results::is_entry(&row) {
                slots.results.load(row)?;
            } else {
                slots.load_row(row)?;
            }
        }
        slots.changed_owners.clear();
        Ok(slots)
    }

    fn load_row(&mut self, Row { owner, name, value }: Row) -> serde_json::Result<()> {
        let (content, bytes) = match value.strip_prefix(GATHERED_MARK) {
            Some(gathered) => (Content::Gathered(serde_json::from_str(gathered)?), name.len()),
            None => (Content::Value(serde_json::from_str(&value)?), name.len() + value.len()),
        };
        self.note_row(owner);
        self.add_slot(owner, name, Slot::new(content, bytes, true));
        Ok(())
    }
}
