//! What a loop and its passes keep in the snapshot.

use serde::{Deserialize, Serialize};

use super::ThreadId;
use crate::machine::is_default;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct LoopProgress {
    /// This thread owns the loop's items. It also runs the passes, unless each has a thread of its own.
    pub(crate) body: ThreadId,
    /// The owner of what the loop gathers.
    pub(crate) gatherer: ThreadId,
    /// How many passes have begun.
    pub(crate) passes: u32,
    /// How many items have not ended yet.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) items_left: u32,
    /// The position of the run's tally that counts the loop's items.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) tally: Option<usize>,
    /// The break condition has held or an end step has run, so no more passes begin.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_stopping: bool,
    /// The size of the large values that have been gathered for the loop's running totals.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) bytes_of_totals: usize,
}

/// The pass that a thread is on.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Pass {
    /// It counts from 1. A loop's body has 0 until it runs a pass.
    pub(crate) number: u32,
    pub(crate) kind: PassKind,
    /// How many results the pass's steps have written.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) results: u32,
    /// Each item has its own count of step executions.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) executions: u32,
    /// The item has failed. Its pass ends once no call in it is under way, and the loop goes on.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_failed: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PassKind {
    /// The loop counts, or tests a condition.
    #[default]
    Round,
    Item,
    /// Other items run beside this one, so the pass is a scope: it owns all that its steps write.
    ConcurrentItem,
}

impl Pass {
    pub(crate) fn is_of_an_item(&self) -> bool {
        self.kind != PassKind::Round
    }
}
