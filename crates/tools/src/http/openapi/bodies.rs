//! An operation's body: which of its types a tool sends, and which arguments make it.

use serde_json::{Value, json};
use synapse_base::files::BYTES;
use synapse_base::json::{self, Object, items};
use synapse_base::words::list;

use super::builder::Builder;
use super::credentials::{Filling, Input};
use super::document::{ELSEWHERE, members, resolved, target};
use super::fields::{self, is_a_file};
use super::operation::{Location, Operation, Parameter};
use super::parameters::query_style;
use super::schemas::{is_scalar, may_be};
use crate::http::body::{FORM, Format, JSON};
use crate::http::multipart::MULTIPART;
use crate::http::style::Styles;
use crate::http::tool::NO_BODY;
use crate::placeholders::argument_tag;

/// One of the types in which an operation takes its body.
#[derive(Clone, Copy)]
struct Offer<'d> {
    content_type: &'d str,
    format: Format,
    /// It holds the schema, and the `encoding` of a form's fields.
    media: &'d Value,
}

/// A body as the tool sends it.
struct Body {
    /// If there are several, or this has a `*`, an argument says which it is.
    content_types: Vec<String>,
    schema: Value,
    styles: Styles,
    is_required: bool,
}

impl<'d> Offer<'d> {
    /// Returns `None` for a type that a tool cannot send.
    fn of(content_type: &'d str, media: &'d Value, document: &'d Value) -> Option<Self> {
        let content_type = match content_type.split(';').next()?.trim() {
            "*/*" | "application/*" if is_a_file(resolved(document, &media["schema"])) => BYTES,
            "*/*" | "application/*" | "application/*+json" => JSON,
            "text/*" => "text/plain",
            "multipart/*" => MULTIPART,
            _ => content_type,
        };
        let format = if content_type.ends_with("/*") { Format::Bytes } else { Format::of(content_type).ok()? };
        Some(Self { content_type, format, media })
    }

    /// The lowest is sent. Documents often give a JSON Patch the schema of a merge patch, so that comes later.
    fn rank(&self) -> u8 {
        match self.format {
            Format::Json if self.content_type.starts_with("application/json-patch") => 2,
            Format::Json => u8::from(self.content_type.split(';').next() != Some(JSON)),
            Format::Form => 3,
            Format::Multipart => 4,
            Format::Bytes if self.content_type == BYTES => 6,
            Format::Bytes => 7,
            _ => 5,
        }
    }
}

impl<'d> Builder<'d> {
    pub(super) fn add_body(&mut self, operation: &Operation<'d>, parameters: &[Parameter<'d>]) -> Result<(), String> {
        let has_members = |schema: &Value| schema["properties"] != json!({}) || !schema["anyOf"].is_null();
        let body = match self.body_of(operation, parameters) {
            // OpenAPI 3.0 says to ignore the body of a GET.
            Ok(Some(body)) if operation.method == "GET" && body.is_required && has_members(&body.schema) => {
                return Err("It is a GET that needs a body, which a tool does not send.".into());
            }
            _ if operation.method == "GET" => return Ok(()),
            body => body?,
        };
        match body {
            Some(body) if operation.method != "DELETE" || has_members(&body.schema) => self.add_arguments_of(body),
            _ if operation.method == "DELETE" => {}
            _ => self.tool.body = Some(NO_BODY),
        }
        Ok(())
    }

    fn body_of(&mut self, operation: &Operation<'d>, parameters: &[Parameter<'d>]) -> Result<Option<Body>, String> {
        let document = self.source.document;
        let consumes = operation.own.get("consumes").unwrap_or(&document["consumes"]);
        let mut consumes: Vec<_> = items(consumes).filter_map(Value::as_str).collect();
        let fields: Vec<_> = parameters.iter().filter(|parameter| parameter.location == Location::Field).collect();
        if !fields.is_empty() {
            return Ok(Some(self.form_of_swagger(&fields, &consumes)));
        }
        if let Some(body) = parameters.iter().find(|parameter| parameter.location == Location::Body) {
            if consumes.is_empty() {
                consumes.push(JSON);
            }
            return self.best_of(consumes.into_iter().map(|kind| (kind, body.own)).collect(), body.own);
        }
        let written = &operation.own["requestBody"];
        let body = resolved(document, written);
        if body.is_null() && !written.is_null() {
            return Err(ELSEWHERE.into());
        }
        self.best_of(members(&body["content"]).collect(), body)
    }

    fn form_of_swagger(&mut self, fields: &[&Parameter<'d>], consumes: &[&str]) -> Body {
        let mut schema = json!({"type": "object", "properties": {}});
        let mut styles = Styles::new();
        for Parameter { name, own, .. } in fields {
            let field = self.schema_of(own);
            if !is_scalar(&field) && !is_a_file(&field["items"]) {
                styles.insert((*name).into(), query_style(own, &field));
            }
            schema["properties"][*name] = field;
        }
        let required: Vec<_> = fields.iter().filter(|field| field.is_required()).map(|field| field.name).collect();
        schema["required"] = json!(required);
        let takes = |format| consumes.iter().any(|kind| Format::of(kind) == Ok(format));
        let has_a_file =
            members(&schema["properties"]).any(|(_, field)| is_a_file(field) || is_a_file(&field["items"]));
        let is_multipart = has_a_file || (takes(Format::Multipart) && !takes(Format::Form));
        if is_multipart {
            styles.extend(fields::of_multipart(&mut schema, &Value::Null));
        }
        let content_types = vec![if is_multipart { MULTIPART } else { FORM }.into()];
        Body { content_types, schema, styles, is_required: !required.is_empty() }
    }

    /// `body` says whether one is required, and what it is for.
    fn best_of(&mut self, written: Vec<(&'d str, &'d Value)>, body: &Value) -> Result<Option<Body>, String> {
        let offers: Vec<_> =
            written.iter().filter_map(|(kind, media)| Offer::of(kind, media, self.source.document)).collect();
        let Some(best) = offers.iter().copied().min_by_key(Offer::rank) else {
            let fault =
                format!("Its body is {}, which a tool cannot send.", list(written.iter().map(|(kind, _)| kind)));
            return if written.is_empty() { Ok(None) } else { Err(fault) };
        };
        let is_one_of_several_files = best.format == Format::Bytes && best.content_type != BYTES;
        let choices = if is_one_of_several_files { &offers[..] } else { &[best] };
        let (mut schema, styles) = self.schema_for(best);
        self.inliner.describe(&mut schema, body);
        let content_types = choices.iter().map(|offer| offer.content_type.into()).collect();
        Ok(Some(Body { content_types, schema, styles, is_required: body["required"] == true }))
    }

    fn schema_for(&mut self, offer: Offer<'d>) -> (Value, Styles) {
        let Offer { content_type, format, media } = offer;
        let mut schema = self.inliner.body(&media["schema"], format == Format::Xml);
        if matches!(format, Format::Form | Format::Multipart) && !may_be(&schema, "object") {
            schema = json!({"type": "object"});
        }
        let as_text = json!({"type": "string", "description": format!("The whole body, as {content_type}.")});
        let styles = match format {
            Format::Form => fields::of_form(&schema, &media["encoding"]),
            Format::Multipart => fields::of_multipart(&mut schema, &media["encoding"]),
            _ => Styles::new(),
        };
        let schema = match format {
            Format::Json | Format::Form | Format::Multipart => schema,
            Format::JsonLines if may_be(&schema, "object") => {
                json!({"anyOf": [{"type": "array", "items": schema}, schema]})
            }
            Format::JsonLines => schema,
            Format::Xml => self.with_a_root(schema, &media["schema"]).unwrap_or(as_text),
            Format::Csv | Format::Tsv if may_be(&schema, "array") => json!({"anyOf": [schema, as_text]}),
            Format::Plain if is_scalar(&schema) => schema,
            Format::Bytes => fields::file_schema(&schema),
            _ => as_text,
        };
        (schema, styles)
    }

    /// Names the root element of an XML body. Returns `None` if the schema has no elements, or gives no name.
    fn with_a_root(&self, mut schema: Value, written: &Value) -> Option<Value> {
        let component = target(self.source.document, written).and(json::text(&written["$ref"]).rsplit('/').next());
        let name = schema["xml"]["name"].as_str().or(component).map(String::from);
        let only_member = schema["properties"].as_object().is_some_and(|members| members.len() == 1);
        match name {
            _ if !may_be(&schema, "object") && !may_be(&schema, "array") => return None,
            Some(name) => {
                schema["xml"]["name"] = name.into();
                schema["xml"]["wrapped"] = true.into();
            }
            None if only_member => {}
            None => return None,
        }
        Some(schema)
    }

    /// An object's members become arguments beside the parameters, where that is clear. Otherwise the body is one.
    fn add_arguments_of(&mut self, body: Body) {
        let Body { content_types, mut schema, styles, is_required } = body;
        self.set_content_type(&content_types);
        self.tool.styles.extend(styles);
        let is_data = |format| matches!(format, Format::Json | Format::Form | Format::Multipart);
        let has_fields = Format::of(&content_types[0]).is_ok_and(is_data) && schema["anyOf"].is_null();
        let fields = schema["properties"].as_object().filter(|_| has_fields).cloned();
        let required: Vec<String> = items(&schema["required"]).filter_map(Value::as_str).map(String::from).collect();
        let mut fillings = Vec::new();
        for (name, schema) in fields.iter().flatten() {
            fillings.push(self.filling_of(Input {
                location: Location::Field,
                name,
                schema,
                is_required: required.contains(name),
            }));
        }
        let are_free =
            |fields: &Object| fields.keys().all(|name| !self.has_argument(name)) && self.tool.method != "DELETE";
        let with_fillings = |fields: Object| fields.into_iter().zip(&fillings);
        match fields {
            // Only a template can hold a variable.
            Some(fields) if fillings.iter().any(|filling| matches!(filling, Filling::Variable(_))) => {
                let mut template = Object::new();
                for ((name, schema), filling) in with_fillings(fields) {
                    let tag = match filling {
                        Filling::Nothing => continue,
                        Filling::Variable(tag) => tag.clone(),
                        Filling::Argument => {
                            argument_tag(&self.add_for_a_placeholder("body", &name, schema, required.contains(&name)))
                        }
                    };
                    template.insert(name, tag.into());
                }
                self.tool.body = Some(template.into());
            }
            Some(fields) if are_free(&fields) => {
                for ((name, schema), _) in
                    with_fillings(fields).filter(|(_, filling)| matches!(filling, Filling::Argument))
                {
                    self.add_argument(&name, schema, false);
                }
                required.iter().for_each(|name| self.require(name));
            }
            fields => {
                if let Some(fields) = fields {
                    let arguments = with_fillings(fields).filter(|(_, filling)| matches!(filling, Filling::Argument));
                    schema["properties"] = arguments.map(|(field, _)| field).collect::<Object>().into();
                }
                let name = self.add_for_a_placeholder("whole", "request_body", schema, is_required);
                self.tool.body = Some(format!("{{{{{name}}}}}").into());
            }
        }
    }

    fn set_content_type(&mut self, content_types: &[String]) {
        let template = match content_types {
            [only] if only == JSON => return,
            [only] if !only.contains('*') => only.clone(),
            several => {
                let schema = json!({"type": "string", "description": format!("The file's type: {}.", list(several))});
                argument_tag(&self.add_for_a_placeholder("body", "content_type", schema, true))
            }
        };
        self.tool.set_header("Content-Type", &template);
    }
}
