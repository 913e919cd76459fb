//! PowerPoint presentations, slide by slide in the order in which they are shown.

use roxmltree::Node;

use crate::archive::{Archive, Relationships};
use crate::marks::{self, Setting, SymbolFont};
use crate::table::{Cell, Header, Table};
use crate::xml::{self, Element};
use crate::{Location, Outcome, Writer, damaged, drawings, math};

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let mut archive = Archive::open(bytes)?;
    let main = archive.main_part()?.unwrap_or_default();
    let links = archive.relationships(&main)?;
    let presentation = archive.required_text(&main)?;
    let presentation = xml::parse(&presentation)?;
    let listed = presentation.root_element().child("sldIdLst").into_iter().flat_map(|list| list.all("sldId"));
    let mut hidden = Vec::new();
    for (number, entry) in (1..).zip(listed) {
        let link = entry.relationship().and_then(|id| links.get(id));
        let part = &link.ok_or_else(|| damaged(format!("slide {number} is missing")))?.target;
        let text = archive.required_text(part)?;
        let slide = xml::parse(&text)?;
        if matches!(slide.root_element().get("show"), Some("0" | "false")) {
            hidden.push(number);
            continue;
        }
        writer.enter(Location { slide: Some(number), ..Location::default() })?;
        let links = archive.relationships(part)?;
        Slide { archive: &mut archive, links }.write(slide.root(), writer)?;
    }
    warn_of_hidden_slides(&hidden, writer);
    Ok(())
}

pub(crate) fn warn_of_hidden_slides(hidden: &[u32], writer: &mut Writer) {
    if !hidden.is_empty() {
        let numbers = synapse_base::words::list(hidden.iter().map(u32::to_string));
        writer.warn(format!("These slides are hidden, so they were left out: {numbers}."));
    }
}

struct Slide<'a, 'b> {
    archive: &'a mut Archive<'b>,
    links: Relationships,
}

/// What a shape stands for in the slide's layout, such as `title`.
fn role_of<'a>(shape: Node<'a, '_>) -> Option<&'a str> {
    shape.at(&["nvSpPr", "nvPr", "ph"])?.get("type")
}

/// Groups are taken apart.
fn shapes_in<'a, 'x>(node: Node<'a, 'x>) -> Vec<Node<'a, 'x>> {
    let is_hidden = |shape: Node<'_, '_>| {
        shape.first_element_child().and_then(|names| names.child("cNvPr")).is_some_and(|name| name.is_true("hidden"))
    };
    let mut shapes = Vec::new();
    for child in node.children().filter(|child| child.name() != "Fallback" && !is_hidden(*child)) {
        match child.name() {
            "sp" | "graphicFrame" => shapes.push(child),
            _ => shapes.extend(shapes_in(child)),
        }
    }
    shapes
}

impl Slide<'_, '_> {
    fn write(&mut self, slide: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        let mut shapes = shapes_in(slide);
        if let Some(at) = shapes.iter().position(|shape| matches!(role_of(*shape), Some("title" | "ctrTitle"))) {
            writer.heading(1, &self.text_of(shapes.remove(at)))?;
        }
        for shape in shapes.into_iter().filter(|shape| !matches!(role_of(*shape), Some("sldNum" | "dt" | "ftr"))) {
            let drawing =
                shape.find("chart").and_then(Element::relationship).or_else(|| shape.find("relIds")?.get("dm"));
            if let Some(table) = shape.find("tbl") {
                self.table_of(table).write(writer)?;
            } else if let Some(link) = drawing.and_then(|id| self.links.get(id)) {
                drawings::write(self.archive, &link.target, writer)?;
            } else {
                writer.paragraph(&self.text_of(shape))?;
            }
        }
        self.write_notes(writer)
    }

    fn write_notes(&mut self, writer: &mut Writer) -> Outcome {
        for link in self.links.values().filter(|link| link.kind == "notesSlide" || link.kind == "comments") {
            let Some(text) = self.archive.text(&link.target)? else { continue };
            let part = xml::parse(&text)?;
            for shape in
                shapes_in(part.root()).into_iter().filter(|shape| matches!(role_of(*shape), None | Some("body")))
            {
                write_note("Notes", &self.text_of(shape), writer)?;
            }
            for comment in part.root().outermost("cm") {
                write_note(
                    "Comment",
                    &comment.child("text").map_or_else(|| self.text_of(comment), Element::words),
                    writer,
                )?;
            }
        }
        Ok(())
    }

    fn table_of(&self, node: Node<'_, '_>) -> Table {
        let sets_off_first_row = node.child("tblPr").is_some_and(|look| look.is_true("firstRow"));
        let mut table = Table::new(if sets_off_first_row { Header::Likely } else { Header::Unknown });
        for (number, row) in (1..).zip(node.all("tr")) {
            let cells = (0..).zip(row.all("tc")).filter(|(_, cell)| !cell.is_true("hMerge") && !cell.is_true("vMerge"));
            for (column, cell) in cells {
                let more = |span: &str| u32::from(cell.number::<u16>(span).unwrap_or(1).saturating_sub(1));
                let is_emphasised = cell.find("rPr").is_some_and(|look| look.is_true("b"));
                let text = self.text_of(cell);
                table.put(
                    number,
                    column,
                    Cell {
                        is_emphasised,
                        more_columns: more("gridSpan"),
                        more_rows: more("rowSpan"),
                        ..Cell::new(text)
                    },
                );
            }
        }
        table
    }

    fn text_of(&self, node: Node<'_, '_>) -> String {
        let mut text = String::new();
        for paragraph in node.outermost("p") {
            self.gather(paragraph, node.name() == "tc", &mut text);
            text.push('\n');
        }
        text
    }

    fn gather(&self, node: Node<'_, '_>, is_cell: bool, text: &mut String) {
        for child in node.children() {
            match child.name() {
                "r" | "fld" => self.gather_run(child, is_cell, text),
                "br" => text.push('\n'),
                "oMath" => marks::push_equation(text, &math::from_office(child)),
                "Fallback" => {}
                _ => self.gather(child, is_cell, text),
            }
        }
    }

    fn gather_run(&self, run: Node<'_, '_>, is_cell: bool, text: &mut String) {
        let words = run.child("t").map(Element::words).unwrap_or_default();
        let Some(look) = run.child("rPr") else { return text.push_str(&words) };
        if look.get("strike").is_some_and(|line| line != "noStrike") {
            return;
        }
        let font_of = |script: &str| look.child(script)?.get("typeface").and_then(SymbolFont::named);
        // The font for symbols is used for the codes that are moved up, and for no others.
        let has_symbols = words.contains(|c| ('\u{f000}'..='\u{f0ff}').contains(&c));
        let is_raised = look.number::<i32>("baseline").is_some_and(|height| height > 0);
        if let Some(font) = font_of("sym")
            && has_symbols
        {
            text.extend(words.chars().filter_map(|c| if c < '\u{f000}' { Some(c) } else { font.draws_char(c) }));
        } else {
            Setting { font: font_of("latin"), is_raised }.push(text, &words);
        }
        let link = look.child("hlinkClick").and_then(Element::relationship).and_then(|id| self.links.get(id));
        if let Some(link) = link
            && is_cell
        {
            marks::push_link(text, &link.target);
        }
    }
}

/// A passage of its own, since the audience did not see it.
pub(crate) fn write_note(kind: &str, note: &str, writer: &mut Writer) -> Outcome {
    if note.trim().is_empty() {
        return Ok(());
    }
    writer.end_section()?;
    writer.paragraph(&format!("{kind}: {}", note.trim()))
}
