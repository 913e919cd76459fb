//! The OAuth 2.1 authorization server, for MCP clients that cannot hold a key.
//!
//! A connected client is a key of the person who consented, with a list of tools. Its codes and tokens belong to that
//! key, so revoking the key ends them all. This crate knows nothing of HTTP, or of which tools there are.

mod authorization;
mod clients;
mod denial;
mod grants;
mod resource;
mod tokens;

use std::sync::Arc;

use synapse_store::Store;
use synapse_tools::Tools;

pub use authorization::{Approved, Authorization, AuthorizationRequest, Terms};
pub use clients::Registration;
pub use denial::{Denial, DenialCode};
pub use grants::Tokens;
pub use resource::{MCP_PATH, MEMORY_MCP_PATH, Resource};
pub use tokens::TokenRequest;

pub struct AuthorizationServer {
    store: Store,
    /// It has the install's key, and fetches a client's description through the guard.
    tools: Arc<Tools>,
    /// The server's address, with no slash at its end.
    public_url: String,
}

impl AuthorizationServer {
    pub fn new(store: Store, tools: Arc<Tools>, public_url: String) -> Self {
        Self { store, tools, public_url }
    }
}
