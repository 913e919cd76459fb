//! How the commands reach the server: they find it, and call its operations over HTTP.

use std::fmt;
use std::io::Write;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::Code;
use synapse_http::OPERATIONS_PATH;
use synapse_operations::{Operation, PagedArguments, PagedResult};
use url::Url;

use crate::background::State;
use crate::data_dir::{Contact, DataDir};

const URL_VARIABLE: &str = "SYNAPSE_API_URL";
const KEY_VARIABLE: &str = "SYNAPSE_API_KEY";

pub struct Client {
    http: reqwest::Client,
    data_dir: DataDir,
    /// These two come before the address and the key in the data folder.
    named_url: Option<String>,
    named_key: Option<String>,
}

/// One entry of the server's list of operations.
#[derive(Deserialize)]
pub struct ListedOperation {
    pub name: String,
    pub description: String,
}

impl Client {
    pub fn new(data_dir: DataDir) -> Result<Self> {
        Self::with(data_dir, named_server(), variable(KEY_VARIABLE))
    }

    /// Makes a client of the data folder's own server, whatever the environment names.
    pub fn local(data_dir: DataDir) -> Result<Self> {
        Self::with(data_dir, None, None)
    }

    #[expect(clippy::disallowed_methods, reason = "the command line calls the server that its user named")]
    fn with(data_dir: DataDir, named_url: Option<String>, named_key: Option<String>) -> Result<Self> {
        // Neither a redirect nor a proxy may see a key that is meant for this machine.
        let mut http =
            reqwest::Client::builder().user_agent(synapse_http::CLI_AGENT).redirect(reqwest::redirect::Policy::none());
        let url = named_url.as_ref().and_then(|url| Url::parse(url).ok());
        if url.is_none_or(|url| url.scheme() == "http") {
            http = http.no_proxy().tls_certs_only([]);
        }
        // A busy server leaves an upload in its socket, which the system would take for a dead connection after 30 s.
        #[cfg(target_os = "linux")]
        let http = http.tcp_user_timeout(None);
        Ok(Self { http: http.build()?, data_dir, named_url, named_key })
    }

    /// Calls an operation. If the server refuses, the error is a [`Refusal`].
    pub async fn call<A, R>(&self, operation: &Operation<A, R>, arguments: A) -> Result<R>
    where
        A: Serialize,
        R: DeserializeOwned,
    {
        let arguments = serde_json::to_value(arguments)?;
        self.post_operation(operation.name, arguments).await?.parse()
    }

    /// Calls an operation that gives pages, and returns the items of every page.
    pub async fn call_for_all<A, R>(&self, operation: &Operation<A, R>, mut arguments: A) -> Result<Vec<R::Item>>
    where
        A: Serialize + PagedArguments + Clone,
        R: DeserializeOwned + PagedResult,
    {
        let mut items = Vec::new();
        loop {
            let page = self.call(operation, arguments.clone()).await?.into_page();
            items.extend(page.items);
            if page.next_cursor.is_none() {
                return Ok(items);
            }
            arguments.set_cursor(page.next_cursor);
        }
    }

    /// Calls an operation that the user has named, and returns the server's JSON as it is.
    pub async fn call_by_name(&self, name: &str, arguments: Value) -> Result<Value> {
        self.post_operation(name, arguments).await?.parse()
    }

    /// Lists the operations that the key may call. These include the workflows that are offered as tools.
    pub async fn list_operations(&self) -> Result<Vec<ListedOperation>> {
        #[derive(Deserialize)]
        struct Listing {
            operations: Vec<ListedOperation>,
        }
        let response = self.request(Method::GET, OPERATIONS_PATH)?.send().await?;
        let listing: Listing = Reply::read(response).await?.parse()?;
        Ok(listing.operations)
    }

    /// Writes the response to `destination` while it arrives.
    pub async fn download(&self, method: Method, path: &str, destination: &mut impl Write) -> Result<()> {
        let response = self.request(method, path)?.send().await?;
        let mut response = ensure_success(response).await?;
        while let Some(chunk) = response.chunk().await.context("The download was interrupted")? {
            destination.write_all(&chunk)?;
        }
        Ok(())
    }

    /// Whether the settings name a server, or one runs on the data folder.
    pub fn has_a_server(&self) -> bool {
        self.named_url.is_some() || self.data_dir.live_contact().is_some()
    }

    pub fn request(&self, method: Method, path: &str) -> Result<Request> {
        let Contact { url, key } = self.contact()?;
        ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "SYNAPSE_API_URL must start with http:// or https://."
        );
        let builder = self.http.request(method, format!("{}{path}", url.trim_end_matches('/'))).bearer_auth(key);
        Ok(Request { builder, server_url: url })
    }

    async fn post_operation(&self, name: &str, arguments: Value) -> Result<Reply> {
        let name: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
        let request = self.request(Method::POST, &format!("{OPERATIONS_PATH}/{name}"))?;
        Reply::read(request.with_json(&arguments).send().await?).await
    }

    /// The server is looked up for each request, so that a relay follows one that was restarted on another port.
    fn contact(&self) -> Result<Contact> {
        match (self.named_url.clone(), self.named_key.clone()) {
            (Some(url), Some(key)) => Ok(Contact { url, key }),
            (None, Some(key)) => Ok(Contact { url: self.local_contact()?.url, key }),
            (None, None) => self.local_contact(),
            (Some(url), None) => match self.local_contact() {
                Ok(local) if is_same_server(&url, &local.url) => Ok(local),
                _ => bail!("Set SYNAPSE_API_KEY as well: the command line's own key goes only to its own server."),
            },
        }
    }

    fn local_contact(&self) -> Result<Contact> {
        let folder = self.data_dir.path.display();
        let contact = self.data_dir.live_contact();
        contact.with_context(|| match State::of(&self.data_dir) {
            State::Starting => format!("The server on {folder} is still starting. Try again in a moment."),
            _ => format!(
                "No server is running on {folder}. Start one with `synapse serve`, or in the background with `{}`. An \
                 MCP client starts it by itself after `synapse connect`.",
                self.data_dir.command("start")
            ),
        })
    }
}

/// A request that has the server's address and the key.
pub struct Request {
    builder: RequestBuilder,
    server_url: String,
}

impl Request {
    pub fn with_headers(self, headers: HeaderMap) -> Self {
        Self { builder: self.builder.headers(headers), ..self }
    }

    pub fn with_json(self, body: &Value) -> Self {
        Self { builder: self.builder.json(body), ..self }
    }

    pub async fn send(self) -> Result<Response> {
        self.builder.send().await.map_err(|error| {
            let cause = anyhow!(error).root_cause().to_string();
            anyhow!(
                "No answer from the server at {} ({cause}). `synapse status` says whether it runs.",
                self.server_url
            )
        })
    }
}

/// A successful response that has been read to its end.
struct Reply {
    status: StatusCode,
    body: Vec<u8>,
}

impl Reply {
    async fn read(response: Response) -> Result<Self> {
        let response = ensure_success(response).await?;
        let status = response.status();
        let body = response.bytes().await.map_err(|_| not_json(status))?;
        Ok(Self { status, body: body.into() })
    }

    /// A result is parsed from its bytes. By way of a `Value`, a flattened field could not hold a very large number.
    fn parse<R: DeserializeOwned>(&self) -> Result<R> {
        serde_json::from_slice(&self.body).map_err(|error| self.explain(&error))
    }

    fn explain(&self, error: &serde_json::Error) -> anyhow::Error {
        if serde_json::from_slice::<IgnoredAny>(&self.body).is_err() {
            return not_json(self.status);
        }
        anyhow!("Cannot read the server's answer ({error}). Use the same version of `synapse` as the server.")
    }
}

async fn ensure_success(response: Response) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    match response.json().await {
        Ok(body) => Err(Refusal::from_body(body).into()),
        Err(_) => Err(not_json(status)),
    }
}

fn not_json(status: StatusCode) -> anyhow::Error {
    anyhow!("The server answered {status}, without JSON. Is it a Synapse server?")
}

/// The error with which the server refused a request.
#[derive(Debug)]
pub struct Refusal {
    /// The whole response, which `synapse call` prints.
    pub body: Value,
    /// A proxy in front of the server may answer with JSON of another shape, and then there are no details.
    details: Option<ErrorDetails>,
}

#[derive(Debug, Deserialize)]
struct ErrorDetails {
    code: Option<String>,
    message: String,
}

impl Refusal {
    pub fn from_body(body: Value) -> Self {
        #[derive(Deserialize)]
        struct ErrorBody {
            error: ErrorDetails,
        }
        let details = ErrorBody::deserialize(&body).ok().map(|body| body.error);
        Self { body, details }
    }

    fn code(&self) -> Option<&str> {
        self.details.as_ref()?.code.as_deref()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.details {
            Some(details) => formatter.write_str(&with_commands(&details.message)),
            None => formatter.write_str("The server refused."),
        }
    }
}

impl std::error::Error for Refusal {}

/// A next step names an operation, such as `list_runs`, and here that takes a command. A user's own words are quoted, and stay.
fn with_commands(message: &str) -> String {
    let mut is_quoted = false;
    let mut text = String::new();
    for piece in message.split_inclusive([' ', '\n']) {
        let word = piece.trim_end_matches([' ', '\n', '.', ',']);
        if !is_quoted && word.contains('_') && synapse_operations::catalog::has(word) {
            text += &format!("`synapse {}`{}", command_for(word), &piece[word.len()..]);
        } else {
            text += piece;
        }
        is_quoted ^= piece.matches('`').count() % 2 == 1;
    }
    text
}

fn command_for(operation: &str) -> String {
    match operation {
        "list_runs" => "runs".into(),
        "list_versions" => "versions NAME".into(),
        "list_waiting" => "waiting".into(),
        "list_webhooks" => "webhooks list".into(),
        "publish_orchestration" => "publish NAME".into(),
        "retry_run" => "retry RUN".into(),
        other => format!("call {other}"),
    }
}

/// Whether `error` is the server's refusal, with one of these codes.
pub fn is_refusal(error: &anyhow::Error, codes: &[Code]) -> bool {
    let refused_with = error.downcast_ref().and_then(Refusal::code);
    codes.iter().any(|code| refused_with == Some(code.name()))
}

/// Returns the address of the server that the environment names. Without one, the commands use the data folder's.
pub fn named_server() -> Option<String> {
    variable(URL_VARIABLE)
}

/// Reads an environment variable. One that is empty counts as not set.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    let value = value.trim();
    if value.is_empty() { None } else { Some(value.to_owned()) }
}

fn is_same_server(first_url: &str, second_url: &str) -> bool {
    let parse = |url: &str| Url::parse(&url.replace("://localhost", "://127.0.0.1"));
    match (parse(first_url), parse(second_url)) {
        (Ok(first), Ok(second)) => first.origin() == second.origin(),
        _ => false,
    }
}
