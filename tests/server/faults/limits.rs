//! Holds the calls that the site saw against the limits of the tool that pays for items. The limits hold across nodes.

use std::collections::HashSet;
use std::time::{Duration, Instant};

pub const REQUESTS_A_SECOND: usize = 20;
pub const CALLS_AT_ONCE: usize = 3;

/// One request, from its arrival until the site answered it or the node hung up.
#[derive(Clone)]
pub struct Visit {
    pub item: String,
    pub began: Instant,
    pub ended: Instant,
}

#[derive(Debug, Default)]
pub struct Peaks {
    at_once: usize,
    in_a_second: usize,
}

impl Peaks {
    pub fn of(mut visits: Vec<Visit>) -> Self {
        visits.sort_by_key(|visit| visit.began);
        let mut peaks = Self::default();
        let mut ends = Vec::new();
        for (index, visit) in visits.iter().enumerate() {
            ends.retain(|ended| *ended > visit.began);
            ends.push(visit.ended);
            peaks.at_once = peaks.at_once.max(ends.len());
            let next_second =
                visits[index..].partition_point(|later| later.began < visit.began + Duration::from_secs(1));
            peaks.in_a_second = peaks.in_a_second.max(next_second);
        }
        peaks
    }

    /// Calls get their times when they are claimed. A fault can hold back those that have been claimed, so that they arrive
    /// together with the next second's. No more can be late than may be under way.
    fn are_within(&self, at_once: usize) -> bool {
        self.at_once <= at_once && self.in_a_second <= REQUESTS_A_SECOND + at_once
    }
}

/// A node that has lost its jobs may still have requests at the site, while other nodes use their places. Those are the
/// writes that were put to a person, so `cut_off` names their items. All the other calls get no such tolerance.
pub fn findings(visits: &[Visit], cut_off: &HashSet<&String>) -> Vec<String> {
    let of_all = Peaks::of(visits.into());
    let of_the_others = Peaks::of(visits.iter().filter(|visit| !cut_off.contains(&visit.item)).cloned().collect());
    let mut wrong = Vec::new();
    if !of_the_others.are_within(CALLS_AT_ONCE) {
        wrong.push(format!("the site was overrun by calls that no fault cut off: {of_the_others:?}"));
    }
    if !of_all.are_within(2 * CALLS_AT_ONCE) {
        wrong.push(format!("the site was overrun: {of_all:?}"));
    }
    wrong
}
