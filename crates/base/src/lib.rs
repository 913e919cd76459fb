//! Errors, ids, time and JSON helpers that every crate shares.

pub mod conversation;
mod error;
pub mod json;
pub mod limits;
pub mod media;
pub mod numbers;
mod time;
pub mod token;
pub mod words;

pub use error::{Code, Error, Result};
pub use time::Timestamp;
