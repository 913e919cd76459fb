//! Who a client says it is, and where it may be sent back to.
//!
//! Anyone may register, so a registration is not stored. It is sealed into the client's id. All clients are public.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_accounts::Workspace;
use synapse_base::words::{name_fault, quote};
use synapse_base::{Code, Error, Result, Timestamp, json, refuse};
use url::Url;

use crate::AuthorizationServer;
use crate::denial::{Denial, DenialCode};
use crate::resource::is_loopback;

const SEAL_BINDING: &str = "oauth client";
const MOST_REDIRECT_BYTES: usize = 1_500;
/// A browser would itself run or show an address with one of these schemes, or send it without encryption.
const UNSAFE_SCHEMES: [&str; 11] =
    ["http", "javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "ftp", "ws", "wss"];

#[derive(Serialize, Deserialize)]
pub(crate) struct Client {
    pub(crate) name: String,
    redirects: Vec<String>,
}

/// The answer to a registration, as in RFC 7591.
#[derive(Serialize)]
pub struct Registration {
    client_id: String,
    client_id_issued_at: i64,
    client_name: String,
    redirect_uris: Vec<String>,
    token_endpoint_auth_method: &'static str,
    grant_types: [&'static str; 2],
    response_types: [&'static str; 1],
}

impl AuthorizationServer {
    pub fn register_client(&self, metadata: &Value) -> Result<Registration, Denial> {
        let client = Client::described_by(metadata)?;
        Ok(Registration {
            client_id: self.tools.key.seal_json(&client, SEAL_BINDING)?,
            client_id_issued_at: Timestamp::now().0 / 1_000,
            client_name: client.name,
            redirect_uris: client.redirects,
            token_endpoint_auth_method: "none",
            grant_types: ["authorization_code", "refresh_token"],
            response_types: ["code"],
        })
    }

    /// A client's id is either a sealed registration, or the address of a document that describes the client.
    pub(crate) async fn find_client(&self, workspace: &Workspace, id: &str) -> Result<Client> {
        let Ok(url) = Url::parse(id) else {
            return self.tools.key.open_json(id, SEAL_BINDING).ok_or_else(|| {
                cannot_connect("It is not registered here. Remove this server from it, and add it again.")
            });
        };
        if url.as_str() != id || url.path() == "/" || url.fragment().is_some() || !url.username().is_empty() {
            return Err(cannot_connect("Its `client_id` must be a plain address with a path."));
        }
        let fetched = self.tools.read_document(workspace, &url).await;
        let metadata = fetched.map_err(|why| cannot_connect(&format!("Its description could not be read. {why}")))?;
        if metadata["client_id"] != id {
            return Err(cannot_connect("The document at its `client_id` describes another client."));
        }
        Client::described_by(&metadata).map_err(|denial| cannot_connect(&denial.description))
    }
}

fn cannot_connect(why: &str) -> Error {
    Error::new(Code::InvalidArguments, format!("This client cannot be connected. {why}"))
}

impl Client {
    fn described_by(metadata: &Value) -> Result<Self, Denial> {
        let redirects = Vec::<String>::deserialize(&metadata["redirect_uris"]).unwrap_or_default();
        if redirects.is_empty() || json::byte_size(&redirects) > MOST_REDIRECT_BYTES {
            let why =
                format!("`redirect_uris` must list one or more addresses, of {MOST_REDIRECT_BYTES} bytes in all.");
            return Err(Denial::new(DenialCode::InvalidRedirectUri, why));
        }
        if let Some(address) = redirects.iter().find(|address| !is_safe_redirect(address)) {
            let why = format!(
                "{} must be https, http on loopback, or a client's own scheme, with no user or fragment.",
                quote(address)
            );
            return Err(Denial::new(DenialCode::InvalidRedirectUri, why));
        }
        let name = metadata["client_name"].as_str().map(str::trim).filter(|name| name_fault(name).is_none());
        Ok(Self { name: name.unwrap_or("A client with no name").into(), redirects })
    }

    /// Refuses unless the client has registered `asked` as an address to be sent back to.
    pub(crate) fn check_redirect(&self, asked: &str) -> Result<Url> {
        if let Ok(url) = Url::parse(asked)
            && self.redirects.iter().any(|registered| is_same_redirect(registered, asked))
        {
            return Ok(url);
        }
        refuse!(
            InvalidArguments,
            "This client asks to be sent back to {}, which it has not registered. Do not connect it.",
            quote(asked)
        )
    }
}

/// A scheme of the client's own is accepted.
fn is_safe_redirect(address: &str) -> bool {
    let Ok(url) = Url::parse(address) else { return false };
    let has_a_safe_scheme = is_loopback(&url) || !UNSAFE_SCHEMES.contains(&url.scheme());
    has_a_safe_scheme && url.fragment().is_none() && url.username().is_empty()
}

/// Only the port may differ, and only on loopback, where a client listens on whichever port is free.
fn is_same_redirect(registered: &str, asked: &str) -> bool {
    if registered == asked {
        return true;
    }
    let registered = loopback_without_port(registered);
    registered.is_some() && registered == loopback_without_port(asked)
}

fn loopback_without_port(address: &str) -> Option<Url> {
    let mut url = Url::parse(address).ok().filter(is_loopback)?;
    url.set_port(None).ok()?;
    Some(url)
}
