//! OAuth 2.1, for MCP clients that cannot hold a key.
//!
//! A connected app is a key of the person who consented, with a list of tools. Its codes and tokens are passes of that
//! key, so revoking it ends them all.

mod clients;
pub(crate) mod consent;
mod tokens;

use synapse_base::{Code, Error};
pub use tokens::TokenRequest;
use url::Url;

use crate::Transport;

/// A refusal in OAuth's own words.
pub struct Denial {
    pub error: &'static str,
    pub description: String,
}

impl Denial {
    fn new(error: &'static str, description: impl Into<String>) -> Self {
        Self { error, description: description.into() }
    }
}

impl From<Error> for Denial {
    fn from(error: Error) -> Self {
        let name = match error.code {
            Code::Unavailable | Code::Unconfirmed => "temporarily_unavailable",
            Code::Internal => "server_error",
            _ => "invalid_request",
        };
        Self::new(name, crate::without_internals(error).message)
    }
}

/// The door that a resource indicator names. A client that names the whole server means the main one, and
/// loopback has several names.
fn door_of(resource: &str, public_url: &str) -> Option<Transport> {
    let (mut resource, own) = (Url::parse(resource).ok()?, Url::parse(public_url).ok()?);
    if clients::is_loopback(&resource) && clients::is_loopback(&own) {
        resource.set_host(own.host_str()).ok()?;
    }
    match resource.as_str().strip_prefix(public_url)?.trim_end_matches('/') {
        "" => Some(Transport::Mcp),
        path => [Transport::Mcp, Transport::MemoryMcp].into_iter().find(|door| door.resource() == Some(path)),
    }
}
