//! The memories that a query may return, each compared with it.

use std::sync::Arc;

use synapse_search::Embedding;
use synapse_search::bm25::{self, WordMatch};

use super::entry::Entry;
use super::index::Index;
use super::meaning::{Comparison, Meaning};
use super::query::Query;
use crate::Level;

/// The memories of a conversation are next to each other, in order, so that a memory's neighbours are a slice.
pub(super) struct Candidate<'i> {
    pub(super) entry: &'i Arc<Entry>,
    pub(super) level: Level,
    /// So many memories of its conversation come before it, and so many after.
    pub(super) earlier: usize,
    pub(super) later: usize,
    /// So many of its terms were said there for the first time.
    pub(super) new_terms: u16,
    pub(super) words: WordMatch,
    /// This is `None` while it has no vector of the query's model.
    pub(super) meaning: Option<Meaning<'i>>,
    pub(super) trusts_meaning: bool,
}

pub(super) fn candidates<'i>(
    indexes: &'i [Arc<Index>],
    query: &Query,
    comparison: Option<&Comparison<'_>>,
) -> Vec<Candidate<'i>> {
    let mut all = Vec::with_capacity(indexes.iter().map(|index| index.entries.len()).sum());
    for index in indexes {
        let new_terms = index.new_terms();
        for conversation in &index.conversations {
            for (earlier, at) in conversation.iter().enumerate() {
                let entry = &index.entries[*at];
                all.push(Candidate {
                    entry,
                    level: index.level,
                    earlier,
                    later: conversation.len() - earlier - 1,
                    new_terms: new_terms[*at],
                    words: WordMatch::default(),
                    meaning: comparison.and_then(|comparison| comparison.with(entry, query)),
                    trusts_meaning: comparison.is_some_and(|it| is_understood(it.embedding, query, entry, index)),
                });
            }
        }
    }
    let matches = bm25::match_words(&query.words.words, all.iter().map(|candidate| &*candidate.entry.terms));
    for (candidate, words) in all.iter_mut().zip(matches) {
        candidate.words = words;
    }
    all
}

/// An English model finds any two texts of another language alike.
fn is_understood(embedding: &Embedding, query: &Query, entry: &Entry, index: &Index) -> bool {
    let is_english = match (query.words.is_english, entry.is_english) {
        (None, None) => index.is_mostly_english,
        (query, entry) => query != Some(false) && entry != Some(false),
    };
    *embedding.model == entry.vector_model && (embedding.is_multilingual || is_english)
}

/// The weight of the query's words that a memory holds, and that weight as a share of them all.
pub(super) struct WordsFound {
    pub(super) weight: f32,
    pub(super) coverage: f32,
}

impl Candidate<'_> {
    /// Returns the positions of its neighbours and itself, given its own.
    pub(super) fn around(&self, at: usize, before: usize, after: usize) -> std::ops::RangeInclusive<usize> {
        at - before.min(self.earlier)..=at + after.min(self.later)
    }

    /// This is `None` where meaning cannot make a match.
    pub(super) fn trusted_closeness(&self) -> Option<f32> {
        self.meaning.as_ref().filter(|_| self.trusts_meaning).map(|meaning| meaning.closeness)
    }

    pub(super) fn words_found(&self, query: &Query) -> WordsFound {
        if self.words.found == 0 {
            return WordsFound { weight: 0.0, coverage: 0.0 };
        }
        let mut weight = 0.0;
        let mut total_weight = 0.0;
        for (at, word) in query.words.words.iter().enumerate() {
            total_weight += word.weight;
            if self.words.holds(at) {
                weight += word.weight;
            }
        }
        WordsFound { weight, coverage: weight / total_weight }
    }
}

/// Returns the position of the memory that `all[at]` follows, if that asks something.
pub(super) fn question_before(all: &[Candidate<'_>], at: usize) -> Option<usize> {
    (all[at].earlier > 0 && all[at - 1].entry.manner.asks).then(|| at - 1)
}
