//! What a run shares with others: the events that it waits for, and its workflow's persistent keys.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::words::name_fault;
use synapse_base::{Timestamp, json};

use super::Ticket;
use crate::machine::is_default;

/// What an event is about, such as an order's id. The default is the key of an event that has none.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct EventKey(String);

impl EventKey {
    /// A number is the same key as its digits are in a text. The error is the end of a sentence about the key.
    pub fn of(value: &Value) -> Result<Self, String> {
        if !value.is_string() && !value.is_number() {
            return Err(format!("must be a text or a number, but is {}", json::kind(value)));
        }
        let written = json::plain(value);
        let key = written.trim();
        name_fault(key).map_or_else(|| Ok(Self(key.into())), Err)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

#[derive(Debug, Clone)]
pub struct AwaitedEvent {
    pub step_id: String,
    pub name: String,
    pub key: EventKey,
    pub deadline: Option<Timestamp>,
}

#[derive(Debug, Clone)]
pub enum EventEffect {
    /// The reply is [`Event::Arrived`](super::Event::Arrived), or at the deadline [`Event::Due`](super::Event::Due).
    Await(Ticket, AwaitedEvent),
    /// The step has its event.
    Taken(Ticket),
    /// The wait has ended without an event. One that was on its way to it is free for another.
    Stop(Ticket),
}

#[derive(Debug, Clone)]
pub enum KeysEffect {
    /// The reply is [`Event::KeysLocked`](super::Event::KeysLocked), once no other run has the lock.
    Lock {
        workflow_id: String,
        ticket: Ticket,
    },
    /// The run gives up the lock, or stops waiting for it.
    Unlock,
    Save {
        workflow_id: String,
        values: Vec<NewValue>,
    },
}

/// A persistent key that a completed run has changed.
#[derive(Debug, Clone)]
pub struct NewValue {
    pub key: String,
    pub value: Value,
    pub digest: String,
    /// The digest that the stored value must still have when this one replaces it.
    pub replaces: Option<String>,
}

/// What the store has for a persistent key, apart from the value.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredKey {
    pub key: String,
    pub digest: String,
    /// The id of the run that saved it.
    pub saved_by: String,
}

/// The waits of a run that only another run or a sender can end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct OutsideWaits {
    /// How many steps wait for an event.
    pub events: usize,
    /// The run has not begun, because it does not have the lock on its persistent keys yet.
    #[serde(skip_serializing_if = "is_default")]
    pub is_for_keys: bool,
    /// No other step has work to do.
    pub is_idle: bool,
}
