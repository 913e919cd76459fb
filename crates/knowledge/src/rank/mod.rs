//! Ranking, in Rust so that both databases agree.
//!
//! Words and meaning each nominate passages. Their scores, as shares of the best, are blended, and the leaders gain if
//! the words stand close together. The best few then stand in for the query a second time, which finds the passages
//! that say the same in other words. Throughout, the passages of a document that the query names count for more.

mod handicaps;
mod mentions;
mod naming;
mod proximity;
mod words;

use std::collections::BTreeSet;

use synapse_search::bm25::rarity;
use synapse_search::terms::Term;
use synapse_search::{Embedding, Vector};

use self::mentions::DocumentKey;
pub(crate) use self::naming::Naming;
use self::proximity::Proximity;
pub(crate) use self::words::Word;
use self::words::{WordScores, passages_in, typical_words};
use crate::Filter;
use crate::index::Slot;
use crate::index::cache::IndexGuard;

/// Words and meaning each nominate this many passages.
pub(crate) const NOMINEES: usize = 200;
/// This many of the first round's best have their terms read.
pub(crate) const LEADERS: usize = 10;
const PROXIMITY_BONUS: f32 = 0.25;
/// This many of the best passages stand in for the query in the second round.
pub(crate) const EXAMPLES: usize = 5;
/// An example counts a third as much for each step of this size that it is behind the best.
const EXAMPLE_SPREAD: f32 = 0.1;
/// With no word in common, a passage less close than this is about something else. One word is never very close to a
/// passage: "accommodation" has 0.18 with a rule on hotels. A missed answer costs more than a stray hit.
const MIN_CLOSENESS: f32 = 0.15;
/// Closeness is measured against at least this, so that the best of several poor matches does not count as perfect.
const FAIR_CLOSENESS: f32 = 0.4;
/// Likewise, beside meaning, words are measured against at least this many rare ones, or this share of a short query.
/// A query in another language than the documents' shares a word with some of them by chance.
const FAIR_WORDS: f32 = 3.0;
const FAIR_SHARE_OF_WORDS: f32 = 0.6;
/// The one passage that holds every word gets this, because an embedding knows little of an invoice number.
const EXACT_BONUS: f32 = 0.5;

/// Names a passage among all the bases of one search.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct PassageKey {
    /// This is a place in [`Ranker::indexes`].
    pub(crate) base: usize,
    pub(crate) slot: Slot,
}

/// What a search goes by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Basis {
    Words,
    /// The query is in a language that the model does not know.
    MostlyWords,
    Both,
    Meaning,
}

impl Basis {
    /// Returns the weight of meaning in each round, from 0 to 1. Whole passages compare better by meaning than by words.
    fn meaning_weights(self) -> [f32; 2] {
        match self {
            Self::Words => [0.0, 0.0],
            Self::MostlyWords => [0.15, 0.15],
            Self::Both => [0.65, 0.9],
            Self::Meaning => [1.0, 1.0],
        }
    }

    pub(crate) fn trusts_meaning(self) -> bool {
        matches!(self, Self::Both | Self::Meaning)
    }
}

pub(crate) struct Ranker {
    pub(crate) indexes: Vec<IndexGuard>,
    pub(crate) embedding: Option<Embedding>,
    pub(crate) basis: Basis,
    pub(crate) naming: Naming,
    /// Each passage that holds every word of the query gets this.
    exact_bonus: f32,
    proximity: Proximity,
    fair_bm25: f32,
    pub(crate) candidates: Vec<Candidate>,
}

pub(crate) struct Candidate {
    pub(crate) key: PassageKey,
    pub(crate) vector: Option<Vector>,
    /// This is how it matches the query itself, in the first round.
    pub(crate) evidence: Evidence,
    holds_every_word: bool,
    /// This is below 1 if the query names other documents than its own.
    pub(crate) weight: f32,
    pub(crate) score: f32,
    /// Words gave it this much of its score in the first round.
    by_words: f32,
}

#[derive(Clone, Copy)]
pub(crate) struct Evidence {
    pub(crate) bm25: f32,
    pub(crate) closeness: Option<f32>,
}

struct Blend {
    score: f32,
    by_words: f32,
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
    pub(crate) fn new(indexes: Vec<IndexGuard>, embedding: Option<Embedding>, basis: Basis) -> Self {
        Self {
            indexes,
            embedding,
            basis,
            naming: Naming::default(),
            exact_bonus: 0.0,
            proximity: Proximity::default(),
            fair_bm25: 0.0,
            candidates: Vec::new(),
        }
    }

    /// Chooses the candidates. The filter comes first, so that what it lets through is never crowded out.
    pub(crate) fn nominate(&mut self, words: &[Word], filter: Option<&Filter>, from_database: Vec<PassageKey>) {
        let scores = WordScores::new(&self.indexes, words, &self.naming);
        if self.basis == Basis::Both {
            let length: f32 = words.iter().map(|word| word.word.weight).sum();
            self.fair_bm25 = FAIR_WORDS.min(FAIR_SHARE_OF_WORDS * length) * rarity(1.0, passages_in(&self.indexes));
        }
        let mut exact_matches = 0;
        let mut by_words = Vec::new();
        let mut by_meaning = Vec::new();
        for (base, index) in self.indexes.iter().enumerate() {
            for document in index.documents_matching(filter) {
                let weight = self.naming.weight_of(DocumentKey { base, number: document.number });
                for slot in document.slots.clone() {
                    let key = PassageKey { base, slot };
                    let score = scores.of(key);
                    if score.words_found > 0 {
                        by_words.push(Nominee { score: weight * score.bm25, key });
                    }
                    exact_matches += usize::from(scores.is_exact(score));
                    if let Some(embedding) = &self.embedding
                        && let Some(vector) = index.vector(slot)
                    {
                        by_meaning.push(Nominee { score: weight * embedding.closeness(vector), key });
                    }
                }
            }
        }
        let nominees: BTreeSet<_> = best(by_words).chain(best(by_meaning)).chain(from_database).collect();
        let candidate = |key: PassageKey| {
            let index = &self.indexes[key.base];
            let document = DocumentKey { base: key.base, number: index.place_of(key.slot).document.number };
            Candidate {
                key,
                vector: index.vector(key.slot).cloned(),
                evidence: Evidence { bm25: scores.of(key).bm25, closeness: None },
                holds_every_word: scores.is_exact(scores.of(key)),
                weight: self.naming.weight_of(document),
                score: 0.0,
                by_words: 0.0,
            }
        };
        self.candidates = nominees.into_iter().map(candidate).collect();
        // Holding every word that any passage holds says little if those are few of the query's, and no code.
        let has_code = words.iter().any(|word| !word.other_holders.is_empty());
        let trust = if has_code { 1.0 } else { scores.findable_share.powi(2) };
        self.exact_bonus = EXACT_BONUS * trust / (exact_matches.max(1) as f32).sqrt();
        // With no meaning to check it, proximity misleads on long queries.
        if self.basis == Basis::Both {
            self.proximity = scores.proximity;
        }
    }

    /// The first round scores the candidates against the query, and drops the unrelated ones.
    pub(crate) fn score(&mut self) {
        for candidate in &mut self.candidates {
            candidate.evidence.closeness = closeness(self.embedding.as_ref(), candidate);
        }
        let trusts_meaning = self.basis.trusts_meaning();
        self.candidates.retain(|Candidate { evidence, .. }| {
            evidence.bm25 > 0.0 || (trusts_meaning && evidence.closeness > Some(MIN_CLOSENESS))
        });
        let evidence: Vec<_> = self.candidates.iter().map(|candidate| candidate.evidence).collect();
        let blends = self.blend(&evidence, self.basis.meaning_weights()[0], self.fair_bm25);
        for (candidate, blend) in self.candidates.iter_mut().zip(blends) {
            candidate.score = blend.score;
            candidate.by_words = blend.by_words;
        }
        self.sort();
    }

    /// Makes one score of each candidate's evidence. A passage that has no vector yet is scored by its words.
    fn blend(&self, evidence: &[Evidence], meaning_weight: f32, fair_bm25: f32) -> Vec<Blend> {
        let weigh = |(evidence, candidate): (&Evidence, &Candidate)| Evidence {
            bm25: evidence.bm25 * candidate.weight,
            closeness: evidence.closeness.map(|closeness| closeness * candidate.weight),
        };
        let evidence: Vec<_> = evidence.iter().zip(&self.candidates).map(weigh).collect();
        let best_bm25 = evidence.iter().map(|each| each.bm25).fold(f32::MIN_POSITIVE, f32::max);
        let best_closeness = evidence.iter().filter_map(|each| each.closeness).fold(FAIR_CLOSENESS, f32::max);
        let mut blends = Vec::with_capacity(evidence.len());
        for (evidence, candidate) in evidence.iter().zip(&self.candidates) {
            let (words, meaning) = match evidence.closeness {
                Some(closeness) => (
                    (1.0 - meaning_weight) * evidence.bm25 / best_bm25.max(fair_bm25),
                    meaning_weight * closeness / best_closeness,
                ),
                None => (evidence.bm25 / best_bm25, 0.0),
            };
            let by_words = words + if candidate.holds_every_word { self.exact_bonus * candidate.weight } else { 0.0 };
            blends.push(Blend { score: by_words + meaning, by_words });
        }
        blends
    }

    /// `leaders` are the terms of the first candidates.
    pub(crate) fn reward_proximity(&mut self, leaders: &[Box<[Term]>]) {
        let weighed = |(terms, leader): (&[Term], &Candidate)| self.proximity.of(terms) * leader.weight;
        let proximities: Vec<_> = leaders.iter().map(|terms| &**terms).zip(&self.candidates).map(weighed).collect();
        let best = proximities.iter().copied().fold(self.fair_bm25.max(f32::MIN_POSITIVE), f32::max);
        for (leader, proximity) in self.candidates.iter_mut().zip(proximities) {
            let bonus = PROXIMITY_BONUS * proximity / best;
            leader.score += bonus;
            leader.by_words += bonus;
        }
        self.sort();
    }

    /// The second round scores the candidates against the best of them. `examples` are the terms of those.
    pub(crate) fn score_again(&mut self, examples: &[Box<[Term]>]) {
        let Some(top_score) = self.candidates.first().map(|first| first.score) else { return };
        let weight_of = |example: &Candidate| ((example.score - top_score) / EXAMPLE_SPREAD).exp();
        let weights: Vec<_> = self.candidates.iter().take(examples.len()).map(weight_of).collect();

        let words =
            if self.basis == Basis::Meaning { Vec::new() } else { typical_words(&self.indexes, examples, &weights) };
        let word_scores = WordScores::new(&self.indexes, &words, &self.naming);
        let weighted_examples = self.candidates.iter().zip(&weights);
        let vectors = weighted_examples.filter_map(|(example, weight)| Some((example.vector.as_ref()?, *weight)));
        let centre = self.embedding.as_ref().map(|query| query.with_vector(Vector::between(vectors)));
        let evidence_of = |candidate: &Candidate| Evidence {
            bm25: word_scores.of(candidate.key).bm25,
            closeness: closeness(centre.as_ref(), candidate),
        };
        let evidence: Vec<_> = self.candidates.iter().map(evidence_of).collect();
        let blends = self.blend(&evidence, self.basis.meaning_weights()[1], 0.0);
        for (candidate, blend) in self.candidates.iter_mut().zip(blends) {
            candidate.score = (candidate.score + blend.score) / (2.0 * (1.0 + EXACT_BONUS) + PROXIMITY_BONUS);
        }
        self.sort();
    }

    pub(crate) fn sort(&mut self) {
        self.candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    }
}
