//! The MCP transport. It is stateless, so any node serves any request.
//!
//! - `protocol` speaks MCP over HTTP, through rmcp. An [`Endpoint`] serves the [`Tools`] that each request brings.
//! - `server` has the server's two endpoints, whose tools are the catalog's operations.

mod protocol;
mod server;

pub use protocol::{Endpoint, Greeting, ToolCall, Tools};
pub use server::routes;
pub use synapse_operations::mcp::{ToolOutcome, ToolPage};
