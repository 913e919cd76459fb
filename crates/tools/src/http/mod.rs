//! An HTTP tool, and what makes one sound.

mod body;
mod credentials;
mod filler;
pub mod openapi;
mod request;
mod style;

use std::collections::BTreeSet;

use indexmap::IndexMap;
use reqwest::header::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::{list, quote};
use synapse_base::{Code, Error, Result};
use url::Url;

use crate::placeholders::{IN_TEXT, IN_URL, Placeholder, quote_bare, reads_the_state, unfillable_tag};
use crate::schema;
use crate::tool::{check_size, refuse_faults};
use crate::variables::Secrets;
use body::{Format, JSON};
pub use credentials::{HIDDEN, seal_stored_headers};
pub use style::Style;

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
    /// In a stored tool, the encrypted values of the headers that may hold a credential. `headers` then has a mask.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub sealed_headers: IndexMap<String, String>,
    pub input_schema: Object,
    /// With none, the arguments that the URL and the headers do not take.
    pub body: Option<Value>,
    /// The arguments that go in the query, whatever the method.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub query: IndexMap<String, Style>,
    /// For the arguments in the path, the headers or a form that are not written in the usual way.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub styles: IndexMap<String, Style>,
    /// What else a bundle said of it.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub more: Object,
}

impl HttpTool {
    /// In the form in which it is stored, or else every fault at once.
    pub fn checked(mut self) -> Result<Self> {
        check_size(&self)?;
        (self.method, self.url) = (self.method.trim().to_uppercase(), self.url.trim().into());
        let mut faults = Vec::from_iter(self.read_body().err());
        if !METHODS.contains(&self.method.as_str()) {
            faults.push(format!("`method` must be one of {}.", list(METHODS)));
        }
        if self.only_reads() && self.body.is_some() {
            faults.push("A GET has no `body`. Leave it out, or set `method`.".into());
        }
        faults.extend(self.origin().err().map(|error| error.message));
        faults.extend(self.header_faults());
        faults.extend(self.tag_fault().or_else(|| self.reference_fault()));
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

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().rfind(|(header, _)| header.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    fn has_a_body(&self) -> bool {
        self.body.is_some() || !["GET", "DELETE"].contains(&self.method.as_str())
    }

    /// Whether `body` is the text to send, and not JSON.
    pub(crate) fn sends_text(&self) -> bool {
        self.header("content-type").is_some_and(|header| Format::of(header).is_ok_and(|format| !format.is_json()))
    }

    /// Reads a `body` that was given as the text of JSON, and checks it against the Content-Type.
    fn read_body(&mut self) -> Result<(), String> {
        // A type that an argument gives is checked at the call.
        let content_type = self.header("content-type").filter(|header| !IN_TEXT.is_match(header));
        let content_type = content_type.unwrap_or(JSON).to_owned();
        let is_json = Format::of(&content_type).is_ok_and(Format::is_json);
        if let Some(Value::String(template)) = &self.body {
            match json::parse::<Value>(quote_bare(template)) {
                _ if template.trim().is_empty() => self.body = None,
                Ok(body) if is_json || body.is_object() => self.body = Some(body),
                Err(why) if is_json => {
                    return Err(format!(
                        "`body` must be JSON with {{{{name}}}} for its values: {why}. For other text, set a Content-Type header."
                    ));
                }
                _ => {}
            }
        }
        if self.has_a_body() {
            self.body_format(&content_type, self.header("content-encoding"))?;
            body::check_charset(&content_type, "")?;
        }
        Ok(())
    }

    /// The error says why the body could not be what these headers say.
    fn body_format(&self, content_type: &str, content_encoding: Option<&str>) -> Result<Format, String> {
        let is_compression = |name: &str| ["gzip", "deflate", "br", "zstd", "compress"].contains(&name);
        if content_encoding.is_some_and(|name| is_compression(name.trim().to_lowercase().as_str())) {
            return Err("A tool does not compress its body. Leave out the Content-Encoding header.".into());
        }
        let format = Format::of(content_type)?;
        format.fault(self.body.as_ref()).map_or(Ok(format), |fault| Err(fault.into()))
    }

    /// The texts of its headers and its body, the names in the body too.
    fn texts(&self) -> Vec<&str> {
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

    /// Names a tag that would be sent as it is written.
    fn tag_fault(&self) -> Option<String> {
        let in_texts = || self.texts().into_iter().find_map(|text| unfillable_tag(text, &IN_TEXT));
        let in_path = || {
            let filled = IN_URL.replace_all(self.url.split('?').next()?, "");
            let tag = &filled[filled.find('{')?..];
            Some(tag.split_inclusive('}').next()?.to_owned())
        };
        let tag = unfillable_tag(&self.url, &IN_URL).or_else(in_texts).or_else(in_path)?;
        Some(format!(
            "The tool cannot fill in {}. It takes only {{{{name}}}}, {{{{name.part}}}}, {{{{args}}}} and {{{{global.KEY}}}}. \
             Work the value out in the step's `tool_arguments`.",
            quote(&tag)
        ))
    }

    /// Names a placeholder that is written as in a workflow, unless the tool does take an argument called `state`.
    fn reference_fault(&self) -> Option<String> {
        let reference = self.written_placeholders().find(|written| reads_the_state(written))?;
        (!schema::names(&self.input_schema, "state")).then(|| state_fault(reference))
    }

    fn written_placeholders(&self) -> impl Iterator<Item = &str> {
        let in_texts = self.texts().into_iter().flat_map(|text| IN_TEXT.find_iter(text));
        IN_URL.find_iter(&self.url).chain(in_texts).map(|found| found.as_str())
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
        self.written_placeholders().filter_map(|written| pick(Placeholder::of(written))).collect()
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

fn state_fault(written: &str) -> String {
    format!(
        "A tool cannot read a run's state, as {} tries to. Write {{{{name}}}} there, and give `name` in the step's `tool_arguments`.",
        quote(written)
    )
}
