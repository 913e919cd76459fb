//! Reading a document within its limits, and following its references.

use serde_json::Value;
use synapse_base::limits::{DOCUMENT_BYTES, MIB, OPENAPI_VALUES};
use synapse_base::words::shorten;
use synapse_base::{Code, Error, Result, json, refuse, yaml};

pub(super) const ELSEWHERE: &str = "It refers to something that is not in this document. Bundle the files into one.";
/// A longer chain of references goes round.
const MOST_HOPS: usize = 8;

pub(super) fn parse(text: &str) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    let is_json = text.trim_start().starts_with('{');
    let values = || if is_json { json::count_values(text.as_bytes()) } else { yaml::estimate_values(text) };
    if text.len() > DOCUMENT_BYTES || values() > OPENAPI_VALUES {
        refuse!(
            LimitExceeded,
            "The document is past the limit of {} MiB or {OPENAPI_VALUES} values. Leave out its examples and responses, \
             or split it.",
            DOCUMENT_BYTES / MIB
        );
    }
    let parsed = if is_json { json::parse(text).map_err(|why| why.to_string()) } else { yaml::parse(text) };
    let unreadable = |why: String| {
        Error::new(Code::InvalidArguments, format!("`spec_text` is neither JSON nor YAML: {}.", shorten(&why, 300)))
    };
    let document: Value = parsed.map_err(unreadable)?;
    if !document["paths"].is_object() {
        refuse!(InvalidArguments, "`spec_text` has no `paths`. Send the OpenAPI document itself, not its address.");
    }
    Ok(document)
}

/// What the `$ref` of `value` names, if it has one. That is null if it is not in the document.
pub(super) fn target<'d>(document: &'d Value, value: &Value) -> Option<&'d Value> {
    let pointer = percent_encoding::percent_decode_str(value["$ref"].as_str()?).decode_utf8_lossy();
    Some(pointer.strip_prefix('#').and_then(|pointer| document.pointer(pointer)).unwrap_or(&Value::Null))
}

/// Follows references for as long as there are any.
pub(super) fn resolved<'d>(document: &'d Value, value: &'d Value) -> &'d Value {
    std::iter::successors(Some(value), |value| target(document, value)).take(MOST_HOPS).last().unwrap_or(value)
}

/// Yields the members, or nothing if the value is not an object.
pub(super) fn members(object: &Value) -> impl Iterator<Item = (&str, &Value)> {
    object.as_object().into_iter().flatten().map(|(name, member)| (name.as_str(), member))
}
