//! The HTTP clients that reach model providers.

use std::sync::OnceLock;
use std::time::Duration;

use crate::failure::Failure;
use crate::target::Target;

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// Clients are made on first use, because reading the system's certificates would slow every start.
#[derive(Default)]
pub(crate) struct Connections {
    /// These use the proxy that the environment names.
    for_the_internet: OnceLock<Clients>,
    for_local_servers: OnceLock<Clients>,
}

pub(crate) struct Clients {
    pub(crate) http: reqwest::Client,
    pub(crate) genai: genai::Client,
}

impl Connections {
    /// A failure is not kept, because its cause may pass: the process may have run out of files for a moment.
    pub(crate) fn to(&self, target: &Target) -> Result<&Clients, Failure> {
        let kept = if target.is_local() { &self.for_local_servers } else { &self.for_the_internet };
        if let Some(clients) = kept.get() {
            return Ok(clients);
        }
        let builder = if target.is_local() { http_builder().no_proxy() } else { http_builder() };
        let clients = Clients::build(builder)?;
        Ok(kept.get_or_init(|| clients))
    }
}

impl Clients {
    fn build(builder: reqwest::ClientBuilder) -> Result<Self, Failure> {
        let http = builder.build()?;
        let genai = genai::Client::builder().with_reqwest(http.clone()).build();
        Ok(Self { http, genai: genai.map_err(|error| Failure::permanent(error.to_string()))? })
    }
}

#[expect(clippy::disallowed_methods, reason = "the operator chose the addresses of providers")]
fn http_builder() -> reqwest::ClientBuilder {
    // A redirect would carry the key to another host.
    reqwest::Client::builder().connect_timeout(CONNECT_TIME).redirect(reqwest::redirect::Policy::none())
}
