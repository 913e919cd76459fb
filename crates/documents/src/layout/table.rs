//! A table on a page.

use std::ops::Range;

use super::{Extent, bidi};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ruling {
    Grid,
    /// So many rows are above a rule that crosses the table.
    UnderHeader(usize),
    None,
}

#[derive(Clone)]
pub(super) struct Cell {
    pub(super) text: String,
    pub(super) columns: Range<usize>,
    pub(super) style: u64,
}

pub(crate) struct Table {
    /// Each has the cells that hold something, in reading order. None is empty.
    pub(super) rows: Vec<Vec<Cell>>,
    pub(super) columns: Vec<Extent>,
    pub(super) ruling: Ruling,
}

/// A number, a sum of money or a date in figures.
pub(super) fn is_amount(text: &str) -> bool {
    !text.contains(char::is_alphabetic) && text.contains(char::is_numeric)
}

/// An amount that is no year or date, and so is hardly the name of a column.
pub(super) fn is_measure(text: &str) -> bool {
    let is_year = |part: &str| part.parse().is_ok_and(|year: u32| (1900..2100).contains(&year));
    let separators = ['-', '–', '/', '^', ' ', '*', '('];
    let is_date = || text.matches('/').count() == 2 || (text.matches('.').count() == 2 && text.split('.').any(is_year));
    is_amount(text) && !text.split(separators).any(is_year) && !is_date()
}

impl Table {
    pub(super) fn new(mut rows: Vec<Vec<Cell>>, mut columns: Vec<Extent>, ruling: Ruling) -> Self {
        if bidi::is_mostly_right_to_left(rows.iter().flatten().flat_map(|cell| cell.text.chars())) {
            columns.reverse();
            for row in &mut rows {
                row.reverse();
                for cell in row {
                    cell.columns = columns.len() - cell.columns.end..columns.len() - cell.columns.start;
                }
            }
        }
        Self { rows, columns, ruling }
    }

    pub(super) fn is_a_grid(&self) -> bool {
        self.ruling == Ruling::Grid
    }
}
