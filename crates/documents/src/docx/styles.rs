//! What a Word document's styles say of the text that has them.

use std::collections::HashMap;

use roxmltree::Node;

use crate::xml::Element;

#[derive(Clone, Copy, Default)]
struct Style {
    heading_level: Option<u8>,
    is_list_item: bool,
    is_bold: bool,
    is_hidden: bool,
    is_raised: bool,
    /// A table style that gives the first row a look of its own.
    sets_off_first_row: bool,
}

/// Styles are found by their id.
#[derive(Default)]
pub(super) struct Styles(HashMap<String, Style>);

/// A switch such as `<w:b/>` is on unless it says that it is not.
pub(super) fn switch(node: Node<'_, '_>, path: &[&str]) -> Option<bool> {
    node.at(path).map(|switch| !matches!(switch.get("val"), Some("0" | "false" | "off")))
}

/// Level 9 is that of body text.
fn outline_level(node: Node<'_, '_>) -> Option<Option<u8>> {
    let level: u8 = node.setting(&["pPr", "outlineLvl"])?.parse().ok()?;
    Some((level < 9).then(|| level + 1))
}

/// A style's id is in the author's language, but its name is always English.
pub(crate) fn level_named(name: &str) -> Option<u8> {
    let name = name.to_lowercase();
    if name == "title" { Some(0) } else { name.strip_prefix("heading")?.trim().parse().ok() }
}

impl Style {
    /// Adds what `node`, a style or a piece of text, sets for itself.
    fn with(self, node: Node<'_, '_>) -> Self {
        Self {
            heading_level: outline_level(node).unwrap_or(self.heading_level),
            is_list_item: node.setting(&["pPr", "numPr", "numId"]).map_or(self.is_list_item, |list| list != "0"),
            is_bold: switch(node, &["rPr", "b"]).unwrap_or(self.is_bold),
            is_hidden: switch(node, &["rPr", "vanish"]).unwrap_or(self.is_hidden),
            is_raised: node.setting(&["rPr", "vertAlign"]).map_or(self.is_raised, |place| place == "superscript"),
            sets_off_first_row: self.sets_off_first_row
                || node.all("tblStylePr").any(|part| part.get("type") == Some("firstRow")),
        }
    }
}

impl Styles {
    pub(super) fn of(root: Node<'_, '_>) -> Self {
        let mut styles = Self::default();
        for node in root.all("style") {
            let mut style = styles.named_at(node, &["basedOn"]).with(node);
            style.heading_level = node.setting(&["name"]).and_then(level_named).or(style.heading_level);
            styles.0.insert(node.get("styleId").unwrap_or_default().into(), style);
        }
        styles
    }

    fn named_at(&self, node: Node<'_, '_>, path: &[&str]) -> Style {
        let Some(id) = node.setting(path) else { return Style::default() };
        self.0.get(id).copied().unwrap_or_else(|| Style { heading_level: level_named(id), ..Style::default() })
    }

    fn of_paragraph(&self, paragraph: Node<'_, '_>) -> Style {
        self.named_at(paragraph, &["pPr", "pStyle"]).with(paragraph)
    }

    fn of_run(&self, run: Node<'_, '_>) -> Style {
        self.named_at(run, &["rPr", "rStyle"]).with(run)
    }

    pub(super) fn heading_level(&self, paragraph: Node<'_, '_>) -> Option<u8> {
        self.of_paragraph(paragraph).heading_level.or(self.named_at(paragraph, &["pPr", "pStyle"]).heading_level)
    }

    pub(super) fn is_list_item(&self, paragraph: Node<'_, '_>) -> bool {
        self.of_paragraph(paragraph).is_list_item
    }

    pub(super) fn is_hidden(&self, run: Node<'_, '_>) -> bool {
        self.of_run(run).is_hidden
    }

    pub(super) fn is_raised(&self, run: Node<'_, '_>) -> bool {
        self.of_run(run).is_raised
    }

    pub(super) fn is_bold(&self, run: Node<'_, '_>) -> bool {
        let paragraph = run.ancestors().find(|outer| outer.name() == "p");
        self.of_run(run).is_bold || paragraph.is_some_and(|paragraph| self.of_paragraph(paragraph).is_bold)
    }

    pub(super) fn sets_off_first_row(&self, table: Node<'_, '_>) -> bool {
        let is_turned_off =
            table.at(&["tblPr", "tblLook"]).is_some_and(|look| matches!(look.get("firstRow"), Some("0" | "false")));
        self.named_at(table, &["tblPr", "tblStyle"]).sets_off_first_row && !is_turned_off
    }
}
