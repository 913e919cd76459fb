//! Plays a stored run through a workflow on the replies and answers that it got, and says what would have differed.
//!
//! A run keeps a [`Journal`] of what it asked and what it was told. A [`Replay`] starts a new machine, and tells it the
//! same whenever it asks the same. `report` compares the two runs.

mod excerpt;
mod in_words;
mod journal;
mod paths;
mod player;
mod recording;
mod report;
mod writes;

pub use in_words::SideBySide;
pub use journal::Journal;
pub use paths::PathDifference;
pub use player::{Next, Replay};
pub use recording::Recording;
pub use report::{Differences, Gap, Original, Report, ResponseDifference, Verdict};
pub use writes::{ShownWrite, WriteDifference};
