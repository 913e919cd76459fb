//! Makes an HTTP tool of a `curl` command, as an API's manual or a browser's "Copy as cURL" writes it.
//!
//! `words` splits the command and `options` reads its request. The request's values then become the tool's arguments,
//! and `keys` puts a variable in place of each credential.

mod address;
mod body;
mod keys;
mod options;
mod schemas;
#[cfg(test)]
mod tests;
mod words;

use indexmap::IndexSet;
pub use keys::{IsFree, Key};
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::limits::CURL_COMMAND_BYTES;
use synapse_base::{Code, Error, Result, refuse};

use self::address::Address;
use self::body::fields_of_a_form;
use self::keys::{BLANK, Keys, is_a_secret_field, is_a_secret_header, is_a_stand_in, name_in, snake_case};
use self::options::Request;
use self::schemas::schema_of_text;
use super::auth::Auth;
use super::checks::RESERVED_HEADERS;
use super::style::Style;
use super::tool::HttpTool;
use crate::placeholders::{argument_tag, encoded};
use crate::schema;

/// A browser adds these by itself, and so they say nothing about the API. So do all that start with `sec-`.
const BROWSER_HEADERS: &str = "accept-language cache-control pragma priority dnt te user-agent if-none-match \
    if-modified-since upgrade-insecure-requests";
/// The server sets these itself. One key for all writes would make the API drop all but the first.
const SERVER_HEADERS: [&str; 2] = ["accept-encoding", "idempotency-key"];
/// A parameter of one of these names is the same in every call.
const FIXED_PARAMETERS: [&str; 6] = ["api-version", "api_version", "version", "v", "format", "alt"];

pub struct Imported {
    pub tool: HttpTool,
    /// The host that the keys are for, perhaps with its port.
    pub host: String,
    pub keys: Vec<Key>,
}

/// What becomes of a key that is typed into a header or given as a password.
#[derive(Clone, Copy, PartialEq)]
pub enum HeaderKeys {
    ToVariables,
    /// They stay in the tool, which stores them encrypted. This is for someone who may not set a variable.
    Stay,
}

/// The tool is not checked yet. It has a name that is made from its address.
pub fn import(command: &str, header_keys: HeaderKeys, is_free: IsFree<'_>) -> Result<Imported> {
    if command.len() > CURL_COMMAND_BYTES {
        refuse!(LimitExceeded, "The command is past the limit of {} KB. Shorten its body.", CURL_COMMAND_BYTES / 1000);
    }
    let import = || {
        let request = Request::read(words::split(command)?)?;
        let address = Address::read(&request.url)?;
        let host = address.origin.authority();
        let keys = Keys { service: address.service().to_uppercase(), host, is_free, found: Vec::new() };
        let builder = Builder { tool: HttpTool::default(), properties: Object::new(), keys, header_keys };
        builder.build(request, &address)
    };
    import()
        .map_err(|why: String| Error::new(Code::InvalidArguments, format!("No tool was made of the command. {why}")))
}

struct Builder<'a> {
    tool: HttpTool,
    /// The schema of each argument.
    properties: Object,
    keys: Keys<'a>,
    header_keys: HeaderKeys,
}

impl Builder<'_> {
    fn build(mut self, request: Request, address: &Address) -> Result<Imported, String> {
        let usual_method = if request.has_a_body() { "POST" } else { "GET" };
        self.tool.method = request.method.clone().unwrap_or(usual_method.into());
        self.tool.name = address.tool_name(&self.tool.method);
        self.add_headers(&request);
        if let Some(user) = request.user.as_ref().or(address.user.as_ref()) {
            self.add_user(user);
        }
        let path = self.path(&address.path);
        let mut required: IndexSet<String> = self.properties.keys().cloned().collect();
        let query = self.query(&[std::slice::from_ref(&address.query), &request.query].concat().join("&"));
        self.tool.url = format!("{}{path}{query}", address.origin.origin().ascii_serialization());
        self.add_body(&request)?;
        if self.tool.body.as_ref().and_then(Value::as_str).is_some() {
            required.extend(self.tool.arguments());
        }
        self.tool.input_schema = schema::of_arguments(self.properties, required);
        Ok(Imported { tool: self.tool, host: address.origin.authority().into(), keys: self.keys.found })
    }

    fn add_headers(&mut self, request: &Request) {
        let is_from_a_browser = request.header("user-agent").is_some_and(|agent| agent.starts_with("Mozilla/"));
        for (name, value) in &request.headers {
            let lower = name.to_lowercase();
            let is_the_browsers = lower.starts_with("sec-") || BROWSER_HEADERS.split(' ').any(|known| known == lower);
            let is_the_servers = RESERVED_HEADERS.contains(&lower.as_str()) || SERVER_HEADERS.contains(&lower.as_str());
            if is_the_servers || (is_from_a_browser && is_the_browsers) {
                continue;
            }
            let value = match value.split_once(' ') {
                Some((scheme, token))
                    if lower == "authorization" && scheme.chars().all(|c| c.is_ascii_alphabetic() || c == '-') =>
                {
                    format!("{scheme} {}", self.header_key("token", token.trim()))
                }
                _ if is_a_secret_header(name) => self.header_key(name, value),
                _ => self.with_arguments_for_blanks(value),
            };
            self.tool.headers.insert(name.clone(), value);
        }
    }

    fn header_key(&mut self, place: &str, value: &str) -> String {
        if self.header_keys == HeaderKeys::Stay && !is_a_stand_in(value) {
            return value.into();
        }
        self.keys.replace(place, value)
    }

    /// Many APIs take their key as the user, with no password or with a fixed one.
    fn add_user(&mut self, user: &str) {
        let (username, password) = user.split_once(':').unwrap_or((user, ""));
        let is_the_key = password.len() < 4 || ["api_token", "x-oauth-basic"].contains(&password);
        let (username, password) = match (is_the_key, is_a_stand_in(username)) {
            (true, _) => (self.header_key("key", username), password.to_owned()),
            (false, true) => (self.header_key("user", username), self.header_key("password", password)),
            (false, false) => (username.to_owned(), self.header_key("password", password)),
        };
        self.tool.auth = Some(Auth::Basic { username, password });
    }

    fn path(&mut self, written: &str) -> String {
        let is_a_name = |name: &&str| name.chars().all(|c| c.is_ascii_alphabetic() || c == '_') && !name.is_empty();
        let has_a_credential =
            self.tool.auth.is_some() || self.tool.headers.keys().any(|name| is_a_secret_header(name));
        let written = if has_a_credential { written.into() } else { self.keys.replace_in_path(written) };
        let segment = |segment: &str| match segment.strip_prefix(':').filter(is_a_name) {
            _ if segment.contains("{{global.") => segment.into(),
            Some(name) => self.with_arguments_for_blanks(&format!("{{{name}}}")),
            None => self.with_arguments_for_blanks(segment),
        };
        written.split('/').map(segment).collect::<Vec<_>>().join("/")
    }

    /// Makes an argument of each blank in `text`, or a variable if it stands for a key.
    fn with_arguments_for_blanks(&mut self, text: &str) -> String {
        let placeholder = |blank: &regex::Captures<'_>| {
            let name = snake_case(name_in(blank)).to_lowercase();
            if is_a_secret_field(&name) && name != "key" {
                return self.keys.replace(&name, &blank[0]);
            }
            self.properties.insert(name.clone(), json!({"type": "string"}));
            tag_for(&name)
        };
        BLANK.replace_all(text, placeholder).into()
    }

    /// Returns the part of the query that stays in the URL. The other parameters become arguments.
    fn query(&mut self, written: &str) -> String {
        let mut fixed = Vec::new();
        for (name, value) in fields_of_a_form(written) {
            match value.as_str() {
                Some(key) if is_a_secret_field(&name) => {
                    fixed.push(format!("{}={}", encoded(&name), self.keys.replace(&name, key)));
                }
                Some("") => fixed.push(encoded(&name)),
                Some(text) if FIXED_PARAMETERS.contains(&name.as_str()) && !is_a_stand_in(text) => {
                    fixed.push(format!("{name}={}", encoded(text)));
                }
                _ => {
                    self.properties.insert(name.clone(), schema_of_text(&value));
                    if self.tool.method != "GET" {
                        self.tool.query.insert(name, Style::Repeated);
                    }
                }
            }
        }
        if fixed.is_empty() { String::new() } else { format!("?{}", fixed.join("&")) }
    }
}

/// The short placeholder for an argument, unless that would mean something else, as `{{args}}` does.
fn tag_for(argument: &str) -> String {
    let is_reserved = matches!(argument.split('.').next(), Some("args" | "global" | "state"));
    if is_reserved { argument_tag(argument) } else { format!("{{{{{argument}}}}}") }
}
