//! The text of a paragraph or a cell in Word, with its symbols, equations, check boxes and links.

use roxmltree::Node;

use super::Part;
use super::styles::switch;
use crate::marks::{self, Setting, SymbolFont};
use crate::math;
use crate::xml::Element;

#[derive(Default)]
struct Gathered {
    text: String,
    /// Links and pictures' descriptions are kept in cells only.
    is_cell: bool,
    /// What the field that is open now is to do.
    instruction: String,
}

impl Part<'_> {
    /// Text that was deleted, moved away, hidden or struck out, and the second copy of a drawing.
    pub(super) fn is_left_out(&self, node: Node<'_, '_>) -> bool {
        let is_struck_out = || ["strike", "dstrike"].iter().any(|line| switch(node, &["rPr", line]) == Some(true));
        match node.name() {
            "del" | "moveFrom" | "Fallback" | "pPr" | "rPr" => true,
            "r" => self.styles.is_hidden(node) || is_struck_out(),
            "tr" => node.at(&["trPr", "del"]).is_some(),
            _ => false,
        }
    }

    /// Returns the mark of a note, or of a reference to one. Notes count from 1 in the order of the text, whatever
    /// their ids are.
    pub(super) fn mark_of_note(&self, node: Node<'_, '_>) -> String {
        let is_endnote = node.name().starts_with("endnote");
        let ids = if is_endnote { &self.notes.endnotes } else { &self.notes.footnotes };
        let number = node.get("id").and_then(|id| ids.get_index_of(id)).filter(|_| node.name() != "comment");
        number.map(|number| marks::of_note(is_endnote, number + 1)).unwrap_or_default()
    }

    pub(super) fn text_of(&self, node: Node<'_, '_>) -> String {
        let mut gathered = Gathered::default();
        self.gather(node, &mut gathered);
        gathered.text
    }

    pub(super) fn text_of_cell(&self, cell: Node<'_, '_>) -> String {
        let mut gathered = Gathered { is_cell: true, ..Gathered::default() };
        self.gather(cell, &mut gathered);
        gathered.text
    }

    fn gather(&self, node: Node<'_, '_>, into: &mut Gathered) {
        for child in node.children().filter(|child| !self.is_left_out(*child)) {
            match child.name() {
                "t" => self.setting_of(node).push(&mut into.text, child.text().unwrap_or_default()),
                "tab" | "ptab" => into.text.push('\t'),
                "br" | "cr" => into.text.push('\n'),
                "noBreakHyphen" => into.text.push('-'),
                "sym" => into.text.extend(symbol(child)),
                "oMath" => marks::push_equation(&mut into.text, &math::from_office(child)),
                "footnoteReference" | "endnoteReference" => into.text += &format!(" {}", self.mark_of_note(child)),
                "docPr" if into.is_cell => into.text += child.get("descr").or(child.get("title")).unwrap_or_default(),
                "instrText" => into.instruction += child.text().unwrap_or_default(),
                "fldChar" => gather_field(child, into),
                "txbxContent" | "tbl" => {
                    marks::end_line(&mut into.text);
                    self.gather(child, into);
                }
                name => {
                    self.gather(child, into);
                    self.end(name, child, into);
                }
            }
        }
    }

    fn end(&self, name: &str, node: Node<'_, '_>, into: &mut Gathered) {
        match name {
            "p" | "tr" => marks::end_line(&mut into.text),
            "tc" if node.next_sibling_element().is_some() => marks::end_inner_cell(&mut into.text),
            "hyperlink" | "fldSimple" if into.is_cell => {
                let related = node.relationship().and_then(|id| self.links.get(id)).map(|link| link.target.as_str());
                let in_field = node.get("instr").and_then(marks::link_in_field);
                marks::push_link(&mut into.text, related.or(in_field).unwrap_or_default());
            }
            _ => {}
        }
    }

    fn setting_of(&self, run: Node<'_, '_>) -> Setting {
        let font = run.at(&["rPr", "rFonts"]).and_then(|fonts| fonts.get("ascii")).and_then(SymbolFont::named);
        Setting { font, is_raised: self.styles.is_raised(run) }
    }
}

fn symbol(node: Node<'_, '_>) -> Option<char> {
    let code = char::from_u32(u32::from_str_radix(node.get("char")?, 16).ok()?)?;
    match node.get("font").and_then(SymbolFont::named) {
        Some(font) => font.draws_char(code),
        None if ('\u{f020}'..='\u{f0ff}').contains(&code) => Some(char::from(code as u8)),
        None => Some(code),
    }
}

/// The start or the end of a field. The fields of old forms hold their values in their settings.
fn gather_field(mark: Node<'_, '_>, into: &mut Gathered) {
    if let Some(check_box) = mark.at(&["ffData", "checkBox"]) {
        let is_ticked = switch(check_box, &["checked"]).or(switch(check_box, &["default"]));
        into.text.push(marks::check_box(is_ticked == Some(true)));
    }
    if let Some(list) = mark.at(&["ffData", "ddList"]) {
        let chosen =
            list.setting(&["result"]).or(list.setting(&["default"])).and_then(|at| at.parse().ok()).unwrap_or(0);
        into.text += list.all("listEntry").nth(chosen).and_then(|entry| entry.get("val")).unwrap_or_default();
    }
    if mark.get("fldCharType") == Some("end") {
        let instruction = std::mem::take(&mut into.instruction);
        into.text.extend(marks::symbol_in_field(&instruction));
        if let Some(address) = marks::link_in_field(&instruction)
            && into.is_cell
        {
            marks::push_link(&mut into.text, address);
        }
    }
}
