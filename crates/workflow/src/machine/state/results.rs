//! What loops gather: the results of their steps, and the errors of their items.
//!
//! Each entry is a row that is written once. It is kept as text, which takes far less memory than a parsed value, and
//! is parsed only when its list is read.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json;

use super::ThreadId;
use super::slots::{Changes, Row};

/// The name of an entry's row is this and its position.
const ROW_PREFIX: &str = "_/list/";

/// Where an entry stands among those of its loop. The order of positions is the order of the lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Position {
    /// The numbers of the state key, of the pass, and of the result within that pass.
    Result(u32, u32, u32),
    /// The latest value of the key with this number. It stands in for all the results of that key.
    Latest(u32),
    /// The error of the pass with this number.
    Error(u32),
}

/// One of the values that can be built from a loop's entries.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Gathered {
    pub(crate) owner: ThreadId,
    pub(crate) list: List,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum List {
    /// The results of the state key with this number.
    OfKey(u32),
    /// An object that has the results of each step under that step's name.
    ByStep,
    Errors,
}

/// The entries of each loop, by an owner's id that no thread has. So they can outlast the loop's threads.
#[derive(Debug, Clone, Default)]
pub(crate) struct Results {
    owners: BTreeMap<ThreadId, Entries>,
    dropped_owners: Vec<ThreadId>,
    bytes: usize,
}

#[derive(Debug, Clone, Default)]
struct Entries {
    texts: BTreeMap<Position, Box<str>>,
    unsaved: BTreeSet<Position>,
    has_rows: bool,
    bytes: usize,
    /// How many slots stand for a list of these entries.
    users: usize,
}

impl Entries {
    fn results_between(
        &self,
        first: Position,
        last: Position,
    ) -> impl DoubleEndedIterator<Item = (&Position, &Box<str>)> {
        self.texts.range(first..=last)
    }

    fn of_key(&self, key: u32) -> impl Iterator<Item = (&Position, &Box<str>)> {
        let latest = Position::Latest(key);
        if self.texts.contains_key(&latest) {
            return self.results_between(latest, latest);
        }
        self.results_between(Position::Result(key, 0, 0), Position::Result(key, u32::MAX, u32::MAX))
    }

    fn keys(&self) -> BTreeSet<u32> {
        let key_of = |position: &Position| match *position {
            Position::Result(key, ..) | Position::Latest(key) => Some(key),
            Position::Error(_) => None,
        };
        self.texts.keys().filter_map(key_of).collect()
    }

    fn texts_of(&self, list: List) -> Vec<&str> {
        let mut entries: Vec<_> = match list {
            List::OfKey(key) => self.of_key(key).collect(),
            List::ByStep => self.keys().into_iter().flat_map(|key| self.of_key(key)).collect(),
            List::Errors => self.texts.range(Position::Error(0)..).collect(),
        };
        entries.sort_by_key(|(position, _)| match **position {
            Position::Result(_, pass, number) => (pass, number),
            Position::Latest(_) => (u32::MAX, 0),
            Position::Error(pass) => (pass, 0),
        });
        entries.into_iter().map(|(_, text)| &**text).collect()
    }
}

fn parse(text: &str) -> Value {
    serde_json::from_str(text).expect("an entry was written as JSON")
}

impl Results {
    /// The size of all entries, as JSON.
    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn bytes_owned_by(&self, owner: ThreadId) -> usize {
        self.owners.get(&owner).map_or(0, |entries| entries.bytes)
    }

    pub(crate) fn bytes_of(&self, gathered: Gathered) -> usize {
        self.texts_of(gathered).iter().map(|text| text.len()).sum()
    }

    fn texts_of(&self, gathered: Gathered) -> Vec<&str> {
        self.owners.get(&gathered.owner).map(|entries| entries.texts_of(gathered.list)).unwrap_or_default()
    }

    /// The numbers of the keys that have results.
    pub(crate) fn keys(&self, owner: ThreadId) -> BTreeSet<u32> {
        self.owners.get(&owner).map(Entries::keys).unwrap_or_default()
    }

    pub(crate) fn get(&self, owner: ThreadId, position: Position) -> Option<Value> {
        Some(parse(self.owners.get(&owner)?.texts.get(&position)?))
    }

    pub(crate) fn has(&self, owner: ThreadId, position: Position) -> bool {
        self.owners.get(&owner).is_some_and(|entries| entries.texts.contains_key(&position))
    }

    /// The position of the last result that a pass has for a key.
    pub(crate) fn last_in_pass(&self, owner: ThreadId, key: u32, pass: u32) -> Option<Position> {
        let entries = self.owners.get(&owner)?;
        let mut results =
            entries.results_between(Position::Result(key, pass, 0), Position::Result(key, pass, u32::MAX));
        results.next_back().map(|(position, _)| *position)
    }

    pub(crate) fn build(&self, gathered: Gathered) -> Value {
        let entries = self.texts_of(gathered).into_iter().map(parse);
        match gathered.list {
            List::OfKey(_) | List::Errors => entries.collect(),
            List::ByStep => {
                let mut by_step: IndexMap<String, Vec<Value>> = IndexMap::new();
                for entry in entries {
                    by_step.entry(json::text(&entry["agent"]).into()).or_default().push(entry);
                }
                Value::from_iter(by_step)
            }
        }
    }

    pub(crate) fn put(&mut self, owner: ThreadId, position: Position, text: String) {
        self.insert(owner, position, text).unsaved.insert(position);
    }

    fn insert(&mut self, owner: ThreadId, position: Position, text: String) -> &mut Entries {
        let entries = self.owners.entry(owner).or_default();
        let added = text.len();
        let freed = entries.texts.insert(position, text.into()).map_or(0, |old| old.len());
        entries.bytes = entries.bytes + added - freed;
        self.bytes = self.bytes + added - freed;
        entries
    }

    /// Gives the entries of a loop that is under way the numbers that its keys have in another program.
    pub(crate) fn renumber(&mut self, owner: ThreadId, numbers: &BTreeMap<u32, u32>) {
        let Some(entries) = self.owners.get_mut(&owner) else { return };
        if numbers.iter().all(|(old, new)| old == new) {
            return;
        }
        let renumbered = |position| match position {
            Position::Result(key, pass, number) => Position::Result(numbers[&key], pass, number),
            Position::Latest(key) => Position::Latest(numbers[&key]),
            Position::Error(pass) => Position::Error(pass),
        };
        let texts = std::mem::take(&mut entries.texts);
        entries.texts = texts.into_iter().map(|(position, text)| (renumbered(position), text)).collect();
        entries.unsaved = entries.texts.keys().copied().collect();
        if std::mem::take(&mut entries.has_rows) {
            self.dropped_owners.push(owner);
        }
    }

    pub(super) fn add_user(&mut self, owner: ThreadId) {
        self.owners.entry(owner).or_default().users += 1;
    }

    pub(super) fn remove_user(&mut self, owner: ThreadId) {
        if let Some(entries) = self.owners.get_mut(&owner) {
            entries.users -= 1;
        }
        self.drop_unless_used(owner);
    }

    /// The loop of these entries has ended. They stay for as long as a slot stands for one of their lists.
    pub(crate) fn drop_unless_used(&mut self, owner: ThreadId) {
        if self.owners.get(&owner).is_some_and(|entries| entries.users == 0)
            && let Some(entries) = self.owners.remove(&owner)
        {
            self.bytes -= entries.bytes;
            if entries.has_rows {
                self.dropped_owners.push(owner);
            }
        }
    }

    pub(super) fn save(&mut self, changes: &mut Changes) {
        changes.dropped_owners.append(&mut self.dropped_owners);
        for (&owner, entries) in &mut self.owners {
            for position in std::mem::take(&mut entries.unsaved) {
                entries.has_rows = true;
                let name = format!("{ROW_PREFIX}{}", json::to_text(&position));
                changes.written.push(Row { owner, name, value: entries.texts[&position].to_string() });
            }
        }
    }

    pub(super) fn is_entry(row: &Row) -> bool {
        row.name.starts_with(ROW_PREFIX)
    }

    pub(super) fn load(&mut self, row: Row) -> serde_json::Result<()> {
        let position = serde_json::from_str(&row.name[ROW_PREFIX.len()..])?;
        self.insert(row.owner, position, row.value).has_rows = true;
        Ok(())
    }
}
