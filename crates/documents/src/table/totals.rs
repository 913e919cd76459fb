//! A row of totals is no item. A loop would act on it as on one, and a sum would count everything twice.

use super::cells::is_a_totals_label;

/// With no label, a sum of fewer rows may be chance.
const FEWEST_ROWS_WITHOUT_A_LABEL: usize = 3;

/// Whether the last row has no name of its own, and each of its numbers is the sum of those above it.
pub(super) fn end_with_totals(rows: &[Vec<String>]) -> bool {
    let [above @ .., last] = rows else { return false };
    let mut cells: Vec<_> = last.iter().enumerate().filter(|(_, cell)| !cell.is_empty()).collect();
    let has_no_name = if is_labelled(last) {
        cells.retain(|(_, cell)| number_in(cell).is_some());
        true
    } else {
        last[0].is_empty() && above.len() >= FEWEST_ROWS_WITHOUT_A_LABEL
    };
    let is_a_sum = |(column, cell): &(usize, &String)| {
        let sum: f64 = above.iter().filter_map(|row| number_in(&row[*column])).sum();
        // Floats do not add exactly.
        number_in(cell).is_some_and(|total| (total - sum).abs() < 1e-6 + 1e-12 * total.abs())
    };
    has_no_name && cells.iter().all(is_a_sum) && cells.iter().any(|(_, cell)| number_in(cell) != Some(0.0))
}

/// Whether the row has a number, after a word such as `Total`.
pub(super) fn is_labelled(row: &[String]) -> bool {
    let mut cells = row.iter().filter(|cell| !cell.is_empty());
    cells.next().is_some_and(|first| is_a_totals_label(first)) && cells.any(|cell| number_in(cell).is_some())
}

fn number_in(cell: &str) -> Option<f64> {
    cell.replace(',', "").parse().ok().filter(|number: &f64| number.is_finite())
}
