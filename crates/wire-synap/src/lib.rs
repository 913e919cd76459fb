//! Memory in the shapes that Synap's adapter and SDK expect. No other crate knows these shapes.
//!
//! - [`operations`] defines the operations of the memory API, and `rest` gives each its route.
//! - [`tools`] has the four memory tools, over a memory API that is in this process or elsewhere.
//! - `gateway` serves those tools over MCP, in front of a memory API that is elsewhere.

mod gateway;
pub mod operations;
mod rest;
pub mod tools;

use synapse_operations::catalog::MemoryOperations;

pub use gateway::{Gateway, GatewaySettings, gateway_routes};
pub use rest::{openapi_section, routes};
pub use tools::MEMORY_GREETING;

/// What this crate adds to the catalog.
pub static OPERATIONS: MemoryOperations = MemoryOperations { tools: &tools::ALL, routes: operations::ALL };
