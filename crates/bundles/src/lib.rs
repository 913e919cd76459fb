//! Bundles: workflows, agents, skills, tools and apps as one JSON file, in the format of the original Synapse.

mod entries;
mod export;
mod import;
mod text;

pub use export::export;
pub use import::{Existing, Import, Imported};
pub use text::to_text;
