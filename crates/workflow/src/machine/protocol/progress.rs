//! How far a run has come through the items of its for-each loops.

use serde::{Deserialize, Serialize};

/// The items of one for-each step. If the step runs more than once, they add up.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    pub step_id: String,
    /// The name of the child workflow that the step belongs to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub workflow: Option<String>,
    pub done: u32,
    pub failed: u32,
    /// This includes the items that are under way.
    pub left: u32,
    /// The first few of the items that failed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub failed_items: Vec<FailedItem>,
}

/// An entry of `state.loop_errors`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedItem {
    /// The item's position in its list, from 0.
    pub index: u32,
    pub step_id: String,
    pub message: String,
}
