//! The keys of a run's slots, and the names under which they are stored.
//!
//! Stored runs use these names, so none of them may change.

use std::borrow::Cow;
use std::ops::Bound::{self, Excluded, Included, Unbounded};

/// Each name that starts with this is the machine's bookkeeping, which no template or code sees.
const BOOKKEEPING: &str = "_/";
/// This sorts right after all of those names.
const AFTER_BOOKKEEPING: &str = "_0";

const LOOP_ITEMS: &str = "_/items";
const FAILED_WRITES: &str = "_/failed/";
const SENT_WRITES: &str = "_/sent/";

/// The names from one to another, in their sorted order.
pub(super) type Names = (Bound<&'static str>, Bound<&'static str>);

/// What a slot holds. Each variant says which thread owns it.
#[derive(Clone, Copy)]
pub(crate) enum Key<'k> {
    /// A key of the workflow's state. The thread of a scope owns most of these; a loop's body owns its item and index.
    State(&'k str),
    /// The body of a for-each loop keeps the loop's list.
    LoopItems,
    /// The body of a concurrent loop keeps the number of the last pass that has written this state key.
    WrittenInPass(&'k str),
    /// The body of a concurrent loop keeps the number of the last pass that has written a possible response.
    LastKeyPass,
    /// The root keeps the first few items that failed, for the tally at this position.
    FailedItems(usize),
    /// A scope keeps the value that a state key had before a loop, as a list of that value or an empty list.
    /// `depth` counts the loops around that loop.
    BeforeLoop { depth: usize, key: &'k str },
    /// A frame or a loop's body keeps the answers of people, which later prompts repeat.
    Answers,
    /// A thread keeps what its latest evaluator said, for the prompt of a step that is sent back.
    Review,
    /// A thread keeps the latest result that has no key but that an approval shows, under its step's name.
    Draft,
    /// The root keeps each write that failed, by its short digest.
    FailedWrite(&'k str),
    /// The root keeps a mark for each write that an error route could lead back to.
    SentWrite(&'k str),
    /// The root keeps the tags that print steps could not fill in.
    UnfilledTags,
    /// The root keeps the label and the citation of each passage that a search found, by its chunk's id.
    Source(&'k str),
    /// An agent loop keeps each message by itself, so that a commit writes only the new ones.
    Message(u32),
    /// An agent loop keeps the result that it ends with.
    AgentResult,
    /// A team's lead keeps the text of each assignment, and later its report.
    Assignment(usize),
    /// The root of a dry run keeps the result that stands in for the step with this id.
    StandIn(&'k str),
    /// The root of a dry run keeps the writes that it did not send.
    WithheldWrite(u32),
}

/// The keys that can be listed together. The numbered ones are listed in the order of their numbers.
#[derive(Clone, Copy)]
pub(crate) enum Series {
    /// Only snapshot 1 has these.
    LoopResults,
    Sources,
    Messages,
    WithheldWrites,
}

impl Series {
    pub(super) fn prefix(self) -> &'static str {
        match self {
            Self::LoopResults => "_/result/",
            Self::Sources => "_/source/",
            Self::Messages => "_/message/",
            Self::WithheldWrites => "_/withheld/",
        }
    }

    /// A `0` sorts right after a `/`.
    pub(super) fn names(self) -> Names {
        let after = match self {
            Self::LoopResults => "_/result0",
            Self::Sources => "_/source0",
            Self::Messages => "_/message0",
            Self::WithheldWrites => "_/withheld0",
        };
        (Included(self.prefix()), Excluded(after))
    }
}

impl<'k> Key<'k> {
    /// The names of state keys, which sort before or after the bookkeeping.
    pub(super) const STATE_NAMES: [Names; 2] =
        [(Unbounded, Excluded(BOOKKEEPING)), (Included(AFTER_BOOKKEEPING), Unbounded)];

    /// Whether the slot is a loop's list, or one of the notes that each item can add to.
    pub(super) fn grows_with_loops(name: &str) -> bool {
        [LOOP_ITEMS, FAILED_WRITES, SENT_WRITES, Series::Sources.prefix(), Series::WithheldWrites.prefix()]
            .iter()
            .any(|start| name.starts_with(start))
    }

    /// Whether `name` is kept for bookkeeping, and so cannot be a key of the state.
    pub(crate) fn is_reserved(name: &str) -> bool {
        name.starts_with(BOOKKEEPING)
    }

    pub(super) fn stored_name(self) -> Cow<'k, str> {
        match self {
            Self::State(key) => key.into(),
            Self::LoopItems => LOOP_ITEMS.into(),
            Self::WrittenInPass(key) => format!("_/written/{key}").into(),
            Self::LastKeyPass => "_/last".into(),
            Self::FailedItems(position) => format!("_/errors/{position}").into(),
            Self::BeforeLoop { depth, key } => format!("_/before/{depth}/{key}").into(),
            Self::Answers => "_/answers".into(),
            Self::Review => "_/verdict".into(),
            Self::Draft => "_/draft".into(),
            Self::FailedWrite(digest) => format!("{FAILED_WRITES}{digest}").into(),
            Self::SentWrite(mark) => format!("{SENT_WRITES}{mark}").into(),
            Self::UnfilledTags => "_/unfilled".into(),
            Self::Source(chunk_id) => format!("{}{chunk_id}", Series::Sources.prefix()).into(),
            Self::Message(position) => format!("{}{position:06}", Series::Messages.prefix()).into(),
            Self::AgentResult => "_/result".into(),
            Self::Assignment(number) => format!("_/task/{number}").into(),
            Self::StandIn(step_id) => format!("_/stand-in/{step_id}").into(),
            Self::WithheldWrite(number) => format!("{}{number:06}", Series::WithheldWrites.prefix()).into(),
        }
    }
}
