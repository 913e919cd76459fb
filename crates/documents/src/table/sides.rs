//! Tables that stand side by side. Read as one, they would tie each row of one to a row of the other.

use std::collections::BTreeSet;

use super::cells::Kind;
use super::grid::Line;

/// Returns the sides from left to right.
pub(super) fn split(lines: Vec<Line>, hidden_columns: &BTreeSet<u32>) -> Vec<Vec<Line>> {
    const MOST_SIDES: usize = 10;
    let mut sides = Vec::new();
    let mut rest = lines;
    while let Some(start) = start_of_next_side(&rest, hidden_columns)
        && sides.len() < MOST_SIDES
    {
        let cut = |line: &mut Line| Line { cells: line.cells.split_off(&start), ..*line };
        let right = rest.iter_mut().map(cut).collect();
        sides.push(without_empty_lines(rest));
        rest = without_empty_lines(right);
    }
    sides.push(rest);
    sides
}

/// An empty column may also just space one table out. So each side must have its own labels, and end in its own row.
fn start_of_next_side(lines: &[Line], hidden_columns: &BTreeSet<u32>) -> Option<u32> {
    let columns: BTreeSet<u32> = lines.iter().flat_map(|line| line.cells.keys().copied()).collect();
    let is_empty = |column: u32| !columns.contains(&column) && !hidden_columns.contains(&column);
    let start = columns.iter().copied().skip(2).find(|column| is_empty(column - 1))?;
    let is_bridged = lines.iter().any(|line| !line.is_lone() && line.covering(start - 1).is_some());
    let labels: Vec<_> = lines.iter().filter_map(|line| line.cells.get(&start)).collect();
    let has_labels = labels.len() > 1 && labels.iter().all(|label| label.kind() == Kind::Words);
    // A lone cell on a side is a title or a total.
    let right: Vec<_> = (0..lines.len()).filter(|at| lines[*at].cells.range(start..).count() > 1).collect();
    let left: Vec<_> = (0..lines.len()).filter(|at| lines[*at].cells.range(..start).count() > 1).collect();
    let is_unbroken = right.len() > 2 && right[right.len() - 1] - right[0] + 1 == right.len();
    let last = &lines[*left.last().max(right.last())?];
    let ends_on_one_side = last.cells.range(start..).next().is_none() || last.cells.range(..start).next().is_none();
    (!is_bridged && has_labels && is_unbroken && left.len() > 1 && ends_on_one_side).then_some(start)
}

fn without_empty_lines(mut lines: Vec<Line>) -> Vec<Line> {
    for at in 1..lines.len() {
        lines[at].follows_gap |= lines[at - 1].cells.is_empty();
    }
    lines.retain(|line| !line.cells.is_empty());
    lines
}
