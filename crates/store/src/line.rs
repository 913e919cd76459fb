//! The callers that wait for their turn at the database.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Both must hold: a burst is long but moves, and one slow commit holds up only a few.
const TOO_MANY: usize = 256;
const TOO_LONG: Duration = Duration::from_secs(2);

/// Since when each has waited, by its number.
#[derive(Clone, Default)]
pub(crate) struct Line(Arc<Mutex<BTreeMap<u64, Instant>>>);

/// Dropped when the wait is over.
pub(crate) struct Waiting(Line, u64);

impl Line {
    pub(crate) fn join(&self) -> Waiting {
        let mut line = self.0.lock();
        let number = line.last_key_value().map_or(0, |(last, _)| last + 1);
        line.insert(number, Instant::now());
        Waiting(self.clone(), number)
    }

    pub(crate) fn is_too_long(&self) -> bool {
        let line = self.0.lock();
        line.len() >= TOO_MANY && line.first_key_value().is_some_and(|(_, since)| since.elapsed() > TOO_LONG)
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.0.0.lock().remove(&self.1);
    }
}
