//! A table's rows, each with its column names. Finds the header under a title, and does without one.

use std::collections::{BTreeMap, BTreeSet};

use crate::Outcome;
use crate::dates;
use crate::writer::{Writer, one_line};

/// How far down a header is looked for.
const TITLE_ROWS: usize = 20;

pub(crate) struct Row {
    /// As the user's program numbers it.
    pub(crate) number: u32,
    /// Only those that hold something, by column from 0.
    pub(crate) cells: BTreeMap<u32, String>,
}

impl Row {
    pub(crate) fn new(number: u32, cells: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let cells = (0..).zip(cells).map(|(column, cell)| (column, cell.as_ref().trim().to_owned()));
        Self { number, cells: cells.filter(|(_, cell)| !cell.is_empty()).collect() }
    }

    pub(crate) fn has_values(&self) -> bool {
        self.cells.values().any(|cell| is_value(cell))
    }

    /// Its cells are names, or a run of years or dates, and not more of what is below them.
    fn is_header_of(&self, below: Option<&Row>) -> bool {
        let values: Vec<_> = self.cells.values().filter(|cell| is_value(cell)).collect();
        let is_period =
            |cell: &&String| cell.parse().is_ok_and(|year: u32| (1900..2100).contains(&year)) || dates::is_iso(cell);
        let is_a_run = values.len() > 1 && (values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b));
        let is_over_amounts = self.cells.iter().filter(|(_, cell)| is_value(cell)).all(|(column, _)| {
            below.and_then(|below| below.cells.get(column)).is_some_and(|under| is_value(under) && !is_period(&under))
        });
        let are_periods = values.iter().all(is_period) && (is_a_run || is_over_amounts);
        let is_like_below = |(column, cell): (&u32, &String)| {
            let under = below.and_then(|below| below.cells.get(column));
            let has_pattern =
                cell.contains(|c: char| c.is_ascii_digit()) && !cell.bytes().all(|byte| byte.is_ascii_digit());
            under.is_some_and(|under| {
                (has_pattern && pattern(cell) == pattern(under)) || (cell.contains('@') && under.contains('@'))
            })
        };
        (values.is_empty() || are_periods) && !self.cells.iter().any(is_like_below)
    }
}

/// A number, an amount or a date.
fn is_value(cell: &str) -> bool {
    cell.contains(|c: char| c.is_ascii_digit()) && (!cell.contains(char::is_alphabetic) || dates::is_iso(cell))
}

fn pattern(cell: &str) -> String {
    cell.replace(|c: char| c.is_ascii_digit(), "0")
}

fn find_header(rows: &[Row]) -> Option<usize> {
    let top = &rows[..rows.len().min(TITLE_ROWS)];
    let widest = top.iter().map(|row| row.cells.len()).max()?;
    let full = top.iter().position(|row| row.cells.len() == widest)?;
    let is_header = |at: &usize| *at + 1 < rows.len() && rows[*at].is_header_of(rows.get(at + 1));
    // A header may leave its corner, or a few columns, unnamed.
    let lacks_only_the_corner =
        |at: &usize| rows[*at].cells.len() > 1 && rows[*at].cells.keys().eq(rows[full].cells.keys().skip(1));
    let names_most = |at: &usize| rows[*at].cells.len() > 1 && rows[*at].cells.len() * 2 >= widest;
    let above_corner = full.checked_sub(1).filter(lacks_only_the_corner).filter(is_header);
    let is_under_data = |at: &usize| {
        *at > 0
            && names_most(&(at - 1))
            && rows[at - 1].has_values()
            && rows[at - 1].number + 1 == rows[*at].number
            && rows[..*at - 1].iter().any(|row| row.cells.len() > 1 && !row.has_values())
    };
    above_corner
        .or(Some(full).filter(is_header).filter(|at| !is_under_data(at)))
        .or_else(|| (0..full).rev().filter(names_most).find(is_header))
}

/// For a table whose first row may be its header, or a title, or neither.
pub(crate) fn write(rows: Vec<Row>, writer: &mut Writer) -> Outcome {
    write_under(None, rows, writer)
}

/// `marked` is the number of the row that the file itself calls its header, or 0 if it could and does not.
pub(crate) fn write_under(marked: Option<u32>, mut rows: Vec<Row>, writer: &mut Writer) -> Outcome {
    rows.retain(|row| !row.cells.is_empty());
    dates::add_iso_spellings(&mut rows, writer);
    let has_labels = rows.iter().all(|row| row.cells.values().next().is_some_and(|label| label.ends_with(':')));
    // On a page, two columns of words with no marked header may be either. Kept together, they read right as both.
    let is_in_doubt = marked == Some(0) && rows.len() <= TITLE_ROWS && !rows.iter().any(Row::has_values);
    if rows.iter().all(|row| row.cells.len() <= 2) && (has_labels || is_in_doubt) {
        return write_pairs(&rows, writer);
    }
    let header =
        rows.iter().position(|row| Some(row.number) == marked && row.cells.len() > 1).or_else(|| find_header(&rows));
    for title in &rows[..header.unwrap_or(0)] {
        writer.paragraph(&title.cells.values().cloned().collect::<Vec<_>>().join(" "))?;
    }
    let (mut names, mut start) = (header.map(|at| &rows[at]), header.map_or(0, |at| at + 1));
    for (at, row) in rows.iter().enumerate().skip(start) {
        // Another table may follow below a gap or a title of its own.
        let is_set_off = at > 0 && (rows[at - 1].number + 1 < row.number || rows[at - 1].cells.len() == 1);
        let follows_values = || rows[..at].iter().rev().take(3).any(Row::has_values);
        let starts_a_table = is_set_off
            && row.cells.len() > 1
            && !row.has_values()
            && follows_values()
            && rows.get(at + 1).is_some_and(|next| {
                next.has_values() && next.cells.len() <= row.cells.len() + 1 && row.is_header_of(Some(next))
            });
        if starts_a_table || names.is_some_and(|names| names.cells == row.cells) {
            write_rows(names, &rows[start..at], writer)?;
            (names, start) = (Some(row), at + 1);
        }
    }
    write_rows(names, &rows[start..], writer)?;
    writer.end_section()
}

/// For a table whose names are down its first column.
pub(crate) fn write_pairs(rows: &[Row], writer: &mut Writer) -> Outcome {
    let line = |row: &Row| row.cells.values().map(|cell| cell.trim_end_matches(':')).collect::<Vec<_>>().join(": ");
    writer.paragraph(&rows.iter().map(line).collect::<Vec<_>>().join("\n"))
}

pub(crate) fn write_rows(names: Option<&Row>, rows: &[Row], writer: &mut Writer) -> Outcome {
    // Else the name of an empty column would be lost, and so would a row that only looks like a header.
    let filled: BTreeSet<_> = rows.iter().flat_map(|row| row.cells.keys()).collect();
    if let Some(names) = names.filter(|names| names.cells.keys().any(|column| !filled.contains(column))) {
        write_row(None, names, writer)?;
    }
    rows.iter().try_for_each(|row| write_row(names, row, writer))
}

fn write_row(names: Option<&Row>, row: &Row, writer: &mut Writer) -> Outcome {
    let named = row.cells.iter().map(|(column, cell)| match names.and_then(|names| names.cells.get(column)) {
        Some(name) => format!("{}: {cell}", one_line(name)),
        None => cell.clone(),
    });
    writer.row(row.number, &named.collect::<Vec<_>>().join(" | "))
}
