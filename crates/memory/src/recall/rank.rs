//! Which memories answer a query, and in what order.
//!
//! Two questions are kept apart. Is a memory relevant at all? That takes evidence of its own, so an unrelated query
//! finds nothing. How good is it? That is a weighted sum, whose weights `docs/performance.md` accounts for.

use std::sync::Arc;

use synapse_search::Embedding;
use synapse_search::fusion::{self, WordMatch};

use super::index::{Entry, Index, Place};
use super::question::Question;
use crate::{Kind, Level, Voice};

/// These two weights are each for one standard deviation.
const WORDS: f32 = 0.2;
const MEANING: f32 = 0.6;
/// Where meaning is unavailable or cannot be trusted, words take over its part.
const WORDS_ALONE: f32 = 0.5;
const UNTRUSTED_MEANING: f32 = 0.15;

/// These are shares of a neighbour's match. An answer often holds none of the words of its question.
const QUESTION_BEFORE: f32 = 0.15;
const TWO_BEFORE: f32 = 0.12;
const ONE_AFTER: f32 = 0.06;
const TWO_AFTER: f32 = 0.04;
const BEST_OF_CONVERSATION: f32 = 0.2;

const NAMED_SPEAKER: f32 = 2.4;
const NAMED_DATE: f32 = 2.2;
const ANSWERS_WHEN: f32 = 2.1;
/// People tell their news first, in the first person, and say when it was.
const OPENS_CONVERSATION: f32 = 0.7;
const ABOUT_THE_SPEAKER: f32 = 0.4;
const TELLS_WHEN: f32 = 0.5;
const ONLY_ASKS: f32 = -0.6;
const ASSISTANT: f32 = -1.5;
const SUPERSEDED: f32 = -2.0;
/// This counts for each step from client to user scope.
const NARROWER: f32 = 0.15;
/// A message of a few words seldom holds a fact, but past [`LONG_TERMS`] its length says no more.
const LENGTH: f32 = 0.6;
const SHORT_TERMS: f32 = 3.0;
const LONG_TERMS: f32 = 24.0;

/// The first closeness is a match by itself. The second only confirms other evidence.
const CLOSE: f32 = 0.3;
const NOT_UNRELATED: f32 = 0.1;

/// Says which entries a search returns.
pub(crate) enum Wanted {
    Relevant,
    RelevantOfKinds(Vec<Kind>),
    /// These are the extracted facts that still hold, relevant or not.
    CurrentFacts,
}

pub(crate) struct Scored {
    pub(crate) entry: Arc<Entry>,
    pub(crate) level: Level,
    /// It holds this share of the query's words.
    pub(crate) coverage: f32,
    /// This is `None` where meaning cannot make a match.
    pub(crate) closeness: Option<f32>,
    /// This has a bit for each of the query's words that it holds.
    pub(crate) found: u128,
}

struct Candidate<'i> {
    entry: &'i Arc<Entry>,
    level: Level,
    place: Place,
    words: WordMatch,
    closeness: Option<f32>,
    trusts_meaning: bool,
}

/// Returns the best `most` of the wanted entries, best first.
pub(super) fn rank(
    indexes: &[Arc<Index>],
    question: &Question,
    embedding: Option<&Embedding>,
    most: usize,
    wanted: &Wanted,
) -> Vec<Scored> {
    struct Ranked {
        score: f32,
        at: usize,
    }
    let all = candidates(indexes, question, embedding);
    let signals = Signals::new(&all, question);
    let mut ranked = Vec::new();
    for at in 0..all.len() {
        if signals.is_wanted(at, wanted) {
            ranked.push(Ranked { score: signals.score(at), at });
        }
    }
    // Of two equal scores, the newer entry goes first.
    let best_first = |a: &Ranked, b: &Ranked| b.score.total_cmp(&a.score).then(b.at.cmp(&a.at));
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, best_first);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(best_first);
    let mut best: Vec<_> = ranked.iter().map(|ranked| all[ranked.at].scored(question)).collect();
    // A query that names a date asks what held then.
    if question.window.is_none() {
        put_the_newer_of_rivals_first(&mut best);
    }
    best
}

/// What is known of the candidates once they are compared. Each list has an item for each candidate.
struct Signals<'a> {
    all: &'a [Candidate<'a>],
    question: &'a Question,
    /// These two are in standard deviations.
    words: Vec<f32>,
    meaning: Vec<f32>,
    /// This is their sum, but at least 0.
    matched: Vec<f32>,
    best_of_thread: Vec<f32>,
    on_date: Vec<f32>,
    date_rarity: f32,
    matches_itself: Vec<bool>,
}

impl<'a> Signals<'a> {
    fn new(all: &'a [Candidate<'a>], question: &'a Question) -> Self {
        let mut words: Vec<_> = all.iter().map(|candidate| candidate.words.bm25).collect();
        let mut meaning: Vec<_> = all.iter().map(|candidate| candidate.closeness.unwrap_or(NOT_UNRELATED)).collect();
        fusion::standardize(&mut words, 0.0, 0.5);
        fusion::standardize(&mut meaning, NOT_UNRELATED, 0.1);
        let matched: Vec<_> = words.iter().zip(&meaning).map(|(words, meaning)| (words + meaning).max(0.0)).collect();
        let mut best_of_thread = vec![0f32; all.len()];
        for (candidate, matched) in all.iter().zip(&matched) {
            best_of_thread[candidate.place.thread] = best_of_thread[candidate.place.thread].max(*matched);
        }
        let on_date = |candidate: &Candidate<'_>| {
            question.window.map_or(0.0, |window| window.nearness(candidate.entry.record.day.0))
        };
        let on_date: Vec<_> = all.iter().map(on_date).collect();
        // A date that few memories fall on tells more than one that most do.
        let date_rarity = (all.len().max(30) as f32 / on_date.iter().sum::<f32>().max(10.0)).ln();
        let matches_itself: Vec<_> = all.iter().map(|candidate| candidate.matches(question)).collect();

        Self { all, question, words, meaning, matched, best_of_thread, on_date, date_rarity, matches_itself }
    }

    fn is_wanted(&self, at: usize, wanted: &Wanted) -> bool {
        let record = &self.all[at].entry.record;
        match wanted {
            Wanted::Relevant => self.is_relevant(at),
            Wanted::RelevantOfKinds(kinds) => self.is_relevant(at) && kinds.contains(&record.shown_kind()),
            Wanted::CurrentFacts => record.source_id.is_some() && record.superseded_on.is_none(),
        }
    }

    fn question_before(&self, at: usize) -> Option<usize> {
        self.all[at].place.before.filter(|before| self.all[*before].entry.asks)
    }

    fn is_relevant(&self, at: usize) -> bool {
        let candidate = &self.all[at];
        let record = &candidate.entry.record;
        let query_words = self.question.words.words.len();
        let is_named = self.question.speakers.contains(&record.speaker);
        let answers_a_match = self.question_before(at).is_some_and(|before| {
            self.matches_itself[before] && self.all[before].entry.record.speaker != record.speaker
        });
        let is_the_users_own = candidate.level == Level::User && record.voice != Voice::Assistant;
        let may_be_related = candidate.closeness.is_some_and(|closeness| closeness > NOT_UNRELATED);
        self.matches_itself[at]
            || answers_a_match
            || (is_named && query_words == 0)
            || (self.question.is_open && is_the_users_own)
            || ((is_named || self.on_date[at] > 0.5) && may_be_related)
            || (self.on_date[at] == 1.0 && query_words <= 3)
    }

    fn score(&self, at: usize) -> f32 {
        let candidate = &self.all[at];
        let own = if candidate.trusts_meaning {
            WORDS * self.words[at] + MEANING * self.meaning[at]
        } else {
            WORDS_ALONE * self.words[at] + UNTRUSTED_MEANING * self.meaning[at]
        };
        let Place { before, after, thread } = candidate.place;
        let two_before = before.and_then(|before| self.all[before].place.before);
        let two_after = after.and_then(|after| self.all[after].place.after);
        let match_of = |neighbour: Option<usize>| neighbour.map_or(0.0, |neighbour| self.matched[neighbour]);
        let context = QUESTION_BEFORE * match_of(self.question_before(at))
            + TWO_BEFORE * match_of(two_before)
            + ONE_AFTER * match_of(after)
            + TWO_AFTER * match_of(two_after)
            + BEST_OF_CONVERSATION * self.best_of_thread[thread];
        let is_opening = two_before.is_none();
        own + context + NAMED_DATE * self.on_date[at] * self.date_rarity + candidate.prior(self.question, is_opening)
    }
}

fn candidates<'i>(indexes: &'i [Arc<Index>], question: &Question, embedding: Option<&Embedding>) -> Vec<Candidate<'i>> {
    let entries = || indexes.iter().flat_map(|index| &index.entries);
    let mut words = fusion::match_words(&question.words.words, entries().map(|entry| &*entry.terms)).into_iter();
    let mut all = Vec::with_capacity(words.len());
    for index in indexes {
        let offset = all.len();
        for ((entry, place), words) in index.entries.iter().zip(&index.places).zip(words.by_ref()) {
            let embedding = embedding.filter(|embedding| *embedding.model == entry.vector_model);
            let closeness = embedding.zip(entry.vector.as_ref()).map(|(embedding, vector)| embedding.closeness(vector));
            // An English model finds any two texts of another language alike.
            let is_english = match (question.words.is_english, entry.is_english) {
                (None, None) => index.is_mostly_english,
                (query, entry) => query != Some(false) && entry != Some(false),
            };
            let trusts_meaning = embedding.is_some_and(|model| model.is_multilingual || is_english);
            let shift = |at: Option<usize>| at.map(|at| at + offset);
            let place = Place { before: shift(place.before), after: shift(place.after), thread: place.thread + offset };
            all.push(Candidate { entry, level: index.level, place, words, closeness, trusts_meaning });
        }
    }
    all
}

/// The weight of the query's words that an entry holds, and that weight as a share of them all.
struct WordsFound {
    weight: f32,
    coverage: f32,
}

impl Candidate<'_> {
    fn scored(&self, question: &Question) -> Scored {
        Scored {
            entry: self.entry.clone(),
            level: self.level,
            coverage: self.words_found(question).coverage,
            closeness: self.trusted_closeness(),
            found: self.words.found,
        }
    }

    fn trusted_closeness(&self) -> Option<f32> {
        if self.trusts_meaning { self.closeness } else { None }
    }

    fn words_found(&self, question: &Question) -> WordsFound {
        if self.words.found == 0 {
            return WordsFound { weight: 0.0, coverage: 0.0 };
        }
        let mut weight = 0.0;
        let mut total_weight = 0.0;
        for (at, word) in question.words.words.iter().enumerate() {
            total_weight += word.weight;
            if self.words.found >> at & 1 == 1 {
                weight += word.weight;
            }
        }
        WordsFound { weight, coverage: weight / total_weight }
    }

    fn matches(&self, question: &Question) -> bool {
        let WordsFound { weight, coverage } = self.words_found(question);
        match self.trusted_closeness() {
            Some(closeness) => closeness > CLOSE || coverage >= 0.5 || (weight >= 1.0 && closeness > NOT_UNRELATED),
            None => weight >= 1.0 || coverage >= 0.25,
        }
    }

    /// Scores what speaks for it whatever its words are.
    fn prior(&self, question: &Question, is_opening: bool) -> f32 {
        let entry = &**self.entry;
        let record = &entry.record;
        let is_named = question.speakers.contains(&record.speaker);
        let length = if record.source_id.is_some() {
            LONG_TERMS
        } else {
            (entry.terms.len() as f32).clamp(SHORT_TERMS, LONG_TERMS)
        };
        let signals = [
            (is_named, NAMED_SPEAKER),
            (question.asks_when && entry.tells_when, ANSWERS_WHEN),
            (is_opening, OPENS_CONVERSATION),
            (entry.is_about_the_speaker, ABOUT_THE_SPEAKER),
            (entry.tells_when, TELLS_WHEN),
            (entry.only_asks, ONLY_ASKS),
            (record.voice == Voice::Assistant && !is_named, ASSISTANT),
            (record.superseded_on.is_some(), SUPERSEDED),
        ];
        let signals: f32 = signals.into_iter().filter(|(holds, _)| *holds).map(|(_, weight)| weight).sum();
        signals + LENGTH * (length / LONG_TERMS).ln() + NARROWER * f32::from(self.level.depth())
    }
}

/// Two statements compete if one answers to all the words that the other does, and about as closely. The narrower
/// scope then goes first, and within a scope the newer. History goes after what is current.
fn put_the_newer_of_rivals_first(best: &mut [Scored]) {
    let standing =
        |scored: &Scored| (scored.level.depth(), scored.entry.record.said_at, scored.entry.record.id.clone());
    let displaces = |later: &Scored, earlier: &Scored| {
        let a = &later.entry;
        let b = &earlier.entry;
        if a.record.superseded_on.is_some() != b.record.superseded_on.is_some() {
            return b.record.superseded_on.is_some();
        }
        let slack = if earlier.found == 0 { 0.03 } else { 0.15 };
        let is_as_close = later.closeness.zip(earlier.closeness).map_or(earlier.found != 0, |(a, b)| a > b - slack);
        let is_same_voice = a.record.speaker == b.record.speaker
            || (later.level.depth() > earlier.level.depth() && a.record.voice != Voice::Assistant);
        later.found & earlier.found == earlier.found
            && is_as_close
            && is_same_voice
            && !a.only_asks
            && standing(later) > standing(earlier)
    };

    for at in 1..best.len() {
        if let Some(rival) = (0..at).find(|earlier| displaces(&best[at], &best[*earlier])) {
            best[rival..=at].rotate_right(1);
        }
    }
}
