//! The definition of an HTTP tool, and what can be read from it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::{Result, refuse};
use url::Url;

use super::auth::Auth;
use super::body::Format;
use super::flow::Flow;
use super::style::Style;
use crate::placeholders::{IN_TEXT, IN_URL, Placeholder, is_lone};
use crate::schema;

pub(super) const METHODS: &[&str] = &["GET", "POST", "PUT", "PATCH", "DELETE"];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HttpTool {
    pub name: String,
    pub description: String,
    pub url: String,
    pub method: String,
    /// A header that is one placeholder is left out if its argument is optional and not given.
    pub headers: IndexMap<String, String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth: Option<Auth>,
    /// A stored tool keeps here, encrypted, the headers that may hold a credential. `headers` then has a mask.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub sealed_headers: IndexMap<String, String>,
    pub input_schema: Object,
    /// Without a template, the body is the arguments that the URL and the headers do not take.
    pub body: Option<Value>,
    /// The arguments that go in the query, whatever the method.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub query: IndexMap<String, Style>,
    /// The styles of the other arguments, and of the fields of a form or a multipart body, that are not written in the usual way.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub styles: IndexMap<String, Style>,
    #[serde(default, skip_serializing_if = "Flow::is_default")]
    pub flow: Flow,
    /// The other fields that a bundle gave for it.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub more: Object,
}

impl HttpTool {
    /// A call that only reads is safe to repeat.
    pub fn only_reads(&self) -> bool {
        self.method == "GET"
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().rfind(|(header, _)| header.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    pub(super) fn has_a_body(&self) -> bool {
        self.body.is_some() || !["GET", "DELETE"].contains(&self.method.as_str())
    }

    /// Whether `template` is one placeholder, for an argument that the schema describes and does not require.
    pub(super) fn is_an_optional_argument(&self, template: &str) -> bool {
        let Placeholder::Argument(name) = Placeholder::of(template) else { return false };
        let schema = &self.input_schema;
        is_lone(template) && schema::names(schema, name) && schema::required(schema).all(|required| required != name)
    }

    /// Whether `body` is the text to send, and not JSON.
    pub(crate) fn sends_text(&self) -> bool {
        self.header("content-type").is_some_and(|header| Format::of(header).is_ok_and(|format| !format.is_json()))
    }

    /// The texts of its headers and its body, including the names in the body.
    pub(super) fn texts(&self) -> Vec<&str> {
        let mut texts: Vec<_> = self.headers.values().map(String::as_str).collect();
        let mut ahead = Vec::from_iter(&self.body);
        while let Some(value) = ahead.pop() {
            match value {
                Value::String(text) => texts.push(text),
                Value::Array(items) => ahead.extend(items),
                Value::Object(members) => {
                    texts.extend(members.keys().map(String::as_str));
                    ahead.extend(members.values());
                }
                _ => {}
            }
        }
        texts
    }

    pub(super) fn written_placeholders(&self) -> impl Iterator<Item = &str> {
        let in_texts = self.texts().into_iter().flat_map(|text| IN_TEXT.find_iter(text));
        IN_URL.find_iter(&self.url).chain(in_texts).map(|found| found.as_str())
    }

    /// The URL up to its first placeholder, which must hold the whole of the host and port.
    pub(crate) fn origin(&self) -> Result<Url> {
        let fixed = IN_URL.split(&self.url).next().unwrap_or_default();
        let ends_the_host = |(_, rest): (&str, &str)| rest.trim_start_matches('/').contains(['/', '?']);
        let is_whole = fixed == self.url || fixed.split_once("://").is_some_and(ends_the_host);
        let url = match Url::parse(fixed) {
            Ok(url) if is_whole && matches!(url.scheme(), "http" | "https") => url,
            _ => refuse!(
                InvalidArguments,
                "`url` must start with http:// or https:// and a fixed host. Placeholders go after the `/`."
            ),
        };
        if !url.username().is_empty() || url.password().is_some() {
            refuse!(
                InvalidArguments,
                "`url` must hold no user or password. Send a variable in an Authorization header."
            );
        }
        if self.url.contains(|c: char| c == '\\' || c.is_control()) {
            refuse!(InvalidArguments, "`url` must have no `\\` or line break.");
        }
        if self.url.contains('#') {
            refuse!(InvalidArguments, "`url` must have no `#`, as what follows one is never sent.");
        }
        Ok(url)
    }

    /// The host, with its port if that is not the usual one.
    pub fn host(&self) -> String {
        self.origin().map(|url| url.authority().into()).unwrap_or_default()
    }

    /// The names of the variables that it sends.
    pub(crate) fn variables(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for written in self.written_placeholders() {
            if let Placeholder::Variable(name) = Placeholder::of(written) {
                names.insert(name.to_owned());
            }
        }
        names
    }

    /// The names of the arguments that its placeholders take, sorted.
    pub(crate) fn arguments(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        for written in self.written_placeholders() {
            if let Placeholder::Argument(path) = Placeholder::of(written) {
                names.insert(path.split_once('.').map_or(path, |(name, _)| name));
            }
        }
        names.into_iter().map(String::from).collect()
    }

    /// Keeps only the members that `outputSchema` names, if the reply has any of them.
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
