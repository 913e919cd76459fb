//! Which server an operation is on. Its own `servers` come first, then its path's, then the document's.

use serde_json::Value;
use synapse_base::json::{self, items};
use synapse_base::words::{prefix, quote, shorten};
use synapse_base::{Result, refuse};
use url::Url;

use super::operation::{Operation, operations};
use crate::http::origin::{Origin, split_base};
use crate::http::tool::METHODS;
use crate::placeholders::IN_URL;

pub(super) struct Servers {
    /// The document's first server as it is written. If no operation is on that, it is the first operation's.
    main: Option<String>,
    /// Where that server is: as written, or where the user says.
    base_url: String,
    is_replaced: bool,
}

impl Servers {
    pub(super) fn new<'o, 'd: 'o>(
        document: &Value,
        mut wanted: impl Iterator<Item = &'o Operation<'d>>,
        base_url: Option<&str>,
    ) -> Result<Self> {
        let mut main = first_server(document).or_else(|| of_swagger(document));
        let is_elsewhere = |operation| own_server(&operation).is_some_and(|own| Some(own) != main);
        if operations(document, METHODS).all(is_elsewhere) {
            main = wanted.next().and_then(own_server);
        } else if main.is_none() {
            main = wanted.map(own_server).collect::<Option<Vec<_>>>().and_then(|own| own.into_iter().next());
        }
        let url = base_url.map(tidied).or(main.clone()).unwrap_or_default();
        match Origin::of(&format!("{url}/")) {
            Ok(_) => Ok(Self { main, base_url: url, is_replaced: base_url.is_some() }),
            Err(fault) if base_url.is_some() => refuse!(InvalidArguments, "`base_url` {fault}"),
            Err(_) if url.contains("://") => {
                refuse!(
                    InvalidArguments,
                    "The document's server, {}, is no whole address. Give `base_url`.",
                    quote(&url)
                )
            }
            Err(_) => refuse!(
                InvalidArguments,
                "The document names no host. Give `base_url`, such as https://api.example.com{}.",
                shorten(if url.starts_with('/') { &url } else { json::text(&document["basePath"]) }, 100)
            ),
        }
    }

    pub(super) fn is_googles(&self) -> bool {
        let main = self.main.as_deref().and_then(|main| Url::parse(main).ok());
        main.is_some_and(|main| main.domain().is_some_and(|host| host.ends_with(".googleapis.com")))
    }

    /// The URL has no `/` at its end. The error says why the operation is left out.
    pub(super) fn url_of(&self, operation: &Operation<'_>) -> Result<String, String> {
        let Some(own) = own_server(operation).filter(|own| Some(own) != self.main.as_ref()) else {
            return Ok(self.base_url.clone());
        };
        if !own.contains("://") {
            let url = self.join(&format!("{own}/")).filter(|_| own.is_empty() || own.starts_with('/'));
            let fault = || format!("Its server, {}, is relative to an address that is not known.", quote(&own));
            return url.as_deref().map(tidied).ok_or_else(fault);
        }
        // Someone who points the import at a test server must not get a tool that calls the real one.
        self.moved(&own).as_deref().map(tidied).ok_or_else(|| {
            format!(
                "It is on a server of its own, {}, which `base_url` does not replace. Import it without `base_url`, \
                 or change its `servers`.",
                quote(&own)
            )
        })
    }

    /// Where to ask for a token. One on another host stays there, and gets only a secret that is bound to that host.
    pub(super) fn token_url(&self, written: &str) -> Option<String> {
        let url =
            if written.contains("://") { self.moved(written).or(Some(written.into())) } else { self.join(written) };
        url.filter(|url| !written.is_empty() && !written.contains('{') && Origin::of(url).is_ok())
    }

    /// Where `url` is, now that `base_url` may have moved the main server. Returns `None` if that says nothing of it.
    fn moved(&self, url: &str) -> Option<String> {
        if !self.is_replaced {
            return Some(url.into());
        }
        let main = self.main.as_deref()?;
        if let Some(rest) = url.strip_prefix(main).filter(|rest| rest.starts_with('/')) {
            return Some(format!("{}{rest}", self.base_url));
        }
        let url =
            Url::parse(url).ok().filter(|url| Url::parse(main).is_ok_and(|main| main.origin() == url.origin()))?;
        self.join(&url[url::Position::BeforePath..])
    }

    fn join(&self, relative: &str) -> Option<String> {
        if split_base(&self.base_url).is_none() {
            return Some(Url::parse(&format!("{}/", self.base_url)).ok()?.join(relative).ok()?.into());
        }
        // Nobody knows yet what path the variable has, so it is taken to be that of the main server.
        let main = Url::parse("https://main.invalid").ok()?.join(&format!("{}/", self.main.as_deref()?)).ok()?;
        Some(format!("{}/{}", self.base_url, main.join(relative).ok()?.as_str().strip_prefix(main.as_str())?))
    }
}

fn tidied(url: &str) -> String {
    let url = url.trim().trim_end_matches('/');
    if url.starts_with("//") { format!("https:{url}") } else { url.into() }
}

fn own_server(operation: &Operation<'_>) -> Option<String> {
    first_server(operation.own).or_else(|| first_server(operation.shared))
}

/// A server that is listed with both schemes is called over HTTPS, since no credential would go otherwise.
fn first_server(owner: &Value) -> Option<String> {
    let first = filled(&owner["servers"][0])?;
    let secure = first.strip_prefix("http://").map(|rest| format!("https://{rest}"));
    let is_listed = |url: &String| items(&owner["servers"]).filter_map(filled).any(|other| other == *url);
    Some(secure.filter(is_listed).unwrap_or(first))
}

/// Fills in each variable's default. A variable that has none stays a placeholder.
fn filled(server: &Value) -> Option<String> {
    let default_of = |found: &regex::Captures<'_>| {
        let variable = &server["variables"][found[0].trim_matches(['{', '}'])];
        match variable.get("default").unwrap_or(&variable["enum"][0]) {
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
    Some(tidied(&format!("{scheme}://{host}/{}", json::text(&document["basePath"]).trim_start_matches('/'))))
}
