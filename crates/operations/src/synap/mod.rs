//! The memory API in the shapes that Synap's adapter and SDK expect, the four memory tools over it, and the gateway.
//!
//! In a reply, a field without a value is left out and never null, because the SDK throws on a null. Nothing else in
//! this crate imports this module, except for the list of operations.

mod context;
mod conversations;
mod erasure;
mod gateway;
mod ingestion;
mod instance;
mod memories;
mod request;
mod tools;

pub use context::*;
pub use conversations::*;
pub use erasure::*;
pub use gateway::{Gateway, GatewaySettings};
pub use ingestion::*;
pub use instance::*;
pub use memories::*;
pub use request::Owner;
pub use tools::*;
