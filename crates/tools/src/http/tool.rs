//! The definition of an HTTP tool, and what can be read from it.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::Object;
use synapse_store::jobs::{Destination, Limits};

use super::auth::Auth;
use super::body::Format;
use super::flow::Flow;
use super::origin::{Origin, split_base};
use super::paging::Paginate;
use super::prepared::OncePerVersion;
use super::style::Styles;
use super::xml::ParseXml;
use super::{aliases, xml_layout};
use crate::placeholders::{IN_TEXT, IN_URL, Placeholder, is_lone, variables_in};
use crate::schema;

pub(super) const METHODS: &[&str] = &["GET", "POST", "PUT", "PATCH", "DELETE"];
/// A tool with this as its `body` sends none.
pub(super) const NO_BODY: Value = Value::Bool(false);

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
    /// A stored tool keeps here, encrypted, the headers and the parts of `auth` that may hold a credential. Their own
    /// places then have a mask.
    #[serde(rename = "sealed_headers", default, skip_serializing_if = "IndexMap::is_empty")]
    pub sealed: IndexMap<String, String>,
    pub input_schema: Object,
    /// Without a template, the body is the arguments that the URL and the headers do not take.
    pub body: Option<Value>,
    /// The arguments that go in the query, whatever the method.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub query: Styles,
    /// The styles of the other arguments and of a form's fields, where they are not the usual ones.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    pub styles: Styles,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub paginate: Option<Paginate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parse_xml: Option<ParseXml>,
    #[serde(default, skip_serializing_if = "Flow::is_default")]
    pub flow: Flow,
    /// The other fields that a bundle gave for it.
    #[serde(default, skip_serializing_if = "Object::is_empty")]
    pub more: Object,
    #[serde(skip)]
    pub once: OncePerVersion,
}

impl HttpTool {
    /// A call that only reads is safe to repeat.
    pub fn only_reads(&self) -> bool {
        self.method == "GET"
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().rfind(|(header, _)| header.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Replaces any header of this name, however that is spelt.
    pub(super) fn set_header(&mut self, name: &str, template: &str) {
        self.headers.retain(|other, _| !other.eq_ignore_ascii_case(name));
        self.headers.insert(name.into(), template.into());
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
        self.headers.values().map(String::as_str).chain(self.body_texts()).collect()
    }

    fn body_texts(&self) -> Vec<&str> {
        let mut texts = Vec::new();
        let mut ahead = Vec::from_iter(&self.body);
        while let Some(value) = ahead.pop() {
            match value {
                Value::String(text) => texts.push(text.as_str()),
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

    pub(crate) fn origin(&self) -> Result<Origin, String> {
        Origin::of(&self.url).map_err(|fault| format!("`url` {fault}"))
    }

    /// The name of the variable that the URL starts with.
    pub fn base_variable(&self) -> Option<&str> {
        split_base(&self.url).map(|(name, _)| name)
    }

    /// Where its calls wait for their turn, if they go to `host`.
    pub fn destination(&self, host: &str) -> Destination {
        let limits = Limits { per_second: self.flow.rate(), at_once: self.flow.max_concurrency };
        Destination::host(host).with_limits(&self.name, limits)
    }

    /// The names of the variables in its URL, its headers and its body.
    pub(crate) fn variables(&self) -> BTreeSet<String> {
        let in_texts = self.texts().into_iter().flat_map(|text| variables_in(text, &IN_TEXT));
        variables_in(&self.url, &IN_URL).chain(in_texts).map(String::from).collect()
    }

    /// These include the variables in its `auth`.
    pub(crate) fn all_variables(&self) -> BTreeSet<String> {
        let mut all = self.variables();
        all.extend(self.auth.iter().flat_map(Auth::variables).map(String::from));
        all
    }

    pub(super) fn has_a_variable_in_its_body(&self) -> bool {
        self.body_texts().into_iter().any(|text| variables_in(text, &IN_TEXT).next().is_some())
    }

    /// The names of the arguments that its placeholders take, sorted.
    pub fn arguments(&self) -> Vec<String> {
        let mut names = BTreeSet::new();
        for written in self.written_placeholders() {
            if let Placeholder::Argument(path) = Placeholder::of(written) {
                let into_an_argument = path.split_once('.').filter(|_| !schema::names(&self.input_schema, path));
                names.insert(into_an_argument.map_or(path, |(name, _)| name));
            }
        }
        names.into_iter().map(String::from).collect()
    }

    /// It has every argument that a placeholder takes, but for the one that paging sets.
    pub(crate) fn schema_for_a_model(&self) -> Object {
        let paging = self.paginate.as_ref().and_then(Paginate::argument);
        let needed: Vec<_> = self.arguments().into_iter().filter(|name| Some(name.as_str()) != paging).collect();
        let mut shown = schema::for_models(&self.input_schema, &needed);
        xml_layout::remove_keywords(&mut shown);
        aliases::show_in(&mut shown, &self.input_schema);
        shown
    }

    /// The schema of the one argument that is the body, if that says how it is laid out as XML.
    pub(super) fn xml_layout(&self) -> Option<&Value> {
        let template = self.body.as_ref()?.as_str().filter(|template| is_lone(template))?;
        let Placeholder::Argument(name) = Placeholder::of(template) else { return None };
        self.input_schema.get("properties")?.get(name).filter(|schema| schema["xml"]["name"].is_string())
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
