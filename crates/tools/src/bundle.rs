//! An HTTP tool as bundles spell it.

use indexmap::IndexMap;
use serde::Deserialize;
use serde_json::{Value, json};
use synapse_base::json::Object;
use synapse_base::words::{list, quote};
use synapse_base::{Code, Error, Result};

use crate::HttpTool;

/// Files put null or an empty text where they have nothing to say.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Written {
    name: String,
    url: String,
    #[serde(default)]
    description: String,
    method: Option<String>,
    #[serde(default)]
    headers: IndexMap<String, String>,
    #[serde(default)]
    input_schema: Object,
    body: Option<Value>,
}

/// Whether `entry` of a bundle's tools is one that [`read`] takes.
pub fn is_http(entry: &Value) -> bool {
    entry["tool_type"].as_str().is_none_or(|kind| ["", "http"].contains(&kind))
}

/// The tool, and warnings. A blank header keeps its value from `current`, if that goes to the same place.
pub fn read(entry: &Value, current: Option<&HttpTool>) -> Result<(HttpTool, Vec<String>)> {
    let mut fields = entry.as_object().cloned().unwrap_or_default();
    fields.retain(|_, value| !value.is_null() && *value != "");
    let Written { name, url, description, method, headers, input_schema, body } =
        Written::deserialize(fields).map_err(|why| Error::new(Code::InvalidBundle, format!("{why}.")))?;
    let method = method.unwrap_or("POST".into());
    let mut tool = HttpTool { name, description, url, method, headers, input_schema, body }.checked()?;
    let origin = tool.origin()?.origin();
    let current = current.filter(|current| current.origin().is_ok_and(|url| url.origin() == origin));
    let mut blank = Vec::new();
    tool.headers.retain(|name, value| {
        if value.is_empty() {
            *value = current.and_then(|current| current.headers.get(name)).cloned().unwrap_or_default();
            blank.extend(value.is_empty().then(|| name.clone()));
        }
        !value.is_empty()
    });
    let (name, mut warnings) = (quote(&tool.name), Vec::new());
    if !blank.is_empty() {
        warnings.push(format!("The tool {name} came with no value for {}. Set it with create_http_tool.", list(blank)));
    }
    if entry["outputSchema"]["properties"].as_object().is_some_and(|properties| !properties.is_empty()) {
        warnings.push(format!("The tool {name} gives its whole reply here; `outputSchema` is not applied."));
    }
    Ok((tool, warnings))
}

pub fn write(tool: HttpTool) -> Value {
    let HttpTool { name, description, url, method, headers, input_schema, body } = tool.with_fixed_headers_as("");
    json!({
        "name": name,
        "tool_type": "http",
        "description": description,
        "url": url,
        "method": method,
        "headers": headers,
        "inputSchema": input_schema,
        "body": body.map(|body| body.to_string()),
    })
}
