//! The ids that memory makes. They are UUIDs with no prefix, because Synap's API has them so.
//!
//! The ids of users, conversations and documents are the client's own text.

use synapse_base::ids::Id;

pub type MemoryId = Id<OfMemory>;
pub type IngestionId = Id<OfIngestion>;

#[doc(hidden)]
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OfMemory {}

#[doc(hidden)]
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum OfIngestion {}
