//! A table as data: a name for each column, and each cell's bare value.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};
use synapse_base::limits::RUN_STATE_BYTES;

use super::grid::{Header, Line};
use super::parts::{Outline, Part};
use super::{header, numbers, totals};
use crate::sheets::letters_of;
use crate::{Outcome, Writer};

#[derive(Debug, Serialize, Deserialize)]
pub struct Rows {
    /// A table in a spreadsheet has the name of its sheet.
    pub name: Option<String>,
    pub columns: Vec<String>,
    /// Each row has a cell for each column.
    pub cells: Vec<Vec<String>>,
}

/// The titles and the facts around the tables are no rows.
pub(super) fn of_outline(
    outline: &Outline<'_>,
    lines: &[Line],
    stated: Header,
    writer: &mut Writer,
) -> Outcome<Vec<Rows>> {
    if outline.tables.is_empty() && stated == Header::Likely && !lines.is_empty() {
        return Ok(vec![of_one_table(lines, writer)?]);
    }
    let mut bodies = vec![Vec::new(); outline.tables.len()];
    for part in &outline.parts {
        if let Part::Named(table, lines) = part {
            bodies[*table].extend(*lines);
        }
    }
    outline.tables.iter().zip(bodies).map(|(table, body)| rows(table.header, body, writer)).collect()
}

/// Where nothing marks a header, the first row below the title is one, unless it has numbers or dates.
pub(super) fn of_one_table(lines: &[Line], writer: &mut Writer) -> Outcome<Rows> {
    let header = header::find(lines, Header::Likely).unwrap_or_else(|| {
        let first = lines.iter().position(|line| !line.is_lone()).unwrap_or_default();
        if lines.get(first).is_some_and(|line| !line.has_values()) { first..first + 1 } else { 0..0 }
    });
    rows(&lines[header.clone()], lines[header.end..].iter().collect(), writer)
}

fn rows(header: &[Line], mut body: Vec<&Line>, writer: &mut Writer) -> Outcome<Rows> {
    body.retain(|line| !line.repeats_one_of(header));
    let names = header::names(header);
    let places: BTreeSet<u32> = body.iter().chain([&&names]).flat_map(|line| line.cells.keys().copied()).collect();
    if places.len().saturating_mul(body.len()) > RUN_STATE_BYTES / 4 {
        return Err(format!("Its table of {} rows and {} columns is too large. Split it.", body.len(), places.len()));
    }
    let value_at = |line: &Line, place| line.cells.get(place).map(|cell| cell.bare().to_owned()).unwrap_or_default();
    let mut cells: Vec<Vec<String>> =
        body.iter().map(|line| places.iter().map(|place| value_at(line, place)).collect()).collect();
    for column in 0..places.len() {
        numbers::spell_plainly(&mut cells, column);
    }
    if totals::end_with_totals(&cells) {
        cells.pop();
        writer.warn(format!("Row {} adds up the rows above it, so it is not in `rows`.", body[cells.len()].number));
    }
    if let Some(at) = cells.iter().position(|row| totals::is_labelled(row)) {
        writer.warn(format!("Row {} may be a total, and is in `rows`. Remove it if it is no item.", body[at].number));
    }
    Ok(Rows { name: None, columns: names_of(&names, &places), cells })
}

/// A column with no name, or with that of an earlier one, is told apart by its letter.
fn names_of(names: &Line, places: &BTreeSet<u32>) -> Vec<String> {
    let mut taken = HashSet::new();
    let name_at = |place: &u32| {
        let mut name = names.covering(*place).map(|cell| cell.text.clone()).unwrap_or_default();
        while name.is_empty() || !taken.insert(name.clone()) {
            name = format!("{name} {}", letters_of(*place)).trim_start().into();
        }
        name
    };
    places.iter().map(name_at).collect()
}
