//! Calls to model providers: which provider a name means, the wire, retries and cost.

mod client;
mod failure;
mod prices;
mod providers;

pub use client::{Completion, Models};
pub use prices::Prices;
pub use providers::{Providers, Target};
