//! The indexes that searches read, and how they are kept up to date.

mod base_index;
pub(crate) mod cache;
mod loader;

pub(crate) use base_index::{Index, Slot};
