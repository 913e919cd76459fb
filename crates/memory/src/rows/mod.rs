//! Memories as rows in the store.

pub(crate) mod changes;
pub(crate) mod copies;
pub(crate) mod facts;
pub(crate) mod record;
pub(crate) mod write;
