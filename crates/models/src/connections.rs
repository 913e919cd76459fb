//! The HTTP clients that reach model providers.

use std::sync::OnceLock;
use std::time::Duration;

use crate::target::Target;

const CONNECT_TIME: Duration = Duration::from_secs(10);

/// Clients are made on first use, because reading the system's certificates would slow every start.
#[derive(Default)]
pub(crate) struct Connections {
    /// These use the proxy that the environment names.
    for_the_internet: OnceLock<Result<Clients, String>>,
    for_local_servers: OnceLock<Result<Clients, String>>,
}

pub(crate) struct Clients {
    pub(crate) http: reqwest::Client,
    pub(crate) genai: genai::Client,
}

impl Connections {
    pub(crate) fn to(&self, target: &Target) -> Result<&Clients, &String> {
        let clients = if target.is_local() {
            self.for_local_servers.get_or_init(|| Clients::build(http_builder().no_proxy()))
        } else {
            self.for_the_internet.get_or_init(|| Clients::build(http_builder()))
        };
        clients.as_ref()
    }
}

impl Clients {
    fn build(builder: reqwest::ClientBuilder) -> Result<Self, String> {
        let http = builder.build().map_err(|error| error.to_string())?;
        let genai = genai::Client::builder().with_reqwest(http.clone()).build().map_err(|error| error.to_string())?;
        Ok(Self { http, genai })
    }
}

fn http_builder() -> reqwest::ClientBuilder {
    // A redirect would carry the key to another host.
    reqwest::Client::builder().connect_timeout(CONNECT_TIME).redirect(reqwest::redirect::Policy::none())
}
