//! Search by words and by meaning, ranked in Rust so that both databases agree.

pub mod bm25;
mod embedding;
pub mod postings;
pub mod terms;
mod vector;

pub use embedding::{Availability, DEFAULT_MODEL, Embedder, Embedding, Hub, Priority, Role, Source};
pub use vector::{Mean, Vector};
