//! What end users said, kept by scope and recalled by words and meaning.
//!
//! No memory is read or written without a [`Scope`], or a [`FixedIds`] that allows its own.

pub mod browse;
pub mod conversations;
mod copies;
mod edit;
pub mod erase;
mod extract;
mod index;
mod ingest;
mod mend;
mod order;
mod rank;
mod recall;
mod record;
mod scope;
pub mod text;
mod topic;
mod worker;

use std::sync::Arc;

use synapse_models::{Models, Prices, Target};
use synapse_search::Embedder;
use synapse_store::Store;
use synapse_store::jobs::Gates;
use tokio::sync::Notify;

pub use edit::{Corrected, Correction, Merge};
pub use ingest::{Document, Ingestion, MEMORIES_A_REQUEST, Prepared};
pub use mend::Mender;
pub use recall::{Recall, Recalled, Search};
pub use record::{Kind, Record, Voice};
pub use scope::{FixedIds, Ids, Level, Scope};
pub use topic::Topic;

pub struct Memory {
    pub store: Store,
    embedder: Arc<Embedder>,
    /// Extracts facts. Without one, turns are kept word for word and no more.
    model: Option<Target>,
    models: Models,
    prices: Prices,
    indexes: Arc<index::Indexes>,
    order: order::Order,
    embedding_gates: Gates,
    model_gates: Gates,
    /// Set when a vector could not be made, to have the missing ones looked for.
    vectors_missing: Notify,
}

impl Memory {
    pub fn new(store: Store, embedder: Arc<Embedder>, model: Option<Target>, prices: Prices) -> Arc<Self> {
        let (models, order, vectors_missing) = Default::default();
        let indexes = index::Indexes::start(store.clone());
        let [embedding_gates, model_gates] = [worker::EMBEDDING_AT_ONCE, worker::MODEL_CALLS_AT_ONCE].map(Gates::new);
        Arc::new(Self {
            store,
            embedder,
            model,
            models,
            prices,
            indexes,
            order,
            embedding_gates,
            model_gates,
            vectors_missing,
        })
    }
}
