//! Fetches a document from an address that a user chose. The request passes the guard, and carries no secret.

use std::time::Duration;

use reqwest::header::{self, HeaderName};
use reqwest::{Response, StatusCode};
use serde::{Deserialize, Serialize};
use synapse_accounts::Workspace;
use synapse_base::limits::{DOCUMENT_BYTES, DOWNLOAD_TIME, MIB};
use url::Url;

use crate::client::{read_body, retry_after, why_it_broke};
use crate::guard::is_a_plain_web_address;
use crate::service::Tools;

/// What a server said of a version of a document, so that it can be asked whether there is a newer one.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

/// A redirect is not followed here, as a crawler must first check where it leads.
pub enum Answer {
    Found(Download),
    NotModified,
    Moved { target: Url, for_good: bool },
    Refused { status: StatusCode, retry_after: Option<Duration> },
}

/// A reply whose body has yet to be read.
pub struct Download(Response);

impl Tools {
    pub async fn download(&self, workspace: &Workspace, url: &Url, known: &Validators) -> Result<Answer, String> {
        if !is_a_plain_web_address(url) {
            return Err("The address must start with http:// or https://, and hold no user or password.".into());
        }
        let client = self.client(workspace);
        client.private_hosts.check_literal(url)?;
        let mut request = client.http()?.get(url.clone()).timeout(DOWNLOAD_TIME);
        for (name, value) in [(header::IF_NONE_MATCH, &known.etag), (header::IF_MODIFIED_SINCE, &known.last_modified)] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        let reply = Download(request.send().await.map_err(explain)?);
        let target = reply.header(header::LOCATION).and_then(|location| url.join(&location).ok());
        Ok(match (reply.0.status(), target) {
            (StatusCode::OK, _) => Answer::Found(reply),
            (StatusCode::NOT_MODIFIED, _) if *known != Validators::default() => Answer::NotModified,
            (status, Some(target)) if status.is_redirection() => {
                Answer::Moved { target, for_good: matches!(status.as_u16(), 301 | 308) }
            }
            (status, _) => Answer::Refused { status, retry_after: retry_after(&reply.0) },
        })
    }
}

impl Download {
    fn header(&self, name: HeaderName) -> Option<String> {
        Some(String::from_utf8_lossy(self.0.headers().get(name)?.as_bytes()).into_owned())
    }

    /// It is empty if the server named none.
    pub fn content_type(&self) -> String {
        self.header(header::CONTENT_TYPE).unwrap_or_default()
    }

    /// What the server asks of crawlers, such as `noindex`.
    pub fn robots_tag(&self) -> String {
        let headers = self.0.headers().get_all("x-robots-tag");
        headers.iter().map(|rules| String::from_utf8_lossy(rules.as_bytes())).collect::<Vec<_>>().join(",")
    }

    pub fn validators(&self) -> Validators {
        Validators { etag: self.header(header::ETAG), last_modified: self.header(header::LAST_MODIFIED) }
    }

    pub async fn bytes(mut self) -> Result<Vec<u8>, String> {
        let too_large = || format!("It is past the limit of {} MiB.", DOCUMENT_BYTES / MIB);
        let body = read_body(&mut self.0, DOCUMENT_BYTES).await.map_err(explain)?;
        body.map(Vec::from).ok_or_else(too_large)
    }
}

fn explain(error: reqwest::Error) -> String {
    why_it_broke(error, DOWNLOAD_TIME).into_message()
}
