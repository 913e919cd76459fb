//! Documents that have been checked and are not saved yet.
//!
//! A *fault* keeps a document from being saved. *Advice* does not, and also says what keeps it from running.

mod agent;
mod unsaved;
mod workflow;

pub use agent::{CheckedAgent, advice_on_agent};
pub use unsaved::Unsaved;
pub use workflow::{CheckedWorkflow, SavedWorkflow, Saving, advice_on_workflow};
