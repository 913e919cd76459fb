//! Sends a tool's request past the guard, and reads the reply within the limits.

use std::error::Error;
use std::sync::OnceLock;
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Request, Response, StatusCode};
use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::{MIB, TOOL_REPLY_BYTES};
use synapse_base::words::shorten;

use crate::CallError::{self, Failed, ServerFault, Unknown};
use crate::PrivateHosts;
use crate::variables::Secrets;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const QUOTED_REPLY_CHARS: usize = 500;

pub(crate) struct Client {
    pub(crate) private_hosts: PrivateHosts,
    /// Made at first use, because it loads the system's certificates.
    http: OnceLock<Result<reqwest::Client, String>>,
}

/// The addresses that were checked are the ones dialled, so a name cannot change in between.
impl Resolve for PrivateHosts {
    fn resolve(&self, name: Name) -> Resolving {
        let hosts = self.clone();
        Box::pin(async move {
            let mut addresses: Vec<_> = tokio::net::lookup_host((name.as_str(), 0)).await?.collect();
            let mut refusal = None;
            addresses
                .retain(|address| hosts.check(name.as_str(), address.ip()).map_err(|why| refusal = Some(why)).is_ok());
            match refusal {
                Some(why) if addresses.is_empty() => Err(why.into()),
                _ => Ok(Box::new(addresses.into_iter()) as Addrs),
            }
        })
    }
}

impl Client {
    pub(crate) fn new(private_hosts: PrivateHosts) -> Self {
        Self { private_hosts, http: OnceLock::new() }
    }

    pub(crate) fn http(&self) -> Result<&reqwest::Client, String> {
        let build = || {
            reqwest::Client::builder()
                .user_agent(concat!("synapse/", env!("CARGO_PKG_VERSION")))
                .dns_resolver(self.private_hosts.clone())
                // A proxy or a redirect would dial what the guard has not seen.
                .no_proxy()
                .redirect(reqwest::redirect::Policy::none())
                // A write on a connection that the other side has just closed would have an unknown outcome.
                .pool_max_idle_per_host(0)
                .connect_timeout(CONNECT_TIME)
                .build()
                .map_err(|error| cause(&error))
        };
        self.http.get_or_init(build).as_ref().map_err(Clone::clone)
    }

    /// The reply's head, and its body.
    pub(crate) async fn exchange(&self, mut request: Request, time: Duration) -> Result<(Response, Value), CallError> {
        self.private_hosts.check_literal(request.url()).map_err(Failed)?;
        *request.timeout_mut() = Some(time);
        let broken = |error: reqwest::Error| match error.without_url() {
            error if error.is_connect() => Failed(format!("It could not connect: {}", cause(&error))),
            error if error.is_timeout() => Unknown(format!("No whole reply came within {} s.", time.as_secs())),
            error => Unknown(format!("The connection broke: {}", cause(&error))),
        };
        let mut response = self.http().map_err(Failed)?.execute(request).await.map_err(broken)?;
        let mut bytes = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if bytes.len() + chunk.len() > TOOL_REPLY_BYTES {
                let (status, limit) = (response.status(), TOOL_REPLY_BYTES / MIB);
                return Err(Unknown(format!("The reply ({status}) is past the limit of {limit} MiB. Ask for less.")));
            }
            bytes.extend_from_slice(&chunk);
        }
        let reply = read(&response, &bytes);
        Ok((response, reply))
    }

    pub(crate) async fn send(&self, request: Request, time: Duration, secrets: &Secrets) -> Result<Value, CallError> {
        let (response, reply) = self.exchange(request, time).await?;
        let reply = secrets.hidden_in(reply);
        let quoted = || shorten(&json::plain(&reply), QUOTED_REPLY_CHARS);
        match response.status() {
            status if status.is_success() => Ok(reply),
            // A form that was taken often answers so.
            status if status.is_redirection() => Err(Unknown(format!(
                "It answered {status}, and redirects are not followed. Give the tool the final URL."
            ))),
            // A proxy gave up on the server behind it, which may have gone on.
            status @ (StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT) => {
                Err(Unknown(format!("It answered {status}.")))
            }
            status if status.is_server_error() => Err(ServerFault(format!("It answered {status}: {}", quoted()))),
            status => Err(Failed(format!("It answered {status}: {}", quoted()))),
        }
    }
}

/// JSON stays JSON; anything else is text.
fn read(response: &Response, bytes: &[u8]) -> Value {
    let content_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let content_type = content_type.unwrap_or_default().to_lowercase();
    let charset = content_type.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let encoding = charset.and_then(|label| encoding_rs::Encoding::for_label(label.trim_matches('"').as_bytes()));
    let (text, ..) = encoding.unwrap_or(encoding_rs::UTF_8).decode(bytes);
    let is_json = |value: &Value| content_type.contains("json") || value.is_object() || value.is_array();
    serde_json::from_str(&text).ok().filter(is_json).unwrap_or_else(|| text.into())
}

/// The innermost error, which says what happened and holds no URL.
pub(crate) fn cause(error: &(dyn Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| (*error).source()).last().unwrap_or(error);
    format!("{}.", innermost.to_string().trim_end_matches('.'))
}
