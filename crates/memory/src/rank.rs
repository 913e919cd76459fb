//! Which memories answer a query, and in what order.
//!
//! Two questions are kept apart. Is a memory relevant at all? That takes evidence of its own, so an unrelated query
//! finds nothing. How good is it? That is a weighted sum, whose weights `docs/performance.md` accounts for.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use jiff::civil::Date;
use synapse_search::Embedding;
use synapse_search::fusion::{self, MAX_QUERY_WORDS, WordMatch};
use synapse_search::terms::{self, fold};

use crate::index::{Entry, Index, Place};
use crate::text::dates::Window;
use crate::{Level, Voice};

/// Each for one standard deviation.
const WORDS: f32 = 0.2;
const MEANING: f32 = 0.6;
/// Where meaning cannot be had or trusted, words take over its part.
const WORDS_ALONE: f32 = 0.5;
const UNTRUSTED_MEANING: f32 = 0.15;

/// Shares of a neighbour's match. An answer often holds none of the words of its question.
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
/// For each step from client to user scope.
const NARROWER: f32 = 0.15;
/// A turn of a few words seldom holds a fact, but past these many terms length says no more.
const LENGTH: f32 = 0.6;
const TELLING_LENGTHS: (f32, f32) = (3.0, 24.0);

/// Closeness that is a match by itself, and closeness that confirms weaker evidence.
const CLOSE: f32 = 0.3;
const NOT_UNRELATED: f32 = 0.1;

static ABOUT_MEMORY: LazyLock<Vec<terms::Term>> =
    LazyLock::new(|| terms::analyze("know remember recall tell told everything anything user").terms);

/// A query, taken apart.
pub(crate) struct Question {
    /// The query without the speakers that it names, who are matched apart.
    pub(crate) topic: String,
    speakers: HashSet<String>,
    words: terms::Query,
    window: Option<Window>,
    asks_when: bool,
    /// "What do you know about me?" names no topic, yet all that the person said answers it.
    is_open: bool,
}

impl Question {
    pub(crate) fn new(query: &str, indexes: &[Arc<Index>], today: Date) -> Self {
        let bare =
            |word: &str| fold(word).trim_matches(|c: char| !c.is_alphanumeric()).trim_end_matches("'s").to_owned();
        let words: Vec<_> = query.split_whitespace().map(|word| (word, bare(word))).collect();
        let named: HashSet<_> = words.iter().map(|(_, word)| word).collect();
        let is_named = |speaker: &&String| named.contains(&bare(speaker.split(' ').next().unwrap_or_default()));
        let speakers: HashSet<_> = indexes.iter().flat_map(|index| &index.speakers).filter(is_named).cloned().collect();
        let name_parts: HashSet<_> = speakers.iter().flat_map(|speaker| speaker.split(' ')).map(bare).collect();
        let topic = words
            .iter()
            .filter(|(_, word)| !name_parts.contains(word))
            .map(|(written, _)| *written)
            .collect::<Vec<_>>()
            .join(" ");
        let lower = query.trim_start().to_lowercase();
        let asks_when =
            ["when ", "how long", "what year", "which year", "what month", "which month", "what day", "what date"];
        let mut words = terms::analyze_query(&topic);
        let is_open =
            words.is_english == Some(true) && words.words.iter().all(|word| ABOUT_MEMORY.contains(&word.terms[0]));
        let is_open = is_open
            && speakers.iter().all(|speaker| speaker == "User")
            && [" me", " user", "am i"].iter().any(|who| lower.contains(who));
        words.words.truncate(MAX_QUERY_WORDS);
        Self {
            window: Window::named_in(query, today),
            asks_when: asks_when.iter().any(|start| lower.starts_with(start)),
            words,
            topic,
            speakers,
            is_open,
        }
    }
}

#[derive(Clone)]
pub(crate) struct Scored {
    pub(crate) entry: Arc<Entry>,
    pub(crate) level: Level,

    /// The share of the query's words that it holds.
    pub(crate) coverage: f32,
    /// `None` where meaning cannot make a match.
    pub(crate) closeness: Option<f32>,
    /// A bit for each of those words.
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

/// The best `most` of the entries that `keep` takes, best first.
pub(crate) fn rank(
    indexes: &[Arc<Index>],
    question: &Question,
    embedding: Option<&Embedding>,
    most: usize,
    keep: impl Fn(&Entry, bool) -> bool,
) -> Vec<Scored> {
    let all = candidates(indexes, question, embedding);
    let mut words: Vec<_> = all.iter().map(|candidate| candidate.words.bm25).collect();
    let mut meaning: Vec<_> = all.iter().map(|candidate| candidate.closeness.unwrap_or(NOT_UNRELATED)).collect();
    fusion::standardize(&mut words, 0.0, 0.5);
    fusion::standardize(&mut meaning, NOT_UNRELATED, 0.1);
    let matched: Vec<_> = words.iter().zip(&meaning).map(|(words, meaning)| (words + meaning).max(0.0)).collect();
    let mut best_of_thread = vec![0f32; all.len()];
    for (candidate, matched) in all.iter().zip(&matched) {
        best_of_thread[candidate.place.thread] = best_of_thread[candidate.place.thread].max(*matched);
    }
    let on_date =
        |candidate: &Candidate<'_>| question.window.map_or(0.0, |window| window.nearness(candidate.entry.record.day.0));
    let on_date: Vec<_> = all.iter().map(on_date).collect();
    // A date that few memories fall on tells more than one that most do.
    let date_rarity = (all.len().max(30) as f32 / on_date.iter().sum::<f32>().max(10.0)).ln();
    let matches_itself: Vec<_> = all.iter().map(|candidate| candidate.matches(question)).collect();

    let mut scored = Vec::new();
    for (at, candidate) in all.iter().enumerate() {
        let (entry, Place { before, after, thread }) = (&**candidate.entry, candidate.place);
        let is_named = question.speakers.contains(&entry.record.speaker);
        let question_before = before.filter(|before| all[*before].entry.asks);
        let is_relevant = matches_itself[at]
            || question_before.is_some_and(|before| {
                matches_itself[before] && all[before].entry.record.speaker != entry.record.speaker
            })
            || (is_named && question.words.words.is_empty())
            || (question.is_open && candidate.level == Level::User && entry.record.voice != Voice::Assistant)
            || ((is_named || on_date[at] > 0.5)
                && candidate.closeness.is_some_and(|closeness| closeness > NOT_UNRELATED))
            || (on_date[at] == 1.0 && question.words.words.len() <= 3);
        if !keep(entry, is_relevant) {
            continue;
        }
        let of = |neighbour: Option<usize>| neighbour.map_or(0.0, |neighbour| matched[neighbour]);
        let (words_weight, meaning_weight) =
            if candidate.trusts_meaning { (WORDS, MEANING) } else { (WORDS_ALONE, UNTRUSTED_MEANING) };
        let own = words_weight * words[at] + meaning_weight * meaning[at];
        let two_before = before.and_then(|before| all[before].place.before);
        let context = QUESTION_BEFORE * of(question_before)
            + TWO_BEFORE * of(two_before)
            + ONE_AFTER * of(after)
            + TWO_AFTER * of(after.and_then(|after| all[after].place.after))
            + BEST_OF_CONVERSATION * best_of_thread[thread];
        let score = own
            + context
            + NAMED_DATE * on_date[at] * date_rarity
            + candidate.prior(question, is_named, two_before.is_none());
        scored.push((score, at));
    }
    // Of equals, the newer first.
    let best_first = |a: &(f32, usize), b: &(f32, usize)| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1));
    if scored.len() > most {
        scored.select_nth_unstable_by(most, best_first);
        scored.truncate(most);
    }
    scored.sort_unstable_by(best_first);
    let finished = |(_, at): (f32, usize)| {
        let candidate = &all[at];
        let (coverage, closeness) =
            (candidate.weight_found(question).1, candidate.closeness.filter(|_| candidate.trusts_meaning));
        Scored {
            entry: candidate.entry.clone(),
            level: candidate.level,
            coverage,
            closeness,
            found: candidate.words.found,
        }
    };
    let mut best: Vec<_> = scored.into_iter().map(finished).collect();
    // A query that names a date asks what held then.
    if question.window.is_none() {
        put_the_newer_of_rivals_first(&mut best);
    }
    best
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

impl Candidate<'_> {
    /// The weight of the query's words that it holds, and that as a share of them all.
    fn weight_found(&self, question: &Question) -> (f32, f32) {
        if self.words.found == 0 {
            return (0.0, 0.0);
        }
        let weights = question.words.words.iter().map(|word| word.weight);
        let found: f32 = weights
            .clone()
            .enumerate()
            .filter(|(at, _)| self.words.found >> at & 1 == 1)
            .map(|(_, weight)| weight)
            .sum();
        (found, found / weights.sum::<f32>())
    }

    fn matches(&self, question: &Question) -> bool {
        let (found, coverage) = self.weight_found(question);
        match self.closeness.filter(|_| self.trusts_meaning) {
            Some(closeness) => closeness > CLOSE || coverage >= 0.5 || (found >= 1.0 && closeness > NOT_UNRELATED),
            None => found >= 1.0 || coverage >= 0.25,
        }
    }

    /// What speaks for it whatever its words are.
    fn prior(&self, question: &Question, is_named: bool, is_opening: bool) -> f32 {
        let (entry, record) = (&**self.entry, &self.entry.record);
        let (short, long) = TELLING_LENGTHS;
        let length = if record.source_id.is_some() { long } else { (entry.terms.len() as f32).clamp(short, long) };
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
        signals + LENGTH * (length / long).ln() + NARROWER * f32::from(self.level.depth())
    }
}

/// Two statements compete if one answers to all the words that the other does, and about as closely. The narrower
/// scope then goes first, and within a scope the newer. History goes after what is current.
fn put_the_newer_of_rivals_first(best: &mut [Scored]) {
    let standing =
        |scored: &Scored| (scored.level.depth(), scored.entry.record.said_at, scored.entry.record.id.clone());
    let displaces = |later: &Scored, earlier: &Scored| {
        let (a, b) = (&later.entry, &earlier.entry);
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
