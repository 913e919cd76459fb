//! Why a message was not sent, and what that means for the next try.

use std::fmt;
use std::time::Duration;

use synapse_base::{Code, Error, Timestamp};
use synapse_tasks::Busy;
use synapse_tools::{Fetched, retry_after};

/// These are the pauses before each further try. They are the due times of jobs, so they outlast a restart.
const RETRY_SECONDS: [u64; 7] = [1, 30, 300, 1_800, 7_200, 21_600, 43_200];
/// After so many pauses that a service has asked for, its refusal counts as a failed try.
pub(crate) const MOST_DEFERRALS: u32 = 200;
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_hours(1);

#[derive(Debug, Clone)]
pub enum Failure {
    /// The service did nothing, and asks for this pause.
    Busy(Duration),
    /// The service knows no such recipient, or does not let us write to them.
    NoSuchRecipient(String),
    Other(String),
}

impl Failure {
    pub fn asked_pause(&self) -> Duration {
        match self {
            Self::Busy(pause) => *pause,
            Self::NoSuchRecipient(_) | Self::Other(_) => Duration::ZERO,
        }
    }

    /// Passes on a reply, unless it says that the service has too much to do.
    pub(crate) fn unless_busy(reply: Fetched) -> Result<Fetched, Self> {
        let retry_after = retry_after(&reply.head);
        match Busy::of(reply.head.status().as_u16(), retry_after) {
            Some(_) => Err(Self::Busy(retry_after.unwrap_or_default().clamp(SHORTEST_PAUSE, LONGEST_PAUSE))),
            None => Ok(reply),
        }
    }
}

impl From<String> for Failure {
    fn from(why: String) -> Self {
        Self::Other(why)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Other(error.message)
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::new(Code::AppFailed, failure.to_string())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Busy(pause) => write!(f, "It has had too many messages. Try again in {} s.", pause.as_secs()),
            Self::NoSuchRecipient(why) | Self::Other(why) => f.write_str(why),
        }
    }
}

/// When to try again, after a try that failed and `earlier_failures` before it. Returns `None` after the last.
pub(crate) fn time_of_next_try(earlier_failures: usize) -> Option<Timestamp> {
    RETRY_SECONDS.get(earlier_failures).map(|seconds| Timestamp::now().plus(Duration::from_secs(*seconds)))
}
