//! A scope's memories in RAM, so that they can be ranked whole.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, LazyLock};

use synapse_base::Result;
use synapse_search::Vector;
use synapse_search::terms::{self, Term};
use synapse_store::{FromRow, Value};

use crate::rows::record::RECORD_COLUMNS;
use crate::{Level, Record};

static TIME_TERMS: LazyLock<Vec<Term>> = LazyLock::new(|| {
    let words = "yesterday today tonight tomorrow ago last next recently weekend week month year since \
                 monday tuesday wednesday thursday friday saturday sunday";
    terms::analyze(words).terms
});

pub(crate) struct Entry {
    pub(crate) record: Record,
    pub(crate) terms: Box<[Term]>,
    pub(crate) vector: Option<Vector>,
    pub(crate) vector_model: String,
    pub(crate) is_english: Option<bool>,
    pub(crate) asks: bool,
    pub(crate) only_asks: bool,
    pub(crate) tells_when: bool,
    pub(crate) is_about_the_speaker: bool,
}

impl FromRow for Entry {
    fn from_row(mut row: Vec<Value>) -> Result<Self> {
        let (is_english, terms, vector_model, vector) =
            <(Option<bool>, Vec<u8>, String, Option<Vec<u8>>)>::from_row(row.split_off(RECORD_COLUMNS))?;
        let record = Record::from_row(row)?;
        let terms = terms::from_bytes(&terms);
        Ok(Self {
            asks: record.content.contains('?') || record.content.contains('？'),
            only_asks: record.content.ends_with(['?', '？']),
            tells_when: terms.iter().any(|term| TIME_TERMS.contains(term)),
            is_about_the_speaker: record.source_id.is_some()
                || record.content.split([' ', '\'', '’']).any(is_first_person),
            vector: vector.map(|bytes| Vector::from_bytes(&bytes)),
            record,
            terms,
            vector_model,
            is_english,
        })
    }
}

fn is_first_person(word: &str) -> bool {
    word.len() <= 3 && ["i", "my", "me", "we", "our"].iter().any(|pronoun| word.eq_ignore_ascii_case(pronoun))
}

impl Entry {
    fn bytes(&self) -> usize {
        let metadata =
            self.record.metadata.as_ref().map_or(0, |metadata| 4 * synapse_base::json::byte_size(&metadata.0));
        2 * size_of::<Self>()
            + self.record.content.len()
            + 4 * self.terms.len()
            + self.vector.as_ref().map_or(0, Vector::dimensions)
            + metadata
    }
}

/// An entry's place among the others.
#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub(crate) before: Option<usize>,
    pub(crate) after: Option<usize>,
    /// This is the first entry of its conversation.
    pub(crate) thread: usize,
}

pub(crate) struct Index {
    pub(crate) level: Level,
    /// These are sorted by id, which puts the oldest first.
    pub(crate) entries: Vec<Arc<Entry>>,
    pub(crate) places: Vec<Place>,
    pub(crate) speakers: HashSet<String>,
    /// This decides for texts that are too short to tell.
    pub(crate) is_mostly_english: bool,
    /// This is an estimate of its size in memory.
    pub(crate) bytes: usize,
}

impl Index {
    /// A `changed` entry replaces the `known` one of the same id.
    pub(crate) fn new(level: Level, known: &[Arc<Entry>], changed: Vec<Entry>) -> Self {
        let entries = merged(known, changed);
        let mut speakers = HashSet::new();
        for speaker in entries.iter().map(|entry| &entry.record.speaker) {
            if !speaker.is_empty() && !speakers.contains(speaker) {
                speakers.insert(speaker.clone());
            }
        }
        let english = entries.iter().filter(|entry| entry.is_english == Some(true)).count();
        let foreign = entries.iter().filter(|entry| entry.is_english == Some(false)).count();
        Self {
            level,
            places: places_of(&entries),
            speakers,
            is_mostly_english: english >= 10 * foreign,
            bytes: size_of::<Self>() + entries.iter().map(|entry| entry.bytes()).sum::<usize>(),
            entries,
        }
    }
}

fn merged(known: &[Arc<Entry>], mut changed: Vec<Entry>) -> Vec<Arc<Entry>> {
    let mut entries = known.to_vec();
    changed.sort_unstable_by(|a, b| a.record.id.cmp(&b.record.id));
    for entry in changed {
        if entries.last().is_none_or(|last| last.record.id < entry.record.id) {
            entries.push(entry.into());
            continue;
        }
        match entries.binary_search_by(|other| other.record.id.cmp(&entry.record.id)) {
            Ok(at) => entries[at] = entry.into(),
            Err(at) => entries.insert(at, entry.into()),
        }
    }
    entries
}

fn places_of(entries: &[Arc<Entry>]) -> Vec<Place> {
    let mut places: Vec<Place> = Vec::with_capacity(entries.len());
    let mut last_of_thread = HashMap::new();
    for (at, entry) in entries.iter().enumerate() {
        let mut place = Place { before: None, after: None, thread: at };
        if !entry.record.thread.is_empty()
            && let Some(before) = last_of_thread.insert(&entry.record.thread, at)
        {
            places[before].after = Some(at);
            place.before = Some(before);
            place.thread = places[before].thread;
        }
        places.push(place);
    }
    places
}
