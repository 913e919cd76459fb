//! Errors, ids, time and JSON helpers that every crate shares.

mod cache;
pub mod conversation;
mod error;
pub mod files;
pub mod ids;
pub mod json;
pub mod limits;
pub mod media;
pub mod money;
mod next_steps;
pub mod numbers;
pub mod replies;
pub mod secret;
mod time;
pub mod words;
pub mod yaml;

pub use cache::Cache;
pub use error::{Code, Error, Result};
pub use next_steps::{NextStep, Problem, Reader};
pub use time::Timestamp;
