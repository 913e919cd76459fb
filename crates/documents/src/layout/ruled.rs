//! Finds the tables whose cells are drawn with rules.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Extent;
use super::aligned::columns_under;
use super::paragraphs::{append_line, text_of};
use super::phrases::{Line, Phrase, into_lines};
use super::rules::{NEAR, Rule, Rules, is_ruled};
use super::table::{Cell, Ruling, Table, is_amount};

/// A cell that reaches over several rows is repeated in each, if it is as short as a name.
const REPEATED_BYTES: usize = 200;

/// Replaces the phrases of each ruled table with one that holds the table.
pub(super) fn gather_tables(mut phrases: Vec<Phrase>, rules: &Rules) -> Vec<Phrase> {
    let mut left = Rules { horizontal: rules.horizontal.clone(), vertical: rules.vertical.clone() };
    let mut grids: Vec<Grid> = std::iter::from_fn(|| left.take_connected()).filter_map(Grid::new).collect();
    // A table may stand inside a frame, so the inner one takes its phrases first.
    grids.sort_by(|a, b| a.across().width().total_cmp(&b.across().width()));
    for grid in grids {
        let mut cells: BTreeMap<Place, Vec<Phrase>> = BTreeMap::new();
        for phrase in phrases.extract_if(.., |phrase| grid.holds(phrase)) {
            cells.entry(grid.place_of(&phrase)).or_default().push(phrase);
        }
        let mut cells: Vec<_> = cells.into_iter().map(|(place, phrases)| (place, into_lines(phrases))).collect();
        cells.iter_mut().flat_map(|(_, lines)| lines).for_each(Line::attach_list_marker);
        if !is_a_table(&cells) {
            phrases.extend(cells.into_iter().flat_map(|(_, lines)| lines).flat_map(|line| line.phrases));
            continue;
        }
        let first = &cells[0].1[0].phrases[0];
        let table = Some(Box::new(grid.table(&cells)));
        phrases.push(Phrase { text: String::new(), across: grid.across(), table, ..*first });
    }
    phrases
}

/// The rows and columns that a cell covers. `bottom` and `right` are past its end.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    top: usize,
    left: usize,
    bottom: usize,
    right: usize,
}

/// Where the rules leave rows or columns undivided, the alignment of the text is the better guide.
fn is_a_table(cells: &[(Place, Vec<Line>)]) -> bool {
    let rows = cells.chunk_by(|a, b| a.0.top == b.0.top);
    let lines = || cells.iter().flat_map(|(_, lines)| lines);
    let hides_columns = lines().filter(|line| line.phrases.len() > 1).count() * 4 > lines().count();
    let is_a_list = |lines: &[Line]| lines.iter().filter(|line| is_amount(&line.phrases[0].text)).count() > 2;
    let in_lists: usize = cells.iter().filter(|(_, lines)| is_a_list(lines)).map(|(_, lines)| lines.len()).sum();
    let hides_rows = in_lists * 5 > lines().count();
    rows.filter(|row| row.len() > 1).count() > 1 && !hides_columns && !hides_rows
}

struct Grid {
    rules: Rules,
    xs: Vec<f32>,
    ys: Vec<f32>,
}

impl Grid {
    fn new(rules: Rules) -> Option<Self> {
        // A table may have no outer border, and then ends where the rules across it end.
        let edges = |along: &[Rule], across: &[Rule]| {
            let mut edges: Vec<f32> = along.iter().map(|rule| rule.at).collect();
            edges.extend(across.iter().map(|rule| rule.from).reduce(f32::min));
            edges.extend(across.iter().map(|rule| rule.to).reduce(f32::max));
            edges.sort_by(f32::total_cmp);
            edges.dedup_by(|next, edge| *next - *edge <= NEAR);
            edges
        };
        let xs = edges(&rules.vertical, &rules.horizontal);
        let ys = edges(&rules.horizontal, &rules.vertical);
        (xs.len() > 2 && ys.len() > 2).then_some(Self { rules, xs, ys })
    }

    fn across(&self) -> Extent {
        Extent { left: self.xs[0], right: self.xs[self.xs.len() - 1] }
    }

    fn holds(&self, phrase: &Phrase) -> bool {
        let is_inside = |edges: &[f32], at: f32| edges[0] < at && at < edges[edges.len() - 1];
        let (x, y) = centre(phrase);
        phrase.table.is_none() && is_inside(&self.xs, x) && is_inside(&self.ys, y)
    }

    fn place_of(&self, phrase: &Phrase) -> Place {
        let (x, y) = centre(phrase);
        let (left, right) = between_rules(&self.xs, &self.rules.vertical, x, y);
        let (top, bottom) = between_rules(&self.ys, &self.rules.horizontal, y, x);
        Place { top, left, bottom, right }
    }

    fn table(&self, cells: &[(Place, Vec<Line>)]) -> Table {
        // Only an edge at which some cell starts makes a row or a column. The others are padding or double rules.
        let starts = |edge: fn(&Place) -> usize| {
            let mut starts: Vec<usize> = cells.iter().map(|(place, _)| edge(place)).collect();
            starts.sort_unstable();
            starts.dedup();
            starts
        };
        let tops = starts(|place| place.top);
        let lefts = starts(|place| place.left);
        let index = |starts: &[usize], edge: usize| starts.partition_point(|start| *start < edge);
        let columns: Vec<_> =
            lefts.iter().map(|left| Extent { left: self.xs[*left], right: self.xs[left + 1] }).collect();
        let mut rows = vec![Vec::new(); tops.len()];
        for (place, lines) in cells {
            let top = index(&tops, place.top);
            for cell in cells_of(lines, index(&lefts, place.left)..index(&lefts, place.right), &columns) {
                let bottom = if cell.text.len() <= REPEATED_BYTES { index(&tops, place.bottom) } else { top + 1 };
                rows[top..bottom].iter_mut().for_each(|row| row.push(cell.clone()));
            }
        }
        for row in &mut rows {
            row.sort_by_key(|cell| cell.columns.start);
        }
        Table::new(rows, columns, Ruling::Grid)
    }
}

/// What lies between one set of rules is one cell, unless it is a line of phrases over different columns.
fn cells_of(lines: &[Line], span: Range<usize>, columns: &[Extent]) -> Vec<Cell> {
    if let [line] = lines {
        let cell = |phrase: &Phrase| Cell {
            text: phrase.text.clone(),
            columns: columns_under(phrase.across, columns),
            style: phrase.style,
        };
        let cells: Vec<Cell> = line.phrases.iter().map(cell).collect();
        let are_apart = cells.windows(2).all(|pair| pair[0].columns.end <= pair[1].columns.start);
        if cells.len() > 1
            && are_apart
            && cells.iter().all(|cell| span.contains(&cell.columns.start) && !cell.columns.is_empty())
        {
            return cells;
        }
    }
    let mut text = String::new();
    for line in lines {
        append_line(&mut text, &text_of(line), ' ');
    }
    vec![Cell { text, columns: span, style: lines[0].phrases[0].style }]
}

fn centre(phrase: &Phrase) -> (f32, f32) {
    (phrase.across.middle(), phrase.baseline - 0.3 * phrase.size)
}

/// The nearest edges before and after `at` that have a rule at `place`, or else the outer ones.
fn between_rules(edges: &[f32], rules: &[Rule], at: f32, place: f32) -> (usize, usize) {
    let has_rule = |edge: &usize| is_ruled(rules, edges[*edge] - 0.1, edges[*edge] + NEAR, place);
    let next = edges.partition_point(|edge| *edge < at);
    ((0..next).rfind(has_rule).unwrap_or(0), (next..edges.len()).find(has_rule).unwrap_or(edges.len() - 1))
}
