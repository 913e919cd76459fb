//! What every request passes first: its origin and its key.

use axum::http::header;
use axum::http::request::Parts;
use synapse_base::{Result, refuse};
use synapse_memory::{FixedIds, Ids};
use synapse_operations::{RequestContext, Transport};
use url::Url;

use crate::Server;

/// The origins of this server's own pages. `Host` is no guide to them: a page that rebinds its name controls both.
#[derive(Clone)]
pub struct OwnOrigins {
    local: [String; 3],
    public: String,
}

impl OwnOrigins {
    /// `public_url` is where users reach the server; `port` is where it listens.
    pub fn new(public_url: &Url, port: u16) -> Self {
        let local = ["localhost", "127.0.0.1", "[::1]"].map(|host| format!("http://{host}:{port}"));
        Self { local, public: public_url.origin().ascii_serialization() }
    }

    pub(crate) fn is_local(&self, origin: &str) -> bool {
        self.local.iter().any(|local| local == origin)
    }

    pub fn admit(&self, request: &Parts) -> Result<()> {
        if request
            .headers
            .get(header::ORIGIN)
            .is_some_and(|origin| self.local.iter().chain([&self.public]).all(|own| origin != own))
        {
            refuse!(
                Forbidden,
                "Web pages of another origin cannot call this server. If it is its own, set SYNAPSE_PUBLIC_URL."
            );
        }
        Ok(())
    }
}

impl Server {
    pub(crate) async fn admit(&self, request: &Parts, door: Transport) -> Result<RequestContext> {
        self.origins.admit(request)?;
        let is_cli = door == Transport::Api
            && request.headers.get(header::USER_AGENT).is_some_and(|agent| agent == crate::CLI_AGENT);
        let door = if is_cli { Transport::Cli } else { door };
        Ok(RequestContext {
            caller: self.operations.authenticate(key_of(request)?, door).await?,
            transport: door,
            fixed_ids: pins_of(request)?,
        })
    }
}

pub(crate) fn key_of(request: &Parts) -> Result<&str> {
    let authorization = request.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    match authorization.and_then(|value| value.split_once(' ')) {
        Some((scheme, key)) if scheme.eq_ignore_ascii_case("bearer") && !key.trim().is_empty() => Ok(key.trim()),
        _ => refuse!(Unauthorized, "Send an API key as `Authorization: Bearer KEY`. `synapse keys create` makes one."),
    }
}

pub(crate) fn pins_of(request: &Parts) -> Result<FixedIds> {
    let id = |name: &str| match &request.headers.get_all(name).iter().collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] if let Ok(id) = std::str::from_utf8(only.as_bytes()) => Ok(Some(id.to_owned())),
        _ => refuse!(InvalidScope, "The header {name} must be sent once, in UTF-8."),
    };
    FixedIds::new(Ids { user_id: id("X-User-Id")?, customer_id: id("X-Customer-Id")? })
}
