//! The MCP transport. It is stateless, so any node serves any request.
//!
//! - `client` has what only MCP clients need of the operations: a tool list that fits, forms, and tasks.
//! - `protocol` speaks MCP over HTTP, through rmcp. An [`Endpoint`] serves the [`Tools`] that each request brings.
//! - `server` has the server's two endpoints, whose tools are the catalog's operations.

mod client;
mod protocol;
mod server;

pub use client::{ToolOutcome, ToolPage};
pub use protocol::{Endpoint, Greeting, ToolCall, Tools};
pub use server::routes;
