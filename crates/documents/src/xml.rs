//! XML as the document formats use it. Elements and attributes go by their local names, whatever their namespace.

use std::str::FromStr;

use roxmltree::{Document, Node, ParsingOptions};

use crate::{Outcome, damaged};

/// The readers recurse, and no real document comes near it.
const DEEPEST: usize = 500;

pub(crate) fn too_deep(deepest: usize) -> String {
    format!("Its parts are nested more than {deepest} deep, so it is probably damaged. Open it and save it again.")
}

pub(crate) fn parse(text: &str) -> Outcome<Document<'_>> {
    let options = ParsingOptions { allow_dtd: true, ..ParsingOptions::default() };
    let document = Document::parse_with_options(text.trim_start(), options).map_err(damaged)?;
    let mut path = Vec::new();
    for node in document.descendants().filter(Node::is_element) {
        while path.last().is_some_and(|last| Some(*last) != node.parent()) {
            path.pop();
        }
        path.push(node);
        if path.len() > DEEPEST {
            return Err(too_deep(DEEPEST));
        }
    }
    Ok(document)
}

pub(crate) trait Element<'a>: Copy {
    /// It is empty for a text.
    fn name(self) -> &'a str;

    /// An attribute.
    fn get(self, name: &str) -> Option<&'a str>;

    /// The attribute `r:id`, by which a part of an Office file points to another.
    fn relationship(self) -> Option<&'a str>;

    fn all(self, name: &str) -> impl Iterator<Item = Self>;

    /// The first descendant of this name.
    fn find(self, name: &str) -> Option<Self>;

    /// The descendants of this name, however they are wrapped, but not those within them.
    fn outermost(self, name: &str) -> Vec<Self>;

    /// All the text within it.
    fn words(self) -> String;

    fn child(self, name: &str) -> Option<Self> {
        self.all(name).next()
    }

    fn at(self, path: &[&str]) -> Option<Self> {
        path.iter().try_fold(self, |node, name| node.child(name))
    }

    /// The `val` of the element at `path`.
    fn setting(self, path: &[&str]) -> Option<&'a str> {
        self.at(path)?.get("val")
    }

    fn number<T: FromStr>(self, attribute: &str) -> Option<T> {
        self.get(attribute)?.trim().parse().ok()
    }

    fn is_true(self, attribute: &str) -> bool {
        matches!(self.get(attribute), Some("1" | "true"))
    }
}

impl<'a> Element<'a> for Node<'a, '_> {
    fn name(self) -> &'a str {
        self.tag_name().name()
    }

    fn get(self, name: &str) -> Option<&'a str> {
        self.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
    }

    fn relationship(self) -> Option<&'a str> {
        let mut attributes = self.attributes();
        attributes.find(|one| one.name() == "id" && one.namespace().is_some()).map(|attribute| attribute.value())
    }

    fn all(self, name: &str) -> impl Iterator<Item = Self> {
        self.children().filter(move |child| child.name() == name)
    }

    fn find(self, name: &str) -> Option<Self> {
        self.descendants().skip(1).find(|node| node.name() == name)
    }

    fn outermost(self, name: &str) -> Vec<Self> {
        let mut found = Vec::new();
        for child in self.children() {
            if child.name() == name { found.push(child) } else { found.extend(child.outermost(name)) }
        }
        found
    }

    fn words(self) -> String {
        self.descendants().filter(Node::is_text).filter_map(|node| node.text()).collect()
    }
}
