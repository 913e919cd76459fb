//! Which memories answer a query, and in what order.
//!
//! Two questions are kept apart: whether a memory is relevant at all (`relevance.rs`), and how good it is (`score.rs`).

use std::sync::Arc;

use synapse_search::Embedding;

use super::candidates::{Candidate, candidates};
use super::entry::Entry;
use super::index::Index;
use super::meaning::Comparison;
use super::query::{Purpose, Query};
use super::relevance::Relevance;
use super::score::Scores;
use crate::{Kind, Level, Voice};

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

impl Scored {
    fn new(candidate: &Candidate<'_>, query: &Query) -> Self {
        Self {
            entry: candidate.entry.clone(),
            level: candidate.level,
            coverage: candidate.words_found(query).coverage,
            closeness: candidate.trusted_closeness(),
            found: candidate.words.found,
        }
    }
}

/// Returns the best `most` of the wanted entries, best first.
pub(super) fn rank(
    indexes: &[Arc<Index>],
    query: &Query,
    embedding: Option<&Embedding>,
    most: usize,
    wanted: &Wanted,
) -> Vec<Scored> {
    struct Ranked<'a> {
        score: f32,
        candidate: &'a Candidate<'a>,
    }
    let comparison = embedding.map(|embedding| Comparison::new(embedding, indexes));
    let all = candidates(indexes, query, comparison.as_ref());
    let relevance = Relevance::new(&all, query);
    let scores = Scores::new(&all, query, comparison.as_ref());
    let mut ranked = Vec::new();
    for (at, candidate) in all.iter().enumerate() {
        let record = &candidate.entry.record;
        let is_wanted = match wanted {
            Wanted::Relevant => relevance.holds_for(at),
            Wanted::RelevantOfKinds(kinds) => kinds.contains(&record.shown_kind()) && relevance.holds_for(at),
            Wanted::CurrentFacts => record.is_a_current_fact(),
        };
        if is_wanted {
            ranked.push(Ranked { score: scores.of(at), candidate });
        }
    }
    // Of two equal scores, the newer entry goes first.
    let best_first = |a: &Ranked<'_>, b: &Ranked<'_>| {
        b.score.total_cmp(&a.score).then_with(|| b.candidate.entry.record.id.cmp(&a.candidate.entry.record.id))
    };
    if ranked.len() > most {
        ranked.select_nth_unstable_by(most, best_first);
        ranked.truncate(most);
    }
    ranked.sort_unstable_by(best_first);
    let mut best: Vec<_> = ranked.iter().map(|ranked| Scored::new(ranked.candidate, query)).collect();
    // A query that names a date asks what held then.
    if query.window.is_none() {
        put_the_newer_of_rivals_first(&mut best, query);
    }
    best
}

/// Two statements compete if one answers to all the words that the other does, and about as closely. The narrower
/// scope then goes first, and within a scope the newer. History goes after what is current.
fn put_the_newer_of_rivals_first(best: &mut [Scored], query: &Query) {
    let standing =
        |scored: &Scored| (scored.level.depth(), scored.entry.record.said_at, scored.entry.record.id.clone());
    let displaces = |later: &Scored, earlier: &Scored| {
        let a = &later.entry;
        let b = &earlier.entry;
        if query.asks_of_oneself && a.manner.is_about_someone_else && !b.manner.is_about_someone_else {
            return false;
        }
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
            && is_as_useful(later, earlier, query.purpose)
            && standing(later) > standing(earlier)
    };

    for at in 1..best.len() {
        if let Some(rival) = (0..at).find(|earlier| displaces(&best[at], &best[*earlier])) {
            best[rival..=at].rotate_right(1);
        }
    }
}

/// Being newer does not put a question before an answer, nor an errand or a remark before a taste.
fn is_as_useful(later: &Scored, earlier: &Scored, purpose: Purpose) -> bool {
    let shares_words = earlier.found != 0;
    let (later, earlier) = (&later.entry.manner, &earlier.entry.manner);
    match purpose {
        Purpose::EarlierQuestion => later.asks,
        Purpose::Advice | Purpose::Unclear if earlier.tells_a_taste => {
            shares_words && (later.tells_a_taste || !later.asks)
        }
        Purpose::Fact | Purpose::Advice | Purpose::Unclear => !later.only_asks || earlier.only_asks,
    }
}
