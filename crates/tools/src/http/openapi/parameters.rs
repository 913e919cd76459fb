//! How a document says that a parameter or a body is written.

use serde_json::Value;
use synapse_base::words::{list, quote};

use crate::http::body::Format;
use crate::http::style::Style;
use crate::placeholders::encoded;

pub(super) fn format_of(content_type: &str) -> Result<Format, String> {
    if ["*/*", "application/*"].contains(&content_type) {
        return Ok(Format::Json);
    }
    Format::of(content_type)
}

/// Prefers JSON if the operation takes it, then a form, then text.
pub(super) fn best_type<'t>(offered: &[&'t str]) -> Result<&'t str, String> {
    let rank = |content_type: &str| match format_of(content_type) {
        Ok(Format::Json) => Some(0),
        Ok(Format::Form) => Some(1),
        Ok(Format::Multipart | Format::Bytes) => None,
        Ok(_) if !content_type.contains('*') => Some(2),
        _ => None,
    };
    let best = offered.iter().filter(|kind| rank(kind).is_some()).min_by_key(|kind| rank(kind));
    best.copied().ok_or_else(|| format!("Its body is {}, which a tool cannot send.", list(offered)))
}

/// Whether the schema rules out lists and objects.
pub(super) fn is_scalar(schema: &Value) -> bool {
    let is_scalar_type = |name: &Value| name.is_string() && name != "array" && name != "object";
    match &schema["type"] {
        Value::Array(names) => names.iter().all(is_scalar_type),
        name => is_scalar_type(name),
    }
}

/// What the styles `label` and `matrix` put before a value.
pub(super) fn start_in_path(name: &str, parameter: &Value, schema: &Value) -> Result<String, String> {
    match parameter["style"].as_str() {
        Some(style @ ("label" | "matrix")) if parameter["explode"] == true && !is_scalar(schema) => {
            Err(format!("A tool cannot write its parameter {} in the exploded style `{style}`.", quote(name)))
        }
        Some("label") => Ok(".".into()),
        Some("matrix") => Ok(format!(";{}=", encoded(name))),
        _ => Ok(String::new()),
    }
}

pub(super) fn query_style(parameter: &Value) -> Style {
    // Swagger has a parameter's type beside its name, and joins a list unless told not to.
    let of_swagger = parameter.get("type").map(|_| parameter["collectionFormat"].as_str().unwrap_or("csv"));
    match of_swagger.or(parameter["style"].as_str()) {
        Some("deepObject") => Style::Deep,
        _ if parameter["explode"] == true => Style::Exploded,
        Some("ssv" | "spaceDelimited") => Style::Joined(' '),
        Some("pipes" | "pipeDelimited") => Style::Joined('|'),
        Some("tsv") => Style::Joined('\t'),
        style if style == Some("csv") || parameter["explode"] == false => Style::Joined(','),
        _ => Style::Exploded,
    }
}
