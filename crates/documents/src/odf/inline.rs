//! The text of a paragraph, a shape or a cell in OpenDocument, with its equations, check boxes, links and notes.

use roxmltree::Node;

use super::Document;
use crate::marks::{self, Setting};
use crate::math;
use crate::xml::{self, Element};

/// More spaces in a row say nothing more.
const MOST_SPACES: usize = 40;

#[derive(Default)]
struct Gathered {
    text: String,
    /// Links and pictures' descriptions are kept in cells only.
    is_cell: bool,
}

impl Document<'_> {
    /// Text that was deleted, hidden or struck out, and what only tells a program how to lay things out.
    pub(super) fn is_left_out(&self, node: Node<'_, '_>) -> bool {
        match node.name() {
            "tracked-changes" | "forms" | "hidden-text" | "binary-data" => true,
            "section" => node.get("display") == Some("none"),
            "span" => self.styles.of_node(node).is_hidden || self.styles.of_node(node).is_struck_out,
            name => name.ends_with("-source"),
        }
    }

    pub(super) fn text_of(&mut self, node: Node<'_, '_>) -> String {
        let mut gathered = Gathered::default();
        self.gather(node, Setting::default(), &mut gathered);
        gathered.text
    }

    pub(super) fn text_of_cell(&mut self, cell: Node<'_, '_>) -> String {
        let mut gathered = Gathered { is_cell: true, ..Gathered::default() };
        self.gather(cell, Setting::default(), &mut gathered);
        gathered.text
    }

    fn gather(&mut self, node: Node<'_, '_>, outer: Setting, into: &mut Gathered) {
        let style = self.styles.of_node(node);
        let setting =
            Setting { font: style.setting.font.or(outer.font), is_raised: style.setting.is_raised || outer.is_raised };
        // Between blocks, white space only sets the XML out.
        let holds_text =
            node.ancestors().find(|outer| matches!(outer.name(), "p" | "h" | "frame" | "annotation" | "note"));
        let holds_text = holds_text.is_some_and(|outer| matches!(outer.name(), "p" | "h"))
            && !style.is_hidden
            && !style.is_struck_out;
        for child in node.children() {
            if child.is_text() && holds_text {
                setting.push(&mut into.text, &child.text().unwrap_or_default().replace('\n', " "));
            } else if child.is_element() && !self.is_left_out(child) {
                self.gather_element(child, setting, into);
            }
        }
    }

    fn gather_element(&mut self, node: Node<'_, '_>, setting: Setting, into: &mut Gathered) {
        match node.name() {
            "s" => into.text += &" ".repeat(node.number("c").unwrap_or(1).min(MOST_SPACES)),
            "tab" => into.text.push('\t'),
            "line-break" => into.text.push('\n'),
            "note" => self.keep_note(node, &mut into.text),
            // A spreadsheet's note stays with its cell.
            "annotation" if node.parent().is_some_and(|outer| outer.name() == "table-cell") => {}
            "annotation" => {
                let comment = self.text_of(node);
                self.asides.comments.push(comment);
            }
            "object" => marks::push_equation(&mut into.text, &self.equation_in(node).unwrap_or_default()),
            "title" | "desc" if node.parent().is_some_and(|outer| outer.name() == "frame") => {
                let is_a_picture = node
                    .parent()
                    .is_some_and(|frame| frame.child("image").is_some() && frame.child("object").is_none());
                if into.is_cell && is_a_picture {
                    into.text += &node.words();
                }
            }
            "control" => {
                let is_ticked = node.get("control").and_then(|id| self.styles.check_boxes.get(id));
                into.text.extend(is_ticked.map(|is_ticked| marks::check_box(*is_ticked)));
            }
            "fieldmark" if node.get("type").is_some_and(|kind| kind.ends_with("FORMCHECKBOX")) => {
                let is_ticked = node
                    .all("param")
                    .any(|param| param.get("name") == Some("Checkbox_Checked") && param.is_true("value"));
                into.text.push(marks::check_box(is_ticked));
            }
            "text-box" | "table" => {
                marks::end_line(&mut into.text);
                self.gather(node, Setting::default(), into);
            }
            name => {
                self.gather(node, setting, into);
                match name {
                    "p" | "h" | "table-row" => marks::end_line(&mut into.text),
                    "table-cell" if node.next_sibling_element().is_some() => marks::end_inner_cell(&mut into.text),
                    "a" if into.is_cell => marks::push_link(&mut into.text, node.get("href").unwrap_or_default()),
                    _ => {}
                }
            }
        }
    }

    /// Its mark stays in the text, and the note is written at the end.
    fn keep_note(&mut self, note: Node<'_, '_>, text: &mut String) {
        let words = note.child("note-body").map(|body| self.text_of(body)).unwrap_or_default();
        self.asides.add_note(note.get("note-class") == Some("endnote"), &words, text);
    }

    fn equation_in(&mut self, object: Node<'_, '_>) -> Option<String> {
        match self.part_of(object) {
            Some(part) => xml::parse(&part).ok()?.root().child("math").map(math::from_mathml),
            None => object.child("math").map(math::from_mathml),
        }
    }
}
