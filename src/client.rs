//! How the commands reach the server.

use std::io::Write;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::{Method, RequestBuilder, Response};
use serde_json::Value;
use synapse_base::Code;
use synapse_base::json::all_pages;
use synapse_http::OPERATIONS_PATH;
use url::Url;

use crate::data_dir::{Contact, DataDir};

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    data_dir: DataDir,
}

/// The server said no. Holds its `{"error": …}`.
#[derive(Debug)]
pub struct Refused(pub Value);

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0["error"]["message"].as_str().unwrap_or("The server refused."))
    }
}

impl std::error::Error for Refused {}

pub fn is_refusal(error: &anyhow::Error, codes: &[Code]) -> bool {
    error
        .downcast_ref()
        .is_some_and(|Refused(refusal)| codes.iter().any(|code| refusal["error"]["code"] == code.name()))
}

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

impl Client {
    pub fn new(data_dir: DataDir) -> Result<Self> {
        // Neither a redirect nor a proxy may see a key that is meant for this machine.
        let mut http =
            reqwest::Client::builder().user_agent(synapse_http::CLI_AGENT).redirect(reqwest::redirect::Policy::none());
        let url = variable("SYNAPSE_API_URL").and_then(|url| Url::parse(&url).ok());
        if url.is_none_or(|url| url.scheme() == "http") {
            http = http.no_proxy().tls_certs_only([]);
        }
        Ok(Self { http: http.build()?, data_dir })
    }

    /// Looked up for each request, so that a relay follows a server that was restarted elsewhere.
    fn contact(&self) -> Result<Contact> {
        let folder = self.data_dir.path.display();
        let local = || {
            self.data_dir
                .live_contact()
                .with_context(|| format!("No server is running on {folder}. Start one with `synapse serve`."))
        };
        Ok(match (variable("SYNAPSE_API_URL"), variable("SYNAPSE_API_KEY")) {
            (Some(url), Some(key)) => Contact { url, key },
            (None, Some(key)) => Contact { key, ..local()? },
            (None, None) => local()?,
            (Some(url), None) => match local() {
                Ok(own) if same_place(&url, &own.url) => own,
                _ => bail!("Set SYNAPSE_API_KEY as well: the command line's own key goes only to its own server."),
            },
        })
    }

    pub async fn send(
        &self,
        method: Method,
        path: &str,
        fill: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let Contact { url, key } = self.contact()?;
        ensure!(
            url.starts_with("http://") || url.starts_with("https://"),
            "SYNAPSE_API_URL must start with http:// or https://."
        );
        let request = self.http.request(method, format!("{}{path}", url.trim_end_matches('/'))).bearer_auth(key);
        fill(request).send().await.map_err(|error| {
            let cause = anyhow!(error).root_cause().to_string();
            anyhow!("No answer from the server at {url} ({cause}). Is `synapse serve` running?")
        })
    }

    pub async fn call(&self, operation: &str, arguments: Value) -> Result<Value> {
        let name: String = url::form_urlencoded::byte_serialize(operation.as_bytes()).collect();
        result_of(
            self.send(Method::POST, &format!("{OPERATIONS_PATH}/{name}"), |request| request.json(&arguments)).await?,
        )
        .await
    }

    /// The items under `key` of every page.
    pub async fn call_for_all(&self, operation: &str, arguments: Value, key: &str) -> Result<Vec<Value>> {
        all_pages(arguments, key, |arguments| self.call(operation, arguments)).await
    }

    /// Whether the settings name a server, or one runs on the data folder.
    pub fn has_a_server(&self) -> bool {
        variable("SYNAPSE_API_URL").is_some() || self.data_dir.live_contact().is_some()
    }

    pub async fn download(&self, path: &str, into: &mut impl Write) -> Result<()> {
        let mut response = self.send(Method::POST, path, |request| request).await?;
        if !response.status().is_success() {
            return result_of(response).await.map(drop);
        }
        while let Some(chunk) = response.chunk().await.context("The download broke off")? {
            into.write_all(&chunk)?;
        }
        Ok(())
    }

    pub async fn operations(&self) -> Result<Value> {
        result_of(self.send(Method::GET, OPERATIONS_PATH, |request| request).await?).await
    }
}

async fn result_of(response: Response) -> Result<Value> {
    let status = response.status();
    let body = response
        .json()
        .await
        .map_err(|_| anyhow!("The server answered {status}, without JSON. Is it a Synapse server?"))?;
    if status.is_success() { Ok(body) } else { Err(Refused(body).into()) }
}

fn same_place(typed: &str, own: &str) -> bool {
    let origin = |url: &str| Url::parse(&url.replace("://localhost", "://127.0.0.1")).map(|url| url.origin());
    origin(typed).is_ok() && origin(typed) == origin(own)
}
