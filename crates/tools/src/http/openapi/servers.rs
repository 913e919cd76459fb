//! Which server an operation is on. Its own `servers` come first, then its path's, then the document's.

use serde_json::Value;
use synapse_base::json::{self, items};
use synapse_base::words::{prefix, quote, shorten};
use synapse_base::{Result, refuse};
use url::Url;

use super::operation::Operation;
use crate::placeholders::IN_URL;

pub(super) struct Servers {
    /// The document's first server as it is written, or else the first operation's.
    main: Option<String>,
    /// Where that server is: as written, or where the user says.
    base_url: String,
    is_replaced: bool,
}

impl Servers {
    pub(super) fn new(document: &Value, operations: &[Operation<'_>], base_url: Option<&str>) -> Result<Self> {
        let mut main = first_server(document).or_else(|| of_swagger(document));
        if main.is_none() && operations.iter().all(|operation| own_server(operation).is_some()) {
            main = operations.first().and_then(own_server);
        }
        match base_url.map(tidied).or(main.clone()) {
            Some(url) if url.contains("://") => Ok(Self { main, base_url: url, is_replaced: base_url.is_some() }),
            relative => {
                let path = relative.filter(|path| path.starts_with('/')).unwrap_or_default();
                refuse!(
                    InvalidArguments,
                    "The document names no host. Give `base_url`, such as https://api.example.com{}.",
                    shorten(&path, 100)
                )
            }
        }
    }

    /// The URL has no `/` at its end. The error says why the operation is left out.
    pub(super) fn url_of(&self, operation: &Operation<'_>) -> Result<String, String> {
        match own_server(operation) {
            None => Ok(self.base_url.clone()),
            own if own == self.main => Ok(self.base_url.clone()),
            // Someone who points the import at a test server must not get a tool that calls the real one.
            Some(own) if self.is_replaced && (own.contains("://") || own.starts_with("//")) => Err(format!(
                "It is on a server of its own, {}, which `base_url` does not replace. Import it without `base_url`, \
                 or change its `servers`.",
                quote(&own)
            )),
            Some(own) if own.contains("://") => Ok(own),
            Some(own) if own.is_empty() || own.starts_with('/') => {
                let joined = Url::parse(&self.base_url).and_then(|base| base.join(&format!("{own}/")));
                joined.map(|url| tidied(url.as_str())).map_err(|why| format!("Its server is no address: {why}."))
            }
            Some(own) => Err(format!("Its server, {}, is relative to where the document was found.", quote(&own))),
        }
    }
}

fn tidied(url: &str) -> String {
    url.trim().trim_end_matches('/').into()
}

fn own_server(operation: &Operation<'_>) -> Option<String> {
    first_server(operation.own).or_else(|| first_server(operation.shared))
}

/// Fills in each variable's default. A variable that has none stays a placeholder.
fn first_server(owner: &Value) -> Option<String> {
    let server = &owner["servers"][0];
    let default_of = |found: &regex::Captures<'_>| {
        let variable = found[0].trim_matches(['{', '}']);
        match &server["variables"][variable]["default"] {
            Value::Null => found[0].to_owned(),
            default => shorten(&json::plain(default), 200),
        }
    };
    let url = prefix(server["url"].as_str()?, 2_000);
    Some(tidied(&IN_URL.replace_all(url, default_of)))
}

fn of_swagger(document: &Value) -> Option<String> {
    let host = document["host"].as_str()?;
    let schemes: Vec<_> = items(&document["schemes"]).collect();
    let is_plain = !schemes.is_empty() && schemes.iter().all(|scheme| *scheme != "https");
    let scheme = if is_plain { "http" } else { "https" };
    Some(tidied(&format!("{scheme}://{host}{}", json::text(&document["basePath"]))))
}
