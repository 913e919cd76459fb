//! The events that a run waits for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use synapse_base::words::quote;
use synapse_engine::events::OpenWait;

use crate::pipeline::{Time, non_empty};

/// A step that waits for an event. `send_event` takes its `event` and its `key`.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AwaitedEvent {
    pub step_id: String,
    pub event: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deadline: Option<Time>,
}

impl From<OpenWait> for AwaitedEvent {
    fn from(OpenWait { step_id, name, key, deadline }: OpenWait) -> Self {
        Self { step_id, event: name, key: non_empty(Some(key)), deadline: deadline.map(Time) }
    }
}

impl fmt::Display for AwaitedEvent {
    fn fmt(&self, to: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(to, "the event {}", quote(&self.event))?;
        if let Some(key) = &self.key {
            write!(to, " with the key {}", quote(key))?;
        }
        if let Some(deadline) = self.deadline {
            write!(to, " until {deadline}")?;
        }
        Ok(())
    }
}
