//! Workflows, agents and skills: their versions, the checks on saving them, what they name, and what a run pins.
//!
//! This crate knows nothing of runs.

pub mod agents;
pub mod bases;
mod compiled;
pub mod drafts;
pub mod pinning;
pub mod pins;
pub mod references;
mod refusals;
mod runnable;
mod tool_name;
pub mod workflows;

pub use compiled::Definitions;
pub use refusals::separate_refusal;
pub use runnable::Runnable;
