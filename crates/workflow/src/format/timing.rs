//! When a step is tried again, and how long a wait step sleeps.

use std::time::Duration;

use serde::Deserialize;
use synapse_base::Timestamp;
use synapse_base::words::quote;

use super::reader::Reader;
use crate::template::Template;

const MOST_ATTEMPTS: u32 = 100;
const LONGEST_DELAY_SECONDS: f64 = 30.0 * 86_400.0;

#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Retry {
    /// Counts the first.
    pub(crate) max_attempts: u32,
    delay_seconds: f64,
    backoff: f64,
    max_delay_seconds: Option<f64>,
}

impl Default for Retry {
    fn default() -> Self {
        Self { max_attempts: 3, delay_seconds: 5.0, backoff: 2.0, max_delay_seconds: None }
    }
}

impl Retry {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Option<Self> {
        let checked = Self::deserialize(reader.object("retry")?).map_err(|why| why.to_string()).and_then(Self::checked);
        checked.map_err(|why| reader.fault(format!("in `retry`, {why}."))).ok()
    }

    fn checked(self) -> Result<Self, String> {
        let is_delay = |seconds: f64| (0.0..=LONGEST_DELAY_SECONDS).contains(&seconds);
        if !(1..=MOST_ATTEMPTS).contains(&self.max_attempts) {
            Err(format!("`max_attempts` must be from 1 to {MOST_ATTEMPTS}"))
        } else if !(1.0..=100.0).contains(&self.backoff) {
            Err("`backoff` multiplies the delay after each failure, and must be from 1 to 100".into())
        } else if !is_delay(self.delay_seconds) || !self.max_delay_seconds.is_none_or(is_delay) {
            Err(format!("a delay must be from 0 to {LONGEST_DELAY_SECONDS} seconds, which is 30 days"))
        } else {
            Ok(self)
        }
    }

    /// `None` once the attempts are used up.
    pub(crate) fn delay_after(self, failures: u32) -> Option<Duration> {
        let longest = self.max_delay_seconds.unwrap_or(self.delay_seconds.max(3_600.0));
        let seconds = self.delay_seconds * self.backoff.powi(failures as i32 - 1);
        (failures < self.max_attempts).then(|| Duration::from_secs_f64(seconds.min(longest)))
    }
}

#[derive(Debug, Clone)]
pub enum Wait {
    For(Duration),
    Until(Template),
}

impl Wait {
    pub(super) fn read(reader: &mut Reader<'_, '_>) -> Self {
        if reader.has("wait_seconds") == reader.has("wait_until") {
            reader.fault("a wait step takes either `wait_seconds` or `wait_until`.");
        }
        let Some(template) = reader.template("wait_until") else {
            return Self::For(reader.seconds("wait_seconds").unwrap_or_default());
        };
        let literal = reader.text("wait_until").filter(|_| template.keys().next().is_none());
        if let Some(Err(why)) = literal.map(read_time) {
            reader.fault(why);
        }
        Self::Until(template)
    }
}

/// A time without an offset is refused: the author's zone need not be the server's.
pub(crate) fn read_time(text: &str) -> Result<Timestamp, String> {
    let text = text.trim();
    let time = text.parse().or_else(|_| text.parse().map(|zoned: jiff::ZonedDateTime| zoned.timestamp()));
    time.map(|time: jiff::Timestamp| Timestamp(time.as_millisecond())).map_err(|_| {
        format!(
            "`wait_until` is {}, but must be a time with its offset or zone, such as 2027-03-01T09:00+01:00 or \
             2027-03-01T09:00[Europe/Oslo].",
            quote(text)
        )
    })
}
