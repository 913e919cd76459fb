//! XML as fields. An element with only text is that text. Any other is an object of its attributes and its children,
//! by their local names, with its own text under `text`.

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::limits::JSON_DEPTH;

use super::add_member;

/// Each element may add both a list and an object to the depth of the fields.
const DEEPEST: usize = JSON_DEPTH / 2;

struct Element {
    name: String,
    members: Object,
    text: String,
}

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

/// Returns the name of the root element and what is in it, or `None` if the XML is malformed or too deep. Entities that
/// a document declares are never expanded.
pub(super) fn read(text: &str) -> Option<(String, Value)> {
    let mut reader = Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    loop {
        let text = match reader.read_event().ok()? {
            Event::Start(start) if open.len() < DEEPEST => {
                open.push(Element::begin(&start)?);
                continue;
            }
            Event::End(_) => {
                let (name, value) = open.pop()?.end();
                let Some(parent) = open.last_mut() else { return Some((name, value)) };
                add_member(&mut parent.members, &name, value);
                continue;
            }
            Event::Text(text) => text.xml10_content(),
            Event::CData(text) => text.xml10_content(),
            Event::GeneralRef(name) => unescape(&format!("&{};", &*name)).ok()?.into_owned().into(),
            Event::Start(_) | Event::Empty(_) | Event::Eof => return None,
            Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => continue,
        };
        if let Some(element) = open.last_mut() {
            element.text += &text;
        }
    }
}

impl Element {
    fn begin(start: &BytesStart<'_>) -> Option<Self> {
        let mut members = Object::new();
        // The check for a repeated attribute would compare each with all the others.
        for attribute in start.attributes().with_checks(false) {
            let attribute = attribute.ok()?;
            if attribute.key.as_namespace_binding().is_none() {
                let value = attribute.normalized_value(XmlVersion::Implicit1_0).ok()?;
                members.insert(attribute.key.local_name().as_ref().into(), value.into());
            }
        }
        Some(Self { name: start.local_name().as_ref().into(), members, text: String::new() })
    }

    fn end(mut self) -> (String, Value) {
        let text = self.text.trim_ascii();
        if self.members.is_empty() {
            return (self.name, text.into());
        }
        if !text.is_empty() {
            add_member(&mut self.members, "text", text.into());
        }
        (self.name, self.members.into())
    }
}
