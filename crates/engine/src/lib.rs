//! Drives runs. The machine in `synapse-workflow` decides; this crate commits what it decided, and only then acts.
//!
//! [`start`] makes a run. Every later event, whether from a caller ([`answers`], [`control`]) or from a job
//! ([`worker`]), reaches it through `deliver`. [`runs`] reads what was committed.

pub mod answers;
mod calls;
mod cause;
mod commit;
pub mod control;
mod deliver;
mod destinations;
mod dispatch;
mod engine;
pub mod erase;
pub mod events;
pub mod extensions;
pub mod follow;
mod give_up;
mod given_files;
mod idempotency;
pub mod inbox;
mod live;
mod load;
mod mailbox;
mod new_rows;
pub mod persistent_keys;
pub mod places;
pub mod questions;
pub mod queues;
mod rebuild;
pub mod repair;
pub mod repeats;
pub mod replay;
pub mod report;
pub mod restored;
pub mod retention;
pub mod runs;
pub mod search;
pub mod settling;
pub mod start;
pub mod state;
pub mod streaming;
mod timers;
mod topics;
mod transition;
pub mod trial;
mod waits;
pub mod worker;

pub use engine::Engine;
