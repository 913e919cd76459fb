//! Spreads calls evenly over time, at a rate that was set for them or that a host's refusals have shown.

use std::collections::VecDeque;
use std::time::Duration;

/// Microseconds since the Unix epoch. A millisecond is too coarse for a thousand calls a second.
pub(super) type Micros = i64;

const SECOND: Micros = 1_000_000;
/// Jobs are claimed up to this long before they start, so that a slow commit does not bunch their calls.
const LOOKAHEAD: Micros = SECOND / 10;
/// Calls arrive less evenly than they leave, so only this part of a rate is used.
const USED_PART: f64 = 0.96;

/// A learned rate stays almost flat at first, has doubled after this long, and then grows fast.
const DOUBLED_AFTER: Micros = 30 * SECOND;
const FORGOTTEN_AFTER: Micros = 300 * SECOND;
/// Fewer refusals in a second, or a smaller part of the calls, may be chance and say nothing about a rate.
const TELLING_REFUSALS: usize = 3;
const TELLING_PART: f64 = 0.1;

pub(super) fn now() -> Micros {
    jiff::Timestamp::now().as_microsecond()
}

pub(super) fn later_by(duration: Duration) -> Micros {
    now().saturating_add(duration.as_micros() as Micros)
}

pub(super) fn time_until(moment: Micros) -> Duration {
    Duration::from_micros(moment.saturating_sub(now()).try_into().unwrap_or_default())
}

/// When the next calls may start. The default lets all start at once.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Pace {
    pub(super) first: Micros,
    interval: Micros,
}

impl Pace {
    pub(super) fn new(not_before: Micros, per_second: f64, now: Micros) -> Self {
        Self { first: not_before.max(now), interval: (SECOND as f64 / (per_second * USED_PART)).ceil() as Micros }
    }

    /// The pace that keeps to both.
    pub(super) fn and(self, other: Self) -> Self {
        Self { first: self.first.max(other.first), interval: self.interval.max(other.interval) }
    }

    pub(super) fn start_of(self, index: usize) -> Micros {
        self.first + self.interval * index as Micros
    }

    /// How many calls start soon enough to be claimed now.
    pub(super) fn claimable(self, now: Micros) -> usize {
        match (now + LOOKAHEAD - self.first, self.interval) {
            (..0, _) => 0,
            (_, 0) => usize::MAX,
            (room, interval) => (room / interval + 1) as usize,
        }
    }

    /// A claim at this time takes several calls at once, and is still early.
    pub(super) fn claim_at(self) -> Micros {
        self.first - LOOKAHEAD / 2
    }
}

/// What this node has seen of one host.
#[derive(Default)]
pub(super) struct Host {
    pub(super) paused_until: Micros,
    /// These two hold the times of the last second.
    starts: VecDeque<Micros>,
    refusals: VecDeque<Micros>,
    learned: Option<Learned>,
}

struct Learned {
    per_second: f64,
    since: Micros,
}

impl Host {
    pub(super) fn note_start(&mut self, at: Micros) {
        push_recent(&mut self.starts, at);
    }

    /// The calls that the host took in the last second show what it can take.
    pub(super) fn note_refusal(&mut self, paused_until: Micros, now: Micros) {
        self.paused_until = self.paused_until.max(paused_until);
        push_recent(&mut self.refusals, now);
        let started = self.starts.iter().filter(|at| (now - SECOND..=now).contains(at)).count();
        let refused = self.refusals.len();
        let taken = started.saturating_sub(refused).max(1) as f64;
        let is_telling = refused >= TELLING_REFUSALS && refused as f64 >= started as f64 * TELLING_PART;
        let per_second = match self.learned(now) {
            _ if is_telling => taken,
            Some(learned) => learned.per_second.max(taken),
            None => return,
        };
        self.learned = Some(Learned { per_second, since: self.paused_until });
    }

    fn learned(&self, now: Micros) -> Option<&Learned> {
        self.learned.as_ref().filter(|learned| now - learned.since < FORGOTTEN_AFTER)
    }

    /// The pace for each of the host's `destinations` that have jobs waiting.
    pub(super) fn pace(&self, destinations: usize, now: Micros) -> Pace {
        let Some(learned) = self.learned(now) else { return Pace::default() };
        let age = (now - learned.since).max(0) as f64 / DOUBLED_AFTER as f64;
        let per_second = learned.per_second * (1.0 + age.powi(3)) / destinations as f64;
        let last_start = self.starts.back().copied().unwrap_or_default();
        Pace::new(Pace::new(last_start, per_second, 0).start_of(1), per_second, now)
    }

    pub(super) fn is_slowed(&self, now: Micros) -> bool {
        self.paused_until > now || self.learned(now).is_some()
    }

    pub(super) fn is_worth_keeping(&self, now: Micros) -> bool {
        self.is_slowed(now) || self.starts.back().is_some_and(|last| now - last < SECOND)
    }
}

fn push_recent(times: &mut VecDeque<Micros>, at: Micros) {
    while times.pop_front_if(|oldest| *oldest < at - SECOND - LOOKAHEAD).is_some() {}
    times.push_back(at);
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Micros = 1_000 * SECOND;

    /// Sends as fast as it may, 100 at once, to a host that takes 50 in any second and asks for a second's pause.
    /// Returns how many calls were taken and how many refused.
    fn send_for(seconds: Micros) -> (usize, usize) {
        let mut host = Host::default();
        let mut taken: Vec<Micros> = Vec::new();
        let mut refused = 0;
        for now in (START..START + seconds * SECOND).step_by(1_000) {
            let pace = host.pace(1, now);
            if host.paused_until > now || pace.first > now {
                continue;
            }
            let calls = if pace == Pace::default() { 100 } else { 1 };
            (0..calls).for_each(|_| host.note_start(now));
            for _ in 0..calls {
                if taken.iter().rev().take_while(|at| now - **at < SECOND).count() < 50 {
                    taken.push(now);
                } else {
                    refused += 1;
                    host.note_refusal(now + SECOND, now);
                }
            }
        }
        (taken.len(), refused)
    }

    #[test]
    fn a_limit_that_nobody_has_set_is_learned_from_the_refusals() {
        let (taken, refused) = send_for(400);
        assert!(taken > 400 * 50 * 85 / 100, "{taken}");
        assert!(refused < taken / 100, "{refused}");
    }

    #[test]
    fn a_lone_refusal_pauses_a_host_and_does_not_slow_it() {
        let mut host = Host::default();
        host.note_start(START);
        host.note_refusal(START + SECOND, START);
        assert!(host.is_slowed(START + SECOND - 1));
        assert!(!host.is_slowed(START + SECOND));
    }

    #[test]
    fn time_in_which_nothing_was_sent_is_not_made_up_for() {
        let pace = Pace::new(START - 60 * SECOND, 50.0, START);
        assert_eq!((pace.first, pace.claimable(START)), (START, 5));
        assert_eq!(Pace::new(START + SECOND, 50.0, START).claimable(START), 0);
    }
}
