//! Reads XML as JSON, for the replies of tools and the bodies of webhooks.
//!
//! An element with only text is that text. Any other is an object of its attributes, its children and its text. Names
//! lose their prefixes, which a server may choose anew each time. Entities that a document declares are never expanded.

use std::error::Error;

use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};
use quick_xml::{Reader, XmlVersion};
use serde_json::{Value, json};
use synapse_base::json::{Object, add_repeatable};

/// How XML's parts are spelt in JSON.
pub struct Convention<'a> {
    pub attribute_prefix: &'a str,
    /// The member for the text of an element that has more than text.
    pub text_member: &'a str,
    /// Whether an element with only text loses the white space around it too.
    pub trims_all_text: bool,
    /// The elements of these names are a list even where there is only one.
    pub lists: &'a [String],
    pub deepest: usize,
}

#[derive(Default)]
pub struct Element {
    name: String,
    pub members: Object,
    pub text: String,
}

impl Convention<'_> {
    /// Returns the document as a nameless element, whose member is the root.
    pub fn read(&self, xml: &str) -> Result<Element, Box<dyn Error>> {
        let mut reader = Reader::from_str(xml);
        reader.config_mut().expand_empty_elements = true;
        let mut parents = Vec::new();
        let mut current = Element::default();
        loop {
            match reader.read_event()? {
                Event::Start(_) if parents.len() == self.deepest => {
                    return Err(format!("it is nested more than {} deep", self.deepest).into());
                }
                Event::Start(tag) => parents.push(std::mem::replace(&mut current, self.begin(&tag)?)),
                Event::End(_) => {
                    let child = std::mem::replace(&mut current, parents.pop().ok_or("an element ends twice")?);
                    self.add_child(&mut current, child);
                }
                Event::Text(text) => current.text += &text.xml10_content(),
                Event::CData(text) => current.text += &text.xml10_content(),
                Event::GeneralRef(name) => current.text += &unescape(&format!("&{};", &*name))?,
                Event::Eof if parents.is_empty() => return Ok(current),
                Event::Eof => return Err("an element has no end".into()),
                Event::Empty(_) | Event::Comment(_) | Event::Decl(_) | Event::PI(_) | Event::DocType(_) => {}
            }
        }
    }

    fn begin(&self, tag: &BytesStart<'_>) -> quick_xml::Result<Element> {
        let mut members = Object::new();
        // The check for a repeated attribute would compare each with all the others.
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            if attribute.key.as_namespace_binding().is_none() {
                let name = format!("{}{}", self.attribute_prefix, attribute.key.local_name().into_inner());
                members.insert(name, attribute.normalized_value(XmlVersion::Implicit1_0)?.into());
            }
        }
        Ok(Element { name: tag.local_name().into_inner().into(), members, text: String::new() })
    }

    fn add_child(&self, parent: &mut Element, child: Element) {
        let Element { name, mut members, text } = child;
        let trimmed = text.trim_ascii();
        let value = if members.is_empty() {
            Value::from(if self.trims_all_text { trimmed } else { &text })
        } else {
            if !trimmed.is_empty() {
                add_repeatable(&mut members, self.text_member, trimmed.into());
            }
            members.into()
        };
        if self.lists.contains(&name) {
            parent.members.entry(&name).or_insert(json!([]));
        }
        add_repeatable(&mut parent.members, &name, value);
    }
}
