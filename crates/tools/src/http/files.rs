//! A file that a tool sends, as a part of a multipart body or as the whole body.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use serde::Deserialize;
use serde_json::Value;

/// An argument gives a file as an object with these members.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    filename: Option<String>,
    content_type: Option<String>,
    content: Option<String>,
    content_base64: Option<String>,
}

pub(super) struct File {
    pub(super) filename: Option<String>,
    pub(super) content_type: Option<String>,
    pub(super) bytes: Vec<u8>,
}

impl File {
    /// Whether `value` is meant as a file, and not as data that happens to have a member called `content`.
    pub(super) fn is_meant_by(value: &Value) -> bool {
        let has = |name| value.get(name).is_some();
        has("content_base64") || (has("filename") && has("content"))
    }

    /// A text is the content of a file with no name.
    pub(super) fn read(value: &Value) -> Result<Self, String> {
        if let Value::String(text) = value {
            return Ok(Self { filename: None, content_type: None, bytes: text.clone().into_bytes() });
        }
        let malformed = || {
            "A file is an object with `content` (a text) or `content_base64`, and perhaps `filename` and \
             `content_type`. Nothing was sent."
        };
        let written = Written::deserialize(value).map_err(|_| malformed())?;
        let bytes = match (written.content, written.content_base64) {
            (Some(text), None) => text.into_bytes(),
            (None, Some(coded)) => STANDARD_PAD_INDIFFERENT
                .decode(coded.replace(['\r', '\n'], ""))
                .map_err(|_| "A file's `content_base64` is not base64, so nothing was sent.")?,
            _ => return Err(malformed().into()),
        };
        Ok(Self { filename: written.filename, content_type: written.content_type, bytes })
    }
}
