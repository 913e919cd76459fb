//! HTML: the text that a reader of the page sees, without its navigation.

use scraper::{ElementRef, Html, Node};

use crate::table::{self, Row};
use crate::writer::one_line;
use crate::{Outcome, Writer};

const UNSEEN: &[&str] =
    &["script", "style", "template", "noscript", "svg", "nav", "iframe", "select", "del", "s", "strike"];
#[rustfmt::skip]
const BLOCKS: &[&str] = &[
    "p", "div", "li", "dt", "dd", "tr", "td", "th", "br", "hr", "section", "article", "aside", "header", "footer", "main",
    "blockquote", "figure", "figcaption", "caption", "details", "summary", "address", "form", "ul", "ol", "dl", "table",
];
const WIDEST_SPAN: u32 = 100;

pub(crate) fn read(text: &str, writer: &mut Writer) -> Outcome {
    let mut line = String::new();
    write(Html::parse_document(text).root_element(), &mut line, writer)?;
    end_line(&mut line, writer)
}

fn is_unseen(element: ElementRef<'_>) -> bool {
    let style = element.attr("style").unwrap_or_default().replace(' ', "");
    UNSEEN.contains(&element.value().name()) || element.attr("hidden").is_some() || style.contains("display:none")
}

/// It keeps 10³ from reading 103.
fn lead_of(element: ElementRef<'_>) -> &'static str {
    let starts_with_a_digit =
        || element.text().next().is_some_and(|text| text.starts_with(|c: char| c.is_ascii_digit()));
    if element.value().name() == "sup" && starts_with_a_digit() { "^" } else { "" }
}

fn end_line(line: &mut String, writer: &mut Writer) -> Outcome {
    writer.paragraph(&one_line(&std::mem::take(line)))
}

fn write(element: ElementRef<'_>, line: &mut String, writer: &mut Writer) -> Outcome {
    let name = element.value().name();
    let level = name.strip_prefix('h').and_then(|level| level.parse().ok());
    let is_block = level.is_some() || name == "pre" || BLOCKS.contains(&name);
    // A table that holds others, or headings, only lays the page out.
    let lays_out = || {
        element.descendent_elements().skip(1).any(|inner| matches!(inner.value().name(), "table" | "h1" | "h2" | "h3"))
    };
    if is_block {
        end_line(line, writer)?;
    }
    match (name, level) {
        // A button in a heading is read with it.
        _ if is_unseen(element) || name == "button" => {}
        ("title", _) => writer.title(&text_of(element)),
        (_, Some(level)) => writer.heading(level, &text_of(element))?,
        ("pre", _) => writer.paragraph(&element.text().collect::<String>())?,
        ("table", _) if !lays_out() => {
            element
                .child_elements()
                .filter(|part| part.value().name() == "caption")
                .try_for_each(|caption| writer.paragraph(&text_of(caption)))?;
            let is_header = |row: &ElementRef<'_>| {
                row.child_elements().all(|cell| cell.value().name() == "th" || text_of(cell).is_empty())
            };
            let marked = seen_rows(element).take_while(is_header).count();
            let is_a_pair = |row: ElementRef<'_>| row.child_elements().map(|cell| cell.value().name()).eq(["th", "td"]);
            match seen_rows(element).all(is_a_pair) {
                true => table::write_pairs(&rows_of(element), writer)?,
                false => table::write_under(Some(marked as u32), rows_of(element), writer)?,
            }
        }
        _ => {
            line.push_str(lead_of(element));
            for child in element.children() {
                match (child.value(), ElementRef::wrap(child)) {
                    (Node::Text(text), _) => line.push_str(text),
                    (_, Some(inner)) => write(inner, line, writer)?,
                    _ => {}
                }
            }
        }
    }
    if is_block { end_line(line, writer) } else { Ok(()) }
}

fn seen_rows(table: ElementRef<'_>) -> impl Iterator<Item = ElementRef<'_>> {
    table.descendent_elements().filter(|row| row.value().name() == "tr" && !is_unseen(*row))
}

fn rows_of(table: ElementRef<'_>) -> Vec<Row> {
    // For each column that a cell from above reaches down into: up to which row, and its text.
    let mut spanned = std::collections::BTreeMap::<u32, (u32, String)>::new();
    let read_row = |(number, row): (u32, ElementRef<'_>)| {
        spanned.retain(|_, (last, _)| *last >= number);
        let mut column = 0;
        for cell in row.child_elements().filter(|cell| !is_unseen(*cell)) {
            let span =
                |name| cell.attr(name).and_then(|span| span.trim().parse().ok()).unwrap_or(1u32).clamp(1, WIDEST_SPAN);
            while spanned.contains_key(&column) {
                column += 1;
            }
            spanned.insert(column, (number + span("rowspan") - 1, text_of(cell)));
            column += span("colspan");
        }
        let cells =
            spanned.iter().filter(|(_, (_, text))| !text.is_empty()).map(|(column, (_, text))| (*column, text.clone()));
        Row { number, cells: cells.collect() }
    };
    (1..).zip(seen_rows(table)).map(read_row).collect()
}

fn text_of(element: ElementRef<'_>) -> String {
    fn gather(element: ElementRef<'_>, text: &mut String) {
        let gap = if BLOCKS.contains(&element.value().name()) { " " } else { "" };
        text.extend([gap, lead_of(element)]);
        for child in element.children() {
            match (child.value(), ElementRef::wrap(child)) {
                (Node::Text(words), _) => text.push_str(words),
                (_, Some(inner)) if !is_unseen(inner) => gather(inner, text),
                _ => {}
            }
        }
        text.push_str(gap);
    }
    let mut text = String::new();
    gather(element, &mut text);
    one_line(&text)
}
