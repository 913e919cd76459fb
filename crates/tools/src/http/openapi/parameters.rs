//! The parameters that go in the query, in headers and in cookies, and the styles that a document gives them.

use serde_json::{Value, json};
use synapse_base::json::items;

use super::builder::Builder;
use super::credentials::{Filling, Input};
use super::document::members;
use super::operation::{Location, Parameter};
use super::schemas::{is_scalar, may_be};
use crate::http::checks::RESERVED_HEADERS;
use crate::http::style::Style;
use crate::http::tool::HttpTool;
use crate::placeholders::{argument_tag, encoded};

/// These say how the request and its reply are written, which is not for an argument to choose.
const OWN_HEADERS: &[&str] = &["accept", "accept-encoding", "content-encoding", "content-type"];

impl<'d> Builder<'d> {
    pub(super) fn add_parameter(&mut self, parameter: &Parameter<'d>) {
        let Parameter { location, name, own } = *parameter;
        if is_taken_care_of(&self.tool, location, name) {
            return;
        }
        let schema = self.schema_of(own);
        let is_required = parameter.is_required();
        match self.filling_of(Input { location, name, schema: &schema, is_required }) {
            Filling::Nothing => {}
            Filling::Variable(tag) => put(&mut self.tool, location, name, &tag),
            Filling::Argument if location == Location::Query => {
                self.tool.query.insert(name.into(), style_of_content(own).unwrap_or_else(|| query_style(own, &schema)));
                self.add_argument(name, schema, is_required);
            }
            Filling::Argument => {
                let style = style_in_text(own, &schema);
                let word = if location == Location::Cookie { "cookie" } else { "header" };
                let argument = self.add_for_a_placeholder(word, name, schema, is_required);
                put(&mut self.tool, location, name, &argument_tag(&argument));
                self.tool.styles.extend(style.map(|style| (argument, style)));
            }
        }
    }

    /// A parameter has a schema, or a media type with a schema. In Swagger it is one itself.
    pub(super) fn schema_of(&mut self, parameter: &'d Value) -> Value {
        let mut schema = match members(&parameter["content"]).next() {
            Some((kind, media)) if kind.contains("json") => self.inliner.argument(&media["schema"]),
            Some(_) => json!({"type": "string"}),
            None => self.inliner.argument(parameter.get("schema").unwrap_or(parameter)),
        };
        self.inliner.describe(&mut schema, parameter);
        schema
    }
}

/// Whether the tool sends something of this name there already, or the server does.
fn is_taken_care_of(tool: &HttpTool, location: Location, name: &str) -> bool {
    let name_of = |pair: &str| pair.split('=').next().unwrap_or_default().trim().to_owned();
    let header = name.to_lowercase();
    match location {
        Location::Query => {
            tool.url.split(['?', '&']).skip(1).any(|pair| [name, &encoded(name)].contains(&&*name_of(pair)))
        }
        Location::Cookie => tool.header("cookie").is_some_and(|all| all.split(';').any(|pair| name_of(pair) == name)),
        _ if header == "authorization" && tool.auth.is_some() => true,
        _ => tool.header(name).is_some() || RESERVED_HEADERS.contains(&&*header) || OWN_HEADERS.contains(&&*header),
    }
}

/// Has the tool send `template` under this name, in its query, its cookies or its headers.
pub(super) fn put(tool: &mut HttpTool, location: Location, name: &str, template: &str) {
    match location {
        Location::Query => add_to_query(tool, &format!("{}={template}", encoded(name))),
        Location::Cookie => {
            let earlier = tool.header("cookie").map(|cookies| format!("{cookies}; ")).unwrap_or_default();
            tool.set_header("Cookie", &format!("{earlier}{name}={template}"));
        }
        _ => tool.set_header(name, template),
    }
}

pub(super) fn add_to_query(tool: &mut HttpTool, pair: &str) {
    tool.url.extend([if tool.url.contains('?') { "&" } else { "?" }, pair]);
}

fn style_of_content(parameter: &Value) -> Option<Style> {
    members(&parameter["content"]).next().filter(|(kind, _)| kind.contains("json")).map(|_| Style::Json)
}

/// The style of a parameter in the path, a header or a cookie. A single value needs none.
pub(super) fn style_in_text(parameter: &Value, schema: &Value) -> Option<Style> {
    style_of_content(parameter).or_else(|| match parameter {
        _ if is_scalar(schema) || parameter.is_null() => None,
        _ if parameter["explode"] == true => Some(Style::Exploded),
        _ if parameter["collectionFormat"].is_string() => Some(query_style(parameter, schema)),
        _ => Some(Style::Joined(',')),
    })
}

pub(super) fn query_style(parameter: &Value, schema: &Value) -> Style {
    // Swagger has a parameter's type beside its name, and joins a list unless told not to.
    let is_swaggers = parameter.get("type").is_some() && parameter.get("schema").is_none();
    let of_swagger = is_swaggers.then(|| parameter["collectionFormat"].as_str().unwrap_or("csv"));
    match of_swagger.or(parameter["style"].as_str()) {
        // OpenAPI does not say how `deepObject` writes these. Those who use it so, as Stripe does, number the items.
        Some("deepObject") if may_be(schema, "array") || has_a_list_of_objects(schema) => Style::Indexed,
        Some("deepObject") => Style::Deep,
        _ if parameter["explode"] == true => Style::Exploded,
        Some("ssv" | "spaceDelimited") => Style::Joined(' '),
        Some("pipes" | "pipeDelimited") => Style::Joined('|'),
        Some("tsv") => Style::Joined('\t'),
        style if style == Some("csv") || parameter["explode"] == false => Style::Joined(','),
        _ => Style::Exploded,
    }
}

fn has_a_list_of_objects(schema: &Value) -> bool {
    let mut inner = members(&schema["properties"]).map(|(_, member)| member).chain(items(&schema["anyOf"]));
    may_be(&schema["items"], "object") || inner.any(has_a_list_of_objects)
}
