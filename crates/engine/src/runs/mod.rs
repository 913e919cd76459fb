//! Runs: starting them, bringing them events, and reading them.

mod answer;
mod commit;
mod deliver;
mod erase;
mod follow;
mod give_up;
mod places;
mod read;
mod repeats;
mod report;
mod restored;
mod retention;
mod start;

pub use answer::Answerer;
pub(crate) use deliver::{Cause, LiveRuns};
pub(crate) use erase::erase;
pub use follow::{Follower, Progress};
pub use places::admit;
pub(crate) use read::unfinished_of;
pub use read::{
    OpenQuestion, RunFilter, RunHead, RunView, Sleeper, Summary, asked, history, list, no_such_run, starter, waiting,
};
pub use report::measure;
pub(crate) use restored::hold_if_fired_before;
pub use restored::stop_holding_restored;
pub use start::Start;
pub(crate) use start::{NewRun, Subject};

/// Woken when a run pauses, sleeps or ends.
fn settled_topic(run_id: &str) -> &str {
    run_id
}

/// Woken by each of its commits.
fn progress_topic(run_id: &str) -> String {
    format!("{run_id}/progress")
}

pub(crate) fn cancel_topic(run_id: &str) -> String {
    format!("{run_id}/cancelled")
}
