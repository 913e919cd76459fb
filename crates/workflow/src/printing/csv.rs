//! Writes CSV in which no value can start another cell, another row or a formula.

use indexmap::IndexSet;
use serde_json::Value;
use synapse_base::json;
use synapse_base::limits::{MIB, RUN_STATE_BYTES};
use synapse_base::replies::inside_fence;
use synapse_base::words::never_a_formula;

use crate::template::Filled;

/// Each row is a list of cells, or an object. The names of objects become a first row.
pub(super) fn of_rows(rows: &[Value], separator: char) -> Result<String, String> {
    let mut table = String::new();
    if rows.iter().all(Value::is_array) {
        rows.iter().for_each(|row| write_row(&mut table, json::items(row), separator));
        return Ok(table);
    }
    let Some(rows) = rows.iter().map(Value::as_object).collect::<Option<Vec<_>>>() else {
        return Err("A table's rows must all be lists, or all be objects.".into());
    };
    let columns: IndexSet<&String> = rows.iter().flat_map(|row| row.keys()).collect();
    if columns.len().saturating_mul(rows.len()) > RUN_STATE_BYTES {
        return Err(format!("The table is past the limit of {} MiB.", RUN_STATE_BYTES / MIB));
    }
    let names: Vec<Value> = columns.iter().map(|name| name.as_str().into()).collect();
    write_row(&mut table, names.iter(), separator);
    for row in rows {
        write_row(&mut table, columns.iter().map(|name| row.get(*name).unwrap_or(&Value::Null)), separator);
    }
    Ok(table)
}

fn write_row<'v>(table: &mut String, cells: impl Iterator<Item = &'v Value>, separator: char) {
    for (position, value) in cells.enumerate() {
        if position > 0 {
            table.push(separator);
        }
        let text = if value.is_null() { String::new() } else { json::plain(value) };
        Cell { text, ..Cell::default() }.write(table, separator);
    }
    table.push_str("\r\n");
}

/// Where a character of a filled-in template comes from.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Template,
    /// A tag that fills whole lines of a table with several columns. It holds CSV itself, as `row | join(',')` does.
    Rows,
    /// Any other tag. It is a cell, or a part of one.
    Value,
    /// The code fence that a model has put around its rows. It is left out.
    Fence,
}

#[derive(Default)]
struct Cell {
    text: String,
    is_quoted: bool,
    /// The template's author began the cell, and so may have written a formula.
    is_the_authors: bool,
}

impl Cell {
    fn push(&mut self, c: char, source: Source) {
        if source == Source::Template && !c.is_whitespace() && !self.is_the_authors {
            self.is_the_authors = self.text.trim_start().is_empty();
        }
        self.text.push(c);
    }

    fn write(self, table: &mut String, separator: char) {
        let text = if self.is_the_authors { self.text.as_str().into() } else { never_a_formula(&self.text) };
        if self.is_quoted || text.contains([separator, '"', '\r', '\n']) {
            table.extend(["\"", &text.replace('"', "\"\""), "\""]);
        } else {
            table.push_str(&text);
        }
    }
}

/// Reads the template's own text as CSV, with each value as plain text in its cell, and writes the cells again.
pub(super) fn of_template(filled: &Filled, separator: Option<char>) -> String {
    let sources = sources_of(filled);
    let characters =
        || filled.text.char_indices().map(|(at, c)| (c, sources[at])).filter(|(_, source)| *source != Source::Fence);
    let separator = separator.unwrap_or_else(|| separator_in(characters()));
    let mut table = String::new();
    let mut cell = Cell::default();
    let mut is_in_quotes = false;
    let mut characters = characters().peekable();
    while let Some((c, source)) = characters.next() {
        let is_syntax = source != Source::Value;
        if is_syntax && c == '"' && is_in_quotes {
            match characters.next_if(|(next, source)| *next == '"' && *source != Source::Value) {
                Some(_) => cell.push(c, source),
                None => is_in_quotes = false,
            }
        } else if is_syntax && c == '"' && cell.text.trim_start().is_empty() {
            cell = Cell { is_quoted: true, ..Cell::default() };
            is_in_quotes = true;
        } else if is_syntax && !is_in_quotes && [separator, '\r', '\n'].contains(&c) {
            std::mem::take(&mut cell).write(&mut table, separator);
            table.push(c);
        } else {
            cell.push(c, source);
        }
    }
    cell.write(&mut table, separator);
    table
}

/// Returns the source of each byte.
fn sources_of(Filled { text, values, .. }: &Filled) -> Vec<Source> {
    let mut sources = vec![Source::Template; text.len()];
    values.iter().for_each(|value| sources[value.clone()].fill(Source::Value));
    let own_text = || text.bytes().zip(&sources).filter(|(_, source)| **source == Source::Template);
    let has_one_column =
        own_text().any(|(byte, _)| !byte.is_ascii_whitespace()) && !own_text().any(|(byte, _)| b",;\t".contains(&byte));
    for value in values.iter().filter(|_| !has_one_column) {
        let is_a_line_break = |at: Option<usize>| {
            at.filter(|at| *at < text.len())
                .is_none_or(|at| sources[at] != Source::Value && b"\r\n".contains(&text.as_bytes()[at]))
        };
        if is_a_line_break(value.start.checked_sub(1)) && is_a_line_break(Some(value.end)) {
            let sources = &mut sources[value.clone()];
            let rows = inside_fence(&text[value.clone()]).unwrap_or(0..sources.len());
            sources.fill(Source::Fence);
            sources[rows].fill(Source::Rows);
        }
    }
    sources
}

/// Much of Europe writes CSV with semicolons.
fn separator_in(characters: impl Iterator<Item = (char, Source)>) -> char {
    let mut syntax = characters.filter(|(_, source)| *source != Source::Value).map(|(c, _)| c);
    syntax.find(|c| [',', ';'].contains(c)).unwrap_or(',')
}
