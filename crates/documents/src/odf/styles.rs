//! What an OpenDocument file's styles say of the text that has them.

use std::collections::HashMap;

use roxmltree::Node;

use crate::marks::{Setting, SymbolFont};
use crate::xml::Element;

#[derive(Clone, Copy, Default)]
pub(super) struct Style {
    pub(super) heading_level: Option<u8>,
    pub(super) is_bold: bool,
    pub(super) is_shaded: bool,
    /// This also marks a hidden sheet or slide.
    pub(super) is_hidden: bool,
    pub(super) is_struck_out: bool,
    pub(super) setting: Setting,
}

pub(super) struct Styles {
    by_name: HashMap<String, Style>,
    /// Whether each check box is ticked, by its id. The text holds only the id.
    pub(super) check_boxes: HashMap<String, bool>,
}

impl Styles {
    /// Common styles come before the automatic ones that build on them.
    pub(super) fn of(roots: &[Node<'_, '_>], body: Node<'_, '_>) -> Self {
        let mut by_name = HashMap::new();
        for node in roots.iter().flat_map(|root| root.children()).flat_map(|group| group.all("style")) {
            let name = node.get("name").unwrap_or_default();
            let mut style: Style =
                node.get("parent-style-name").and_then(|parent| by_name.get(parent)).copied().unwrap_or_default();
            match name {
                "Title" => style.heading_level = Some(0),
                "Subtitle" => style.heading_level = None,
                _ => {}
            }
            for property in node.children().flat_map(|properties| properties.attributes()) {
                style.set(property.name(), property.value());
            }
            by_name.insert(name.to_owned(), style);
        }
        let boxes = body.descendants().filter(|node| matches!(node.name(), "checkbox" | "radio"));
        let is_ticked =
            |node: Node<'_, '_>| node.get("current-state") == Some("checked") || node.is_true("current-selected");
        let check_boxes = boxes.filter_map(|node| Some((node.get("id")?.to_owned(), is_ticked(node)))).collect();
        Self { by_name, check_boxes }
    }

    pub(super) fn named(&self, name: Option<&str>) -> Style {
        name.and_then(|name| self.by_name.get(name)).copied().unwrap_or_default()
    }

    pub(super) fn of_node(&self, node: Node<'_, '_>) -> Style {
        self.named(node.get("style-name"))
    }
}

impl Style {
    fn set(&mut self, property: &str, value: &str) {
        match property {
            "font-weight" => self.is_bold = value == "bold" || value.parse().is_ok_and(|weight: u32| weight >= 600),
            "background-color" => self.is_shaded = value != "transparent" && !value.eq_ignore_ascii_case("#ffffff"),
            "display" | "visibility" => self.is_hidden = matches!(value, "none" | "false" | "hidden"),
            "text-line-through-style" => self.is_struck_out = value != "none",
            "text-position" => {
                self.setting.is_raised = value.starts_with("super") || value.starts_with(|c| ('1'..='9').contains(&c));
            }
            // A font that is declared twice gets a number after its name.
            "font-name" | "font-family" => {
                self.setting.font = SymbolFont::named(value).or(SymbolFont::named(value.trim_end_matches('1')))
            }
            _ => {}
        }
    }
}
