//! A server that runs in the background: starting it, knowing that it is there, and asking it to stop.
//!
//! All of it rests on locks of files in the data folder. The system frees a lock when its process ends, so none is
//! ever stale. No process is ever sent a signal.

mod launch;
mod log;
mod presence;
mod settings;
mod starter;

pub use launch::{leave_the_session, start};
pub use log::Log;
pub use presence::{Presence, ServerRecord, State, StopRequest};
pub use settings::Settings;
pub use starter::Starter;
