//! Word documents: the text as it reads with all changes accepted, its tables, and its notes.

use std::collections::HashMap;

use roxmltree::{Document, Node};

use crate::office::{Archive, damaged};
use crate::table::{self, Row};
use crate::{Outcome, Writer};

/// The heading level of each style that is one, by its id.
type Levels = HashMap<String, u8>;

pub(crate) fn read(archive: &mut Archive<'_>, main: &str, writer: &mut Writer) -> Outcome {
    let styles = archive.text("word/styles.xml")?;
    let levels = styles
        .map(|styles| Document::parse(&styles).map(|styles| heading_levels(&styles)))
        .transpose()
        .map_err(damaged)?;
    let levels = levels.unwrap_or_default();
    let notes = [(main, ""), ("word/footnotes.xml", "Footnotes"), ("word/endnotes.xml", "Endnotes")];
    let margins = (1..=3).flat_map(|number| {
        [(format!("word/header{number}.xml"), "Header"), (format!("word/footer{number}.xml"), "Footer")]
    });
    for (part, heading) in notes.into_iter().map(|(part, heading)| (part.to_owned(), heading)).chain(margins) {
        let Some(xml) = archive.text(&part)? else { continue };
        let document = Document::parse(&xml).map_err(damaged)?;
        if !heading.is_empty() {
            if !text_of(document.root()).contains(char::is_alphabetic) {
                continue;
            }
            writer.end_section()?;
            writer.heading(0, heading)?;
        }
        write_blocks(document.root(), &levels, writer)?;
    }
    Ok(())
}

fn child<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Option<Node<'a, 'x>> {
    node.children().find(|child| child.tag_name().name() == name)
}

fn attribute<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.attributes().find(|attribute| attribute.name() == name).map(|attribute| attribute.value())
}

/// The `val` of the element at `path`.
fn setting<'a>(node: Node<'a, '_>, path: &[&str]) -> Option<&'a str> {
    attribute(path.iter().try_fold(node, |node, name| child(node, name))?, "val")
}

fn outline_level(node: Node<'_, '_>) -> Option<u8> {
    setting(node, &["pPr", "outlineLvl"])?.parse::<u8>().ok().filter(|level| *level < 9).map(|level| level + 1)
}

fn level_named(name: &str) -> Option<u8> {
    let name = name.to_lowercase();
    if name == "title" { Some(0) } else { name.strip_prefix("heading")?.trim().parse().ok() }
}

/// A style's id is in the author's language, but its name is always English.
fn heading_levels(styles: &Document<'_>) -> Levels {
    let mut levels = Levels::new();
    for style in styles.root_element().children() {
        let inherited = || {
            levels
                .get(setting(style, &["basedOn"])?)
                .copied()
                .filter(|_| setting(style, &["pPr", "outlineLvl"]).is_none())
        };
        let level = setting(style, &["name"]).and_then(level_named).or(outline_level(style)).or_else(inherited);
        levels.extend(attribute(style, "styleId").map(String::from).zip(level));
    }
    levels
}

/// Text that was deleted, moved away, hidden or struck out, and the second copy of a drawing.
fn is_left_out(node: Node<'_, '_>) -> bool {
    matches!(node.tag_name().name(), "del" | "moveFrom" | "Fallback" | "pPr")
        || ["vanish", "strike", "dstrike"]
            .iter()
            .any(|format| node.tag_name().name() == "r" && is_on(node, "rPr", format))
}

fn is_on(node: Node<'_, '_>, properties: &str, name: &str) -> bool {
    let switch = child(node, properties).and_then(|properties| child(properties, name));
    switch.is_some_and(|switch| !matches!(attribute(switch, "val"), Some("0" | "false")))
}

fn write_blocks(node: Node<'_, '_>, levels: &Levels, writer: &mut Writer) -> Outcome {
    for block in node.children().filter(|block| !is_left_out(*block)) {
        match block.tag_name().name() {
            "p" => {
                let of_style = setting(block, &["pPr", "pStyle"])
                    .and_then(|id| levels.get(id).copied().or_else(|| level_named(id)));
                let bullet = child(block, "pPr").and_then(|format| child(format, "numPr")).map_or("", |_| "- ");
                match outline_level(block).or(of_style) {
                    Some(level) => writer.heading(level, &text_of(block))?,
                    None => writer.paragraph(&(bullet.to_owned() + &text_of(block)))?,
                }
            }
            "tbl" => write_table(block, writer)?,
            _ => write_blocks(block, levels, writer)?,
        }
    }
    Ok(())
}

fn write_table(table: Node<'_, '_>, writer: &mut Writer) -> Outcome {
    let rows = outermost(table, "tr");
    let is_bold = |cell: &Node<'_, '_>| outermost(*cell, "r").first().is_some_and(|run| is_on(*run, "rPr", "b"));
    if rows.iter().all(|row| outermost(*row, "tc").iter().map(is_bold).eq([true, false])) {
        return table::write_pairs(&rows_of(table), writer);
    }
    let marked = rows.into_iter().take_while(|row| is_on(*row, "trPr", "tblHeader")).count();
    table::write_under(Some(marked as u32), rows_of(table), writer)
}

/// Those named `name` below `node`, however they are wrapped, but not those within them.
fn outermost<'a, 'x>(node: Node<'a, 'x>, name: &str) -> Vec<Node<'a, 'x>> {
    node.children()
        .flat_map(|child| if child.tag_name().name() == name { vec![child] } else { outermost(child, name) })
        .collect()
}

fn rows_of(table: Node<'_, '_>) -> Vec<Row> {
    let mut rows: Vec<Row> = Vec::new();
    for (number, row) in (1..).zip(outermost(table, "tr")) {
        let count = |node, path: &[&str]| setting(node, path).and_then(|count| count.parse::<u8>().ok()).map(u32::from);
        let (mut column, mut cells) =
            (count(row, &["trPr", "gridBefore"]).unwrap_or(0), std::collections::BTreeMap::new());
        for cell in outermost(row, "tc") {
            let merge = child(cell, "tcPr").and_then(|format| child(format, "vMerge"));
            let above = rows.last().filter(|_| merge.is_some_and(|merge| attribute(merge, "val") != Some("restart")));
            let text = above
                .and_then(|above| above.cells.get(&column).cloned())
                .unwrap_or_else(|| text_of(cell).trim().into());
            cells.extend((!text.is_empty()).then_some((column, text)));
            column += count(cell, &["tcPr", "gridSpan"]).unwrap_or(1);
        }
        rows.push(Row { number, cells });
    }
    rows
}

fn text_of(node: Node<'_, '_>) -> String {
    fn gather(node: Node<'_, '_>, text: &mut String) {
        for child in node.children().filter(|child| !is_left_out(*child)) {
            match child.tag_name().name() {
                "t" => {
                    let words = child.text().unwrap_or_default();
                    // Else 10³ would read 103.
                    let is_raised = setting(node, &["rPr", "vertAlign"]) == Some("superscript");
                    text.extend((is_raised && words.starts_with(|c: char| c.is_ascii_digit())).then_some('^'));
                    text.push_str(words);
                }
                "tab" => text.push('\t'),
                "br" | "cr" => text.push('\n'),
                "noBreakHyphen" => text.push('-'),
                name => {
                    gather(child, text);
                    text.extend((name == "p").then_some('\n'));
                }
            }
        }
    }
    let mut text = String::new();
    gather(node, &mut text);
    text
}
