//! What end users said, kept by scope and recalled by words and meaning.
//!
//! No memory is read or written without a [`Scope`], or a [`Pins`] that allows its own.

pub mod conversations;
mod edit;
pub mod erase;
mod extract;
mod index;
mod ingest;
mod rank;
mod recall;
mod record;
mod scope;
pub mod text;
mod worker;

use std::sync::Arc;

use synapse_models::{Models, Target};
use synapse_search::Embedder;
use synapse_store::Store;

pub use edit::Merge;
pub use ingest::{Document, Ingestion, Prepared};
pub use recall::{Recall, Recalled, Search};
pub use record::{Kind, Record, Voice};
pub use scope::{Ids, Level, Pins, Scope};

pub struct Memory {
    pub store: Store,
    embedder: Arc<Embedder>,
    /// Extracts facts. Without one, turns are kept word for word and no more.
    model: Option<Target>,
    models: Models,
    indexes: index::Indexes,
    order: worker::Order,
    /// Set when a vector could not be made, to have the missing ones looked for.
    vectors_missing: tokio::sync::Notify,
}

impl Memory {
    pub fn new(store: Store, embedder: Arc<Embedder>, model: Option<Target>) -> Arc<Self> {
        let (models, indexes, order, vectors_missing) = Default::default();
        Arc::new(Self { store, embedder, model, models, indexes, order, vectors_missing })
    }
}
