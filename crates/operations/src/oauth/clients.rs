//! Who a client says it is, and where it may be sent back to.
//!
//! Anyone may register, so a registration is not stored: it is sealed into the client's id. All clients are public.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Error, Result, Timestamp, json, refuse};
use url::{Host, Url};

use super::Denial;
use crate::Operations;
use crate::operation::Call;

const BINDING: &str = "oauth client";
const REDIRECTS_BYTES: usize = 1_500;

#[derive(Serialize, Deserialize)]
pub(super) struct Client {
    pub(super) name: String,
    redirects: Vec<String>,
}

pub(super) fn is_loopback(url: &Url) -> bool {
    url.scheme() == "http"
        && match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        }
}

/// An app's own scheme is taken; one that a browser would run or show is not.
fn is_safe(address: &str) -> bool {
    const NOT_AN_APPS: [&str; 11] =
        ["http", "javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "ftp", "ws", "wss"];
    Url::parse(address).is_ok_and(|url| {
        url.fragment().is_none()
            && url.username().is_empty()
            && (is_loopback(&url) || !NOT_AN_APPS.contains(&url.scheme()))
    })
}

impl Client {
    fn described_by(metadata: &Value) -> Result<Self, Denial> {
        let redirects: Vec<String> = serde_json::from_value(metadata["redirect_uris"].clone()).unwrap_or_default();
        if redirects.is_empty() || json::byte_size(&redirects) > REDIRECTS_BYTES {
            let why = format!("`redirect_uris` must list one or more addresses, of {REDIRECTS_BYTES} bytes in all.");
            return Err(Denial::new("invalid_redirect_uri", why));
        }
        if let Some(unsafe_one) = redirects.iter().find(|address| !is_safe(address)) {
            let why = format!(
                "{} must be https, http on loopback, or an app's own scheme, with no user or fragment.",
                quote(unsafe_one)
            );
            return Err(Denial::new("invalid_redirect_uri", why));
        }
        let name = metadata["client_name"].as_str().map(str::trim).filter(|name| name_fault(name).is_none());
        Ok(Self { name: name.unwrap_or("An app with no name").into(), redirects })
    }

    /// From its id, or from the document that its id is the address of.
    pub(super) async fn of(call: &Call, id: &str) -> Result<Self> {
        let unknown = |why: &str| Error::new(Code::InvalidArguments, format!("This app cannot be connected. {why}"));
        let Ok(url) = Url::parse(id) else {
            let opened = call.engine.tools.key.open(id, BINDING).and_then(|text| serde_json::from_str(&text).ok());
            return opened
                .ok_or_else(|| unknown("It is not registered here. Remove this server from it, and add it again."));
        };
        if url.as_str() != id || url.path() == "/" || url.fragment().is_some() || !url.username().is_empty() {
            return Err(unknown("Its `client_id` must be a plain address with a path."));
        }
        let metadata = call.engine.tools.read_document(&call.caller.workspace, &url).await;
        let metadata = metadata.map_err(|why| unknown(&format!("Its description could not be read. {why}")))?;
        if metadata["client_id"] != id {
            return Err(unknown("The document at its `client_id` describes another client."));
        }
        Self::described_by(&metadata).map_err(|denial| unknown(&denial.description))
    }

    /// Only the port may differ, and only on loopback, where an app takes whichever is free.
    pub(super) fn redirect(&self, asked: &str) -> Result<Url> {
        let portless = |address: &str| {
            let mut url = Url::parse(address).ok().filter(is_loopback)?;
            url.set_port(None).ok().map(|()| url)
        };
        let fits =
            |known: &String| known == asked || portless(known).is_some_and(|known| Some(known) == portless(asked));
        match Url::parse(asked) {
            Ok(url) if self.redirects.iter().any(fits) => Ok(url),
            _ => refuse!(
                InvalidArguments,
                "This app asks to be sent back to {}, which it has not registered. Do not connect it.",
                quote(asked)
            ),
        }
    }
}

impl Operations {
    /// RFC 7591.
    pub fn register_client(&self, metadata: &Value) -> Result<Value, Denial> {
        let client = Client::described_by(metadata)?;
        Ok(json!({
            "client_id": self.engine.tools.key.seal(&json::to_text(&client), BINDING)?,
            "client_id_issued_at": Timestamp::now().0 / 1_000,
            "client_name": client.name,
            "redirect_uris": client.redirects,
            "token_endpoint_auth_method": "none",
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
        }))
    }
}
