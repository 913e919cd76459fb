//! One model at one provider, with the address and the key to call it.

use genai::adapter::AdapterKind;
use url::{Host, Url};

/// A shorter key is a placeholder for a local server.
const SHORTEST_REAL_KEY: usize = 8;

#[derive(Clone)]
pub struct Target {
    pub provider: &'static str,
    pub model: String,
    pub(crate) wire: AdapterKind,
    /// It ends in a slash.
    pub(crate) url: String,
    pub(crate) key: Option<String>,
}

impl Target {
    /// The name in the form PROVIDER/NAME.
    pub fn full_name(&self) -> String {
        format!("{}/{}", self.provider, self.model)
    }

    /// A provider may repeat the key that it refuses.
    pub(crate) fn hide_key_in(&self, message: &str) -> String {
        match &self.key {
            Some(key) if key.len() >= SHORTEST_REAL_KEY => message.replace(key, "[key]"),
            _ => message.into(),
        }
    }

    /// Whether the server is on this machine or its network, so that a proxy would take the prompt away from there.
    pub(crate) fn is_local(&self) -> bool {
        match Url::parse(&self.url).ok().as_ref().and_then(Url::host) {
            Some(Host::Ipv4(address)) => address.is_loopback() || address.is_private() || address.is_unspecified(),
            Some(Host::Ipv6(address)) => address.is_loopback() || address.is_unique_local() || address.is_unspecified(),
            Some(Host::Domain(name)) => {
                !name.contains('.') || [".localhost", ".local", ".internal"].iter().any(|end| name.ends_with(end))
            }
            None => false,
        }
    }
}
