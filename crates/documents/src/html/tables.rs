//! A page's tables.

use std::collections::BTreeMap;

use scraper::ElementRef;

use super::{Page, Within};
use crate::table::{Cell, Header, Table};
use crate::{Outcome, Writer};

const WIDEST_SPAN: u32 = 1_000;

fn is(element: ElementRef<'_>, name: &str) -> bool {
    element.value().name() == name
}

/// A table that holds others, or headings, or one column, only lays the page out.
pub(super) fn lays_out(table: ElementRef<'_>) -> bool {
    let inner = || table.descendent_elements().skip(1);
    let has_one_column = || inner().all(|row| !is(row, "tr") || row.child_elements().count() < 2);
    matches!(table.attr("role"), Some("presentation" | "none"))
        || inner().any(|element| matches!(element.value().name(), "table" | "h1" | "h2"))
        || (has_one_column() && !inner().any(|cell| is(cell, "th")))
}

fn is_emphasised(cell: ElementRef<'_>) -> bool {
    let is_bold = |element: ElementRef<'_>| {
        let style = element.attr("style").unwrap_or_default().replace(' ', "");
        matches!(element.value().name(), "th" | "b" | "strong")
            || style.contains("font-weight:bold")
            || style.contains("font-weight:700")
    };
    let first_words =
        cell.descendants().find(|node| node.value().as_text().is_some_and(|text| !text.trim().is_empty()));
    let around = first_words.into_iter().flat_map(|words| words.ancestors()).filter_map(ElementRef::wrap);
    is(cell, "th") || around.take_while(|element| !is(*element, "tr")).any(is_bold)
}

impl<'a> Page<'a> {
    pub(super) fn write_table(&self, element: ElementRef<'a>, writer: &mut Writer) -> Outcome {
        for caption in element.child_elements().filter(|part| is(*part, "caption")) {
            writer.paragraph(&self.text_of(caption, Within::Text))?;
        }
        let groups = element.child_elements().filter(|group| self.seen.includes(*group));
        let rows: Vec<_> = groups
            .flat_map(|group| group.child_elements())
            .filter(|row| is(*row, "tr") && self.seen.includes(*row))
            .collect();
        let is_header = |row: &&ElementRef<'a>| {
            row.parent().and_then(ElementRef::wrap).is_some_and(|group| is(group, "thead"))
                || row.child_elements().all(|cell| is(cell, "th") || self.text_of(cell, Within::Cell).is_empty())
        };
        let mut table = Table::new(Header::up_to(rows.iter().take_while(is_header).count() as u32));

        // By first column, the cells that reach down from above: their last row and their width.
        let mut reaching: BTreeMap<u32, (u32, u32)> = BTreeMap::new();
        for (number, row) in (1..).zip(&rows) {
            reaching.retain(|_, (last, _)| *last >= number);
            let mut column = 0;
            for cell in row.child_elements().filter(|cell| self.seen.includes(*cell)) {
                while let Some((_, width)) = reaching.get(&column) {
                    column += width;
                }
                let span = |name| cell.attr(name).and_then(|span| span.trim().parse::<u32>().ok()).unwrap_or(1);
                let width = span("colspan").clamp(1, WIDEST_SPAN);
                // A `rowspan` of 0 reaches to the end.
                let more_rows = span("rowspan").wrapping_sub(1).min(rows.len() as u32);
                if more_rows > 0 {
                    reaching.insert(column, (number + more_rows, width));
                }
                let text = self.text_of(cell, Within::Cell);
                table.put(
                    number,
                    column,
                    Cell { is_emphasised: is_emphasised(cell), more_columns: width - 1, more_rows, ..Cell::new(text) },
                );
                column = column.saturating_add(width);
            }
        }
        table.write(writer)
    }
}
