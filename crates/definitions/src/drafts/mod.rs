//! Drafts: documents that have been checked and are not saved yet.
//!
//! A *fault* keeps a document from being saved. *Advice* does not, and also says what keeps it from running.

mod agent;
mod arriving;
mod workflow;

pub use agent::{AgentDraft, advice_on_agent};
pub use arriving::Arriving;
pub use workflow::{SavedWorkflow, WorkflowDraft, advice_on_workflow};
