//! Whether a memory bears on a query at all. That takes evidence of its own, so an unrelated query finds nothing.

use super::candidates::{Candidate, WordsFound, question_before};
use super::query::{Purpose, Query};
use crate::{Level, Voice};

/// The first closeness is a match by itself. The second only confirms other evidence.
const CLOSE: f32 = 0.3;
const NOT_UNRELATED: f32 = 0.13;
/// Among many memories one is close by chance. So the closest must pass [`CLOSE`] by this much for each tenfold of them.
const CHANCE: f32 = 0.08;
const FEW_MEMORIES: f32 = 10.0;

pub(super) struct Relevance<'a> {
    all: &'a [Candidate<'a>],
    query: &'a Query,
    /// Some memory surely matches, so the query is about something that is remembered.
    has_a_match: bool,
}

impl<'a> Relevance<'a> {
    pub(super) fn new(all: &'a [Candidate<'a>], query: &'a Query) -> Self {
        let beyond_chance = CLOSE + CHANCE * (all.len() as f32 / FEW_MEMORIES).log10().max(0.0);
        Self { all, query, has_a_match: all.iter().any(|candidate| matches(candidate, query, beyond_chance)) }
    }

    pub(super) fn holds_for(&self, at: usize) -> bool {
        let Self { query, .. } = self;
        let candidate = &self.all[at];
        let entry = &**candidate.entry;
        let is_on_date = query.window.is_some_and(|window| window.contains(entry.record.day.0));
        let tells_of_date = || query.window.is_some_and(|window| entry.tells_of(window));
        if query.only_days().is_some() {
            return is_on_date || (!query.asks_what_was_said && tells_of_date());
        }
        let is_named = query.speakers.contains(&entry.record.speaker);
        let is_the_users_own = candidate.level == Level::User && entry.record.voice != Voice::Assistant;
        let is_near_date = query.window.is_some_and(|window| window.nearness(entry.record.day.0) > 0.5);
        let may_guide_advice = self.has_a_match && entry.manner.tells_a_taste;
        let is_closer_than = |least: f32| candidate.trusted_closeness().is_some_and(|closeness| closeness > least);
        self.is_a_match(at)
            || self.answers_a_match(at)
            || (is_named && query.topic_words == 0)
            || (query.is_open && is_the_users_own)
            // Its neighbours may be what ties it to the match.
            || (is_named && self.has_a_match && is_closer_than(0.0))
            || ((is_named || is_near_date) && is_closer_than(NOT_UNRELATED))
            || (may_guide_advice && closeness_for_a_taste(query.purpose).is_some_and(is_closer_than))
            // "Had a pizza" answers "What did I eat yesterday?", and words alone cannot tell.
            || (is_on_date && query.topic_words == 1 && candidate.trusted_closeness().is_none())
    }

    fn is_a_match(&self, at: usize) -> bool {
        self.has_a_match && matches(&self.all[at], self.query, CLOSE)
    }

    fn answers_a_match(&self, at: usize) -> bool {
        let speaker = |at: usize| &self.all[at].entry.record.speaker;
        question_before(self.all, at).is_some_and(|before| speaker(before) != speaker(at) && self.is_a_match(before))
    }
}

/// "I avoid caffeine" bears on "What should I drink?" though it is not close to it.
fn closeness_for_a_taste(purpose: Purpose) -> Option<f32> {
    match purpose {
        Purpose::Advice => Some(NOT_UNRELATED),
        Purpose::Unclear => Some(NOT_UNRELATED.midpoint(CLOSE)),
        Purpose::Fact | Purpose::EarlierQuestion => None,
    }
}

fn matches(candidate: &Candidate<'_>, query: &Query, close: f32) -> bool {
    let WordsFound { weight, coverage } = candidate.words_found(query);
    match candidate.trusted_closeness() {
        Some(closeness) => closeness > close || coverage >= 0.5 || (weight >= 1.0 && closeness > NOT_UNRELATED),
        None => weight >= 1.0 || coverage >= 0.25,
    }
}
