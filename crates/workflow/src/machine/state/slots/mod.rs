//! A run's data: values by thread and key.

mod room;
mod storage;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use serde_json::Value;
pub(crate) use storage::InlineSlot;
pub use storage::{Changes, Row};
use synapse_base::json::{self, Object};

use super::ThreadId;
use super::key::{Key, Names, Series};
use super::results::{Gathered, Results};
use crate::state::ParsedTexts;

#[derive(Debug, Clone, Default)]
pub(crate) struct Slots {
    owners: BTreeMap<ThreadId, Owned>,
    pub(crate) results: Results,
    /// The threads that had rows and were removed since the last save.
    dropped_owners: Vec<ThreadId>,
    /// The threads whose values or own fields may have changed since the last save.
    changed_owners: BTreeSet<ThreadId>,
    state_bytes: usize,
    /// The size of the values that grow with a loop's items, and so do not count as state.
    loop_bytes: usize,
    /// How many passes of concurrent loops have a thread.
    pub(super) concurrent_passes: usize,
}

/// The values of one thread.
#[derive(Debug, Clone, Default)]
struct Owned {
    slots: BTreeMap<String, Slot>,
    /// The names of the values that no row has as they are now. A save looks only at these.
    not_in_rows: BTreeSet<String>,
    has_rows: bool,
}

#[derive(Debug, Clone)]
struct Slot {
    content: Content,
    /// What `content` stands for. It is built when it is first read.
    built: OnceLock<Arc<Value>>,
    bytes: usize,
    /// A value that has been a row stays one, so that an old row never hides a newer value.
    has_a_row: bool,
    parsed: ParsedTexts,
}

impl Slot {
    fn new(content: Content, bytes: usize, has_a_row: bool) -> Self {
        Self { content, built: OnceLock::new(), bytes, has_a_row, parsed: ParsedTexts::default() }
    }
}

#[derive(Debug, Clone)]
pub(crate) enum Content {
    Value(Arc<Value>),
    /// A large list stays where its loop gathered it.
    Gathered(Gathered),
}

impl Slots {
    fn slot(&self, owner: ThreadId, key: Key<'_>) -> Option<&Slot> {
        self.owners.get(&owner)?.slots.get(&*key.stored_name())
    }

    fn named_within(&self, owner: ThreadId, names: Names) -> Vec<(&String, &Slot)> {
        self.owners.get(&owner).map(|owned| owned.slots.range::<str, _>(names).collect()).unwrap_or_default()
    }

    fn value_in<'s>(&'s self, slot: &'s Slot) -> &'s Arc<Value> {
        match &slot.content {
            Content::Value(value) => value,
            Content::Gathered(gathered) => slot.built.get_or_init(|| self.results.build(*gathered).into()),
        }
    }

    pub(crate) fn get(&self, owner: ThreadId, key: Key<'_>) -> Option<&Value> {
        Some(self.value_in(self.slot(owner, key)?))
    }

    pub(crate) fn shared(&self, owner: ThreadId, key: Key<'_>) -> Option<Arc<Value>> {
        Some(self.value_in(self.slot(owner, key)?).clone())
    }

    pub(crate) fn content(&self, owner: ThreadId, key: Key<'_>) -> Option<&Content> {
        Some(&self.slot(owner, key)?.content)
    }

    /// Works as [`Self::get`], but a list that has to be built is not kept in memory.
    pub(crate) fn read_once(&self, owner: ThreadId, key: Key<'_>) -> Option<Cow<'_, Value>> {
        Some(match self.content(owner, key)? {
            Content::Value(value) => Cow::Borrowed(value),
            Content::Gathered(gathered) => Cow::Owned(self.results.build(*gathered)),
        })
    }

    /// The JSON that has been found in the texts of a value. It goes when the value does.
    pub(crate) fn parsed_texts(&self, owner: ThreadId, key: Key<'_>) -> Option<&ParsedTexts> {
        Some(&self.slot(owner, key)?.parsed)
    }

    pub(crate) fn has(&self, owner: ThreadId, key: Key<'_>) -> bool {
        self.slot(owner, key).is_some()
    }

    /// The state keys that the thread owns, in order.
    pub(crate) fn state_keys(&self, owner: ThreadId) -> impl Iterator<Item = &str> {
        let state = Key::STATE_NAMES.into_iter().flat_map(move |names| self.named_within(owner, names));
        state.map(|(name, _)| name.as_str())
    }

    pub(crate) fn series(&self, owner: ThreadId, series: Series) -> impl Iterator<Item = &Value> {
        self.named_within(owner, series.names()).into_iter().map(|(_, slot)| &**self.value_in(slot))
    }

    pub(crate) fn bytes_of(&self, owner: ThreadId, key: Key<'_>) -> usize {
        self.slot(owner, key).map_or(0, |slot| slot.bytes)
    }

    pub(crate) fn bytes_owned_by(&self, owner: ThreadId) -> usize {
        self.owners.get(&owner).into_iter().flat_map(|owned| owned.slots.values()).map(|slot| slot.bytes).sum()
    }

    pub(crate) fn put(&mut self, owner: ThreadId, key: Key<'_>, value: impl Into<Value>) {
        self.put_content(owner, key, Content::Value(Arc::new(value.into())));
    }

    pub(crate) fn put_content(&mut self, owner: ThreadId, key: Key<'_>, content: Content) {
        self.insert(owner, key.stored_name().into_owned(), content);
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
            self.insert(owner, name, Content::Value(value.into()));
        }
        Ok(())
    }

    /// Sets a slot to null, if it exists. Only a thread's removal deletes rows.
    pub(crate) fn clear(&mut self, owner: ThreadId, key: Key<'_>) {
        if self.has(owner, key) {
            self.put(owner, key, Value::Null);
        }
    }

    fn insert(&mut self, owner: ThreadId, name: String, content: Content) {
        let content_bytes = match &content {
            Content::Value(value) => json::byte_size(value),
            Content::Gathered(_) => 0,
        };
        let owned = self.owners.entry(owner).or_default();
        let old = owned.slots.remove(&name);
        let has_a_row = old.as_ref().is_some_and(|old| old.has_a_row);
        owned.not_in_rows.insert(name.clone());
        self.changed_owners.insert(owner);
        let slot = Slot::new(content, name.len() + content_bytes, has_a_row);
        self.add_slot(owner, name.clone(), slot);
        if let Some(old) = old {
            self.release(&name, &old);
        }
    }

    fn add_slot(&mut self, owner: ThreadId, name: String, slot: Slot) {
        *self.total_for(&name) += slot.bytes;
        if let Content::Gathered(gathered) = &slot.content {
            self.results.add_user(gathered.owner);
        }
        self.owners.entry(owner).or_default().slots.insert(name, slot);
    }

    /// Undoes what [`Self::add_slot`] counted for a slot that is gone.
    fn release(&mut self, name: &str, slot: &Slot) {
        *self.total_for(name) -= slot.bytes;
        if let Content::Gathered(gathered) = &slot.content {
            self.results.remove_user(gathered.owner);
        }
    }

    pub(crate) fn drop_owner(&mut self, owner: ThreadId) {
        self.take_owned(owner);
    }

    fn take_owned(&mut self, owner: ThreadId) -> BTreeMap<String, Slot> {
        self.changed_owners.remove(&owner);
        let owned = self.owners.remove(&owner).unwrap_or_default();
        for (name, slot) in &owned.slots {
            self.release(name, slot);
        }
        if owned.has_rows {
            self.dropped_owners.push(owner);
        }
        owned.slots
    }

    /// Removes a series and returns its values. The owner's other rows are written again.
    pub(crate) fn take_series(&mut self, owner: ThreadId, series: Series) -> Vec<Value> {
        let values = self.series(owner, series).cloned().collect();
        for (name, slot) in self.take_owned(owner) {
            if !name.starts_with(series.prefix()) {
                self.insert(owner, name, slot.content);
            }
        }
        values
    }
}
