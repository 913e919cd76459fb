//! A client's request to be connected, and the addresses that take an admin's yes or no back to the client.

use schemars::JsonSchema;
use serde::Deserialize;
use synapse_accounts::{Caller, Workspace, keys};
use synapse_base::Result;
use synapse_base::ids::KeyId;
use synapse_base::words::shorten;
use synapse_store::Tx;
use url::Url;

use crate::AuthorizationServer;
use crate::denial::{Denial, DenialCode};
use crate::grants::Grant;
use crate::resource::{MCP_PATH, Resource};

/// The length of a SHA-256 digest in Base64.
const S256_CHALLENGE_CHARS: usize = 43;

/// The query of the address that the client opened.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct AuthorizationRequest {
    pub client_id: String,
    pub redirect_uri: String,
    pub response_type: Option<String>,
    pub code_challenge: Option<String>,
    pub code_challenge_method: Option<String>,
    pub resource: Option<String>,
    pub state: Option<String>,
}

/// A request whose client is known and whose redirect is registered. So it is safe to send the browser back.
pub struct Authorization {
    /// The name that the client gives itself.
    pub client_name: String,
    request: AuthorizationRequest,
    redirect: Url,
    issuer: String,
}

/// What a valid request asks for.
pub struct Terms {
    pub resource: Resource,
    pkce_challenge: String,
}

/// A client that has just been connected.
pub struct Approved {
    pub key_id: KeyId,
    pub key_name: String,
    /// The address that takes the code to the client.
    pub url: String,
}

impl AuthorizationServer {
    /// A refusal here is for the person to read, because the browser cannot be sent back to a client that is not known.
    pub async fn identify(&self, workspace: &Workspace, request: AuthorizationRequest) -> Result<Authorization> {
        let client = self.find_client(workspace, &request.client_id).await?;
        let redirect = client.check_redirect(&request.redirect_uri)?;
        Ok(Authorization { client_name: client.name, request, redirect, issuer: self.public_url.clone() })
    }
}

impl Authorization {
    /// Checks the rest of the request. A refusal here is for the client.
    pub fn terms(&self) -> Result<Terms, Denial> {
        let request = &self.request;
        if request.response_type.as_deref() != Some("code") {
            return Err(Denial::new(DenialCode::UnsupportedResponseType, "`response_type` must be `code`."));
        }
        let pkce_challenge = request.code_challenge.clone().unwrap_or_default();
        if pkce_challenge.len() != S256_CHALLENGE_CHARS || request.code_challenge_method.as_deref() != Some("S256") {
            return Err(Denial::new(DenialCode::InvalidRequest, "PKCE is required, with the method S256."));
        }
        let resource = match &request.resource {
            Some(indicator) => Resource::named_by(indicator, &self.issuer),
            None => Some(Resource::Mcp),
        };
        let Some(resource) = resource else {
            let why = format!(
                "`resource` must be {}{MCP_PATH}. Give the client that address, or set SYNAPSE_PUBLIC_URL.",
                self.issuer
            );
            return Err(Denial::new(DenialCode::InvalidTarget, why));
        };
        Ok(Terms { resource, pkce_challenge })
    }

    /// Where the answer goes, for a person to read: a host, or the client's own scheme.
    pub fn returns_to(&self) -> String {
        match (self.redirect.scheme(), self.redirect.host_str()) {
            ("http" | "https", Some(host)) => host.into(),
            (scheme, _) => format!("{scheme}:"),
        }
    }

    /// The address that tells the client that it is not connected.
    pub fn refusal_url(&self, code: DenialCode) -> String {
        self.redirect_with(&[("error", code.name())])
    }

    /// The address that tells the client what is wrong with its request.
    pub fn explanation_url(&self, denial: &Denial) -> String {
        self.redirect_with(&[("error", denial.code.name()), ("error_description", &denial.description)])
    }

    /// Makes the client a key of `by` that has only the tools in `granted`, and issues its code.
    pub async fn approve(&self, tx: &Tx, by: &Caller, terms: Terms, granted: Vec<String>) -> Result<Approved> {
        let key_name = format!("{} ({})", shorten(&self.client_name, 80), shorten(&self.returns_to(), 100));
        let client = keys::connect_client(tx, by, &key_name, granted).await?;
        let grant = Grant::new(&self.request.client_id, terms.resource);
        let code = grant.into_code(tx, &client, self.request.redirect_uri.clone(), terms.pkce_challenge).await?;
        Ok(Approved { key_id: client.key_id, key_name, url: self.redirect_with(&[("code", &code)]) })
    }

    fn redirect_with(&self, answer: &[(&str, &str)]) -> String {
        let mut url = self.redirect.clone();
        let mut query = url.query_pairs_mut();
        query.extend_pairs(answer);
        if let Some(state) = &self.request.state {
            query.append_pair("state", state);
        }
        query.append_pair("iss", &self.issuer);
        drop(query);
        url.into()
    }
}
