//! Points in time, as they are stored and shown.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Milliseconds since the Unix epoch: a number in storage, RFC 3339 when displayed.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);

impl Timestamp {
    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_millisecond())
    }

    /// Returns zero if `later` is in fact earlier.
    pub fn time_until(self, later: Self) -> Duration {
        Duration::from_millis(later.0.saturating_sub(self.0).try_into().unwrap_or_default())
    }

    /// Returns the day as YYYY-MM-DD, in UTC.
    pub fn day(self) -> String {
        self.to_string()[..10].into()
    }

    /// Returns the start of a day written as YYYY-MM-DD, in UTC.
    pub fn of_day(day: &str) -> Option<Self> {
        let start: jiff::Timestamp = format!("{}T00:00:00Z", day.trim()).parse().ok()?;
        Some(Self(start.as_millisecond()))
    }

    pub fn minus(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub(duration.as_millis() as i64))
    }

    pub fn plus(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(duration.as_millis() as i64))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", jiff::Timestamp::from_millisecond(self.0).map_err(|_| fmt::Error)?)
    }
}
