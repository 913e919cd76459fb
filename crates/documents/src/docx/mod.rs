//! Word documents: the text as it reads with all changes accepted, its tables, and its notes.

mod runs;
mod styles;
mod tables;

use indexmap::IndexSet;
use roxmltree::Node;

use self::styles::Styles;
pub(crate) use self::styles::level_named;
use crate::archive::{Archive, Relationships};
use crate::asides::Asides;
use crate::xml::{self, Element};
use crate::{Outcome, Writer, drawings};

/// One part of the file, such as its body or a header.
struct Part<'a> {
    styles: &'a Styles,
    notes: &'a Notes,
    links: &'a Relationships,
}

/// Their ids, in the order in which the body refers to them.
struct Notes {
    footnotes: IndexSet<String>,
    endnotes: IndexSet<String>,
}

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let mut archive = Archive::open(bytes)?;
    let main = archive.main_part()?.unwrap_or_default();
    let links = archive.relationships(&main)?;
    let styles = match archive.text("word/styles.xml")? {
        Some(text) => Styles::of(xml::parse(&text)?.root_element()),
        None => Styles::default(),
    };
    let body = archive.required_text(&main)?;
    let body = xml::parse(&body)?;
    let ids = |name: &str| {
        body.descendants()
            .filter(|node| node.name() == name)
            .filter_map(|node| node.get("id"))
            .map(String::from)
            .collect()
    };
    let notes = Notes { footnotes: ids("footnoteReference"), endnotes: ids("endnoteReference") };
    Part { styles: &styles, notes: &notes, links: &links }.write_blocks(body.root(), writer)?;
    writer.end_section()?;
    writer.end_headings();
    for link in links.values().filter(|link| link.kind == "chart" || link.kind == "diagramData") {
        drawings::write(&mut archive, &link.target, writer)?;
    }

    let mut texts = |kind: &str| -> Outcome<IndexSet<String>> {
        let mut texts = IndexSet::new();
        for link in links.values().filter(|link| link.kind == kind) {
            let Some(text) = archive.text(&link.target)? else { continue };
            let part = Part { styles: &styles, notes: &notes, links: &archive.relationships(&link.target)? };
            texts.extend(part.texts_of_aside(xml::parse(&text)?.root_element()));
        }
        Ok(texts)
    };
    let asides = Asides {
        footnotes: Vec::from_iter(texts("footnotes")?),
        endnotes: Vec::from_iter(texts("endnotes")?),
        comments: Vec::from_iter(texts("comments")?),
        headers: texts("header")?,
        footers: texts("footer")?,
    };
    asides.write(writer)
}

impl Part<'_> {
    fn texts_of_aside(&self, root: Node<'_, '_>) -> Vec<String> {
        if matches!(root.name(), "hdr" | "ftr") {
            return vec![self.text_of(root).trim().into()];
        }
        // Those with a type are the lines above the notes.
        let notes =
            root.children().filter(|note| note.is_element() && note.get("type").is_none_or(|kind| kind == "normal"));
        notes
            .map(|note| self.mark_of_note(note) + " " + self.text_of(note).trim())
            .map(|text| text.trim().into())
            .collect()
    }

    fn write_blocks(&self, node: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        for block in node.children().filter(|block| !self.is_left_out(*block)) {
            match block.name() {
                "p" => writer.styled(
                    &self.text_of(block),
                    self.styles.heading_level(block),
                    self.styles.is_list_item(block),
                )?,
                "tbl" if !tables::lays_out(block) => self.table_of(block).write(writer)?,
                "altChunk" => writer
                    .warn("A part that another program put in was left out. Open it in Word and save it again.".into()),
                _ => self.write_blocks(block, writer)?,
            }
        }
        Ok(())
    }
}
