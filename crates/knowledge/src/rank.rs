//! Ranking, in Rust so that both databases agree.
//!
//! Words and meaning each nominate passages. Their scores, as shares of the best, are blended. The best few then stand
//! in for the query a second time, which finds the passages that say the same in other words.

use std::collections::{BTreeMap, BTreeSet};

use synapse_search::fusion::{MAX_QUERY_WORDS, rarity, saturation};
use synapse_search::terms::{QueryWord, Term};
use synapse_search::{Embedding, Vector};
use tokio::sync::OwnedRwLockReadGuard;

use crate::Filter;
use crate::index::{Index, Slot};

pub(crate) const NOMINEES: usize = 200;
pub(crate) const EXAMPLES: usize = 5;
const EXAMPLE_TERMS: usize = 20;
/// An example counts a third as much for each step of this size that it is behind the best.
const EXAMPLE_SPREAD: f32 = 0.2;
const LENGTH_COUNTS: f32 = 0.75;
/// With no word in common, a passage less close than this is about something else.
const LEAST_CLOSENESS: f32 = 0.2;
/// So that the best of several poor matches by meaning does not count as a perfect one.
const FAIR_CLOSENESS: f32 = 0.4;
/// For the one passage that holds every word. An embedding knows little of an invoice number.
const EXACT_BONUS: f32 = 0.5;

pub(crate) struct Ranker {
    pub(crate) indexes: Vec<OwnedRwLockReadGuard<Index>>,
    pub(crate) embedding: Option<Embedding>,
    /// From 0 for words alone to 1 for meaning alone.
    pub(crate) meaning_counts: f32,
    /// How many passages hold every word of the query.
    exact_matches: usize,
    pub(crate) candidates: Vec<Candidate>,
}

#[derive(Default)]
pub(crate) struct Candidate {
    /// Which of the indexes.
    pub(crate) base: usize,
    pub(crate) slot: Slot,
    pub(crate) vector: Option<Vector>,
    pub(crate) words: f32,
    pub(crate) meaning: Option<f32>,
    holds_every_word: bool,
    pub(crate) score: f32,
}

/// For each base and slot: BM25, and how many of the words that it holds.
struct WordScores {
    of: Vec<Vec<(f32, u8)>>,
    /// How many of the words any passage holds.
    findable: u8,
}

fn best(mut scored: Vec<(f32, usize, Slot)>) -> impl Iterator<Item = (usize, Slot)> {
    if scored.len() > NOMINEES {
        scored.select_nth_unstable_by(NOMINEES, |a, b| b.0.total_cmp(&a.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        scored.truncate(NOMINEES);
    }
    scored.into_iter().map(|(_, base, slot)| (base, slot))
}

impl Ranker {
    pub(crate) fn new(
        indexes: Vec<OwnedRwLockReadGuard<Index>>,
        embedding: Option<Embedding>,
        meaning_counts: f32,
    ) -> Self {
        Self { indexes, embedding, meaning_counts, exact_matches: 0, candidates: Vec::new() }
    }

    fn passages(&self) -> usize {
        self.indexes.iter().map(|index| index.live_passages).sum()
    }

    /// With the statistics of all the searched bases together, so that their scores compare.
    fn score_words(&self, words: &[QueryWord]) -> WordScores {
        let usual_length = self.indexes.iter().map(|index| index.live_terms).sum::<usize>().max(1) as f32
            / self.passages().max(1) as f32;
        let mut scores =
            WordScores { of: self.indexes.iter().map(|index| vec![(0.0, 0); index.slots()]).collect(), findable: 0 };
        for word in words.iter().take(MAX_QUERY_WORDS) {
            let holders: Vec<_> = self.indexes.iter().map(|index| index.holders(&word.terms)).collect();
            let count: usize = holders.iter().map(Vec::len).sum();
            let weight = word.weight * rarity(count as f32, self.passages());
            scores.findable += u8::from(count > 0);
            for ((index, scores), holders) in self.indexes.iter().zip(&mut scores.of).zip(holders) {
                for (slot, times) in holders {
                    let (score, held) = &mut scores[slot as usize];
                    *score += weight * saturation(times as f32, index.length(slot) / usual_length, LENGTH_COUNTS);
                    *held += 1;
                }
            }
        }
        scores
    }

    /// The filter comes first, so that what it lets through is never crowded out. `more` are the database's nominees.
    pub(crate) fn nominate(&mut self, words: &[QueryWord], filter: Option<&Filter>, more: Vec<(usize, Slot)>) {
        let scores = self.score_words(if self.meaning_counts < 1.0 { words } else { &[] });
        let (mut by_words, mut by_meaning) = (Vec::new(), Vec::new());
        for (base, index) in self.indexes.iter().enumerate() {
            for slot in index.passing(filter).into_iter().flat_map(|entry| entry.slots.clone()) {
                let (score, held) = scores.of[base][slot as usize];
                by_words.extend((held > 0).then_some((score, base, slot)));
                self.exact_matches += usize::from(held > 0 && held == scores.findable);
                let pair = self.embedding.as_ref().zip(index.vector(slot));
                by_meaning.extend(pair.map(|(embedding, vector)| (embedding.vector.cosine(vector), base, slot)));
            }
        }
        let nominees: BTreeSet<_> = best(by_words).chain(best(by_meaning)).chain(more).collect();
        let candidate = |(base, slot): (usize, Slot)| {
            let ((words, held), vector) = (scores.of[base][slot as usize], self.indexes[base].vector(slot).cloned());
            Candidate {
                base,
                slot,
                vector,
                words,
                holds_every_word: held > 0 && held == scores.findable,
                ..Candidate::default()
            }
        };
        self.candidates = nominees.into_iter().map(candidate).collect();
    }

    pub(crate) fn score(&mut self) {
        for candidate in &mut self.candidates {
            candidate.meaning = self
                .embedding
                .as_ref()
                .zip(candidate.vector.as_ref())
                .map(|(query, vector)| query.closeness(vector).max(0.0));
        }
        let trusts_meaning = self.meaning_counts > 0.5;
        self.candidates
            .retain(|candidate| candidate.words > 0.0 || (trusts_meaning && candidate.meaning > Some(LEAST_CLOSENESS)));
        let parts: Vec<_> = self.candidates.iter().map(|candidate| (candidate.words, candidate.meaning)).collect();
        let blended = self.blend(&parts);
        self.candidates.iter_mut().zip(blended).for_each(|(candidate, score)| candidate.score = score);
        self.sort();
    }

    /// A passage that has no vector yet goes by its words.
    fn blend(&self, parts: &[(f32, Option<f32>)]) -> Vec<f32> {
        let best_words = parts.iter().map(|(words, _)| *words).fold(f32::MIN_POSITIVE, f32::max);
        let best_meaning = parts.iter().filter_map(|(_, meaning)| *meaning).fold(FAIR_CLOSENESS, f32::max);
        let bonus = EXACT_BONUS / (self.exact_matches.max(1) as f32).sqrt();
        let blend = |((words, meaning), candidate): (&(f32, Option<f32>), &Candidate)| {
            let words = words / best_words;
            let blended =
                words + self.meaning_counts * (meaning.map_or(words, |meaning| meaning / best_meaning) - words);
            blended + if candidate.holds_every_word { bonus } else { 0.0 }
        };
        parts.iter().zip(&self.candidates).map(blend).collect()
    }

    /// `examples` are the terms of the first candidates.
    pub(crate) fn score_again(&mut self, examples: &[Box<[Term]>]) {
        let Some(top) = self.candidates.first().map(|first| first.score) else { return };
        let pulls: Vec<_> = self
            .candidates
            .iter()
            .take(examples.len())
            .map(|example| ((example.score - top) / EXAMPLE_SPREAD).exp())
            .collect();
        let scores = self.score_words(&self.telling_words(examples, &pulls));
        let vectors =
            self.candidates.iter().zip(&pulls).filter_map(|(example, pull)| Some((example.vector.as_ref()?, *pull)));
        let centre = self.embedding.as_ref().map(|query| query.with_vector(Vector::between(vectors)));
        let part = |candidate: &Candidate| {
            let meaning = centre
                .as_ref()
                .zip(candidate.vector.as_ref())
                .map(|(centre, vector)| centre.closeness(vector).max(0.0));
            (scores.of[candidate.base][candidate.slot as usize].0, meaning)
        };
        let second = self.blend(&self.candidates.iter().map(part).collect::<Vec<_>>());
        for (candidate, second) in self.candidates.iter_mut().zip(second) {
            candidate.score = (candidate.score + second) / 2.0 / (1.0 + EXACT_BONUS);
        }
        self.sort();
    }

    fn telling_words(&self, examples: &[Box<[Term]>], pulls: &[f32]) -> Vec<QueryWord> {
        let mut shares = BTreeMap::<Term, f32>::new();
        for (terms, pull) in examples.iter().zip(pulls).filter(|_| self.meaning_counts < 1.0) {
            terms.iter().for_each(|term| *shares.entry(*term).or_default() += pull / terms.len() as f32);
        }
        let word = |(term, share): (Term, f32)| {
            let count: usize = self.indexes.iter().map(|index| index.holder_count(term)).sum();
            QueryWord { terms: vec![term], weight: share * rarity(count as f32, self.passages()) }
        };
        let mut words: Vec<_> = shares.into_iter().map(word).collect();
        words.sort_by(|a, b| b.weight.total_cmp(&a.weight));
        words.truncate(EXAMPLE_TERMS);
        words
    }

    fn sort(&mut self) {
        self.candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    }
}
