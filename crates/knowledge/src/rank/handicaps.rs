//! What a passage may have lost because it could not share the query's words.

use super::{Basis, Candidate, EXACT_BONUS, FAIR_CLOSENESS, LEADERS, PassageKey, Ranker};

/// This many passages, the closest in meaning, are looked at.
const CLOSEST: usize = 3;
/// A passage that is as close as the best by words is credited with that one's lead, up to this.
const USUAL_HANDICAP: f32 = 0.5;
const SMALLEST_HANDICAP: f32 = 0.01;
/// With a tenth less closeness the credit is two thirds as large, and with a tenth more it is half as large again.
const STEEPNESS: i32 = 4;

pub(crate) struct Handicaps {
    pub(crate) best_by_words: PassageKey,
    pub(crate) of_the_closest: Vec<Handicap>,
}

pub(crate) struct Handicap {
    pub(crate) key: PassageKey,
    score: f32,
}

impl Ranker {
    /// Returns `None` if words gave no passage a lead over one that is close in meaning.
    pub(crate) fn handicaps(&self) -> Option<Handicaps> {
        if self.basis != Basis::Both || !self.embedding.as_ref()?.is_multilingual {
            return None;
        }
        let best = self.candidates.iter().take(LEADERS).max_by(|a, b| a.by_words.total_cmp(&b.by_words))?;
        // No translation would match better than the one passage that has the query's code, or all of its words.
        if best.holds_every_word && self.exact_bonus >= EXACT_BONUS {
            return None;
        }

        let closeness = |candidate: &Candidate| candidate.weight * candidate.evidence.closeness.unwrap_or(0.0);
        let mut closest: Vec<_> = self.candidates.iter().collect();
        closest.sort_by(|a, b| closeness(b).total_cmp(&closeness(a)));
        let lead = best.by_words;
        let handicap = |candidate: &Candidate| {
            let share = (closeness(candidate) / closeness(best).max(FAIR_CLOSENESS)).powi(STEEPNESS);
            let score = (share * lead.min(USUAL_HANDICAP)).min(lead) - candidate.by_words;
            (score > SMALLEST_HANDICAP).then_some(Handicap { key: candidate.key, score })
        };
        let of_the_closest: Vec<_> = closest.into_iter().take(CLOSEST).filter_map(handicap).collect();
        (!of_the_closest.is_empty()).then_some(Handicaps { best_by_words: best.key, of_the_closest })
    }

    pub(crate) fn make_up_for(&mut self, handicaps: &[Handicap]) {
        for candidate in &mut self.candidates {
            candidate.score += handicaps.iter().find(|it| it.key == candidate.key).map_or(0.0, |it| it.score);
        }
        self.sort();
    }
}
