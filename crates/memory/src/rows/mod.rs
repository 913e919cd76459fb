//! Memories as rows in the store.

pub(crate) mod changes;
pub(crate) mod copies;
pub(crate) mod record;
pub(crate) mod sources;
pub(crate) mod write;
