//! The machine: a run and an event go in; the changed run and its effects come out.
//!
//! A run is a tree of threads. The root walks the workflow. A loop, each branch of a parallel and each child workflow
//! walks its steps on a thread below, and so does an agent and each tool call that it makes. A thread that needs the
//! outside world waits under a numbered ticket, and its wait says what the reply is for.
//!
//! To follow one event, start at [`Run::apply`]:
//! 1. `events` finds the thread that waits for the event, and resumes it by the purpose of its wait.
//! 2. `scheduler` gives a tick to each thread that has work. `steps` begins the thread's step, by its type.
//! 3. `finish` writes a step's result, `records` adds it to the history, and `navigation` moves the thread on.
//!    A step that fails goes to `failures`.
//!
//! `state` is what a run consists of, and `snapshot` saves it. `safety` keeps a write from being sent twice or without
//! its approval. `repair` moves a stopped run to newer definitions, and `dry_run` keeps a dry run from writing.

// A new type of step, wait or thread must not be handled by accident.
#![warn(clippy::wildcard_enum_match_arm, clippy::match_wildcard_for_single_variants)]

mod burst;
mod citations;
mod context;
mod dry_run;
mod events;
mod exit;
mod failures;
mod finish;
mod followers;
mod lanes;
mod limits;
mod message;
mod navigation;
mod persistent_keys;
mod prompts;
mod protocol;
mod rebuild;
mod records;
mod repair;
mod run;
mod safety;
mod scheduler;
mod snapshot;
mod state;
mod steps;
mod stopping;
mod stored_state;
mod upgrade;
mod view;
mod waiting;
mod warnings;

pub use citations::{Citations, without_labels};
pub use context::{Context, PinnedAgent, PinnedTool, Programs, Resources};
pub(crate) use followers::followers;
pub(crate) use prompts::without_outline;
pub use protocol::{
    AgentCall, AwaitedEvent, Call, CallToTool, Citation, Effect, Event, EventEffect, EventKey, FailedItem, Failure,
    FileContents, FilePart, Found, HeldCall, Hit, Ingested, KeysEffect, MemoryQuery, NewValue, Outcome, Output,
    OutsideWaits, Question, QuestionKind, Record, RecordToAdd, Repair, Returned, SearchCall, Status, StoredKey, Table,
    Tally, Ticket, ToolCall, ToolResult, Usage, Whose,
};
pub(crate) use records::Place;
pub use state::{Changes, Row, Run};
pub use steps::{HAPPENED, OUTCOME_FIELD, SEARCH_TOOL, TRY_AGAIN, offer_to_read_files};
pub(crate) use steps::{INGEST_TOOL, digest_of};
pub use stored_state::StoredState;

/// For `skip_serializing_if`. A snapshot leaves out every field that has its default value, which keeps it small.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
