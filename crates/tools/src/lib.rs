//! What agents and tool steps call: HTTP tools, Python tools and the tools of apps, with their secrets.

pub mod apps;
pub mod bundle;
mod calls;
mod checks;
mod client;
mod dialer;
pub mod downloads;
mod echoes;
mod error;
mod guard;
mod http;
mod mcp;
mod needs;
mod placeholders;
mod schema;
mod service;
mod sockets;
mod tool;
mod upgrade;
pub mod variables;
pub mod xml_reading;

pub use calls::Invocation;
pub use client::retry_after;
pub use error::CallError;
pub use guard::PrivateHosts;
pub use http::{
    Auth, ClientCredentials, Flow, HIDDEN, HttpTool, Paginate, ParseXml, Progress, Style, Styles, curl, openapi,
};
pub use needs::Needs;
pub use service::{Fetched, Tools};
pub use sockets::WebSocket;
pub use tool::{AppTool, PythonTool, TOOLS, Tool, tools_of_app, tools_sending};
pub use upgrade::seal_stored_headers;
