//! The events that `send_event` and webhooks send, and the steps that wait for them.
//!
//! An event is handed to all the waits that are open when it is sent. If there are none, it is kept for the first that
//! begins. If all the waits that it was handed to are stopped before they take it, it counts as sent again.

mod awaiting;
mod expiry;
mod sending;

pub use awaiting::OpenWait;
pub(crate) use awaiting::{open_waits, outcome, save_effect, stop_waits_of};
pub(crate) use expiry::start_removing_old_ones;
pub use sending::{NewEvent, Receipt, Sent, send};
pub use synapse_workflow::machine::EventKey;
