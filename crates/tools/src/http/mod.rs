//! An HTTP tool, and what makes one sound.

pub mod openapi;
mod request;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use reqwest::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::{list, quote};
use synapse_base::{Code, Error, Result};
use url::Url;

use crate::placeholders::{IN_TEXT, IN_URL, Placeholder, quote_bare};
use crate::tool::{check_size, refuse_faults};
use crate::variables::Secrets;

const METHODS: &[&str] = &["GET", "POST", "PUT", "PATCH", "DELETE"];
/// They decide where a request goes, or where it ends.
const RESERVED_HEADERS: &[&str] = &["host", "content-length", "transfer-encoding", "connection", "upgrade"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HttpTool {
    pub name: String,
    pub description: String,
    pub url: String,
    pub method: String,
    pub headers: IndexMap<String, String>,
    pub input_schema: Object,
    /// With none, the arguments that the URL and the headers do not take.
    pub body: Option<Value>,
    /// The arguments that go in the query, whatever the method.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub query: IndexMap<String, QueryStyle>,
    /// What else a bundle said of it.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub more: Object,
}

/// How a list or an object is written in a query.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum QueryStyle {
    /// `id=1&id=2`, or each member under its own name.
    Exploded,
    /// `id=1,2`
    Joined(char),
    /// `filter[status]=open`
    Deep,
}

impl HttpTool {
    /// In the form in which it is stored, or else every fault at once.
    pub fn checked(mut self) -> Result<Self> {
        check_size(&self)?;
        (self.method, self.url) = (self.method.trim().to_uppercase(), self.url.trim().into());
        let mut faults = Vec::new();
        if let Some(Value::String(template)) = self.body.take_if(|body| body.is_string()) {
            match serde_json::from_str(&quote_bare(&template)) {
                Ok(body) => self.body = Some(body),
                Err(_) if template.trim().is_empty() => {}
                Err(why) => faults.push(format!("`body` must be JSON with {{{{name}}}} for its values: {why}.")),
            }
        }
        if !METHODS.contains(&self.method.as_str()) {
            faults.push(format!("`method` must be one of {}.", list(METHODS)));
        }
        if self.only_reads() && self.body.is_some() {
            faults.push("A GET has no `body`. Leave it out, or set `method`.".into());
        }
        faults.extend(self.origin().err().map(|error| error.message));
        faults.extend(self.header_faults());
        refuse_faults(&self.name, &self.input_schema, faults).map(|()| self)
    }

    fn header_faults(&self) -> impl Iterator<Item = String> {
        self.headers.iter().filter_map(|(name, value)| match HeaderName::try_from(name) {
            Ok(header) if RESERVED_HEADERS.contains(&header.as_str()) => {
                Some(format!("The header {} is set by the server. Leave it out.", quote(name)))
            }
            Ok(_) if HeaderValue::try_from(value).is_ok() => None,
            _ => Some(format!("The header {} has a character that HTTP does not allow.", quote(name))),
        })
    }

    /// For showing it: a header with no placeholder may hold a token itself.
    pub fn with_fixed_headers_as(mut self, stand_in: &str) -> Self {
        let is_harmless = |name: &str| ["content-type", "accept"].contains(&name.to_lowercase().as_str());
        let fixed = self.headers.iter_mut().filter(|(name, value)| !is_harmless(name) && !IN_TEXT.is_match(value));
        fixed.for_each(|(_, value)| *value = stand_in.into());
        self
    }

    /// Such a call is safe to repeat.
    pub fn only_reads(&self) -> bool {
        self.method == "GET"
    }

    /// The URL up to its first placeholder, which must hold the whole of the host and port.
    pub(crate) fn origin(&self) -> Result<Url> {
        let fixed = IN_URL.split(&self.url).next().unwrap_or_default();
        let ends_the_host = |(_, rest): (&str, &str)| rest.trim_start_matches('/').contains(['/', '?']);
        let is_whole = fixed == self.url || fixed.split_once("://").is_some_and(ends_the_host);
        let url = Url::parse(fixed).ok().filter(|url| is_whole && matches!(url.scheme(), "http" | "https"));
        let fault = match url {
            Some(url) if !url.username().is_empty() || url.password().is_some() => {
                "`url` must hold no user or password. Send a variable in an Authorization header."
            }
            Some(_) if self.url.contains(|c: char| c == '\\' || c.is_control()) => {
                "`url` must have no `\\` or line break."
            }
            Some(_) if self.url.contains('#') => "`url` must have no `#`, as what follows one is never sent.",
            Some(url) => return Ok(url),
            None => "`url` must start with http:// or https:// and a fixed host. Placeholders go after the `/`.",
        };
        Err(Error::new(Code::InvalidArguments, fault))
    }

    fn placeholders<T: Ord>(&self, pick: impl Fn(Placeholder<'_>) -> Option<T>) -> BTreeSet<T> {
        let rest = json::to_text(&(&self.headers, &self.body));
        let written = IN_URL.find_iter(&self.url).chain(IN_TEXT.find_iter(&rest));
        written.filter_map(|found| pick(Placeholder::of(found.as_str()))).collect()
    }

    /// The names of the variables that it sends.
    pub(crate) fn variables(&self) -> BTreeSet<String> {
        self.placeholders(|found| if let Placeholder::Variable(name) = found { Some(name.to_owned()) } else { None })
    }

    /// The names of the arguments that its placeholders take.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let name = |found: Placeholder<'_>| match found {
            Placeholder::Argument(path) => path.split('.').next().map(String::from),
            _ => None,
        };
        self.placeholders(name).into_iter().collect()
    }

    pub(crate) fn request(&self, arguments: &Object, secrets: &Secrets) -> Result<reqwest::Request, String> {
        request::build(self, arguments, secrets)
    }

    /// Only the members that `outputSchema` names, if the reply has any of them.
    pub(crate) fn narrowed(&self, mut reply: Value) -> Value {
        let named = self.more.get("outputSchema").and_then(|schema| schema["properties"].as_object());
        if let (Some(named), Some(members)) = (named, reply.as_object_mut())
            && named.keys().any(|name| members.contains_key(name))
        {
            members.retain(|name, _| named.contains_key(name));
        }
        reply
    }
}
