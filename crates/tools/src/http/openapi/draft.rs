//! An operation's parameters and body, as a tool's arguments. Each error says why the operation is left out.

use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};
use synapse_base::json::{self, Object, items};
use synapse_base::words::{quote, shorten};

use super::operation::{DESCRIPTION_CHARS, ELSEWHERE, Operation};
use super::parameters::{best_type, format_of, is_scalar, query_style, start_in_path};
use super::schemas::{Inliner, resolved};
use crate::http::body::{FORM, Format, JSON};
use crate::http::style::Style;
use crate::http::tool::HttpTool;
use crate::placeholders::encoded;

/// OpenAPI says to ignore header parameters of these names.
const IGNORED_HEADERS: &[&str] = &["accept", "content-type", "authorization"];

/// A tool to which arguments are still being added.
pub(super) struct Draft<'d> {
    document: &'d Value,
    inliner: Inliner<'d>,
    tool: HttpTool,
    properties: Object,
    required: IndexSet<String>,
}

impl<'d> Draft<'d> {
    pub(super) fn new(document: &'d Value, tool: HttpTool) -> Self {
        Self { document, inliner: Inliner::new(document), tool, properties: Object::new(), required: IndexSet::new() }
    }

    pub(super) fn with_arguments(mut self, operation: &Operation<'d>) -> Result<HttpTool, String> {
        let listed = items(&operation.shared["parameters"]).chain(items(&operation.own["parameters"]));
        let listed = listed.map(|parameter| resolved(self.document, parameter));
        // The operation's own come last, and so replace the path's.
        let parameters: IndexMap<_, _> = listed.map(|one| ((one["in"].as_str(), one["name"].as_str()), one)).collect();
        // Swagger lists a body among the parameters, and its types apart.
        let consumes = operation.own.get("consumes").unwrap_or(&self.document["consumes"]);
        let consumes: Vec<_> = items(consumes).filter_map(Value::as_str).collect();
        let mut swagger_body = None;
        for (key, parameter) in parameters {
            match key {
                (Some("body"), Some(_)) => swagger_body = Some(parameter),
                (Some("formData"), Some(name)) => self.add_form_field(name, parameter, &consumes)?,
                (Some(place), Some(name)) => self.add_parameter(place, name, parameter)?,
                _ if parameter.is_null() => return Err(ELSEWHERE.into()),
                _ => return Err("One of its parameters has no `name` or no `in`.".into()),
            }
        }
        if let Some(body) = swagger_body {
            let content_type = best_type(if consumes.is_empty() { &[JSON] } else { &consumes })?;
            self.add_body(content_type, body, body)?;
        }
        let request_body = resolved(self.document, &operation.own["requestBody"]);
        if let Some(content) = request_body["content"].as_object().filter(|content| !content.is_empty()) {
            let content_type = best_type(&content.keys().map(String::as_str).collect::<Vec<_>>())?;
            self.add_body(content_type, &content[content_type], request_body)?;
        }
        if self.inliner.lacks_a_part || request_body.is_null() != operation.own["requestBody"].is_null() {
            return Err(ELSEWHERE.into());
        }
        Ok(self.finish())
    }

    fn finish(self) -> HttpTool {
        let Self { mut tool, mut properties, mut required, .. } = self;
        // A document may leave out a parameter that its path has.
        for name in tool.arguments() {
            if properties.keys().all(|known| known.split('.').next() != Some(name.as_str())) {
                properties.insert(name.clone(), json!({}));
                required.insert(name);
            }
        }
        tool.input_schema.insert("type".into(), "object".into());
        tool.input_schema.insert("properties".into(), properties.into());
        if !required.is_empty() {
            tool.input_schema.insert("required".into(), json!(required));
        }
        tool
    }

    fn add_parameter(&mut self, place: &str, name: &str, parameter: &'d Value) -> Result<(), String> {
        let is_required = parameter["required"] == true || place == "path";
        // A parameter has a schema and a style, or else a media type that says how it is written.
        let content = parameter["content"].as_object().and_then(|content| content.iter().next());
        let schema = content.map(|(_, media)| &media["schema"]).or(parameter.get("schema")).unwrap_or(parameter);
        let schema = self.inliner.inline(schema);
        let style = match content {
            Some((media_type, _)) if media_type.contains("json") => Some(Style::Json),
            Some((media_type, _)) if !is_scalar(&schema) => {
                return Err(format!("A tool cannot write its parameter {} as {}.", quote(name), quote(media_type)));
            }
            _ => None,
        };
        let placeholder = format!("{{{{args.{name}}}}}");
        match place {
            "path" => {
                let written = format!("{{{name}}}");
                if !self.tool.url.contains(&written) {
                    return Ok(());
                }
                let start = start_in_path(name, parameter, &schema)?;
                self.tool.url = self.tool.url.replace(&written, &(start + &placeholder));
                self.set_style(name, style, parameter, &schema);
            }
            "query" if self.has_in_query(name) => return Ok(()),
            "query" => {
                self.tool.query.insert(name.into(), style.unwrap_or_else(|| query_style(parameter)));
            }
            "header" if !is_required || self.tool.header(name).is_some() => return Ok(()),
            "header" if self.document["swagger"].is_null() && IGNORED_HEADERS.contains(&&*name.to_lowercase()) => {
                return Ok(());
            }
            "header" => {
                self.tool.headers.insert(name.into(), placeholder);
                self.set_style(name, style, parameter, &schema);
            }
            "cookie" if !is_required || self.has_cookie(name) => return Ok(()),
            "cookie" => return Err(format!("It needs the cookie {}. Give that in `headers`.", quote(name))),
            _ => {
                return Err(format!(
                    "Its parameter {} has {}. That must be `path`, `query`, `header` or `cookie`, in lower case.",
                    quote(name),
                    quote(&format!("in: {place}"))
                ));
            }
        }
        self.add_argument(name, schema, parameter, is_required)
    }

    /// Whether the tool's credential goes in the query under this name.
    fn has_in_query(&self, name: &str) -> bool {
        let start = format!("{}={{{{global.", encoded(name));
        self.tool.url.split(['?', '&']).skip(1).any(|pair| pair.starts_with(&start))
    }

    fn has_cookie(&self, name: &str) -> bool {
        let cookies = self.tool.header("cookie").unwrap_or_default();
        cookies.split(';').any(|cookie| cookie.trim().split('=').next() == Some(name))
    }

    /// Sets the style of a parameter in the path or in a header.
    fn set_style(&mut self, name: &str, of_content: Option<Style>, parameter: &Value, schema: &Value) {
        let style = match of_content {
            Some(style) => style,
            None if is_scalar(schema) => return,
            None if parameter["explode"] == true => Style::Exploded,
            None if parameter["collectionFormat"].is_string() => query_style(parameter),
            None => Style::Joined(','),
        };
        self.tool.styles.insert(name.into(), style);
    }

    fn add_argument(
        &mut self,
        name: &str,
        mut schema: Value,
        parameter: &Value,
        is_required: bool,
    ) -> Result<(), String> {
        if let Some(description) = parameter["description"].as_str() {
            schema["description"] = shorten(description, DESCRIPTION_CHARS).into();
        }
        if self.properties.insert(name.into(), schema).is_some() {
            return Err(format!(
                "It has two parameters called {}, and a tool has one argument of a name.",
                quote(name)
            ));
        }
        if is_required {
            self.required.insert(name.into());
        }
        Ok(())
    }

    /// Adds a field of a form, which Swagger lists among the parameters.
    fn add_form_field(&mut self, name: &str, parameter: &'d Value, consumes: &[&str]) -> Result<(), String> {
        let takes_a_form = consumes.is_empty() || consumes.iter().any(|kind| Format::of(kind) == Ok(Format::Form));
        if parameter["type"] == "file" || !takes_a_form || ["GET", "DELETE"].contains(&self.tool.method.as_str()) {
            return Err(
                "Its form has a file, is multipart, or goes with a GET or DELETE. A tool cannot send that.".into()
            );
        }
        self.set_content_type(FORM);
        let schema = self.inliner.inline(parameter);
        if !is_scalar(&schema) {
            self.tool.styles.insert(name.into(), query_style(parameter));
        }
        self.add_argument(name, schema, parameter, parameter["required"] == true)
    }

    fn set_content_type(&mut self, content_type: &str) {
        self.tool.headers.retain(|name, _| !name.eq_ignore_ascii_case("content-type"));
        self.tool.headers.insert("Content-Type".into(), content_type.into());
    }

    /// An object's members become arguments beside the parameters, where that is clear. Otherwise the body is one
    /// argument. `media` holds the schema, and `body` says whether a body is required.
    fn add_body(&mut self, content_type: &str, media: &'d Value, body: &Value) -> Result<(), String> {
        let is_required = body["required"] == true;
        if self.tool.method == "GET" {
            // OpenAPI 3.0 says to ignore such a body.
            let fault = "It is a GET that needs a body, which a tool does not send.";
            return if is_required { Err(fault.into()) } else { Ok(()) };
        }
        let format = format_of(content_type)?;
        if content_type != JSON && !content_type.contains('*') {
            self.set_content_type(content_type);
        }
        let mut schema = self.inliner.inline(&media["schema"]);
        match format {
            Format::Json | Format::JsonLines => {}
            Format::Form => self.add_form_styles(&schema, &media["encoding"]),
            _ if schema.get("properties").is_none() && (schema["type"].is_null() || schema["type"] == "string") => {
                schema["type"] = "string".into();
            }
            _ => return Err(format!("A tool cannot write {} from a schema.", quote(content_type))),
        }
        let is_plain = schema.get("anyOf").is_none() && self.tool.method != "DELETE";
        let are_free = |members: &&Object| is_plain && members.keys().all(|name| !self.properties.contains_key(name));
        match schema["properties"].as_object().filter(are_free) {
            Some(members) => {
                self.properties.extend(members.clone());
                self.required.extend(items(&schema["required"]).filter_map(Value::as_str).map(String::from));
                Ok(())
            }
            None => {
                self.tool.body = Some("{{request_body}}".into());
                self.add_argument("request_body", schema, &Value::Null, is_required)
            }
        }
    }

    /// Unless its `encoding` has a style, a field that is a list repeats its name, and one that is an object is JSON.
    fn add_form_styles(&mut self, schema: &Value, encodings: &Value) {
        let options = std::iter::once(schema).chain(items(&schema["anyOf"]));
        for (name, field) in options.filter_map(|option| option["properties"].as_object()).flatten() {
            let encoding = &encodings[name];
            let style = if encoding["style"] == "deepObject" {
                Style::Indexed
            } else if !encoding["style"].is_null() || !encoding["explode"].is_null() {
                query_style(encoding)
            } else if json::text(&encoding["contentType"]).contains("json") {
                Style::Json
            } else if is_scalar(field) {
                continue;
            } else {
                Style::Repeated
            };
            self.tool.styles.entry(name.clone()).or_insert(style);
        }
    }
}
