//! The MCP client that reaches apps. It knows nothing of how apps are stored.

mod connect;
mod connections;
#[cfg(unix)]
mod program;
mod remote;
pub(crate) mod result;

pub(crate) use connect::{Address, WANTS_A_TOKEN, cause};
pub(crate) use connections::{AppKey, Connections, Service};
