//! Finds the column names of a table on a page.
//!
//! A page does not mark its header, and a wrong name states a false fact. So rows are taken for the header only on
//! evidence: they look different from the rows below, or are words over figures, or leave the corner empty.

use std::ops::Range;

use super::paragraphs::append_line;
use super::table::{Cell, Ruling, Table, is_amount, is_measure};

const MOST_ROWS: usize = 8;
const LONGEST_NAME_CHARS: usize = 150;

fn has_measures(row: &[Cell]) -> bool {
    row.iter().any(|cell| is_measure(&cell.text))
}

fn corner(row: &[Cell]) -> Option<&str> {
    row.first().filter(|cell| cell.columns.start == 0).map(|cell| cell.text.as_str())
}

/// How many of `rows`, the table's rows below its title, are its header. `may_go_on` if the table may be the rest of
/// an earlier one, and so is less likely to have any.
pub(super) fn count_rows(table: &Table, rows: &[Vec<Cell>], may_go_on: bool) -> usize {
    let width = table.columns.len();
    let could_be_names = |row: &[Cell]| {
        let is_label = |cell: &Cell| row.len() <= 4 && cell.text.ends_with(':') && cell.columns.end < width;
        !row.iter().any(|cell| cell.text.chars().count() > LONGEST_NAME_CHARS || is_label(cell))
    };
    if rows.len() < 2 || !could_be_names(&rows[0]) {
        return 0;
    }
    let ruled_off = match table.ruling {
        Ruling::UnderHeader(count) => count.saturating_sub(table.rows.len() - rows.len()),
        _ => 0,
    };
    let mut count = ruled_off.max(1);
    while ruled_off == 0
        && count < MOST_ROWS.min(rows.len() - 1)
        && !has_measures(&rows[count])
        && could_be_names(&rows[count])
        && goes_on(table, &rows[count - 1], &rows[count], &rows[count + 1..])
    {
        count += 1;
    }
    let (head, body) = rows.split_at(count);
    let mut is_named = vec![false; width];
    for name in head.iter().flatten() {
        is_named[name.columns.clone()].fill(true);
    }
    let names_most = is_named.iter().filter(|is_named| **is_named).count() * 2 >= width;
    let measures = head.iter().flatten().filter(|cell| is_measure(&cell.text)).count();
    let lowest = &head[count - 1];
    let is_set_off = stands_out(lowest, body) && measures * 2 < head.iter().flatten().count();
    let is_words_over_figures = measures == 0 && !may_be_pairs(width, lowest, body) && is_over_figures(lowest, body);
    let lacks_only_the_corner =
        width > 2 && !is_named[0] && !is_named[1..].contains(&false) && body.iter().all(|row| corner(row).is_some());
    let is_plain_and_ruled = table.ruling != Ruling::None
        && !matches!(width, 2 | 4)
        && body.len() > 1
        && lowest.len() == width
        && lowest.iter().all(|name| name.style == lowest[0].style && !name.text.contains(char::is_numeric));
    let is_likely = !may_go_on && measures == 0 && (lacks_only_the_corner || is_plain_and_ruled);
    // A form may say under each value, in brackets, what it is.
    let is_caption = |cell: &Cell| cell.text.starts_with('(') && cell.text.ends_with(')') && !is_amount(&cell.text);
    let has_only_captions = body.iter().flatten().all(is_caption);
    if names_most && !has_only_captions && (is_set_off || is_words_over_figures || is_likely) { count } else { 0 }
}

/// Two or four columns may be labels and their values, with `first` as one more row of them.
fn may_be_pairs(width: usize, first: &[Cell], body: &[Vec<Cell>]) -> bool {
    let has_figures_for_labels = body.iter().flatten().any(|cell| cell.columns.start % 2 == 0 && is_amount(&cell.text));
    let is_a_list_of_figures = body.len() > 5 && body.iter().all(|row| is_amount(&row[row.len() - 1].text));
    match first {
        [_, _] if width == 2 => !has_figures_for_labels && !is_a_list_of_figures,
        [label, value, next_label, _] if width == 4 => {
            let alternates = label.style != value.style && label.style == next_label.style;
            alternates || (body.len() < 4 && !has_figures_for_labels)
        }
        _ => false,
    }
}

/// Whether `row` is more of the header, whose last row so far is `above`.
fn goes_on(table: &Table, above: &[Cell], row: &[Cell], below: &[Vec<Cell>]) -> bool {
    let has_own_label = corner(above).zip(corner(row)).is_some_and(|(above, own)| above != own);
    if row.iter().all(|cell| cell.columns.start == 0) || (table.is_a_grid() && has_own_label) {
        return false;
    }
    let is_divided = |name: &Cell| row.iter().filter(|cell| name.columns.contains(&cell.columns.start)).count() > 1;
    let is_partial = corner(above).is_none() || corner(row).is_none() || above.len() < row.len();
    above.iter().any(is_divided)
        || (row[0].style == above[0].style && stands_out(row, below))
        || (is_partial && is_over_figures(row, below))
}

/// Whether the row has words, or several years or dates, over columns of figures.
fn is_over_figures(row: &[Cell], body: &[Vec<Cell>]) -> bool {
    let is_over = |name: &Cell, is_figure: fn(&str) -> bool| {
        let cells = body.iter().filter(|row| row.len() > 1).flatten();
        let under = cells.filter(|cell| name.columns.contains(&cell.columns.start));
        let said: Vec<&Cell> = under.filter(|cell| cell.text.contains(char::is_alphanumeric)).collect();
        !said.is_empty() && said.iter().filter(|cell| is_figure(&cell.text)).count() * 3 >= said.len() * 2
    };
    let is_word = |name: &&Cell| name.text.contains(char::is_alphabetic) && name.text.len() > 1;
    let periods = row.iter().filter(|name| is_amount(&name.text) && is_over(name, is_measure)).count();
    let says_none =
        |name: &&Cell| ["n/a", "na", "none", "nil", "free", "tbd"].contains(&name.text.to_lowercase().as_str());
    periods > 1 || row.iter().filter(is_word).filter(|name| !says_none(name)).any(|name| is_over(name, is_amount))
}

/// Whether the row has one look, such as bold, that most of the cells below it lack.
fn stands_out(row: &[Cell], body: &[Vec<Cell>]) -> bool {
    let last = &row[row.len() - 1];
    let is_uniform = row.iter().filter(|cell| cell.style == last.style).count() * 4 >= row.len() * 3;
    let below = || body.iter().flatten().filter(|cell| cell.columns.start > 0);
    is_uniform && below().filter(|cell| cell.style == last.style).count() * 3 < below().count()
}

/// Each column's name is what stands over it, from the top down.
pub(super) fn names(table: &Table, head: &[Vec<Cell>]) -> Vec<String> {
    let mut names = vec![String::new(); table.columns.len()];
    let lowest = split_crowded(&head[head.len() - 1], table);
    for row in head[..head.len() - 1].iter().chain([&lowest]).rev() {
        let groups = repeated_groups(&names, row);
        for cell in row {
            let columns = groups.iter().find(|group| group.contains(&cell.columns.start)).unwrap_or(&cell.columns);
            // A cell that reaches over several rows is in each of them.
            for name in names[columns.clone()].iter_mut().filter(|name| !name.starts_with(&cell.text)) {
                let below = std::mem::replace(name, cell.text.clone());
                if !below.is_empty() {
                    append_line(name, &below, ' ');
                }
            }
        }
    }
    names
}

/// Names that all but touch are found as one. It is split if it has a word for each of its columns.
fn split_crowded(row: &[Cell], table: &Table) -> Vec<Cell> {
    let mut names = Vec::new();
    for cell in row {
        let is_filled = |row: &Vec<Cell>| {
            row.iter().filter(|under| cell.columns.contains(&under.columns.start)).count() == cell.columns.len()
        };
        // A remark such as `(in millions)` is for all of them.
        let has_a_word_each = !cell.text.starts_with('(') && cell.text.split(' ').count() == cell.columns.len();
        if !table.is_a_grid() && has_a_word_each && table.rows.iter().any(is_filled) {
            let words = cell.text.split(' ').zip(cell.columns.clone());
            names.extend(words.map(|(word, column)| Cell {
                text: word.into(),
                columns: column..column + 1,
                style: cell.style,
            }));
        } else {
            names.push(cell.clone());
        }
    }
    names
}

/// With no rules, a short name over several columns overlaps only some of them. If the `names` below repeat, as `Units`
/// and `Revenue` do under each year, and `row` has one cell over each repeat, that shows its columns.
fn repeated_groups(names: &[String], row: &[Cell]) -> Vec<Range<usize>> {
    for size in 2..=names.len() / 2 {
        let pattern = &names[names.len() - size..];
        let count = names.rchunks_exact(size).take_while(|group| *group == pattern).count();
        let groups: Vec<_> = (0..count).map(|at| names.len() - (at + 1) * size..names.len() - at * size).collect();
        let has_one_cell =
            |group: &Range<usize>| row.iter().filter(|cell| group.contains(&cell.columns.start)).count() == 1;
        if count > 1 && !pattern.iter().any(String::is_empty) && groups.iter().all(has_one_cell) {
            return groups;
        }
    }
    Vec::new()
}
