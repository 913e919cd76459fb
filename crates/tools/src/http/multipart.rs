//! A `multipart/form-data` body, as a browser writes one.

use reqwest::header::HeaderValue;
use serde_json::Value;
use synapse_base::json::{self, Object};

use super::body::{Body, JSON};
use super::files::File;
use super::style::{Style, Styles};

pub(super) const MULTIPART: &str = "multipart/form-data";
const BYTES: &str = "application/octet-stream";

struct Writer {
    /// It is random, so that no argument can hold it.
    boundary: String,
    bytes: Vec<u8>,
}

pub(super) fn write(fields: &Object, styles: &Styles) -> Result<Body, String> {
    let mut writer = Writer { boundary: hex::encode(rand::random::<[u8; 16]>()), bytes: Vec::new() };
    for (name, value) in fields {
        writer.field(name, value, styles.get(name).copied())?;
    }
    let Writer { boundary, mut bytes } = writer;
    bytes.extend(format!("--{boundary}--\r\n").as_bytes());
    Ok(Body { bytes, content_type: Some(format!("{MULTIPART}; boundary={boundary}")) })
}

impl Writer {
    /// Unless a style says otherwise, a list repeats its name, and an object is a file or JSON.
    fn field(&mut self, name: &str, value: &Value, style: Option<Style>) -> Result<(), String> {
        match (style, value) {
            (_, Value::Null) => {}
            (None | Some(Style::Repeated | Style::File), Value::Array(items)) => {
                items.iter().try_for_each(|item| self.field(name, item, style))?;
            }
            (Some(Style::File), Value::String(text)) => self.part(name, Some(name), Some(BYTES), text.as_bytes()),
            (Some(Style::File), _) => self.file(name, value)?,
            (None | Some(Style::Repeated), _) if File::is_meant_by(value) => self.file(name, value)?,
            (Some(Style::Json), _) | (None | Some(Style::Repeated), Value::Object(_)) => {
                self.part(name, None, Some(JSON), value.to_string().as_bytes());
            }
            (None, _) => self.part(name, None, None, json::plain(value).as_bytes()),
            (Some(style), _) => {
                for (name, text) in style.pairs(name, value) {
                    self.part(&name, None, None, text.as_bytes());
                }
            }
        }
        Ok(())
    }

    fn file(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let file = File::read(value)?;
        let content_type = file.content_type.as_deref().unwrap_or(BYTES);
        if HeaderValue::try_from(content_type).is_err() {
            return Err("A file's `content_type` holds a control character, so nothing was sent.".into());
        }
        self.part(name, Some(file.filename.as_deref().unwrap_or(name)), Some(content_type), &file.bytes);
        Ok(())
    }

    fn part(&mut self, name: &str, filename: Option<&str>, content_type: Option<&str>, content: &[u8]) {
        let mut head = format!("--{}\r\nContent-Disposition: form-data; name={}", self.boundary, quoted(name));
        if let Some(filename) = filename {
            head += &format!("; filename={}", quoted(filename));
        }
        if let Some(content_type) = content_type {
            head += &format!("\r\nContent-Type: {content_type}");
        }
        self.bytes.extend([head.as_bytes(), b"\r\n\r\n", content, b"\r\n"].concat());
    }
}

/// These are the escapes of the HTML standard, and one for the backslash, which many servers read as an escape.
fn quoted(name: &str) -> String {
    let escaped = name.replace('"', "%22").replace('\r', "%0D").replace('\n', "%0A").replace('\\', "%5C");
    format!("\"{escaped}\"")
}
