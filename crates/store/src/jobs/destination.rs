//! Where a job's call goes. The jobs of one workspace and one destination wait together, and share its limits.

use serde::{Deserialize, Serialize};

/// The default is for work that calls nobody.
#[derive(Debug, Clone, Default)]
pub struct Destination {
    /// The host, followed by a space and a name if the destination has limits of its own.
    pub(super) key: String,
    pub(super) limits: Limits,
}

/// Limits that hold across all nodes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub per_second: Option<f64>,
    pub at_once: Option<u32>,
}

impl Limits {
    pub(super) fn are_set(&self) -> bool {
        *self != Self::default()
    }
}

impl Destination {
    /// A host is whoever may ask for a pause: a site, a model or an app.
    pub fn host(host: &str) -> Self {
        Self { key: host.replace(' ', "_"), limits: Limits::default() }
    }

    /// The calls under `name` then wait apart from the host's others, but they still pause with them.
    pub fn with_limits(self, name: &str, limits: Limits) -> Self {
        if limits.are_set() { Self { key: format!("{} {name}", self.key), limits } } else { self }
    }
}

pub(super) fn host_of(key: &str) -> &str {
    key.split_once(' ').map_or(key, |(host, _)| host)
}
