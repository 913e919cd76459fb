//! How a list or an object is written where only text can go: in a query, a form, a path or a header.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json;

use crate::placeholders::encoded;

/// The style of each argument or field, by its name.
pub type Styles = IndexMap<String, Style>;

/// A name and its value, not yet escaped.
pub(super) type Pair = (String, String);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Style {
    /// `id=1&id=2`, and an object as JSON.
    Repeated,
    /// `id=1&id=2`, or each member under its own name. In a path or a header, `1,2` or `a=1,b=2`.
    Exploded,
    /// `id=1,2`
    Joined(char),
    /// `filter[status]=open`
    Deep,
    /// `items[0][price]=5`
    Indexed,
    /// `id[]=1&id[]=2`, and `filter[status]=open`
    Brackets,
    /// The whole value as JSON.
    Json,
    /// In a multipart body, a file or a list of files. A text is the file's content.
    File,
    /// The same, with this type for a file that names none.
    FileOf(String),
    /// In a multipart body, a part of this type.
    PartOf(String),
    /// In a path, a text that keeps its slashes.
    Segments,
    /// In a path, `.1.2` or `.a=1.b=2`.
    Label,
    /// In a path, `;id=1;id=2` or `;a=1;b=2`.
    Matrix,
}

impl Style {
    /// Writes a value for a query or a form. Null gives no pair.
    pub(super) fn pairs(&self, name: &str, value: &Value) -> Vec<Pair> {
        let nested = |key: &str, inner: &Value| self.pairs(&format!("{name}[{key}]"), inner);
        match (self, value) {
            (_, Value::Null) => Vec::new(),
            (Self::Json, _) => vec![(name.into(), value.to_string())],
            (Self::Joined(joint), _) => vec![(name.into(), parts(value).join(&joint.to_string()))],
            (Self::Exploded, Value::Object(members)) => {
                members.iter().flat_map(|(key, member)| Self::Repeated.pairs(key, member)).collect()
            }
            (Self::Deep | Self::Indexed | Self::Brackets, Value::Object(members)) => {
                members.iter().flat_map(|(key, member)| nested(key, member)).collect()
            }
            (Self::Indexed, Value::Array(items)) => {
                items.iter().enumerate().flat_map(|(index, item)| nested(&index.to_string(), item)).collect()
            }
            (Self::Brackets, Value::Array(items)) => items.iter().flat_map(|item| nested("", item)).collect(),
            (_, Value::Array(items)) => {
                items.iter().filter(|item| !item.is_null()).map(|item| (name.into(), json::plain(item))).collect()
            }
            _ => vec![(name.into(), json::plain(value))],
        }
    }

    /// Writes the argument `name` for a URL.
    pub(super) fn in_url(&self, name: &str, value: &Value) -> String {
        let pairs =
            || Self::Exploded.pairs(name, value).into_iter().map(|(name, text)| (encoded(&name), encoded(&text)));
        match self {
            Self::Segments => {
                let text = json::plain(value);
                text.strip_prefix('/').unwrap_or(&text).split('/').map(encoded).collect::<Vec<_>>().join("/")
            }
            Self::Label if !value.is_object() => pairs().flat_map(|(_, text)| [".".into(), text]).collect(),
            Self::Label => pairs().flat_map(|(name, text)| [".".into(), name, "=".into(), text]).collect(),
            Self::Matrix => pairs().flat_map(|(name, text)| [";".into(), name, "=".into(), text]).collect(),
            _ => self.text(value, encoded),
        }
    }

    /// Writes a value for a path or a header. Each part is escaped, and the commas between the parts are not.
    pub(super) fn text(&self, value: &Value, escape: impl Fn(&str) -> String) -> String {
        let escaped: Vec<_> = parts(value).iter().map(|part| escape(part)).collect();
        match (self, value) {
            (Self::Json, _) => escape(&value.to_string()),
            (Self::Exploded, Value::Object(_)) => {
                escaped.chunks(2).map(|member| member.join("=")).collect::<Vec<_>>().join(",")
            }
            (Self::Joined(joint), _) if *joint != ',' => escaped.join(&escape(&joint.to_string())),
            _ => escaped.join(","),
        }
    }
}

/// A list's items, an object's names and values in turn, or else the value itself.
fn parts(value: &Value) -> Vec<String> {
    match value {
        Value::Array(items) => items.iter().map(json::plain).collect(),
        Value::Object(members) => members.iter().flat_map(|(key, member)| [key.clone(), json::plain(member)]).collect(),
        _ => vec![json::plain(value)],
    }
}

pub(super) fn is_flat_list(value: &Value) -> bool {
    value.as_array().is_some_and(|items| !items.iter().any(|item| item.is_array() || item.is_object()))
}
