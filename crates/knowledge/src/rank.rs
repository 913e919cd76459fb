//! Ranking, in Rust so that both databases agree.
//!
//! Words and meaning each nominate passages. Their scores, as shares of the best, are blended. The best few then stand
//! in for the query a second time, which finds the passages that say the same in other words.

use std::collections::{BTreeMap, BTreeSet};

use synapse_search::fusion::{MAX_QUERY_WORDS, rarity, saturation};
use synapse_search::terms::{QueryWord, Term};
use synapse_search::{Embedding, Vector};

use crate::Filter;
use crate::index::Slot;
use crate::index::cache::IndexGuard;

/// Words and meaning each nominate this many passages.
pub(crate) const NOMINEES: usize = 200;
/// This many of the best passages stand in for the query in the second round.
pub(crate) const EXAMPLES: usize = 5;
const EXAMPLE_TERMS: usize = 20;
/// An example counts a third as much for each step of this size that it is behind the best.
const EXAMPLE_SPREAD: f32 = 0.2;
const LENGTH_WEIGHT: f32 = 0.75;
/// With no word in common, a passage less close than this is about something else.
const MIN_CLOSENESS: f32 = 0.2;
/// Closeness is measured against at least this, so that the best of several poor matches does not count as perfect.
const FAIR_CLOSENESS: f32 = 0.4;
/// The one passage that holds every word gets this, because an embedding knows little of an invoice number.
const EXACT_BONUS: f32 = 0.5;

/// Names a passage among all the bases of one search.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PassageKey {
    /// This is a place in [`Ranker::indexes`].
    pub(crate) base: usize,
    pub(crate) slot: Slot,
}

pub(crate) struct Ranker {
    pub(crate) indexes: Vec<IndexGuard>,
    pub(crate) embedding: Option<Embedding>,
    /// This runs from 0 for words alone to 1 for meaning alone.
    meaning_weight: f32,
    /// This many passages hold every word of the query.
    exact_matches: usize,
    pub(crate) candidates: Vec<Candidate>,
}

pub(crate) struct Candidate {
    pub(crate) key: PassageKey,
    pub(crate) vector: Option<Vector>,
    /// This is how it matches the query itself, in the first round.
    pub(crate) evidence: Evidence,
    holds_every_word: bool,
    pub(crate) score: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct Evidence {
    pub(crate) bm25: f32,
    pub(crate) closeness: Option<f32>,
}

#[derive(Clone, Copy, Default)]
struct WordScore {
    bm25: f32,
    words_found: u8,
}

struct WordScores {
    by_base_and_slot: Vec<Vec<WordScore>>,
    /// This many of the words occur in at least one passage.
    findable_words: u8,
}

impl WordScores {
    fn of(&self, key: PassageKey) -> WordScore {
        self.by_base_and_slot[key.base][key.slot as usize]
    }

    fn is_exact(&self, score: WordScore) -> bool {
        score.words_found > 0 && score.words_found == self.findable_words
    }
}

struct Nominee {
    score: f32,
    key: PassageKey,
}

fn best(mut nominees: Vec<Nominee>) -> impl Iterator<Item = PassageKey> {
    if nominees.len() > NOMINEES {
        nominees.select_nth_unstable_by(NOMINEES, |a, b| b.score.total_cmp(&a.score).then(a.key.cmp(&b.key)));
        nominees.truncate(NOMINEES);
    }
    nominees.into_iter().map(|nominee| nominee.key)
}

fn closeness(query: Option<&Embedding>, candidate: &Candidate) -> Option<f32> {
    Some(query?.closeness(candidate.vector.as_ref()?).max(0.0))
}

impl Ranker {
    pub(crate) fn new(indexes: Vec<IndexGuard>, embedding: Option<Embedding>, meaning_weight: f32) -> Self {
        Self { indexes, embedding, meaning_weight, exact_matches: 0, candidates: Vec::new() }
    }

    fn passages(&self) -> usize {
        self.indexes.iter().map(|index| index.live_passages).sum()
    }

    fn uses_words(&self) -> bool {
        self.meaning_weight < 1.0
    }

    /// Uses the statistics of all the searched bases together, so that their scores can be compared.
    fn score_words(&self, words: &[QueryWord]) -> WordScores {
        let live_terms: usize = self.indexes.iter().map(|index| index.live_terms).sum();
        let average_length = live_terms.max(1) as f32 / self.passages().max(1) as f32;
        let mut by_base_and_slot: Vec<_> =
            self.indexes.iter().map(|index| vec![WordScore::default(); index.slots()]).collect();
        let mut findable_words = 0;
        for word in words.iter().take(MAX_QUERY_WORDS) {
            let holders_by_base: Vec<_> = self.indexes.iter().map(|index| index.holders(&word.terms)).collect();
            let holder_count: usize = holders_by_base.iter().map(Vec::len).sum();
            let weight = word.weight * rarity(holder_count as f32, self.passages());
            findable_words += u8::from(holder_count > 0);
            for (base, holders) in holders_by_base.into_iter().enumerate() {
                let index = &*self.indexes[base];
                let scores = &mut by_base_and_slot[base];
                for posting in holders {
                    let length = index.length(posting.slot()) / average_length;
                    let score = &mut scores[posting.slot() as usize];
                    score.bm25 += weight * saturation(posting.times() as f32, length, LENGTH_WEIGHT);
                    score.words_found += 1;
                }
            }
        }
        WordScores { by_base_and_slot, findable_words }
    }

    /// Chooses the candidates. The filter comes first, so that what it lets through is never crowded out.
    pub(crate) fn nominate(&mut self, words: &[QueryWord], filter: Option<&Filter>, from_database: Vec<PassageKey>) {
        let scores = self.score_words(if self.uses_words() { words } else { &[] });
        let mut by_words = Vec::new();
        let mut by_meaning = Vec::new();
        for (base, index) in self.indexes.iter().enumerate() {
            for slot in index.documents_matching(filter).into_iter().flat_map(|document| document.slots.clone()) {
                let key = PassageKey { base, slot };
                let score = scores.of(key);
                if score.words_found > 0 {
                    by_words.push(Nominee { score: score.bm25, key });
                }
                self.exact_matches += usize::from(scores.is_exact(score));
                if let Some(embedding) = &self.embedding
                    && let Some(vector) = index.vector(slot)
                {
                    by_meaning.push(Nominee { score: embedding.vector.cosine(vector), key });
                }
            }
        }
        let nominees: BTreeSet<_> = best(by_words).chain(best(by_meaning)).chain(from_database).collect();
        let candidate = |key: PassageKey| Candidate {
            key,
            vector: self.indexes[key.base].vector(key.slot).cloned(),
            evidence: Evidence { bm25: scores.of(key).bm25, closeness: None },
            holds_every_word: scores.is_exact(scores.of(key)),
            score: 0.0,
        };
        self.candidates = nominees.into_iter().map(candidate).collect();
    }

    /// The first round scores the candidates against the query, and drops the unrelated ones.
    pub(crate) fn score(&mut self) {
        for candidate in &mut self.candidates {
            candidate.evidence.closeness = closeness(self.embedding.as_ref(), candidate);
        }
        let trusts_meaning = self.meaning_weight > 0.5;
        self.candidates.retain(|Candidate { evidence, .. }| {
            evidence.bm25 > 0.0 || (trusts_meaning && evidence.closeness > Some(MIN_CLOSENESS))
        });
        let evidence: Vec<_> = self.candidates.iter().map(|candidate| candidate.evidence).collect();
        let scores = self.blend(&evidence);
        for (candidate, score) in self.candidates.iter_mut().zip(scores) {
            candidate.score = score;
        }
        self.sort();
    }

    /// Makes one score of each candidate's evidence. A passage that has no vector yet is scored by its words.
    fn blend(&self, evidence: &[Evidence]) -> Vec<f32> {
        let best_bm25 = evidence.iter().map(|each| each.bm25).fold(f32::MIN_POSITIVE, f32::max);
        let best_closeness = evidence.iter().filter_map(|each| each.closeness).fold(FAIR_CLOSENESS, f32::max);
        let exact_bonus = EXACT_BONUS / (self.exact_matches.max(1) as f32).sqrt();
        let mut scores = Vec::with_capacity(evidence.len());
        for (evidence, candidate) in evidence.iter().zip(&self.candidates) {
            let words = evidence.bm25 / best_bm25;
            let meaning = evidence.closeness.map_or(words, |closeness| closeness / best_closeness);
            let bonus = if candidate.holds_every_word { exact_bonus } else { 0.0 };
            scores.push(words + self.meaning_weight * (meaning - words) + bonus);
        }
        scores
    }

    /// The second round scores the candidates against the best of them. `examples` are the terms of those.
    pub(crate) fn score_again(&mut self, examples: &[Box<[Term]>]) {
        let Some(top_score) = self.candidates.first().map(|first| first.score) else { return };
        let weight_of = |example: &Candidate| ((example.score - top_score) / EXAMPLE_SPREAD).exp();
        let weights: Vec<_> = self.candidates.iter().take(examples.len()).map(weight_of).collect();

        let word_scores = self.score_words(&self.typical_words(examples, &weights));
        let weighted_examples = self.candidates.iter().zip(&weights);
        let vectors = weighted_examples.filter_map(|(example, weight)| Some((example.vector.as_ref()?, *weight)));
        let centre = self.embedding.as_ref().map(|query| query.with_vector(Vector::between(vectors)));
        let evidence_of = |candidate: &Candidate| Evidence {
            bm25: word_scores.of(candidate.key).bm25,
            closeness: closeness(centre.as_ref(), candidate),
        };
        let evidence: Vec<_> = self.candidates.iter().map(evidence_of).collect();
        let second_scores = self.blend(&evidence);
        for (candidate, second_score) in self.candidates.iter_mut().zip(second_scores) {
            candidate.score = (candidate.score + second_score) / 2.0 / (1.0 + EXACT_BONUS);
        }
        self.sort();
    }

    /// Returns the terms that are frequent in the examples and rare elsewhere.
    fn typical_words(&self, examples: &[Box<[Term]>], weights: &[f32]) -> Vec<QueryWord> {
        if !self.uses_words() {
            return Vec::new();
        }
        let mut shares = BTreeMap::<Term, f32>::new();
        for (terms, weight) in examples.iter().zip(weights) {
            for term in terms {
                *shares.entry(*term).or_default() += weight / terms.len() as f32;
            }
        }
        let mut words = Vec::with_capacity(shares.len());
        for (term, share) in shares {
            let holder_count: usize = self.indexes.iter().map(|index| index.holder_count(term)).sum();
            words.push(QueryWord { terms: vec![term], weight: share * rarity(holder_count as f32, self.passages()) });
        }
        words.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        words.truncate(EXAMPLE_TERMS);
        words
    }

    fn sort(&mut self) {
        self.candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    }
}
