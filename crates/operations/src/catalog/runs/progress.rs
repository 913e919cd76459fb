//! How far a run has come through the items of its loops.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::words::quote;
use synapse_workflow::machine::{self, Tally};

/// The items of one for-each step. If the step runs more than once, they add up.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoopProgress {
    pub step_id: String,
    /// The name of the child workflow that the step belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    pub done: u32,
    pub failed: u32,
    /// This includes the items that are under way.
    pub left: u32,
    /// The first few that failed. The run's history has them all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_items: Vec<FailedItem>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailedItem {
    /// The item's position in its list, from 0.
    pub index: u32,
    pub step_id: String,
    pub message: String,
}

impl LoopProgress {
    pub fn ended(&self) -> u32 {
        self.done + self.failed
    }

    pub fn total(&self) -> u32 {
        self.ended() + self.left
    }

    /// How many of the items that failed are not in `failed_items`.
    pub fn unlisted_failures(&self) -> usize {
        (self.failed as usize).saturating_sub(self.failed_items.len())
    }
}

impl From<Tally> for LoopProgress {
    fn from(Tally { step_id, workflow, done, failed, left, failed_items }: Tally) -> Self {
        let shown = |machine::FailedItem { index, step_id, message }| FailedItem { index, step_id, message };
        Self { step_id, workflow, done, failed, left, failed_items: failed_items.into_iter().map(shown).collect() }
    }
}

impl fmt::Display for LoopProgress {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "Loop {}", quote(&self.step_id))?;
        if let Some(child) = &self.workflow {
            write!(to, " of {}", quote(child))?;
        }
        write!(to, ": {} done, {} failed, {} left", self.done, self.failed, self.left)
    }
}

impl fmt::Display for FailedItem {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "The item at index {} failed at {}. {}", self.index, quote(&self.step_id), self.message)
    }
}
