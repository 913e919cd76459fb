//! The operations of the memory API.
//!
//! In a reply, a field without a value is left out and never null, because the SDK throws on a null.

mod context;
mod conversations;
mod erasure;
mod forgetting;
mod ingestion;
mod instance;
mod request;

use synapse_operations::catalog::memory;
use synapse_operations::pipeline::AnyOperation;

pub use context::*;
pub use conversations::*;
pub use erasure::*;
pub use forgetting::*;
pub use ingestion::*;
pub use instance::*;
pub use request::Owner;

/// Readers are shown them in this order. The three about a single memory are defined in the catalog, because the
/// console uses them too.
pub(crate) static ALL: &[&dyn AnyOperation] = &[
    &WHOAMI,
    &CREATE_MEMORY,
    &CREATE_MEMORIES,
    &UPLOAD_MEMORY,
    &GET_INGESTION,
    &memory::GET_MEMORY,
    &memory::UPDATE_MEMORY,
    &memory::DELETE_MEMORY,
    &FORGET_MATCHING,
    &ERASE_DATA,
    &GET_ERASURE,
    &FETCH_CONTEXT,
    &RECORD_MESSAGE,
    &RECORD_MESSAGES,
    &REPORT_EVENTS,
    &INGEST_CONVERSATION,
    &LIST_MESSAGES,
    &GET_PROMPT_CONTEXT,
];
