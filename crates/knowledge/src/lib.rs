//! Knowledge bases: a team's documents, searched by words and meaning.
//!
//! A document can be found by its words from the commit that accepts it. A job adds its vectors.

mod adding;
mod background;
pub mod bases;
mod content;
pub mod documents;
mod fields;
mod filter;
mod index;
mod jobs;
pub mod passages;
mod rank;
mod search;

use std::sync::Arc;

use synapse_base::Timestamp;
use synapse_sandbox::Sandbox;
use synapse_search::Embedder;
use synapse_store::Store;
use tokio::sync::{Mutex, Notify};

pub use adding::{NewDocument, Prepared};
pub use bases::Base;
pub use content::{Content, Source};
pub use fields::RESERVED;
pub use filter::Filter;
pub use search::{Citation, Found, Hit, Mode, Search};

pub struct Knowledge {
    store: Store,
    embedder: Arc<Embedder>,
    sandbox: Arc<Sandbox>,
    indexes: Arc<index::cache::Indexes>,
    /// From so many passages on, a base on PostgreSQL has its vectors searched by pgvector.
    pgvector_from: u32,
    /// This lock is taken while a pgvector index is built. After a failed build, it says when the next may start.
    next_index_build: Mutex<Timestamp>,
    /// This is notified when a document was left without vectors, and starts a search for such documents.
    vectors_missing: Notify,
}

impl Knowledge {
    pub fn new(store: Store, embedder: Arc<Embedder>, sandbox: Arc<Sandbox>, pgvector_from: u32) -> Arc<Self> {
        Arc::new(Self {
            store,
            embedder,
            sandbox,
            indexes: Arc::default(),
            pgvector_from,
            next_index_build: Mutex::default(),
            vectors_missing: Notify::new(),
        })
    }
}
