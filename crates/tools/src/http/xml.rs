//! XML as JSON, in both directions. An attribute is a member `@name`, the text of an element that has more than text is
//! `#text`, and a repeated element is a list.

use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::limits::JSON_DEPTH;
use synapse_base::words::{quote, shorten};

use crate::placeholders::pattern;
use crate::xml_reading::Convention;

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

impl ParseXml {
    pub(super) fn read(&self, xml: &str) -> Result<Value, String> {
        let unreadable = |why: &str| format!("The reply cannot be read as XML: {}.", shorten(why, 200));
        let convention = Convention {
            attribute_prefix: "@",
            text_member: TEXT,
            trims_all_text: false,
            lists: &self.lists,
            deepest: DEEPEST,
        };
        let document = convention.read(xml).map_err(|why| unreadable(&why.to_string()))?;
        if document.members.len() != 1 || !document.text.trim().is_empty() {
            return Err(unreadable("it is not one whole element"));
        }
        Ok(document.members.into())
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
