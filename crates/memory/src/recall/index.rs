//! A scope's memories in RAM, so that they can be ranked whole.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use synapse_search::terms::Term;

use super::entry::Entry;
use crate::{Level, ProfileItem, profile};

pub(crate) struct Index {
    pub(crate) level: Level,
    /// These are sorted by id, which puts the oldest first.
    pub(crate) entries: Vec<Arc<Entry>>,
    /// Each has the positions of one conversation's entries, in order. A fact stands by itself.
    pub(crate) conversations: Vec<Vec<usize>>,
    pub(crate) speakers: HashSet<String>,
    /// This decides for texts that are too short to tell.
    pub(crate) is_mostly_english: bool,
    /// This is an estimate of its size in memory.
    pub(crate) bytes: usize,
    profile: OnceLock<Vec<ProfileItem>>,
    new_terms: OnceLock<Vec<u16>>,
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
            conversations: conversations_of(&entries),
            new_terms: OnceLock::new(),
            profile: OnceLock::new(),
            speakers,
            is_mostly_english: english >= 10 * foreign,
            bytes: size_of::<Self>() + entries.iter().map(|entry| entry.bytes()).sum::<usize>(),
            entries,
        }
    }

    /// `user_id` is that of its scope.
    pub(crate) fn profile(&self, user_id: &str) -> &[ProfileItem] {
        self.profile.get_or_init(|| profile::of_user(user_id, &self.entries))
    }

    /// Returns for each entry how many of its terms no earlier entry has.
    pub(crate) fn new_terms(&self) -> &[u16] {
        self.new_terms.get_or_init(|| new_terms_of(&self.entries))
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

fn conversations_of(entries: &[Arc<Entry>]) -> Vec<Vec<usize>> {
    let mut conversations: Vec<Vec<usize>> = Vec::new();
    let mut numbers = HashMap::new();
    for (at, entry) in entries.iter().enumerate() {
        let digest = &entry.record.conversation;
        let number =
            if digest.is_empty() { conversations.len() } else { *numbers.entry(digest).or_insert(conversations.len()) };
        match conversations.get_mut(number) {
            Some(conversation) => conversation.push(at),
            None => conversations.push(vec![at]),
        }
    }
    conversations
}

/// Terms are hashes, so a table by their low bits stands in for a set. A clash only makes one new term look old.
fn new_terms_of(entries: &[Arc<Entry>]) -> Vec<u16> {
    const BUCKETS: usize = 1 << 20;
    let mut is_known = vec![false; BUCKETS];
    let mut is_new = |term: Term| !std::mem::replace(&mut is_known[term as usize % BUCKETS], true);
    entries.iter().map(|entry| entry.terms.iter().filter(|term| is_new(**term)).count() as u16).collect()
}
