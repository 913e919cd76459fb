//! A body in XML, as fields.

use quick_xml::Reader;
use quick_xml::events::Event;
use serde_json::Value;
use synapse_base::limits::JSON_DEPTH;
use synapse_tools::xml_reading::Convention;

/// An attribute is a field like any other, so that it can fill an input.
const CONVENTION: Convention<'_> = Convention {
    attribute_prefix: "",
    text_member: "text",
    trims_all_text: true,
    lists: &[],
    // Each element may add both a list and an object to the depth of the fields.
    deepest: JSON_DEPTH / 2,
};

pub(super) fn declared_charset(body: &[u8]) -> Option<String> {
    if !body.starts_with(b"<?xml") {
        return None;
    }
    let start = body.utf8_chunks().next()?.valid();
    let Event::Decl(declaration) = Reader::from_str(start).read_event().ok()? else { return None };
    let charset = declaration.encoding()?.ok()?.to_lowercase();
    // What could be read as ASCII is not UTF-16, although .NET often says so.
    Some(charset).filter(|charset| !charset.starts_with("utf-16"))
}

/// Returns the name of the root element and what is in it, or `None` if the XML is malformed or too deep.
pub(super) fn read(text: &str) -> Option<(String, Value)> {
    CONVENTION.read(text).ok()?.members.into_iter().next()
}
