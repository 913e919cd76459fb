//! Memory in the shapes that Synap's adapter and SDK expect.
//!
//! - `rest` has the routes of the memory API. Each is one operation.
//! - `gateway` serves the four memory tools over MCP, in front of a memory API that is elsewhere.

mod gateway;
mod rest;

use synapse_mcp::Greeting;
use synapse_operations::synap::MEMORY_INSTRUCTIONS;

pub use gateway::gateway_routes;
pub use rest::{openapi_section, routes};

/// What a client of an endpoint with the four memory tools is told when it connects.
pub const MEMORY_GREETING: Greeting = Greeting { instructions: MEMORY_INSTRUCTIONS, offers_tasks: false };
