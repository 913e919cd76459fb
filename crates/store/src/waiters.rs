//! Counts the callers that wait for the database, to tell when it is overloaded.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

// Both limits must be reached. A burst has many waiters but moves fast, and one slow commit delays only a few.
const TOO_MANY: usize = 256;
const TOO_LONG: Duration = Duration::from_secs(2);

#[derive(Clone, Default)]
pub(crate) struct Waiters {
    /// When each waiter arrived, by its number. The lowest number has waited longest.
    arrivals: Arc<Mutex<BTreeMap<u64, Instant>>>,
}

/// A caller counts as waiting until it drops this.
pub(crate) struct Waiter {
    waiters: Waiters,
    number: u64,
}

impl Waiters {
    pub(crate) fn join(&self) -> Waiter {
        let mut arrivals = self.arrivals.lock();
        let number = arrivals.last_key_value().map_or(0, |(last, _)| last + 1);
        arrivals.insert(number, Instant::now());
        Waiter { waiters: self.clone(), number }
    }

    pub(crate) fn is_overloaded(&self) -> bool {
        let arrivals = self.arrivals.lock();
        arrivals.len() >= TOO_MANY && arrivals.first_key_value().is_some_and(|(_, since)| since.elapsed() > TOO_LONG)
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        self.waiters.arrivals.lock().remove(&self.number);
    }
}
