//! Search by words and by meaning, ranked in Rust so that both databases agree.

mod embedder;
mod fetch;
pub mod fusion;
mod model;
pub mod terms;
mod vector;

pub use embedder::{Availability, Embedder, Embedding, Priority};
pub use fetch::{DEFAULT_MODEL, Hub, Source};
pub use vector::Vector;
