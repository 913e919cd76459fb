//! The straight lines that are drawn on a page.

use super::Extent;

/// Rules this close, in points, are one rule, or touch.
pub(super) const NEAR: f32 = 2.5;
/// More rules than this in one direction are a drawing.
const MOST_RULES: usize = 1_000;

/// A straight line at `at` on one axis, which runs `from` and `to` on the other.
#[derive(Clone, Copy)]
pub(crate) struct Rule {
    pub(crate) at: f32,
    pub(crate) from: f32,
    pub(crate) to: f32,
}

impl Rule {
    fn reaches(&self, place: f32) -> bool {
        self.from - NEAR <= place && place <= self.to + NEAR
    }
}

#[derive(Default)]
pub(crate) struct Rules {
    /// Each is sorted.
    pub(super) horizontal: Vec<Rule>,
    pub(super) vertical: Vec<Rule>,
}

impl Rules {
    /// Many programs draw the border of each cell by itself, so the pieces are joined.
    pub(crate) fn new(mut horizontal: Vec<Rule>, mut vertical: Vec<Rule>) -> Self {
        for rules in [&mut horizontal, &mut vertical] {
            rules.sort_by(|a, b| a.at.total_cmp(&b.at));
            let mut at = f32::MIN;
            for rule in rules.iter_mut() {
                if rule.at - at > NEAR {
                    at = rule.at;
                }
                rule.at = at;
            }
            rules.sort_by(|a, b| a.at.total_cmp(&b.at).then(a.from.total_cmp(&b.from)));
            rules.dedup_by(|next, rule| {
                let goes_on = next.at == rule.at && rule.reaches(next.from);
                if goes_on {
                    rule.to = rule.to.max(next.to);
                }
                goes_on
            });
            if rules.len() > MOST_RULES {
                rules.clear();
            }
        }
        Self { horizontal, vertical }
    }

    pub(crate) fn stands_between(&self, left: Extent, right: Extent, y: f32) -> bool {
        is_ruled(&self.vertical, left.right - 0.5, right.left + 0.5, y)
    }

    /// The horizontal rules between two heights.
    pub(super) fn across_between(&self, top: f32, bottom: f32) -> impl Iterator<Item = Extent> {
        let below_top = &self.horizontal[self.horizontal.partition_point(|rule| rule.at < top)..];
        below_top.iter().take_while(move |rule| rule.at < bottom).map(|rule| Extent { left: rule.from, right: rule.to })
    }

    /// Takes out one set of rules that touch each other.
    pub(super) fn take_connected(&mut self) -> Option<Self> {
        let mut found = Self { horizontal: Vec::new(), vertical: vec![self.vertical.pop()?] };
        let touch = |a: &Rule, b: &Rule| a.reaches(b.at) && b.reaches(a.at);
        let mut verticals_done = 0;
        let mut horizontals_done = 0;
        while verticals_done < found.vertical.len() {
            for rule in &found.vertical[verticals_done..] {
                found.horizontal.extend(self.horizontal.extract_if(.., |other| touch(rule, other)));
            }
            verticals_done = found.vertical.len();
            for rule in &found.horizontal[horizontals_done..] {
                found.vertical.extend(self.vertical.extract_if(.., |other| touch(rule, other)));
            }
            horizontals_done = found.horizontal.len();
        }
        found.horizontal.sort_by(|a, b| a.at.total_cmp(&b.at));
        found.vertical.sort_by(|a, b| a.at.total_cmp(&b.at));
        Some(found)
    }
}

/// Whether one of the sorted `rules` lies between `low` and `high`, and passes `place`.
pub(super) fn is_ruled(rules: &[Rule], low: f32, high: f32, place: f32) -> bool {
    let first = rules.partition_point(|rule| rule.at < low);
    rules[first..].iter().take_while(|rule| rule.at <= high).any(|rule| rule.from <= place && place <= rule.to)
}
