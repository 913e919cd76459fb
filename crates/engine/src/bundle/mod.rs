//! Bundles: workflows, agents, tools and apps as one JSON file.

mod export;
mod import;

pub use import::{Import, Imported};
