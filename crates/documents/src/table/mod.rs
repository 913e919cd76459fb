//! Tables. A reader puts cells into a [`Table`], and this module works out its shape and writes it. A table that
//! is only drawn, in a PDF or a scan, is found by [`crate::layout`] instead.
//!
//! A cell gets a name only where the shape is clear. Where it is not, the cells are given plainly, because a wrong name
//! states a false fact.

mod cells;
mod dates;
mod grid;
mod header;
mod labels;
mod numbers;
mod parts;
mod rows;
mod sides;
mod totals;

use std::collections::BTreeSet;

use self::grid::Line;
pub(crate) use self::grid::{Cell, Header, Table};
use self::labels::Labels;
use self::parts::{Columns, Outline, Part};
pub use self::rows::Rows;
use crate::{Outcome, Writer};

/// A table of up to this many rows can be taken in at a glance. It is also how far down a header is looked for.
const FEW_ROWS: usize = 20;

impl Table {
    pub(crate) fn write(self, writer: &mut Writer) -> Outcome {
        let header = self.header;
        let hidden_columns = self.hidden_columns.clone();
        for mut lines in sides::split(self.into_lines(), &hidden_columns) {
            dates::add_iso_spellings(&mut lines, writer);
            let outline = parts::outline(&lines, header);
            outline.write(writer)?;
            if writer.is_for_a_whole {
                for rows in rows::of_outline(&outline, &lines, header, writer)? {
                    writer.table(rows);
                }
            }
        }
        Ok(())
    }

    /// This is for a file that is one table, whatever gaps it has.
    pub(crate) fn into_rows(self, writer: &mut Writer) -> Outcome<Rows> {
        let mut lines = self.into_lines();
        dates::add_iso_spellings(&mut lines, writer);
        rows::of_one_table(&lines, writer)
    }
}

impl Outline<'_> {
    fn write(&self, writer: &mut Writer) -> Outcome {
        for part in &self.parts {
            match part {
                Part::Header(table) => write_unused_names(&self.tables[*table], writer)?,
                Part::Named(table, lines) => write_named(&self.tables[*table], lines, writer)?,
                Part::Labelled(labels, lines) => write_labelled(labels, lines, writer)?,
                Part::Together(lines) => write_together(lines, writer)?,
                Part::Plain(lines) => write_plain(lines, writer)?,
            }
        }
        Ok(())
    }
}

/// Else the name of an empty column would be lost, and so would a row that only looks like a header.
fn write_unused_names(columns: &Columns<'_>, writer: &mut Writer) -> Outcome {
    if columns.has_an_empty_one() { write_plain(columns.header, writer) } else { Ok(()) }
}

fn write_named(columns: &Columns<'_>, lines: &[Line], writer: &mut Writer) -> Outcome {
    for line in lines.iter().filter(|line| !columns.is_repeated_by(line)) {
        let mut named = Vec::new();
        for (column, cell) in &line.cells {
            match columns.names_of(*column, cell)[..] {
                [] => named.push(cell.text.clone()),
                ref names => named.extend(names.iter().map(|name| format!("{name}: {}", cell.text))),
            }
        }
        writer.row(line.number, &named.join(" | "))?;
    }
    Ok(())
}

fn write_labelled(labels: &Labels, lines: &[Line], writer: &mut Writer) -> Outcome {
    if lines.len() > 2 * FEW_ROWS {
        return lines.iter().try_for_each(|line| writer.row(line.number, &labels.pairs_in(line).join(" | ")));
    }
    let pairs: Vec<_> = lines.iter().flat_map(|line| labels.pairs_in(line)).collect();
    writer.paragraph(&pairs.join("\n"))
}

/// Writes the lines in one passage, with empty cells in their places, so that it reads right whichever way its names
/// run.
fn write_together(lines: &[Line], writer: &mut Writer) -> Outcome {
    let columns: BTreeSet<u32> = lines.iter().flat_map(|line| line.cells.keys().copied()).collect();
    let text_of = |line: &Line| {
        let last = line.cells.keys().next_back().copied().unwrap_or_default();
        let shown = columns.range(..=last).filter(|column| !line.is_lone() || **column == last);
        let cells: Vec<_> = shown.map(|column| line.covering(*column).map_or("", |cell| &cell.text)).collect();
        cells.join(" | ")
    };
    writer.paragraph(&lines.iter().map(text_of).collect::<Vec<_>>().join("\n"))
}

fn write_plain(lines: &[Line], writer: &mut Writer) -> Outcome {
    lines.iter().try_for_each(|line| writer.row(line.number, &line.texts().collect::<Vec<_>>().join(" | ")))
}
