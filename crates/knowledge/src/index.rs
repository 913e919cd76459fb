//! One base in memory: where each term occurs, and each passage's vector. The text stays in the store.
//!
//! It only grows. A removed document's passages are marked dead, and the cache starts afresh when too many are.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use synapse_search::Vector;
use synapse_search::terms::Term;

use crate::Filter;
use crate::documents::Document;
use crate::fields::Fields;

/// A passage's number within the index.
pub(crate) type Slot = u32;

pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) revision: Arc<str>,
    pub(crate) slots: Range<Slot>,
    fields: Fields,
    is_live: bool,
}

#[derive(Default)]
pub(crate) struct Index {
    pub(crate) generation: i64,
    pub(crate) removals: i64,
    /// The model whose vectors it holds. `None` with no model, or if the database searches them.
    pub(crate) model: Option<Arc<str>>,
    /// In the order of their slots.
    entries: Vec<Entry>,
    by_id: HashMap<String, usize>,
    by_revision: HashMap<Arc<str>, usize>,
    /// How many terms each passage has, and whether it is live.
    lengths: Vec<u16>,
    is_live: Vec<bool>,
    vectors: Vec<Option<Vector>>,
    /// A slot in the high 24 bits, and how often the term is there in the low 8.
    postings: HashMap<Term, Vec<u32>>,
    pub(crate) live_passages: usize,
    pub(crate) live_terms: usize,
    pub(crate) bytes: usize,
}

impl Index {
    pub(crate) fn slots(&self) -> usize {
        self.lengths.len()
    }

    /// Makes room for its passages, in place of the last revision's. False if they are here already.
    pub(crate) fn add_document(&mut self, document: &Document) -> bool {
        if self.by_revision.contains_key(&*document.revision) {
            return false;
        }
        self.remove(&document.id);
        let (revision, end) = (Arc::<str>::from(&*document.revision), self.slots() + document.passages as usize);
        self.by_id.insert(document.id.clone(), self.entries.len());
        self.by_revision.insert(revision.clone(), self.entries.len());
        let (slots, fields) = (self.slots() as Slot..end as Slot, Fields::of(&document.fields.0));
        self.entries.push(Entry { id: document.id.clone(), revision, slots, fields, is_live: true });
        self.lengths.resize(end, 0);
        self.is_live.resize(end, true);
        self.vectors.resize(end, None);
        self.live_passages += document.passages as usize;
        self.bytes += 500 + 2 * synapse_base::json::byte_size(&document.fields.0) + 32 * document.passages as usize;
        true
    }

    pub(crate) fn slot(&self, revision: &str, position: u32) -> Option<Slot> {
        let slots = &self.entries[*self.by_revision.get(revision)?].slots;
        Some(slots.start + position).filter(|slot| slots.contains(slot))
    }

    pub(crate) fn set_terms(&mut self, slot: Slot, terms: &mut [Term]) {
        if self.lengths[slot as usize] > 0 {
            return;
        }
        terms.sort_unstable();
        for same in terms.chunk_by(|a, b| a == b) {
            let postings = self.postings.entry(same[0]).or_default();
            self.bytes += if postings.is_empty() { 64 } else { 6 };
            postings.push(slot << 8 | same.len().min(255) as u32);
        }
        self.lengths[slot as usize] = terms.len().min(u16::MAX.into()) as u16;
        self.live_terms += usize::from(self.lengths[slot as usize]);
    }

    pub(crate) fn set_vector(&mut self, slot: Slot, bytes: &[u8]) {
        self.bytes += bytes.len();
        self.vectors[slot as usize] = Some(Vector::from_bytes(bytes));
    }

    fn remove(&mut self, id: &str) {
        let Some(at) = self.by_id.remove(id) else { return };
        let entry = &mut self.entries[at];
        entry.is_live = false;
        self.by_revision.remove(&entry.revision);
        for slot in entry.slots.clone().map(|slot| slot as usize) {
            (self.is_live[slot], self.vectors[slot]) = (false, None);
            self.live_passages -= 1;
            self.live_terms -= usize::from(self.lengths[slot]);
        }
    }

    pub(crate) fn retain(&mut self, stays: impl Fn(&str) -> bool) {
        let gone: Vec<_> = self.by_id.keys().filter(|id| !stays(id)).cloned().collect();
        gone.iter().for_each(|id| self.remove(id));
    }

    /// The document that a passage is in, and its position there.
    pub(crate) fn place_of(&self, slot: Slot) -> (&Entry, u32) {
        let entry = &self.entries[self.entries.partition_point(|entry| entry.slots.end <= slot)];
        (entry, slot - entry.slots.start)
    }

    pub(crate) fn passing(&self, filter: Option<&Filter>) -> Vec<&Entry> {
        self.entries
            .iter()
            .filter(|entry| entry.is_live && filter.is_none_or(|filter| filter.passes(&entry.fields)))
            .collect()
    }

    /// The live passages that hold any of `terms`, and how often.
    pub(crate) fn holders(&self, terms: &[Term]) -> Vec<(Slot, u32)> {
        let mut lists: Vec<_> = terms.iter().filter_map(|term| self.postings.get(term)).collect();
        lists.sort_by_key(|list| list.as_ptr());
        lists.dedup_by_key(|list| list.as_ptr());
        let postings = lists.iter().copied().flatten().map(|posting| (posting >> 8, posting & 0xff));
        let mut holders: Vec<_> = postings.filter(|(slot, _)| self.is_live[*slot as usize]).collect();
        if lists.len() > 1 {
            holders.sort();
            holders.reverse();
            holders.dedup_by_key(|(slot, _)| *slot);
        }
        holders
    }

    pub(crate) fn holder_count(&self, term: Term) -> usize {
        self.postings
            .get(&term)
            .map_or(0, |postings| postings.iter().filter(|posting| self.is_live[(*posting >> 8) as usize]).count())
    }

    pub(crate) fn length(&self, slot: Slot) -> f32 {
        self.lengths[slot as usize].into()
    }

    pub(crate) fn vector(&self, slot: Slot) -> Option<&Vector> {
        self.vectors[slot as usize].as_ref()
    }
}
