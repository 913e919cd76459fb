//! A Word document's tables.

use roxmltree::Node;

use super::Part;
use super::styles::switch;
use crate::table::{Cell, Header, Table};
use crate::xml::Element;

/// A box around some text, or one row that sets other tables side by side.
pub(super) fn lays_out(table: Node<'_, '_>) -> bool {
    let rows = table.outermost("tr");
    let has_one_column = rows.iter().all(|row| row.outermost("tc").len() < 2);
    let has_a_header = rows.first().is_some_and(|row| is_header(*row));
    (has_one_column && !has_a_header) || (rows.len() == 1 && table.find("tbl").is_some())
}

fn is_header(row: Node<'_, '_>) -> bool {
    switch(row, &["trPr", "tblHeader"]) == Some(true)
}

fn count(node: Node<'_, '_>, path: &[&str]) -> Option<u32> {
    node.setting(path)?.parse::<u8>().ok().map(u32::from)
}

/// Whether the cell is merged into the one above it (`vMerge`) or before it (`hMerge`).
fn continues(cell: Node<'_, '_>, merge: &str) -> bool {
    cell.at(&["tcPr", merge]).is_some_and(|merge| merge.get("val") != Some("restart"))
}

impl Part<'_> {
    pub(super) fn table_of(&self, node: Node<'_, '_>) -> Table {
        let mut rows = node.outermost("tr");
        rows.retain(|row| !self.is_left_out(*row));
        let mut table = Table::new(match rows.iter().take_while(|row| is_header(**row)).count() {
            0 if self.styles.sets_off_first_row(node) => Header::Likely,
            marked => Header::up_to(marked as u32),
        });
        for (number, row) in (1..).zip(rows) {
            let mut column = count(row, &["trPr", "gridBefore"]).unwrap_or(0);
            for cell in row.outermost("tc") {
                let width = count(cell, &["tcPr", "gridSpan"]).unwrap_or(1).max(1);
                if continues(cell, "hMerge") {
                    table.merge_into_left(number, column, width);
                } else if continues(cell, "vMerge") {
                    table.merge_into_above(number, column);
                } else {
                    let text = self.text_of_cell(cell);
                    table.put(
                        number,
                        column,
                        Cell { is_emphasised: self.is_emphasised(cell), more_columns: width - 1, ..Cell::new(text) },
                    );
                }
                column += width;
            }
        }
        table
    }

    fn is_emphasised(&self, cell: Node<'_, '_>) -> bool {
        let fill = cell.at(&["tcPr", "shd"]).and_then(|shade| shade.get("fill"));
        let is_shaded = fill.is_some_and(|fill| fill != "auto" && !fill.eq_ignore_ascii_case("ffffff"));
        is_shaded || cell.find("t").and_then(|text| text.parent()).is_some_and(|run| self.styles.is_bold(run))
    }
}
