//! The MCP client that reaches apps. It knows nothing of how apps are stored.

mod connect;
mod connection;
mod connections;
#[cfg(unix)]
mod program;
mod remote;
pub(crate) mod result;

pub(crate) use connect::{Address, Connector, WANTS_A_TOKEN, cause};
pub(crate) use connection::OpenConnection;
pub(crate) use connections::{AppKey, CONNECT_TIME, Connections};
