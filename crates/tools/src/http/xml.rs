//! XML as JSON, in both directions. An attribute is a member `@name`, the text of an element that has more than text is
//! `#text`, and a repeated element is a list.

use std::sync::LazyLock;

use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::{quote, shorten};

use crate::placeholders::pattern;

const TEXT: &str = "#text";
/// An element may be an object in a list, and the state must take the result.
const DEEPEST: usize = JSON_DEPTH / 2 - 1;
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w&&\D][\w.:-]*$"));

/// A tool with this setting gives an XML reply as JSON.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ParseXml {
    /// The elements of these names are a list even where there is only one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lists: Vec<String>,
}

/// An element whose end has not come yet.
#[derive(Default)]
struct Open {
    name: String,
    members: Object,
    text: String,
}

impl ParseXml {
    /// Names lose their prefixes, which a server may choose anew for each reply. Entities from a DTD are not expanded.
    pub(super) fn read(&self, xml: &str) -> Result<Value, String> {
        self.read_events(xml)
            .map_err(|why| format!("The reply cannot be read as XML: {}.", shorten(&why.to_string(), 200)))
    }

    fn read_events(&self, xml: &str) -> Result<Value, Box<dyn std::error::Error>> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut parents = Vec::new();
        let mut current = Open::default();
        loop {
            match reader.read_event()? {
                Event::Start(_) if parents.len() == DEEPEST => Err(format!("it is nested more than {DEEPEST} deep"))?,
                Event::Start(tag) => parents.push(std::mem::replace(&mut current, Open::new(&tag)?)),
                Event::End(_) => {
                    let child = std::mem::replace(&mut current, parents.pop().ok_or("an element ends twice")?);
                    current.add(self.lists.contains(&child.name), child);
                }
                Event::Text(text) => current.text += &text.xml10_content(),
                Event::CData(text) => current.text += &text.xml10_content(),
                Event::GeneralRef(name) => current.text += &quick_xml::escape::unescape(&format!("&{};", &*name))?,
                Event::Eof if parents.is_empty() && current.members.len() == 1 && current.text.trim().is_empty() => {
                    return Ok(current.members.into());
                }
                Event::Eof => Err("it is not one whole element")?,
                Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => {}
            }
        }
    }
}

impl Open {
    fn new(tag: &BytesStart<'_>) -> quick_xml::Result<Self> {
        let mut members = Object::new();
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            if attribute.key.as_namespace_binding().is_none() {
                let name = format!("@{}", attribute.key.local_name().into_inner());
                members.insert(name, attribute.normalized_value(XmlVersion::Implicit1_0)?.into());
            }
        }
        Ok(Self { name: tag.local_name().into_inner().into(), members, text: String::new() })
    }

    fn add(&mut self, is_a_list: bool, child: Self) {
        let Self { name, mut members, text } = child;
        let value = if members.is_empty() {
            text.into()
        } else {
            if !text.trim().is_empty() {
                members.insert(TEXT.into(), text.trim().into());
            }
            Value::Object(members)
        };
        match self.members.get_mut(&name) {
            Some(Value::Array(earlier)) => earlier.push(value),
            Some(first) => *first = vec![first.take(), value].into(),
            None => {
                self.members.insert(name, if is_a_list { vec![value].into() } else { value });
            }
        }
    }
}

/// Escapes a text for an element or an attribute.
pub(super) fn escaped(text: &str) -> Result<String, String> {
    let is_forbidden = |c: char| matches!(c, '\0'..'\t' | '\u{b}' | '\u{c}' | '\u{e}'..' ' | '\u{fffe}' | '\u{ffff}');
    if text.contains(is_forbidden) {
        return Err("An argument holds a control character that XML does not allow, so nothing was sent.".into());
    }
    let escaped = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    Ok(escaped.replace('"', "&quot;").replace('\'', "&#39;").replace('\r', "&#13;"))
}

/// The one member of `document` is the root element.
pub(super) fn write(document: &Object) -> Result<String, String> {
    let mut xml = String::from(r#"<?xml version="1.0" encoding="UTF-8"?>"#);
    match document.iter().next() {
        Some((name, root)) if document.len() == 1 && !root.is_array() && !root.is_null() => {
            write_element(&mut xml, name, root)?;
        }
        _ => return Err("XML has one root element, so its object must have one member. Nothing was sent.".into()),
    }
    Ok(xml)
}

fn write_element(xml: &mut String, name: &str, value: &Value) -> Result<(), String> {
    let name = checked_name(name)?;
    match value {
        Value::Null => {}
        Value::Array(items) => items.iter().try_for_each(|item| write_element(xml, name, item))?,
        Value::Object(members) => {
            let members = || members.iter().filter(|(_, member)| !member.is_null());
            *xml += &format!("<{name}");
            for (attribute, value) in members().filter_map(|(key, value)| Some((key.strip_prefix('@')?, value))) {
                // A parser reads a bare tab or line break in an attribute as a space.
                let value = escaped(&json::plain(value))?.replace('\n', "&#10;").replace('\t', "&#9;");
                *xml += &format!(" {}=\"{value}\"", checked_name(attribute)?);
            }
            *xml += ">";
            for (key, member) in members().filter(|(key, _)| !key.starts_with('@')) {
                if key == TEXT {
                    *xml += &escaped(&json::plain(member))?;
                } else {
                    write_element(xml, key, member)?;
                }
            }
            *xml += &format!("</{name}>");
        }
        scalar => *xml += &format!("<{name}>{}</{name}>", escaped(&json::plain(scalar))?),
    }
    Ok(())
}

fn checked_name(name: &str) -> Result<&str, String> {
    if !NAME.is_match(name) {
        return Err(format!("{} cannot be a name in XML, so nothing was sent.", quote(name)));
    }
    Ok(name)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_soap_reply_becomes_json() {
        let xml = r#"<?xml version="1.0"?><s:Envelope xmlns:s="urn:s"><s:Body> <!-- two -->
            <Order id="7"><Line>A &amp; B&#33;</Line><Total unit="EUR"> 5 </Total><Note/></Order>
            <Tag>x</Tag><Tag><![CDATA[<y>]]></Tag></s:Body></s:Envelope>"#;
        let order = json!({"@id": "7", "Line": ["A & B!"], "Total": {"@unit": "EUR", "#text": "5"}, "Note": ""});
        let read = ParseXml { lists: vec!["Line".into()] }.read(xml);
        assert_eq!(read, Ok(json!({"Envelope": {"Body": {"Order": order, "Tag": ["x", "<y>"]}}})));
    }

    #[test]
    fn what_is_not_one_whole_document_is_refused() {
        let deep = "<a>".repeat(100_000);
        for xml in ["ok", "<a>", "<a></b>", "<a/><b/>", r#"<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>"#, &deep] {
            assert!(ParseXml::default().read(xml).is_err(), "{}", shorten(xml, 50));
        }
        assert!(write(json!({"a": {"b><c": 1}}).as_object().unwrap()).unwrap_err().contains("cannot be a name"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_comes_back_as_it_was_written(text in "([<>&\"' \t\r\né;#a]|]]>|&amp;){0,12}") {
            let document = json!({"a": {"@b": text, "c": [text, text]}});
            let xml = write(document.as_object().unwrap()).unwrap();
            prop_assert_eq!(ParseXml::default().read(&xml), Ok(document));
        }
    }
}
