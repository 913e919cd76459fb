//! How well a memory answers a query. It is a weighted sum, whose weights `docs/performance.md` accounts for.

use synapse_search::bm25;

use super::candidates::{Candidate, question_before};
use super::meaning::Comparison;
use super::query::{Purpose, Query};
use crate::Voice;

/// The weights of a match. Those of meaning, and of a memory's own words, are for one standard deviation.
struct Weights {
    words: f32,
    words_nearby: f32,
    meaning: f32,
    excerpt: f32,
    /// This is for the mean over the [`WIDE_REACH`] on each side.
    surroundings: f32,
}

const WITH_MEANING: Weights =
    Weights { words: 0.05, words_nearby: 0.65, meaning: 0.7, excerpt: 0.3, surroundings: 0.15 };
/// Where meaning is unavailable or cannot be trusted, words take over its part.
const BY_WORDS: Weights = Weights { words: 0.25, words_nearby: 1.4, meaning: 0.15, excerpt: 0.0, surroundings: 0.0 };
const WIDE_REACH: usize = 6;
/// What bears on a request seldom shares its words, so they lose this share of their weight if meaning can stand in.
const WORDS_LOST_IN_ADVICE: f32 = 0.75;

/// These are shares of another memory's match. An answer often holds none of the words of its question.
const QUESTION_BEFORE: f32 = 0.08;
const BEST_OF_CONVERSATION: f32 = 0.15;

const NAMED_SPEAKER: f32 = 2.75;
const NEAR_THE_DATE: f32 = 1.8;
const TELLS_OF_THE_DATE: f32 = 0.55;
const SAID_ON_THE_DATE: f32 = 4.0;
const ANSWERS_WHEN: f32 = 0.8;

const ABOUT_THE_SPEAKER: f32 = 0.5;
const ABOUT_SOMEONE_ELSE: f32 = -4.0;
const ONLY_ASKS: f32 = -0.5;
const ONLY_AN_ERRAND: f32 = -2.5;
const THE_QUESTION_WANTED: f32 = 2.0;
const ASSISTANT: f32 = -1.5;
const SUPERSEDED: f32 = -2.0;
/// This counts for each step from client to user scope.
const NARROWER: f32 = 0.15;
/// People tell their news first. This counts for the logarithm of a memory's position in its conversation.
const LATER_IN_CONVERSATION: f32 = -0.2;

/// These count when a fact is wanted. A message that tells news has words that nobody has used before, but past
/// [`MANY_NEW_TERMS`] their number says no more.
const HAS_A_NAME: f32 = 0.55;
const TELLS_WHEN: f32 = 0.35;
const NOVELTY: f32 = 0.2;
const MANY_NEW_TERMS: f32 = 24.0;

/// These count when advice is wanted. "I'm off to Rome, any tips?" tells only what its errand needed.
const TELLS_A_TASTE: f32 = 2.5;
const TELLS_OF_ONESELF: f32 = 1.0;
const TOLD_FOR_AN_ERRAND: f32 = -2.0;

/// What is known of the candidates once they are compared. Each list has an item for each candidate.
pub(super) struct Scores<'a> {
    all: &'a [Candidate<'a>],
    query: &'a Query,
    /// These three are in standard deviations.
    words: Vec<f32>,
    meaning: Vec<f32>,
    excerpt: Vec<f32>,
    best_of_conversation: Vec<f32>,
    /// This has an item for each word of the query.
    word_weights: Vec<f32>,
    date_rarity: f32,
}

impl<'a> Scores<'a> {
    pub(super) fn new(all: &'a [Candidate<'a>], query: &'a Query, comparison: Option<&Comparison<'_>>) -> Self {
        let mut words: Vec<_> = all.iter().map(|candidate| candidate.words.bm25).collect();
        let mut meaning: Vec<_> = all.iter().map(|it| it.meaning.as_ref().map_or(0.0, |it| it.likeness)).collect();
        let mut excerpt = comparison.map_or_else(|| vec![0.0; all.len()], |comparison| comparison.with_excerpts(all));
        standardize(&mut words, 0.5);
        standardize(&mut meaning, 0.1);
        standardize(&mut excerpt, 0.1);

        let holders = |word: usize| all.iter().filter(|candidate| candidate.words.holds(word)).count();
        let numbered_words = query.words.words.iter().enumerate();
        let word_weights = numbered_words.map(|(at, word)| word.weight * bm25::rarity(holders(at) as f32, all.len()));
        // A date that few memories fall on tells more than one that most do.
        let nearness = |candidate: &Candidate<'_>| Some(query.window?.nearness(candidate.entry.record.day.0));
        let on_date: f32 = all.iter().filter_map(nearness).sum();
        let date_rarity = (all.len().max(30) as f32 / on_date.max(10.0)).ln();

        let word_weights = word_weights.collect();
        let mut scores =
            Self { all, query, words, meaning, excerpt, best_of_conversation: Vec::new(), word_weights, date_rarity };
        for (at, first) in all.iter().enumerate().filter(|(_, candidate)| candidate.earlier == 0) {
            let best = (at..=at + first.later).map(|member| scores.matched(member)).fold(0.0, f32::max);
            scores.best_of_conversation.resize(at + first.later + 1, best);
        }
        scores
    }

    pub(super) fn of(&self, at: usize) -> f32 {
        // Nothing is closer than anything else to "What did I say yesterday?".
        let topic = if self.query.only_days().is_some() { 0.0 } else { self.for_the_topic(at) };
        topic + self.for_the_date(at) + self.prior(&self.all[at])
    }

    fn matched(&self, at: usize) -> f32 {
        (self.words[at] + self.meaning[at]).max(0.0)
    }

    fn for_the_topic(&self, at: usize) -> f32 {
        let candidate = &self.all[at];
        let (weights, share_of_words) = if candidate.trusts_meaning {
            (WITH_MEANING, 1.0 - WORDS_LOST_IN_ADVICE * self.query.purpose.advice())
        } else {
            (BY_WORDS, 1.0)
        };
        let surroundings = self.meaning[candidate.around(at, WIDE_REACH, WIDE_REACH)].iter().sum::<f32>();
        share_of_words * (weights.words * self.words[at] + weights.words_nearby * self.words_nearby(at))
            + weights.meaning * self.meaning[at]
            + weights.excerpt * self.excerpt[at]
            + weights.surroundings * surroundings / (2 * WIDE_REACH + 1) as f32
            + QUESTION_BEFORE * question_before(self.all, at).map_or(0.0, |before| self.matched(before))
            + BEST_OF_CONVERSATION * self.best_of_conversation[at]
    }

    /// Scores the memory, the two before it and the one after as one text. People spread a thought over several.
    fn words_nearby(&self, at: usize) -> f32 {
        let nearby = &self.all[self.all[at].around(at, 2, 1)];
        let of_word = |(word, weight): (usize, &f32)| {
            let holders = nearby.iter().filter(|candidate| candidate.words.holds(word)).count();
            weight * bm25::saturation(holders as f32, 1.0, 0.0)
        };
        self.word_weights.iter().enumerate().map(of_word).sum::<f32>().sqrt()
    }

    fn for_the_date(&self, at: usize) -> f32 {
        let Some(window) = self.query.window else { return 0.0 };
        let entry = self.all[at].entry;
        if self.query.asks_what_was_said || self.query.only_days().is_some() {
            return if window.contains(entry.record.day.0) {
                SAID_ON_THE_DATE * self.date_rarity.max(1.0)
            } else {
                0.0
            };
        }
        let told = if entry.tells_of(window) { TELLS_OF_THE_DATE } else { 0.0 };
        (NEAR_THE_DATE * window.nearness(entry.record.day.0) + told) * self.date_rarity
    }

    /// Scores what speaks for it whatever it is about.
    fn prior(&self, candidate: &Candidate<'_>) -> f32 {
        let Self { query, .. } = self;
        let entry = &**candidate.entry;
        let record = &entry.record;
        let manner = &entry.manner;
        let is_named = query.speakers.contains(&record.speaker);
        let wants_a_question = query.purpose == Purpose::EarlierQuestion;
        let is_an_errand = entry.is_an_errand(query.purpose);
        let always = sum_of([
            (is_named, NAMED_SPEAKER),
            (query.asks_when && manner.tells_when, ANSWERS_WHEN),
            (manner.is_about_the_speaker && !wants_a_question, ABOUT_THE_SPEAKER),
            (manner.is_about_someone_else && query.asks_of_oneself, ABOUT_SOMEONE_ELSE),
            (manner.only_asks && !wants_a_question, ONLY_ASKS),
            (manner.only_asks && is_an_errand, ONLY_AN_ERRAND),
            (manner.asks && wants_a_question && record.voice == Voice::Person, THE_QUESTION_WANTED),
            (record.voice == Voice::Assistant && !is_named, ASSISTANT),
            (record.superseded_on.is_some(), SUPERSEDED),
        ]);
        // A fact repeats the words of its episode, but is the news in it.
        let new_terms = if record.source_id.is_some() { MANY_NEW_TERMS } else { candidate.new_terms.into() };
        let for_a_fact = sum_of([(manner.has_a_name, HAS_A_NAME), (manner.tells_when, TELLS_WHEN)])
            + NOVELTY * (new_terms.min(MANY_NEW_TERMS).ln_1p() - MANY_NEW_TERMS.ln_1p());
        let for_advice = sum_of([
            (manner.tells_a_taste, TELLS_A_TASTE),
            (manner.is_about_the_speaker && record.voice == Voice::Person, TELLS_OF_ONESELF),
            (is_an_errand && !manner.only_asks && !manner.tells_a_taste, TOLD_FOR_AN_ERRAND),
        ]);
        let advice = query.purpose.advice();
        always
            + (1.0 - advice) * for_a_fact
            + advice * for_advice
            + LATER_IN_CONVERSATION * (candidate.earlier as f32).ln_1p()
            + NARROWER * f32::from(candidate.level.depth())
    }
}

/// Turns scores into standard deviations above their mean. Where there are few, the rest are taken to be unrelated
/// texts, whose scores lie around 0 with the given deviation.
fn standardize(scores: &mut [f32], unrelated_deviation: f32) {
    let padding = bm25::MIN_TEXTS.saturating_sub(scores.len()) as f32;
    let count = scores.len() as f32 + padding;
    let mean = scores.iter().sum::<f32>() / count;
    let padded_squares = padding * (unrelated_deviation.powi(2) + mean.powi(2));
    let deviation = ((scores.iter().map(|score| (score - mean).powi(2)).sum::<f32>() + padded_squares) / count).sqrt();
    // If all scores are next to nothing, the best of them is not outstanding.
    let least_deviation = unrelated_deviation / 5.0;
    for score in scores {
        *score = (*score - mean) / deviation.max(least_deviation);
    }
}

/// Adds up the weights of the signals that hold.
fn sum_of<const N: usize>(signals: [(bool, f32); N]) -> f32 {
    signals.into_iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum()
}
