//! Makes the tool's body, and its arguments, of the body of a pasted request.

use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use url::form_urlencoded;

use super::keys::{is_a_secret_field, looks_like_a_key, snake_case};
use super::options::{Part, Request};
use super::schemas::{schema_of_json, schema_of_text};
use super::{Builder, tag_for};
use crate::http::body::{FORM, Format};
use crate::http::multipart::MULTIPART;
use crate::http::style::Style;
use crate::http::tool::NO_BODY;
use crate::placeholders::is_lone;

impl Builder<'_> {
    pub(super) fn add_body(&mut self, request: &Request) -> Result<(), String> {
        if !request.has_a_body() {
            if self.tool.has_a_body() {
                self.tool.body = Some(NO_BODY);
            }
            return Ok(());
        }
        if self.tool.only_reads() {
            return Err("It is a GET with a body, which a tool cannot send. Most such APIs also take a POST.".into());
        }
        if !request.parts.is_empty() {
            self.add_parts(&request.parts);
            return Ok(());
        }
        let text = request.data.join("&");
        let content_type = request.header("content-type");
        let format = content_type.map(Format::of).transpose()?;
        // curl calls any data a form, and manuals that send JSON often leave it at that.
        let looks_like_json = text.trim_start().starts_with(['{', '[']);
        match format {
            Some(Format::Multipart) => self.add_parts(&parts_in(&text, content_type.unwrap_or_default())),
            _ if request.reads_a_file => self.add_whole_body(json!({})),
            Some(Format::Json) => self.add_json(&text)?,
            None if looks_like_json => self.add_json(&text)?,
            Some(Format::Form) | None => {
                self.tool.set_header("Content-Type", FORM);
                self.add_fields(fields_of_a_form(&text), schema_of_text);
            }
            Some(_) => self.add_whole_body(json!({"type": "string"})),
        }
        Ok(())
    }

    fn add_whole_body(&mut self, schema: Value) {
        self.properties.insert("body".into(), schema);
        self.tool.body = Some("{{body}}".into());
    }

    fn add_json(&mut self, text: &str) -> Result<(), String> {
        match json::parse(text)
            .map_err(|why| format!("Its body is not valid JSON: {why}. Mend that, and paste it again."))?
        {
            Value::Object(fields) => self.add_fields(fields, |example| schema_of_json(example, 0)),
            other => self.add_whole_body(schema_of_json(&other, 0)),
        }
        Ok(())
    }

    fn add_parts(&mut self, parts: &[Part]) {
        self.tool.set_header("Content-Type", MULTIPART);
        for file in parts.iter().filter(|part| part.text.is_none()) {
            self.tool.styles.insert(file.name.clone(), Style::File);
        }
        self.add_fields(
            parts.iter().map(|part| (part.name.clone(), part.text.clone().into())).collect(),
            schema_of_text,
        );
    }

    /// Each field becomes an argument, unless it holds a key. Only a body with a key needs a template.
    fn add_fields(&mut self, mut fields: Object, schema_of: fn(&Value) -> Value) {
        let have_keys: Vec<_> = fields.iter_mut().map(|(name, value)| self.replace_keys_in(name, value)).collect();
        let needs_a_template = self.tool.method == "DELETE"
            || have_keys.contains(&true)
            || fields.keys().any(|name| self.properties.contains_key(name));
        for ((name, value), has_a_key) in fields.iter_mut().zip(have_keys) {
            if !has_a_key {
                let argument = if needs_a_template { self.argument_for(name) } else { name.clone() };
                self.properties.insert(argument.clone(), schema_of(value));
                *value = tag_for(&argument).into();
            }
        }
        if needs_a_template {
            self.tool.body = Some(fields.into());
        }
    }

    /// The body cannot share a name with the address, and not every name can stand in a placeholder.
    fn argument_for(&self, field: &str) -> String {
        let fits = field.chars().all(|c| c.is_alphanumeric() || "_.-".contains(c));
        let mut name = if fits { field.into() } else { snake_case(field) };
        while name.is_empty() || self.properties.contains_key(&name) {
            name.insert_str(0, "body_");
        }
        name
    }

    /// Returns whether `value` had a key, at any depth.
    fn replace_keys_in(&mut self, name: &str, value: &mut Value) -> bool {
        match value {
            // In a body, a plain `key` is more often the name of a thing.
            Value::String(text) if is_a_secret_field(name) && (name != "key" || looks_like_a_key(text)) => {
                *text = self.keys.replace(name, text);
                is_lone(text)
            }
            Value::Object(members) => {
                members.iter_mut().fold(false, |had, (name, member)| self.replace_keys_in(name, member) | had)
            }
            Value::Array(items) => items.iter_mut().fold(false, |had, item| self.replace_keys_in(name, item) | had),
            _ => false,
        }
    }
}

/// A name that comes more than once has a list.
pub(super) fn fields_of_a_form(text: &str) -> Object {
    let mut fields = Object::new();
    for (name, value) in form_urlencoded::parse(text.as_bytes()) {
        json::add_repeatable(&mut fields, &name, value.into());
    }
    fields
}

/// A browser copies a multipart body whole, with its boundaries.
fn parts_in(body: &str, content_type: &str) -> Vec<Part> {
    let boundary = format!("--{}", content_type.rsplit("boundary=").next().unwrap_or_default().trim_matches('"'));
    let part = |written: &str| {
        let (head, content) = written.split_once("\n\n")?;
        let name = head.split(" name=\"").nth(1)?.split('"').next()?;
        let text = (!head.contains("filename=")).then(|| content.trim_end_matches('\n').to_owned());
        Some(Part { name: name.into(), text })
    };
    body.replace("\r\n", "\n").split(&boundary).filter_map(part).collect()
}
