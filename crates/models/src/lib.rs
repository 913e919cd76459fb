//! Calls to model providers: which provider a name means, the wire, retries and cost.

mod client;
mod failure;
mod ollama;
mod prices;
mod providers;
mod through_genai;

pub use client::{Completion, Models};
pub use prices::Prices;
pub use providers::{OwnAccess, Providers, Target, keyed_providers};
