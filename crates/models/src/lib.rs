//! Calls to model providers: which provider a name means, the wire, retries and cost.

mod client;
mod ending;
mod failure;
mod ollama;
mod prices;
mod providers;
mod through_genai;
mod tokens;

pub use client::Models;
pub use prices::Prices;
pub use providers::{OwnAccess, Providers, Target, keyed_providers};
pub use tokens::Tokens;
