//! OpenDocument texts, spreadsheets and presentations, as archives or as one flat file of XML.

mod inline;
mod styles;
mod tables;

use roxmltree::Node;

use self::styles::Styles;
use crate::archive::{Archive, resolve};
use crate::asides::Asides;
use crate::sheets::{self, Sheet};
use crate::xml::{self, Element};
use crate::{LOCKED, Location, Outcome, Writer, damaged, pptx};

/// `None` if it is no OpenDocument file.
pub(crate) fn mime_of_archive(archive: &mut Archive<'_>) -> Outcome<Option<String>> {
    if archive.has("mimetype") {
        return archive.text("mimetype");
    }
    let Some(manifest) = archive.text("META-INF/manifest.xml")? else { return Ok(None) };
    let manifest = xml::parse(&manifest)?;
    let whole = manifest.descendants().find(|entry| entry.get("full-path") == Some("/"));
    Ok(whole.and_then(|whole| whole.get("media-type")).map(String::from))
}

/// A flat file says what it is in its first element.
pub(crate) fn mime_of_flat_file(bytes: &[u8]) -> Option<String> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(8_192)]);
    let root = start.strip_prefix("<?xml")?.split_once("?>")?.1.trim_start().strip_prefix("<office:document ")?;
    Some(root.split_once("office:mimetype=\"")?.1.split('"').next()?.into())
}

struct Document<'a> {
    /// A flat file has none.
    archive: Option<Archive<'a>>,
    styles: Styles,
    asides: Asides,
    /// How many cells have been written as repeats of others, and their bytes.
    repeated_cells: usize,
    repeated_bytes: usize,
}

pub(crate) fn read(bytes: &[u8], writer: &mut Writer) -> Outcome {
    let mut archive = if bytes.starts_with(b"PK") { Some(Archive::open(bytes)?) } else { None };
    let (content, styles) = match &mut archive {
        Some(archive) => {
            if archive.text("META-INF/manifest.xml")?.is_some_and(|manifest| manifest.contains("encryption-data")) {
                return Err(LOCKED.into());
            }
            (archive.required_text("content.xml")?, archive.text("styles.xml")?)
        }
        None => (crate::text::decode(bytes, crate::text::charset_in_markup(bytes), writer)?, None),
    };
    let content = xml::parse(&content)?;
    let styles = styles.as_deref().map(xml::parse).transpose()?;
    let roots: Vec<_> = styles.iter().chain([&content]).map(|part| part.root_element()).collect();
    let body = content.root_element().child("body").and_then(|body| body.first_element_child());
    let body = body.ok_or_else(|| damaged("it has no body"))?;

    let mut document = Document {
        archive,
        styles: Styles::of(&roots, body),
        asides: Asides::default(),
        repeated_cells: 0,
        repeated_bytes: 0,
    };
    match body.name() {
        "spreadsheet" => document.write_sheets(body, writer),
        "presentation" => document.write_slides(body, writer),
        _ => document.write_text(body, roots[0], writer),
    }
}

impl Document<'_> {
    fn write_text(&mut self, body: Node<'_, '_>, styles: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        self.write_blocks(body, writer)?;
        // A note or a comment in a header is not among those of the body.
        let mut asides = std::mem::take(&mut self.asides);
        let pages = styles.child("master-styles").into_iter().flat_map(|all| all.children());
        for margin in pages.flat_map(|page| page.children()).filter(|margin| margin.get("display") != Some("false")) {
            let text = self.text_of(margin).trim().to_owned();
            if margin.name().starts_with("header") {
                asides.headers.insert(text);
            } else if margin.name().starts_with("footer") {
                asides.footers.insert(text);
            }
        }
        asides.write(writer)
    }

    fn write_sheets(&mut self, body: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        for node in body.all("table") {
            let name = node.get("name").unwrap_or_default();
            if self.styles.of_node(node).is_hidden {
                sheets::warn_of_hidden_sheet(name, writer);
                continue;
            }
            if node.descendants().any(tables::lacks_a_result) {
                sheets::warn_of_missing_results(name, writer);
            }
            let mut table = self.table_of(node)?;
            table.header = crate::table::Header::Likely;
            let is_filtered = node.descendants().any(|row| row.get("visibility") == Some("filter"));
            Sheet { table, is_filtered }.write(name, writer)?;
        }
        Ok(())
    }

    fn write_slides(&mut self, body: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        let mut hidden = Vec::new();
        for (number, slide) in (1..).zip(body.all("page")) {
            if self.styles.of_node(slide).is_hidden {
                hidden.push(number);
                continue;
            }
            writer.enter(Location { slide: Some(number), ..Location::default() })?;
            if let Some(title) = slide.children().find(|shape| shape.get("class") == Some("title")) {
                writer.heading(1, &self.text_of(title))?;
            }
            self.write_shapes(slide, writer)?;
            for notes in slide.all("notes").flat_map(|notes| notes.children()).filter(|shape| is_content(*shape)) {
                pptx::write_note("Notes", &self.text_of(notes), writer)?;
            }
            for comment in slide.all("annotation") {
                pptx::write_note("Comment", &self.text_of(comment), writer)?;
            }
        }
        pptx::warn_of_hidden_slides(&hidden, writer);
        Ok(())
    }

    fn write_shapes(&mut self, group: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        for shape in group.children().filter(|shape| is_content(*shape)) {
            match (shape.name(), shape.child("table")) {
                ("notes" | "annotation" | "forms", _) => {}
                ("g" | "a", _) => self.write_shapes(shape, writer)?,
                (_, Some(table)) => self.table_of(table)?.write(writer)?,
                _ => {
                    writer.paragraph(&self.text_of(shape))?;
                    self.write_charts(shape, writer)?;
                }
            }
        }
        Ok(())
    }

    fn write_blocks(&mut self, node: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        for block in node.children().filter(Node::is_element) {
            if self.is_left_out(block) {
                continue;
            }
            match block.name() {
                "h" => writer.heading(block.number("outline-level").unwrap_or(1), &self.text_of(block))?,
                "p" => self.write_paragraph(block, writer)?,
                "table" if !tables::lays_out(block) => self.table_of(block)?.write(writer)?,
                _ => self.write_blocks(block, writer)?,
            }
        }
        Ok(())
    }

    fn write_paragraph(&mut self, paragraph: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        let text = self.text_of(paragraph);
        let is_list_item = paragraph.parent().is_some_and(|outer| outer.name() == "list-item");
        writer.styled(&text, self.styles.of_node(paragraph).heading_level, is_list_item)?;
        self.write_charts(paragraph, writer)
    }

    /// A chart is a document of its own, which holds its data as a table.
    fn write_charts(&mut self, node: Node<'_, '_>, writer: &mut Writer) -> Outcome {
        for object in node.outermost("object") {
            let text = self.part_of(object);
            let part = text.as_deref().map(xml::parse).transpose()?;
            let Some(chart) = part.as_ref().map_or(object, |part| part.root()).find("chart") else { continue };
            for title in chart.outermost("title") {
                writer.paragraph(&self.text_of(title))?;
            }
            if let Some(data) = chart.find("table") {
                self.table_of(data)?.write(writer)?;
            }
        }
        Ok(())
    }

    /// The XML of an equation or a chart, unless `object` holds that itself.
    fn part_of(&mut self, object: Node<'_, '_>) -> Option<String> {
        let part = resolve("", &format!("{}/content.xml", object.get("href")?));
        self.archive.as_mut()?.text(&part).ok()?
    }
}

/// The slide's title is not content, as it is written first. Nor is what its layout repeats on each slide.
fn is_content(shape: Node<'_, '_>) -> bool {
    !matches!(shape.get("class"), Some("title" | "page-number" | "date-time" | "footer" | "header"))
        && shape.get("display") != Some("none")
}
