//! Finds the tables that have no grid, by the way their cells line up.

use std::ops::Range;

use super::paragraphs::append_line;
use super::phrases::{Line, Phrase};
use super::table::{Cell, Ruling, Table, is_amount, is_measure};
use super::{Extent, Rules};

/// These are distances from one baseline to the next, in ems.
const WIDEST_ROW_STEP: f32 = 3.6;
const WIDEST_WRAP_STEP: f32 = 1.5;
/// Lines that are closer than this overlap, so they cannot be two rows.
const NARROWEST_ROW_STEP: f32 = 0.8;
const HEADER_LINES: usize = 8;
const MOST_COLUMNS: usize = 100;

/// Each table, with the lines that it takes up.
pub(super) fn find_tables(lines: &[Line], rules: &Rules) -> Vec<(Range<usize>, Table)> {
    let mut tables = Vec::new();
    let mut taken = 0;
    let mut next = 0;
    while let Some(first) = (next..lines.len()).find(|at| lines[*at].phrases.len() > 1) {
        let end = first + length_of_table(&lines[first..]);
        let start = first - count_lines_above(&lines[taken..first], &lines[first..end]);
        if let Some(table) = read_table(&lines[start..end], rules) {
            tables.push((start..end, table));
            taken = end;
        }
        next = end;
    }
    tables
}

/// A name over several columns, or the top of a tall cell, stands alone on its line, right of the first column.
fn count_lines_above(above: &[Line], table: &[Line]) -> usize {
    let firsts = || table.iter().map(|line| line.phrases[0].across);
    let margin = firsts().map(|cell| cell.left).fold(f32::MAX, f32::min);
    let at_margin = firsts().filter(|cell| cell.left < margin + table[0].size);
    let first_column_end = at_margin.map(|cell| cell.right).fold(margin, f32::max);
    let mut below = &table[0];
    let belongs = above.iter().rev().take(3).take_while(|line| {
        line.across().left > first_column_end && step(line, std::mem::replace(&mut below, line)) < 2.0
    });
    belongs.count()
}

fn step(above: &Line, line: &Line) -> f32 {
    (line.baseline - above.baseline) / line.size.max(above.size)
}

fn has_measures(line: &Line) -> bool {
    line.phrases.iter().skip(1).any(|phrase| is_measure(&phrase.text))
}

/// How many of the lines belong with the first, which has several cells.
fn length_of_table(lines: &[Line]) -> usize {
    let mut length = 1;
    let mut first_cell = lines[0].phrases[0].across;
    let mut second_column = lines[0].phrases[1].across.left;
    let mut follows_measures = has_measures(&lines[0]);
    for at in 1..lines.len() {
        let line = &lines[at];
        let gap = step(&lines[at - 1], line);
        if gap > WIDEST_ROW_STEP || at - length > HEADER_LINES {
            break;
        }
        let cell = line.phrases[0].across;
        let is_set_off = at > 1 && gap > 1.8 && gap > 1.4 * step(&lines[at - 2], &lines[at - 1]);
        if line.phrases.len() > 1 {
            // Names below figures start another table.
            let is_names =
                !line.phrases.iter().skip(1).any(|phrase| is_measure(&phrase.text) || phrase.text.chars().count() < 4);
            if follows_measures && is_names && (is_set_off || at > length) {
                break;
            }
            follows_measures |= has_measures(line);
            if cell.left < first_cell.right {
                first_cell = cell;
                second_column = line.phrases[1].across.left;
            }
            length = at + 1;
        } else if cell.left < first_cell.right && cell.right > second_column {
            break;
        } else if at == length && gap < WIDEST_WRAP_STEP {
            let is_in_later_column = cell.left > first_cell.right;
            let was_drawn_within = lines[at - 1].phrases.iter().any(|phrase| phrase.order > line.phrases[0].order);
            if is_in_later_column || was_drawn_within {
                length = at + 1;
            }
        }
    }
    length
}

fn read_table(lines: &[Line], rules: &Rules) -> Option<Table> {
    if lines.iter().filter(|line| line.phrases.len() > 1).count() < 2 {
        return None;
    }
    // Names may be wider than their columns, or stand over several, so the rows below decide where the columns are.
    let ruled_off = count_ruled_off(lines, rules);
    let (head, body) = lines.split_at(ruled_off.unwrap_or_else(|| count_above_figures(lines)));
    let mut columns = Vec::new();
    add_columns(body, &mut columns)?;
    join_halves(&lines[head.len().saturating_sub(1)..], &mut columns);
    for line in head.iter().rev() {
        add_empty_columns(line, &mut columns);
    }
    let (mut rows, ruling) = match ruled_off {
        Some(count) => (head.iter().map(|line| Row::of(line, &columns)).collect(), Ruling::UnderHeader(count)),
        None => (Vec::new(), Ruling::None),
    };
    rows.extend(into_rows(&lines[rows.len()..], &columns));
    for row in rows.iter_mut().take(head.len().saturating_sub(1)) {
        row.widen_to_underlines(rules, &columns);
    }
    let rows: Vec<Vec<Cell>> = rows.into_iter().map(|row| row.cells).collect();
    let is_plain = |cell: &&Cell| cell.columns.len() == 1;
    let lined_up = rows.iter().filter(|row| row.iter().filter(is_plain).count() > 1).count();
    (lined_up > 0 && lined_up * 3 >= rows.len()).then(|| Table::new(rows, columns, ruling))
}

/// How many lines are above the first rule that crosses the whole table, if that is near the top.
fn count_ruled_off(lines: &[Line], rules: &Rules) -> Option<usize> {
    let table = lines.iter().map(Line::across).reduce(Extent::union)?;
    let is_ruled_off = |pair: &[Line]| {
        let mut between = rules.across_between(pair[0].baseline, pair[1].baseline - 0.5 * pair[1].size);
        between.any(|rule| -rule.gap_to(table) > 0.9 * table.width())
    };
    let count = 1 + lines.windows(2).take(HEADER_LINES).position(is_ruled_off)?;
    // A rule over a total looks the same.
    let figures = lines[..count].iter().filter(|line| has_measures(line)).count();
    let style = |line: &Line| line.phrases[line.phrases.len() - 1].style;
    let looks_alike = count > 2 || style(&lines[0]) == style(&lines[count - 1]);
    (count <= 2 * (lines.len() - count) && figures * 2 < count && looks_alike).then_some(count)
}

fn count_above_figures(lines: &[Line]) -> usize {
    let first = lines.iter().take(HEADER_LINES).position(has_measures).unwrap_or(0);
    let with_figures = lines[first..].iter().filter(|line| has_measures(line)).count();
    if with_figures * 2 > lines.len() - first { first } else { 0 }
}

/// The sorted `columns` that `cell` overlaps. If none, the range is empty and lies where a new one would go.
pub(super) fn columns_under(cell: Extent, columns: &[Extent]) -> Range<usize> {
    let start = columns.partition_point(|column| column.right <= cell.left);
    start..columns.partition_point(|column| column.left < cell.right).max(start)
}

/// The fullest lines come first, so that a cell which spans columns finds them there and does not merge them.
fn add_columns(lines: &[Line], columns: &mut Vec<Extent>) -> Option<()> {
    let mut fullest: Vec<&Line> = lines.iter().collect();
    fullest.sort_by_key(|line| std::cmp::Reverse(line.phrases.len()));
    for phrase in fullest.iter().flat_map(|line| &line.phrases) {
        let under = columns_under(phrase.across, columns);
        match under.len() {
            0 if columns.len() == MOST_COLUMNS => return None,
            0 => columns.insert(under.start, phrase.across),
            1 => columns[under.start] = columns[under.start].union(phrase.across),
            _ => {}
        }
    }
    Some(())
}

/// A centred name and the short cells at the left of its column may not overlap, and so make two columns. No line fills
/// both of them.
fn join_halves(lines: &[Line], columns: &mut Vec<Extent>) {
    for at in (1..columns.len()).rev() {
        let left = columns[at - 1];
        let right = columns[at];
        let fills = |line: &Line, column: Extent| line.phrases.iter().position(|phrase| phrase.across.overlaps(column));
        let cells: Vec<_> = lines.iter().map(|line| (fills(line, left), fills(line, right))).collect();
        let are_apart = cells.iter().any(|cells| matches!(cells, (Some(left), Some(right)) if left != right));
        let are_bridged = cells.iter().any(|(left, right)| left.is_some() && left == right);
        let is_only_a_name = cells[0] != (None, None)
            && (cells[1..].iter().all(|(left, _)| left.is_none())
                || cells[1..].iter().all(|(_, right)| right.is_none()));
        if !are_apart && (are_bridged || is_only_a_name) {
            columns[at - 1] = left.union(right);
            columns.remove(at);
        }
    }
}

/// A name may stand beside its column and not over it, as when it is set left and the figures right. If the nearest
/// column has another name, this one's column is empty.
fn add_empty_columns(line: &Line, columns: &mut Vec<Extent>) {
    for (at, phrase) in line.phrases.iter().enumerate() {
        let under = columns_under(phrase.across, columns);
        if !under.is_empty() {
            continue;
        }
        let neighbours = &line.phrases[at.saturating_sub(1)..line.phrases.len().min(at + 2)];
        let is_free = |column: &usize| !neighbours.iter().any(|other| other.across.overlaps(columns[*column]));
        let distance = |column: &usize| columns[*column].gap_to(phrase.across);
        let beside = under.start.saturating_sub(1)..columns.len().min(under.start + 1);
        match beside.filter(is_free).min_by(|a, b| distance(a).total_cmp(&distance(b))) {
            Some(column) => columns[column] = columns[column].union(phrase.across),
            None => columns.insert(under.start, phrase.across),
        }
    }
}

struct Row<'a> {
    cells: Vec<Cell>,
    first_line: &'a Line,
    last_line: &'a Line,
    /// The earliest and the latest of its phrases, in the order of drawing.
    first_drawn: usize,
    last_drawn: usize,
}

impl<'a> Row<'a> {
    fn of(line: &'a Line, columns: &[Extent]) -> Self {
        let mut row =
            Self { cells: Vec::new(), first_line: line, last_line: line, first_drawn: usize::MAX, last_drawn: 0 };
        for Phrase { text, across, style, order, .. } in &line.phrases {
            let under = columns_under(*across, columns);
            let start = under.start.min(columns.len() - 1);
            row.add(Cell { text: text.clone(), columns: start..under.end.max(start + 1), style: *style });
            row.first_drawn = row.first_drawn.min(*order);
            row.last_drawn = row.last_drawn.max(*order);
        }
        row
    }

    fn cell_in(&self, column: usize) -> Option<&Cell> {
        self.cells.iter().find(|cell| cell.columns.start == column)
    }

    fn add(&mut self, cell: Cell) {
        match self.cells.binary_search_by_key(&cell.columns.start, |other| other.columns.start) {
            Ok(at) => append_line(&mut self.cells[at].text, &cell.text, ' '),
            Err(at) => self.cells.insert(at, cell),
        }
    }

    /// The rule under a name shows which columns it is for.
    fn widen_to_underlines(&mut self, rules: &Rules, columns: &[Extent]) {
        let line = self.last_line;
        for rule in rules.across_between(line.baseline, line.baseline + line.size) {
            let under = columns_under(Extent { left: rule.left + 2.0, right: rule.right - 2.0 }, columns);
            let mut above = self.cells.iter_mut().filter(|cell| under.contains(&cell.columns.start));
            if let (Some(only), None, 1..) = (above.next(), above.next(), under.start) {
                only.columns = under.start..under.end.max(only.columns.end);
            }
        }
    }

    /// An amount is never the second line of a cell, and neither are the names below a name over several columns.
    fn has_room_for(&self, below: &Self) -> bool {
        below.cells.iter().all(|cell| {
            let overlaps =
                |other: &&Cell| other.columns.start < cell.columns.end && cell.columns.start < other.columns.end;
            let is_a_figure = is_measure(&cell.text) && below.cells.len() > 1;
            let fits_under = |above: &Cell| {
                above.columns == cell.columns && !is_a_figure && !(is_amount(&above.text) && is_amount(&cell.text))
            };
            self.cells.iter().filter(overlaps).all(fits_under)
        })
    }

    fn take_in(&mut self, below: Self) {
        below.cells.into_iter().for_each(|cell| self.add(cell));
        self.last_line = below.last_line;
        self.last_drawn = self.last_drawn.max(below.last_drawn);
    }

    /// Whether `below` reads as the rest of this row's cells.
    fn wraps_into(&self, below: &Self) -> bool {
        let has_amounts = |row: &Self| row.cells.iter().any(|cell| is_amount(&cell.text));
        let goes_on = below.cell_in(0).is_some_and(|label| label.text.starts_with(char::is_lowercase));
        let is_half_a_label = self.cells.len() == 1 && self.cell_in(0).is_some_and(|label| !label.text.ends_with(':'));
        let is_rest_of_cells = !has_amounts(below)
            && below.cells.len() < self.cells.len()
            && below
                .cells
                .iter()
                .all(|cell| self.cell_in(cell.columns.start).is_some_and(|above| !is_amount(&above.text)))
            && (goes_on || below.cell_in(0).is_none());
        step(self.last_line, below.last_line) < WIDEST_WRAP_STEP && ((is_half_a_label && goes_on) || is_rest_of_cells)
    }
}

/// A cell may have several lines. Most programs finish one cell before they draw the next, so a line that was drawn
/// before the end of the row above it is part of that row.
fn into_rows<'a>(lines: &'a [Line], columns: &[Extent]) -> Vec<Row<'a>> {
    let rows: Vec<Row> = lines.iter().map(|line| Row::of(line, columns)).collect();
    let full: Vec<&Row> = rows.iter().filter(|row| row.cells.len() > 1).collect();
    let overlap = |pair: &&[&Row]| pair[1].first_drawn < pair[0].last_drawn;
    let is_drawn_by_column = full.windows(2).filter(overlap).count() * 10 > full.len().saturating_sub(1) * 9;
    let rows = merge(rows, |row, below| !is_drawn_by_column && below.first_drawn < row.last_drawn);
    merge(join_centred_labels(rows), Row::wraps_into)
}

/// Where cells are centred in their row, a label of several lines starts above the cells beside it.
fn join_centred_labels(rows: Vec<Row<'_>>) -> Vec<Row<'_>> {
    let mut joined: Vec<Row> = Vec::new();
    for mut row in rows {
        for _ in 0..count_label_lines(&joined, &row) {
            if let Some(mut top) = joined.pop() {
                top.take_in(row);
                row = top;
            }
        }
        joined.push(row);
    }
    joined
}

/// How many of the last rows `above` are the top of the label of `row`. It reaches as far up as it reaches down.
fn count_label_lines(above: &[Row], row: &Row) -> usize {
    if row.cells.iter().all(|cell| cell.columns.start == 0) {
        return 0;
    }
    let reach = step(row.first_line, row.last_line).max(NARROWEST_ROW_STEP) + 0.1;
    let is_label = |top: &&Row| {
        let [cell] = &top.cells[..] else { return false };
        cell.columns == (0..1)
            && row.cell_in(0).is_none_or(|rest| rest.style == cell.style)
            && step(top.first_line, row.first_line) < reach
            && top.has_room_for(row)
    };
    let count = above.iter().rev().take_while(is_label).count();
    let (before, label) = above.split_at(above.len() - count);
    let (Some(top), Some(lowest)) = (label.first(), label.last()) else { return 0 };
    // A heading over the row looks the same, unless the lines overlap or there is more room between rows than lines.
    let leading = step(lowest.last_line, row.first_line);
    let is_set_off = before.last().is_some_and(|before| step(before.last_line, top.first_line) > leading + 0.1);
    let is_beside =
        leading < NARROWEST_ROW_STEP && row.first_line.phrases[0].across.left > top.first_line.across().right;
    let is_centred = (step(top.first_line, row.first_line) - step(row.first_line, row.last_line)).abs() < 0.1;
    if is_beside || (is_centred && is_set_off && leading < WIDEST_WRAP_STEP) { count } else { 0 }
}

fn merge<'a>(rows: Vec<Row<'a>>, belongs: impl Fn(&Row<'a>, &Row<'a>) -> bool) -> Vec<Row<'a>> {
    let mut merged: Vec<Row> = Vec::new();
    for below in rows {
        match merged.last_mut() {
            Some(row) if belongs(row, &below) && row.has_room_for(&below) => row.take_in(below),
            _ => merged.push(below),
        }
    }
    merged
}
