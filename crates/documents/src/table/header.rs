//! Finds the rows that name a table's columns: under a title, in several rows, or not at all.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use super::cells::{Kind, digits_as_zeros, is_column_name, is_period, may_be_a_name};
use super::grid::{Cell, Header, Line, kind_of_column};
use super::{FEW_ROWS, labels};
use crate::writer::one_line;

const MOST_HEADER_ROWS: usize = 4;

/// The header of the first table in `lines`.
pub(super) fn find(lines: &[Line], stated: Header) -> Option<Range<usize>> {
    let at = match stated {
        Header::Marked(last) => return marked(lines, last).or_else(|| find(lines, Header::Unknown)),
        Header::Required if lines.first()?.number == 1 => 0,
        Header::Required => return find(lines, Header::Unknown),
        Header::Likely | Header::Unknown => guess(lines)?,
    };
    let rows = with_groups(lines, at..at + 1);
    if rows.len() > 1 {
        return Some(rows);
    }
    let table = narrow_start(&lines[at..]);
    let starts_with_a_label =
        |line: &Line| line.is_lone() || line.texts().next().is_some_and(|first| first.ends_with(':'));
    if labels::find(table, stated).is_some() || (!lines[at].is_lone() && table.iter().all(starts_with_a_label)) {
        return None;
    }
    let is_trusted = match stated {
        Header::Unknown => lines.len() > FEW_ROWS && !lines[at].is_lone(),
        _ => table.len() > FEW_ROWS || !labels::starts_as_a_form(table),
    };
    (is_trusted || shows_it_is_a_header(table, 1)).then_some(rows)
}

/// How many of the first `lines` are the header of another table, where they could also be more rows of the one above.
/// Under a title, less is needed to show that they are.
pub(super) fn of_later_table(lines: &[Line], has_title: bool) -> Option<usize> {
    let lines = &lines[..lines.len().min(FEW_ROWS)];
    let rows = with_groups(lines, 0..1);
    let is_header = could_be_header(lines, 0)
        && labels::find(lines, Header::Unknown).is_none()
        && shows_it_is_a_header(lines, if has_title { 1 } else { 2 });
    (rows.len() > 1 || is_header).then_some(rows.end)
}

/// The name of each column, from all the rows of its header: `2024 Revenue`.
pub(super) fn names(header: &[Line]) -> Line {
    let mut rows = header.to_vec();
    for at in (1..rows.len()).rev() {
        if let Some(groups) = as_groups(&rows[at - 1], &rows[at]) {
            rows[at - 1] = groups;
        }
    }
    let starts: BTreeSet<u32> = rows.iter().flat_map(|row| row.cells.keys().copied()).collect();
    let name_at = |column: u32| {
        let mut texts: Vec<_> =
            rows.iter().filter_map(|row| row.covering(column)).map(|cell| cell.text.as_str()).collect();
        texts.dedup();
        let lowest = rows.iter().rev().find_map(|row| row.cells.get(&column));
        let more_columns = lowest.map_or(0, |cell| cell.more_columns);
        (column, Cell { more_columns, ..Cell::new(one_line(texts.join(" ").trim_end_matches(':'))) })
    };
    Line { cells: starts.into_iter().map(name_at).collect(), ..Line::default() }
}

pub(super) fn column_names_in(line: &Line) -> usize {
    line.texts().filter(|text| is_column_name(text)).count()
}

/// The lines up to the first that is wider than the top one.
fn narrow_start(lines: &[Line]) -> &[Line] {
    let is_wider = |line: &Line| line.follows_gap && line.cells.len() > lines[0].cells.len();
    &lines[..lines.iter().position(is_wider).unwrap_or(lines.len())]
}

fn marked(lines: &[Line], last: u32) -> Option<Range<usize>> {
    let end = lines.iter().take_while(|line| line.number <= last).count();
    let has_one_column = lines.iter().all(Line::is_lone);
    // A title may be marked too.
    let start = (0..end).find(|at| {
        has_one_column || !lines.get(at + 1).map_or(lines[*at].is_lone(), |below| is_a_title(&lines[*at], below))
    })?;
    // Some authors mark every row.
    let is_too_much = end == lines.len() || end - start > MOST_HEADER_ROWS || has_one_column;
    Some(with_groups(lines, start..if is_too_much { start + 1 } else { end }))
}

/// A lone cell that is further right is a name, beside a corner that has none.
fn is_a_title(line: &Line, below: &Line) -> bool {
    line.is_lone() && line.cells.keys().next() <= below.cells.keys().next()
}

fn guess(lines: &[Line]) -> Option<usize> {
    let top = &lines[..lines.len().min(FEW_ROWS)];
    let widest = top.iter().map(|line| line.cells.len()).max()?;
    let full = top.iter().position(|line| line.cells.len() == widest)?;
    let is_header = |at: &usize| could_be_header(lines, *at);
    let names_most = |at: &usize| !lines[*at].is_lone() && lines[*at].cells.len() * 2 >= widest;

    if let Some(names) = (1..=full + 1).filter(is_header).find(|at| as_groups(&lines[at - 1], &lines[*at]).is_some()) {
        return Some(names);
    }
    // A header may leave its corner, or a few columns, unnamed.
    if let Some(above) = full.checked_sub(1).filter(names_most).filter(is_header) {
        let lacks_only_the_corner = lines[above].cells.keys().eq(lines[full].cells.keys().skip(1));
        let is_plainer =
            !lines[full].follows_gap && column_names_in(&lines[above]) > 1 && !shows_it_is_a_header(&top[full..], 1);
        if lacks_only_the_corner || is_plainer {
            return Some(above);
        }
    }
    let is_under_data = full > 0
        && names_most(&(full - 1))
        && lines[full - 1].has_values()
        && !lines[full].follows_gap
        && lines[..full - 1].iter().any(|line| !line.is_lone() && !line.has_values());
    if is_header(&full) && (!is_under_data || shows_it_is_a_header(&top[full..], 2)) {
        return Some(full);
    }
    if top[..full].iter().all(Line::is_lone) && is_a_bold_header(&top[full..]) {
        return Some(full);
    }
    (0..full).rev().filter(names_most).find(is_header)
}

/// Numbers can name columns too, such as the quantities in a price list. Two bold cells may be a label and its value.
fn is_a_bold_header(lines: &[Line]) -> bool {
    matches!(lines, [top, below, ..] if top.cells.len() > 2 && top.is_emphasised() && !below.is_emphasised())
}

/// Its cells are names, or a run of years or dates, and not more of what is below them.
fn could_be_header(lines: &[Line], at: usize) -> bool {
    let (Some(line), Some(below)) = (lines.get(at), lines.get(at + 1)) else { return false };
    let is_value = |cell: &Cell| matches!(cell.kind(), Kind::Number | Kind::Date);
    let values: Vec<_> = line.cells.values().filter(|cell| is_value(cell)).map(|cell| cell.text.as_str()).collect();
    let is_a_run = values.len() > 1 && (values.is_sorted_by(|a, b| a < b) || values.is_sorted_by(|a, b| a > b));
    let is_over_amounts = line
        .cells
        .iter()
        .filter(|(_, cell)| is_value(cell))
        .all(|(column, _)| below.cells.get(column).is_some_and(|under| is_value(under) && !is_period(&under.text)));
    let are_periods = values.iter().all(|text| is_period(text)) && (is_a_run || is_over_amounts);
    let is_like_below = |(column, cell): (&u32, &Cell)| {
        let Some(under) = below.cells.get(column) else { return false };
        let has_pattern =
            cell.text.contains(|c: char| c.is_ascii_digit()) && !cell.text.bytes().all(|byte| byte.is_ascii_digit());
        (has_pattern && digits_as_zeros(&cell.text) == digits_as_zeros(&under.text))
            || (cell.text.contains('@') && under.text.contains('@'))
    };
    (values.is_empty() || are_periods) && !line.cells.iter().any(is_like_below)
}

/// The first line stands out, or has `enough` of the usual column names, or is above columns of values.
fn shows_it_is_a_header(lines: &[Line], enough: usize) -> bool {
    let [top, body @ ..] = &lines[..lines.len().min(FEW_ROWS)] else { return false };
    if top.is_lone() || body.is_empty() {
        return false;
    }
    if top.is_emphasised() && !body[0].is_emphasised() {
        return true;
    }
    let is_above_values = |(column, cell): (&u32, &Cell)| match kind_of_column(body, *column) {
        Some(Kind::Number) if is_period(&cell.text) => {
            body.iter().filter_map(|line| line.cells.get(column)).all(|under| !is_period(&under.text))
        }
        Some(_) => cell.kind() == Kind::Words,
        None => false,
    };
    // A form has such signs too, but its names are in every other cell only.
    let may_be_a_form = labels::fits_a_form(lines) && !top.texts().skip(1).step_by(2).any(may_be_a_name);
    let is_above_a_list = body.len() > 2 && top.cells.iter().any(is_above_values);
    is_above_a_list || (!may_be_a_form && (column_names_in(top) >= enough || top.cells.iter().any(is_above_values)))
}

/// Adds the rows above that group the names, and the rows below whose names are grouped.
fn with_groups(lines: &[Line], mut rows: Range<usize>) -> Range<usize> {
    let groups_next = |at: usize| as_groups(&lines[at], &lines[at + 1]).is_some();
    while rows.len() < MOST_HEADER_ROWS && rows.start > 0 && groups_next(rows.start - 1) {
        rows.start -= 1;
    }
    while rows.len() < MOST_HEADER_ROWS && rows.end + 1 < lines.len() && groups_next(rows.end - 1) {
        rows.end += 1;
    }
    rows
}

/// `upper` with each cell as wide as its group, if it groups the names in `lower`.
fn as_groups(upper: &Line, lower: &Line) -> Option<Line> {
    let holds_only_names =
        |line: &Line| line.cells.values().all(|cell| cell.kind() == Kind::Words || is_period(&cell.text));
    if lower.follows_gap || is_a_title(upper, lower) || !holds_only_names(upper) || !holds_only_names(lower) {
        return None;
    }
    let (corner, corner_cell) = upper.cells.first_key_value()?;
    let repeats_names = lower.texts().collect::<HashSet<_>>().len() < lower.cells.len();
    let shares_corner = lower.cells.get(corner).is_none_or(|under| under.text == corner_cell.text);
    let groups = if upper.cells.values().any(|cell| cell.more_columns > 0) {
        upper.clone()
    } else if repeats_names || shares_corner {
        with_implied_spans(upper, lower, repeats_names)
    } else {
        return None;
    };
    let mut has_a_group = false;
    for (column, cell) in &groups.cells {
        match lower.below(*column, cell).collect::<Vec<_>>()[..] {
            [] => {}
            // A name above one different cell is above data.
            [only] if only.text != cell.text && !lower.is_emphasised() && !(column == corner && repeats_names) => {
                return None;
            }
            [_] => {}
            _ => has_a_group = true,
        }
    }
    has_a_group.then_some(groups)
}

/// A CSV file has no spans. A group's name is then written once at its start, or above each of its columns.
fn with_implied_spans(upper: &Line, lower: &Line, repeats_names: bool) -> Line {
    let mut seen = HashSet::new();
    let repeated: HashSet<_> = lower.texts().filter(|name| !seen.insert(*name)).collect();
    let mut groups = Line::default();
    let columns: BTreeSet<u32> = upper.cells.keys().chain(lower.cells.keys()).copied().collect();
    // Where the group starts that the next column may join.
    let mut open = None;
    for column in columns {
        let own = upper.cells.get(&column);
        let name = lower.cells.get(&column);
        // Among names that repeat, one that does not, such as `Total`, is of no group.
        let may_join = !repeats_names || name.is_some_and(|name| repeated.contains(name.text.as_str()));
        if let Some(start) = open
            && let Some(group) = groups.cells.get_mut(&start)
            && own.map_or(may_join, |own| own.text == group.text)
        {
            group.more_columns = column - start + name.map_or(0, |name| name.more_columns);
        } else {
            groups.cells.extend(own.map(|own| (column, own.clone())));
            open = own.and(name).map(|_| column);
        }
    }
    groups
}
