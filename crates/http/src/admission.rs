//! What is checked before a request is served: its origin, its key, and the ids that its headers fix.

use std::sync::Arc;

use axum::http::header::{self, AsHeaderName};
use axum::http::request::Parts;
use synapse_base::{Result, refuse};
use synapse_memory::{FixedIds, Ids};
use synapse_operations::{Operations, RequestContext, Transport};
use url::Url;

/// The command line's `User-Agent`, by which the audit log tells it from other programs.
pub const CLI_AGENT: &str = "synapse-cli";

/// What the routes of every transport need.
pub struct Server {
    pub operations: Arc<Operations>,
    pub origins: OwnOrigins,
}

impl Server {
    /// Finds out who is calling. It refuses a foreign web page, and a key that is missing or wrong.
    pub async fn admit(&self, head: &Parts, mut transport: Transport) -> Result<RequestContext> {
        self.origins.admit(head)?;
        if transport == Transport::Api && header_text(head, header::USER_AGENT) == Some(CLI_AGENT) {
            transport = Transport::Cli;
        }
        let caller = self.operations.authenticate(bearer_key(head)?, transport).await?;
        Ok(RequestContext { fixed_ids: fixed_ids(head)?, ..RequestContext::new(caller, transport) })
    }
}

/// The origins of this server's own pages. They cannot be read from the `Host` header, because a page that rebinds its
/// DNS name controls both that and `Origin`.
#[derive(Clone)]
pub struct OwnOrigins {
    local: [String; 3],
    public: String,
}

impl OwnOrigins {
    /// `public_url` is where users reach the server, and `port` is where it listens.
    pub fn new(public_url: &Url, port: u16) -> Self {
        let local = ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("http://{host}:{port}"));
        Self { local, public: public_url.origin().ascii_serialization() }
    }

    pub(crate) fn is_local(&self, origin: &str) -> bool {
        self.local.iter().any(|local| local == origin)
    }

    /// Refuses a request from a web page of another origin. A program sends no `Origin`, and is admitted.
    pub fn admit(&self, head: &Parts) -> Result<()> {
        let Some(origin) = head.headers.get(header::ORIGIN) else { return Ok(()) };
        let is_own = origin.to_str().is_ok_and(|origin| origin == self.public || self.is_local(origin));
        if !is_own {
            refuse!(
                Forbidden,
                "Web pages of another origin cannot call this server. If the page is the server's own, set \
                 SYNAPSE_PUBLIC_URL."
            );
        }
        Ok(())
    }
}

/// Returns the key in the `Authorization` header, without checking it.
pub fn bearer_key(head: &Parts) -> Result<&str> {
    let authorization = header_text(head, header::AUTHORIZATION).unwrap_or_default();
    match authorization.split_once(' ') {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") && !key.trim().is_empty() => Ok(key.trim()),
        _ => refuse!(Unauthorized, "Send an API key as `Authorization: Bearer KEY`. `synapse keys create` makes one."),
    }
}

/// Returns the end user and the customer that the request's headers name.
pub fn fixed_ids(head: &Parts) -> Result<FixedIds> {
    let user_id = id_in_header(head, "X-User-Id")?;
    let customer_id = id_in_header(head, "X-Customer-Id")?;
    FixedIds::new(Ids { user_id, customer_id })
}

fn id_in_header(head: &Parts, name: &str) -> Result<Option<String>> {
    let mut values = head.headers.get_all(name).iter();
    let Some(first) = values.next() else { return Ok(None) };
    let is_repeated = values.next().is_some();
    match str::from_utf8(first.as_bytes()) {
        Ok(id) if !is_repeated => Ok(Some(id.to_owned())),
        _ => refuse!(InvalidScope, "The header {name} must be sent once, in UTF-8."),
    }
}

/// Returns the first value of a header, if that is ASCII.
pub(crate) fn header_text(head: &Parts, name: impl AsHeaderName) -> Option<&str> {
    head.headers.get(name)?.to_str().ok()
}
