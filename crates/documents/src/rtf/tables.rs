//! RTF has no tables, only rows one after another. A cell has no column either, only a right edge.

use crate::table::{Cell, Header, Table};
use crate::{Outcome, Writer};

/// Programs round the edges of one column differently from row to row. This is a millimetre, in their unit.
const SAME_EDGE: i32 = 57;

#[derive(Clone, Copy, Default)]
struct Layout {
    right_edge: i32,
    continues_above: bool,
    continues_left: bool,
}

#[derive(Default)]
struct Row {
    is_header: bool,
    layouts: Vec<Layout>,
    cells: Vec<Cell>,
}

#[derive(Default)]
pub(super) struct Rows {
    done: Vec<Row>,
    /// Its layout stays in force for later rows, until the file gives another.
    open: Row,
    next_layout: Layout,
}

impl Rows {
    pub(super) fn obey(&mut self, word: &str, number: Option<i32>) {
        match word {
            "trowd" => {
                self.open.layouts.clear();
                self.open.is_header = false;
            }
            "trhdr" => self.open.is_header = true,
            "clvmrg" => self.next_layout.continues_above = true,
            "clmrg" => self.next_layout.continues_left = true,
            "cellx" => {
                let layout = std::mem::take(&mut self.next_layout);
                self.open.layouts.push(Layout { right_edge: number.unwrap_or(0), ..layout });
            }
            "row" => {
                let cells = std::mem::take(&mut self.open.cells);
                let layouts = self.open.layouts.iter().take(cells.len()).copied().collect();
                self.done.push(Row { is_header: self.open.is_header, layouts, cells });
            }
            _ => {}
        }
    }

    pub(super) fn end_cell(&mut self, text: String, is_bold: bool) {
        self.open.cells.push(Cell { is_emphasised: is_bold, ..Cell::new(text) });
    }

    pub(super) fn write(mut self, writer: &mut Writer) -> Outcome {
        if !self.open.cells.is_empty() {
            self.obey("row", None);
        }
        let mut edges: Vec<i32> =
            self.done.iter().flat_map(|row| &row.layouts).map(|layout| layout.right_edge).collect();
        edges.sort_unstable();
        edges.dedup_by(|later, earlier| later.saturating_sub(*earlier) < SAME_EDGE);
        let marked = self.done.iter().take_while(|row| row.is_header).count();
        let mut table = Table::new(Header::up_to(marked as u32));
        for (number, row) in (1..).zip(self.done) {
            let mut column = 0;
            for (at, cell) in row.cells.into_iter().enumerate() {
                let layout = row.layouts.get(at).copied().unwrap_or_default();
                let end = (edges.partition_point(|edge| *edge <= layout.right_edge) as u32).max(column + 1);
                if layout.continues_left {
                    table.merge_into_left(number, column, end - column);
                } else if layout.continues_above {
                    table.merge_into_above(number, column);
                } else {
                    table.put(number, column, Cell { more_columns: end - column - 1, ..cell });
                }
                column = end;
            }
        }
        table.write(writer)
    }
}
