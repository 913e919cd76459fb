//! Bundles: workflows, agents, skills, tools and apps as one JSON file, in the format of the original Synapse.
//!
//! A *portable* bundle names things where a plain one has their ids, and has schedules too. A folder is such a bundle as
//! one file for each thing.

mod entries;
mod export;
pub mod folder;
mod import;
mod portable;
mod schedules;
mod text;

pub use export::{Form, export};
pub use import::{Ids, IfExisting, Import, Imported};
pub use schedules::SavedSchedule;
pub use text::to_text;
