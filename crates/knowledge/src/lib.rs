//! Knowledge bases: a team's documents, searched by words and meaning.
//!
//! A document can be found by its words from the commit that accepts it. A job adds its vectors.

mod adding;
pub mod bases;
mod cache;
pub mod documents;
mod fields;
mod filter;
mod index;
pub mod passages;
mod rank;
mod readers;
mod search;
mod vectors;
mod worker;

use std::sync::Arc;

use synapse_base::Timestamp;
use synapse_sandbox::Sandbox;
use synapse_search::Embedder;
use synapse_store::Store;
use tokio::sync::{Mutex, Notify};

pub use adding::{Content, NewDocument, Prepared, Source};
pub use bases::Base;
pub use fields::RESERVED;
pub use filter::Filter;
pub use search::{Citation, Found, Hit, Mode, Search};

pub struct Knowledge {
    store: Store,
    embedder: Arc<Embedder>,
    sandbox: Arc<Sandbox>,
    indexes: cache::Indexes,
    /// From so many passages on, a base on PostgreSQL has its vectors searched by pgvector.
    pgvector_from: u32,
    /// Held while such an index is built. After a build that failed, the next waits a while.
    next_index_build: Mutex<Timestamp>,
    /// Set when a document was left without vectors, to have such documents looked for.
    vectors_missing: Notify,
}

impl Knowledge {
    pub fn new(store: Store, embedder: Arc<Embedder>, sandbox: Arc<Sandbox>, pgvector_from: u32) -> Arc<Self> {
        let (indexes, next_index_build, vectors_missing) = Default::default();
        Arc::new(Self { store, embedder, sandbox, indexes, pgvector_from, next_index_build, vectors_missing })
    }
}
