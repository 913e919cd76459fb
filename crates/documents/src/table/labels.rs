//! Tables in which a label stands beside its value: lists of facts, and forms with several pairs in a row.

use std::collections::{BTreeSet, HashSet};

use super::FEW_ROWS;
use super::cells::{Kind, is_column_name, is_year, may_be_a_name};
use super::grid::{Cell, Header, Line, kind_of_column};

const MOST_PAIRS_IN_A_ROW: usize = 3;

/// Which cells are the labels.
pub(super) enum Labels {
    /// Those that are emphasised or end in a colon.
    Marked,
    /// The first, third and fifth of these columns.
    Alternating(Vec<u32>),
}

impl Labels {
    fn are_beside(&self, label: (u32, &Cell), value: (u32, &Cell)) -> bool {
        match self {
            Self::Marked => is_marked(label.1) && !is_marked(value.1),
            Self::Alternating(columns) => columns.chunks(2).any(|pair| pair == [label.0, value.0]),
        }
    }

    /// Each as `label: value`. A label with no value, or a title, stands alone.
    pub(super) fn pairs_in(&self, line: &Line) -> Vec<String> {
        let mut pairs = Vec::new();
        let mut cells = line.cells.iter().map(|(column, cell)| (*column, cell)).peekable();
        while let Some(first) = cells.next() {
            match cells.next_if(|second| self.are_beside(first, *second)) {
                Some((_, value)) => {
                    pairs.push(format!("{}: {}", first.1.text.trim_end_matches([':', '：', ' ']), value.text))
                }
                None => pairs.push(first.1.text.clone()),
            }
        }
        pairs
    }
}

fn is_marked(cell: &Cell) -> bool {
    cell.is_emphasised || cell.text.ends_with([':', '：'])
}

pub(super) fn find(lines: &[Line], stated: Header) -> Option<Labels> {
    let start = lines.iter().position(|line| !line.is_lone())?;
    let lines = &lines[start..];
    if has_marked_labels(lines) {
        return Some(Labels::Marked);
    }
    let columns = columns_in_pairs(lines)?;
    let top = &lines[0];
    let body = &lines[1..lines.len().min(2 * FEW_ROWS)];
    let label_columns: Vec<u32> = columns.iter().copied().step_by(2).collect();
    let value_columns: Vec<u32> = columns.iter().copied().skip(1).step_by(2).collect();

    let stands_out = top.is_emphasised() && body.first().is_some_and(|next| !next.is_emphasised());
    if stands_out || value_columns.iter().all(|column| is_named_by(top, body, *column)) {
        return None;
    }
    let is_short = lines.len() <= 2 * FEW_ROWS;
    // Two columns that may be either read right as both, if they are kept together as pairs.
    let is_in_doubt = stated == Header::Unknown && columns.len() == 2 && lines.len() <= FEW_ROWS;
    let has_usual_labels = label_columns.iter().all(|column| holds_usual_labels(body, *column));
    let has_mixed_values = is_short && value_columns.iter().all(|column| holds_mixed_values(body, *column));
    let has_one_sign = label_columns.iter().any(|column| holds_usual_labels(body, *column))
        || value_columns.iter().any(|column| holds_mixed_values(body, *column));
    // `12 kg` can head a column of prices, but not one of words.
    let starts_with_a_value = value_columns.iter().any(|column| {
        let is_value = |cell: &Cell| matches!(cell.kind(), Kind::Quantity | Kind::Address);
        top.cells.get(column).is_some_and(is_value) && kind_of_column(body, *column).is_none()
    });
    let is_labelled = is_in_doubt
        || has_usual_labels
        || has_mixed_values
        || (is_short && starts_with_a_value)
        || (is_short && has_one_sign && starts_as_a_form(lines));
    is_labelled.then_some(Labels::Alternating(columns))
}

/// Its first line has several pairs, each of a usual label and of something that is none.
pub(super) fn starts_as_a_form(lines: &[Line]) -> bool {
    let Some(columns) = columns_in_pairs(lines).filter(|columns| columns.len() > 2) else { return false };
    let is_name = |column: &u32| lines[0].cells.get(column).is_some_and(|cell| may_be_a_name(&cell.text));
    let heads_values = |column: &u32| lines.len() > 3 && kind_of_column(&lines[1..], *column).is_some();
    columns.chunks(2).all(|pair| is_name(&pair[0]) && !is_name(&pair[1]) && !heads_values(&pair[1]))
}

/// Whether every other column could hold labels.
pub(super) fn fits_a_form(lines: &[Line]) -> bool {
    columns_in_pairs(lines).is_some()
}

/// Each value has a marked label before it, from the first line on.
fn has_marked_labels(lines: &[Line]) -> bool {
    let labels_each_value = |line: &Line| {
        let marks: Vec<bool> = line.cells.values().map(is_marked).collect();
        line.is_lone() || (marks[0] && marks.windows(2).all(|pair| pair[0] || pair[1]))
    };
    !lines[0].cells.values().all(is_marked) && lines.iter().all(labels_each_value)
}

/// The columns, if they come in pairs whose first could be a label.
fn columns_in_pairs(lines: &[Line]) -> Option<Vec<u32>> {
    let mut columns = BTreeSet::new();
    for line in lines.iter().filter(|line| !line.is_lone()) {
        columns.extend(line.cells.keys().copied());
        if columns.len() > 2 * MOST_PAIRS_IN_A_ROW {
            return None;
        }
    }
    let columns: Vec<u32> = columns.into_iter().collect();
    let mut seen = HashSet::new();
    let could_be_label = |cell: &'_ Cell| !matches!(cell.kind(), Kind::Number | Kind::Date | Kind::Address);
    for column in columns.iter().step_by(2) {
        for cell in lines.iter().filter(|line| !line.is_lone()).filter_map(|line| line.cells.get(column)) {
            let is_repeated = !seen.insert((*column, cell.text.as_str()));
            if !could_be_label(cell) || (is_repeated && columns.len() > 2) {
                return None;
            }
        }
    }
    (!columns.is_empty() && columns.len().is_multiple_of(2)).then_some(columns)
}

/// Whether the top cell of `column` names the cells below it.
fn is_named_by(top: &Line, body: &[Line], column: u32) -> bool {
    let Some(name) = top.cells.get(&column).map(|cell| cell.text.as_str()) else { return false };
    let is_a_fact = top.texts().any(|label| label.to_lowercase().contains("year"));
    let could_name_values = may_be_a_name(name) || (is_year(name) && !is_a_fact);
    is_column_name(name) || (could_name_values && kind_of_column(body, column).is_some())
}

fn holds_usual_labels(body: &[Line], column: u32) -> bool {
    let labels: Vec<_> =
        body.iter().filter(|line| !line.is_lone()).filter_map(|line| line.cells.get(&column)).collect();
    let usual = labels.iter().filter(|label| may_be_a_name(&label.text)).count();
    usual > 0 && usual * 2 >= labels.len()
}

/// A column of a list holds one kind of thing. The values of a form are names, dates and amounts in turn.
fn holds_mixed_values(body: &[Line], column: u32) -> bool {
    let kinds: Vec<_> = body.iter().filter_map(|line| line.cells.get(&column)).map(Cell::kind).collect();
    let values = kinds.iter().filter(|kind| **kind != Kind::Words).count();
    values > 0 && values * 5 >= kinds.len() && kind_of_column(body, column).is_none()
}
