//! What a run knows of its workflow's persistent keys.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::machine::is_default;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Persistence {
    /// The run's inputs set these keys, so their stored values are not used.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) given: BTreeSet<String>,
    /// The run has the lock on the keys, or waits for it.
    pub(crate) wants_the_lock: bool,
    /// The digests of the values that were stored when the run began. It has not begun while this is `None`.
    pub(crate) digests_at_start: Option<BTreeMap<String, String>>,
    /// The run has failed because these keys were changed meanwhile. After a retry it replaces their values.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) conflicts: Vec<String>,
    pub(crate) is_saved: bool,
}
