//! Reading, changing and deleting workflows, which the operations call orchestrations.

mod edit;
mod persistent;
mod read;
mod saving;
mod steps;

pub use edit::*;
pub use persistent::*;
pub use read::*;
pub use saving::{SavedWorkflow, WorkflowRef};
pub use steps::*;
