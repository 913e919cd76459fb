//! Runs: starting them, bringing them events, and reading them.

mod answer;
mod commit;
mod deliver;
mod read;
mod start;

pub use answer::Answerer;
pub(crate) use deliver::{Cause, LiveRuns};
pub(crate) use read::unfinished_of;
pub use read::{OpenQuestion, RunFilter, RunHead, RunView, Sleeper, Summary, history, list, waiting};
pub(crate) use start::NewRun;
pub use start::Start;

/// Woken when a run pauses, sleeps or ends.
fn settled_topic(run_id: &str) -> &str {
    run_id
}

pub(crate) fn cancel_topic(run_id: &str) -> String {
    format!("{run_id}/cancelled")
}
