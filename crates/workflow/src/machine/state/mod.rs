//! What a run consists of: a tree of threads, and the values that they own.

mod agent;
mod key;
mod pass;
mod persistence;
mod results;
mod scope;
mod slots;
mod thread;
mod tree;
mod wait;

use std::collections::BTreeMap;

pub(crate) use agent::{AgentLoop, AgentToolCall, Assignment, Progress};
pub(crate) use key::{Key, Series};
pub(crate) use pass::{LoopProgress, Pass, PassKind};
pub(crate) use persistence::Persistence;
pub(crate) use results::{Gathered, List, Position};
use serde::{Deserialize, Serialize, Serializer};
pub use slots::{Changes, Row};
pub(crate) use slots::{Content, InlineSlot, Slots};
pub(crate) use thread::{
    Activity, Attempt, Barrier, Children, Frame, Lane, MissedApprovals, Refusal, Thread, ThreadKind, Write,
};
pub(crate) use wait::{CallPurpose, QuestionPurpose, TimerPurpose, Wait};

use super::is_default;
use super::protocol::{Failure, Tally, Ticket, Usage};

pub(crate) type ThreadId = u32;

/// The thread that walks the run's own workflow.
pub(crate) const ROOT: ThreadId = 0;

#[derive(Debug, Clone)]
pub struct Run {
    pub(crate) control: Control,
    pub(crate) slots: Slots,
}

/// Where the run stands. This part is small and is saved whole at each commit. The data is in [`Slots`].
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Control {
    #[serde(serialize_with = "outside_concurrent_passes")]
    pub(crate) threads: BTreeMap<ThreadId, Thread>,
    pub(crate) last_thread: ThreadId,
    pub(crate) last_ticket: Ticket,
    /// How often a thread has begun a step, a model call or a tool call, other than for an item.
    pub(crate) executions: u32,
    /// The same count for all the items of for-each loops.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) item_executions: u32,
    pub(crate) usage: Usage,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) halt: Option<Halt>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) last_write: u32,
    /// The number of the last passage's label. It is `None` until a search has returned, or an agent could search.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) last_label: Option<u32>,
    /// The last loop that its limit stopped with work left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) stopped_loop: Option<String>,
    /// The last loop that had no room for some results, which no later step reads.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) overfull_loop: Option<String>,
    /// The last reply of an agent stopped at the limit of tokens that its client had set.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_reply_cut: bool,
    /// The first few sentences about steps whose text may be wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) step_warnings: Vec<String>,
    /// Their `failed_items` are slots.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) tallies: Vec<Tally>,
    /// Only the run of a workflow with persistent keys has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) persistence: Option<Box<Persistence>>,
    /// Only a dry run has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) withheld: Option<Withheld>,
}

/// Counts the writes that a dry run did not send.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Withheld {
    pub(crate) writes: u32,
    /// The first ones are kept as slots.
    pub(crate) kept: u32,
    pub(crate) kept_bytes: usize,
    /// The run tries one step, and ends when that has.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub(crate) ends_after_one_step: bool,
}

/// The other threads are rows; see `snapshot`.
fn outside_concurrent_passes<S: Serializer>(threads: &BTreeMap<ThreadId, Thread>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(threads.iter().filter(|(_, thread)| thread.concurrent_pass.is_none()))
}

/// Why no step may start.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Halt {
    /// Calls under way may still finish, so that a retry need not repeat them.
    Failed {
        thread: ThreadId,
        failure: Failure,
    },
    Cancelled,
}
