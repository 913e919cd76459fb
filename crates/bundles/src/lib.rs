//! Bundles: workflows, agents, skills, tools and apps as one JSON file, in the format of the original Synapse.

mod entries;
mod export;
mod import;

pub use export::export;
pub use import::{Existing, Import, Imported};
