//! Decides when the writer pauses between two commits, so that the next one gathers more callers.
//!
//! A sync costs the same CPU for any number of callers. A pause saves some of that, and is free only while every core
//! has other work. So the writer pauses only while no worker of the runtime is idle.

use std::time::Duration;

use tokio::runtime::{Handle, RuntimeMetrics};

/// With fewer callers, the workers would run out of work during the longer commit that a pause makes.
const BUSY_CALLERS: usize = 14;
const NAP: Duration = Duration::from_micros(250);
const MOST_NAPS: usize = 6;

pub(super) struct Gathering(RuntimeMetrics);

impl Gathering {
    pub(super) fn for_this_runtime() -> Self {
        Self(Handle::current().metrics())
    }

    /// `callers` is the size of the commit that has just been synced.
    pub(super) fn is_worth_a_pause(&self, callers: usize) -> bool {
        callers >= BUSY_CALLERS && self.all_workers_are_busy()
    }

    pub(super) fn pause(&self) {
        for _ in 0..MOST_NAPS {
            std::thread::sleep(NAP);
            if !self.all_workers_are_busy() {
                break;
            }
        }
    }

    /// A worker's count is odd while it is parked.
    fn all_workers_are_busy(&self) -> bool {
        (0..self.0.num_workers()).all(|worker| self.0.worker_park_unpark_count(worker).is_multiple_of(2))
    }
}
