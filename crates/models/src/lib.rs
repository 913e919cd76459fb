//! Calls to model providers: which provider a name means, the wire, retries and cost.

mod client;
mod completion;
mod connections;
mod corrections;
mod ending;
mod failure;
mod known_providers;
mod measurement;
mod ollama;
mod prices;
mod providers;
mod target;
mod through_genai;
mod tokens;

pub use client::{IfBusy, ModelError, Models};
pub use known_providers::keyed_providers;
pub use prices::Prices;
pub use providers::{OwnAccess, Providers};
pub use target::Target;
pub use tokens::Tokens;
