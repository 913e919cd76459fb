//! How a table's rows are written: each with its column names, or else all together as lines.

use super::header;
use super::hyphens::Vocabulary;
use super::table::{Cell, Table, is_amount};
use crate::Outcome;
use crate::writer::Writer;

/// A cell over several columns that is longer than this is a title or a remark.
const LONGEST_SHARED_BYTES: usize = 60;

/// The names of a table's columns, which also serve where it goes on without them.
pub(super) struct Header<'a> {
    table: &'a Table,
    names: Vec<String>,
    rows_written: u32,
}

impl Table {
    /// `earlier` is the header of the table just before, which this one may be the rest of.
    pub(super) fn write<'a>(
        &'a self,
        earlier: Option<Header<'a>>,
        vocabulary: &Vocabulary,
        writer: &mut Writer,
    ) -> Outcome<Option<Header<'a>>> {
        let is_long = |cell: &Cell| cell.columns.len() > 1 && cell.text.len() > LONGEST_SHARED_BYTES;
        let is_title = |row: &&Vec<Cell>| {
            (row.len() == 1 && row[0].columns.start == 0) || (row.len() <= 2 && row.iter().any(is_long))
        };
        let (titles, rows) = self.rows.split_at(self.rows.iter().take_while(is_title).count());
        for title in titles {
            writer.paragraph(&vocabulary.join_broken_words(self.unnamed(title).trim_start_matches(['|', ' '])))?;
        }
        let earlier = earlier.filter(|header| self.goes_on_from(header.table));
        let (head, body) = rows.split_at(header::count_rows(self, rows, earlier.is_some()));
        let mut header = match earlier {
            _ if !head.is_empty() => Header { table: self, names: header::names(self, head), rows_written: 1 },
            Some(earlier) => earlier,
            None => {
                let lines: Vec<String> = rows.iter().map(|row| self.unnamed(row)).collect();
                writer.paragraph(&vocabulary.join_broken_words(&lines.join("\n")))?;
                return Ok(None);
            }
        };
        // Else the name of an empty column would be lost.
        let mut is_used = vec![false; self.columns.len()];
        for cell in body.iter().filter(|row| row.len() > 1).flatten() {
            is_used[cell.columns.start] = true;
        }
        if head.iter().flatten().any(|name| !is_used[name.columns.clone()].contains(&true)) {
            let names: Vec<&str> = header.names.iter().map(String::as_str).filter(|name| !name.is_empty()).collect();
            writer.paragraph(&vocabulary.join_broken_words(&names.join(" | ")))?;
        }
        for row in body {
            header.rows_written += 1;
            writer.row(header.rows_written, &vocabulary.join_broken_words(&self.named(row, &header.names)))?;
        }
        Ok(Some(header))
    }

    fn goes_on_from(&self, earlier: &Self) -> bool {
        let has_figures = |table: &Self, column: usize| {
            let cells = || table.rows.iter().flatten().filter(move |cell| cell.columns.start == column);
            cells().filter(|cell| is_amount(&cell.text)).count() * 2 >= cells().count()
        };
        let is_alike = |at: usize| {
            self.columns[at].overlaps(earlier.columns[at]) && has_figures(self, at) == has_figures(earlier, at)
        };
        self.is_a_grid() == earlier.is_a_grid()
            && self.columns.len() == earlier.columns.len()
            && (0..self.columns.len()).all(is_alike)
    }

    fn named(&self, row: &[Cell], names: &[String]) -> String {
        if let [heading] = row
            && heading.columns.start == 0
        {
            return heading.text.clone();
        }
        let mut parts = Vec::new();
        for cell in row {
            // Only rules show for certain that a cell is meant for several columns.
            let is_shared = self.is_a_grid() && cell.columns.start > 0 && cell.text.len() <= LONGEST_SHARED_BYTES;
            let end = if is_shared { cell.columns.end } else { cell.columns.start + 1 };
            for same in names[cell.columns.start..end].chunk_by(|a, b| a == b) {
                let name = same[0].trim_end_matches(':');
                parts.push(if name.is_empty() { cell.text.clone() } else { format!("{name}: {}", cell.text) });
            }
        }
        parts.join(" | ")
    }

    fn unnamed(&self, row: &[Cell]) -> String {
        // Labels in one look, each before a value in another.
        let is_pair = |pair: &[Cell]| pair.len() == 2 && pair[0].style == row[0].style && pair[1].style != row[0].style;
        let are_pairs = (self.is_a_grid() && self.columns.len() == 2)
            || (row.len() == self.columns.len()
                && !row[0].text.starts_with(char::is_lowercase)
                && row.chunks(2).all(is_pair));
        // An empty cell keeps its place, or else the cells after it would seem to be in other columns.
        let mut text = "| ".repeat(row[0].columns.start) + &row[0].text;
        for (at, cell) in row.iter().enumerate().skip(1) {
            let separator = if text.ends_with(':') {
                " "
            } else if are_pairs && at % 2 == 1 {
                ": "
            } else {
                " | "
            };
            text.push_str(separator);
            if separator == " | " {
                text.push_str(&"| ".repeat(cell.columns.start.saturating_sub(row[at - 1].columns.end)));
            }
            text.push_str(&cell.text);
        }
        text
    }
}
