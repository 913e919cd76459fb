//! XML as JSON, in both directions. An attribute is a member `@name`, the text of an element that has more than text is
//! `#text`, and a repeated element is a list.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use synapse_base::json::{self, Object};
use synapse_base::words::quote;

use crate::placeholders::pattern;

const TEXT: &str = "#text";
static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[\w&&\D][\w.:-]*$"));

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
