//! Scores passages by BM25, with the statistics of all the searched bases together, so that their scores compare.

use std::collections::BTreeMap;

use synapse_search::bm25::{MAX_QUERY_WORDS, rarity, saturation};
use synapse_search::terms::{QueryWord, Term};

use super::mentions::DocumentKey;
use super::proximity::Proximity;
use super::{Naming, PassageKey};
use crate::index::Posting;
use crate::index::cache::IndexGuard;

const LENGTH_WEIGHT: f32 = 0.75;
const TYPICAL_WORDS: usize = 20;

pub(crate) struct Word {
    pub(crate) word: QueryWord,
    /// These passages count as holding it, because they have the code that it is part of in another spelling.
    pub(crate) other_holders: Vec<PassageKey>,
}

impl From<QueryWord> for Word {
    fn from(word: QueryWord) -> Self {
        Self { word, other_holders: Vec::new() }
    }
}

impl Word {
    fn holders_in(&self, base: usize, index: &IndexGuard) -> Vec<Posting> {
        let mut holders = index.holders(&self.word.terms);
        if !self.other_holders.is_empty() {
            holders
                .extend(self.other_holders.iter().filter(|key| key.base == base).map(|key| Posting::new(key.slot, 1)));
            Posting::keep_best_of_each_slot(&mut holders);
        }
        holders
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct WordScore {
    pub(super) bm25: f32,
    pub(super) words_found: u8,
}

pub(super) struct WordScores {
    by_base_and_slot: Vec<Vec<WordScore>>,
    /// This many of the words occur in at least one passage.
    findable_words: u8,
    /// This is their share of the query.
    pub(super) findable_share: f32,
    pub(super) proximity: Proximity,
}

pub(super) fn passages_in(indexes: &[IndexGuard]) -> usize {
    indexes.iter().map(|index| index.live_passages).sum()
}

impl WordScores {
    pub(super) fn new(indexes: &[IndexGuard], words: &[Word], naming: &Naming) -> Self {
        let passages = passages_in(indexes);
        let live_terms: usize = indexes.iter().map(|index| index.live_terms).sum();
        let average_length = live_terms.max(1) as f32 / passages.max(1) as f32;
        let mut by_base_and_slot: Vec<_> =
            indexes.iter().map(|index| vec![WordScore::default(); index.slots()]).collect();
        let mut findable_words = 0;
        let mut proximity = Proximity::default();
        for word in words.iter().take(MAX_QUERY_WORDS) {
            let holders_by_base: Vec<_> =
                indexes.iter().enumerate().map(|(base, index)| word.holders_in(base, index)).collect();
            let holder_count: usize = holders_by_base.iter().map(Vec::len).sum();
            let weight = word.word.weight * rarity(holder_count as f32, passages);
            let weights_where_named = naming.weights_of_word(&word.word);
            if weights_where_named.is_empty() {
                proximity.add_word(&word.word.terms, weight);
            }
            findable_words += u8::from(holder_count > 0);
            for (base, holders) in holders_by_base.into_iter().enumerate() {
                let index = &*indexes[base];
                let scores = &mut by_base_and_slot[base];
                for posting in holders {
                    let mut weight = weight;
                    if !weights_where_named.is_empty() {
                        let number = index.place_of(posting.slot()).document.number;
                        weight *= weights_where_named.get(&DocumentKey { base, number }).unwrap_or(&1.0);
                    }
                    let length = index.length(posting.slot()) / average_length;
                    let score = &mut scores[posting.slot() as usize];
                    score.bm25 += weight * saturation(posting.times() as f32, length, LENGTH_WEIGHT);
                    score.words_found += 1;
                }
            }
        }
        let findable_share = f32::from(findable_words) / words.len().clamp(1, MAX_QUERY_WORDS) as f32;
        Self { by_base_and_slot, findable_words, findable_share, proximity }
    }

    pub(super) fn of(&self, key: PassageKey) -> WordScore {
        self.by_base_and_slot[key.base][key.slot as usize]
    }

    pub(super) fn is_exact(&self, score: WordScore) -> bool {
        score.words_found > 0 && score.words_found == self.findable_words
    }
}

/// Returns the terms that are frequent in the examples and rare elsewhere.
pub(super) fn typical_words(indexes: &[IndexGuard], examples: &[Box<[Term]>], weights: &[f32]) -> Vec<Word> {
    let mut shares = BTreeMap::<Term, f32>::new();
    for (terms, weight) in examples.iter().zip(weights) {
        for term in terms {
            *shares.entry(*term).or_default() += weight / terms.len() as f32;
        }
    }
    let mut words = Vec::with_capacity(shares.len());
    for (term, share) in shares {
        let holder_count: usize = indexes.iter().map(|index| index.holder_count(term)).sum();
        words.push(QueryWord { terms: vec![term], weight: share * rarity(holder_count as f32, passages_in(indexes)) });
    }
    words.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    words.into_iter().take(TYPICAL_WORDS).map(Word::from).collect()
}
