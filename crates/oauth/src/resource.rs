//! The endpoints that an access token can open. A token opens only the one that it was issued for.

use url::{Host, Url};

pub const MCP_PATH: &str = "/api/v1/mcp";
pub const MEMORY_MCP_PATH: &str = "/mcp";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Resource {
    Mcp,
    /// The MCP endpoint that has only the memory tools.
    MemoryMcp,
}

impl Resource {
    pub fn path(self) -> &'static str {
        match self {
            Self::Mcp => MCP_PATH,
            Self::MemoryMcp => MEMORY_MCP_PATH,
        }
    }

    /// Reads a resource indicator. A client that names the whole server means its main endpoint.
    pub(crate) fn named_by(indicator: &str, public_url: &str) -> Option<Self> {
        let mut named = Url::parse(indicator).ok()?;
        let own = Url::parse(public_url).ok()?;
        // Loopback has several names.
        if is_loopback(&named) && is_loopback(&own) {
            named.set_host(own.host_str()).ok()?;
        }
        match named.as_str().strip_prefix(public_url)?.trim_end_matches('/') {
            "" | MCP_PATH => Some(Self::Mcp),
            MEMORY_MCP_PATH => Some(Self::MemoryMcp),
            _ => None,
        }
    }
}

/// Whether `url` is plain HTTP on this machine.
pub(crate) fn is_loopback(url: &Url) -> bool {
    let is_this_machine = match url.host() {
        Some(Host::Domain(name)) => name == "localhost",
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        None => false,
    };
    url.scheme() == "http" && is_this_machine
}
