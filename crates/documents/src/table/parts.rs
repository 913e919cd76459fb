//! Takes a sheet or a table apart, where it holds several things one above the other: titles, facts, and tables that
//! each have a header of their own.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::cells::{Kind, digits_as_zeros};
use super::grid::{Cell, Header, Line};
use super::labels::{self, Labels};
use super::{FEW_ROWS, header};

/// How many rows of a table are remembered, to tell whether later rows are more of the same.
const SAMPLE_ROWS: usize = 200;

pub(super) enum Part<'a> {
    /// The number is a place in [`Outline::tables`].
    Header(usize),
    Named(usize, &'a [Line]),
    Labelled(Labels, &'a [Line]),
    /// A few lines of no clear shape.
    Together(&'a [Line]),
    Plain(&'a [Line]),
}

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub(super) parts: Vec<Part<'a>>,
    pub(super) tables: Vec<Columns<'a>>,
}

pub(super) fn outline(lines: &[Line], stated: Header) -> Outline<'_> {
    let mut outline = Outline::default();
    outline.add(lines, stated);
    outline
}

/// What sets a block of lines off from the one above it.
#[derive(Clone, Copy, Default)]
struct Break {
    has_gap: bool,
    has_title: bool,
}

impl<'a> Outline<'a> {
    fn add(&mut self, lines: &'a [Line], stated: Header) {
        if let Some(rows) = header::find(lines, stated) {
            self.add(&lines[..rows.start], Header::Unknown);
            self.start_table(&lines[rows.clone()]);
            return self.add_blocks(&lines[rows.end..]);
        }
        // A header that was marked or required and is not there says nothing.
        let stated = if stated == Header::Likely { stated } else { Header::Unknown };
        match labels::find(lines, stated) {
            Some(labels) => self.parts.push(Part::Labelled(labels, lines)),
            None if stated == Header::Unknown && lines.len() <= FEW_ROWS => self.parts.push(Part::Together(lines)),
            None => self.add_blocks(lines),
        }
    }

    fn start_table(&mut self, header: &'a [Line]) {
        self.parts.push(Part::Header(self.tables.len()));
        self.tables.push(Columns::new(header));
    }

    fn add_rows(&mut self, lines: &'a [Line]) {
        match self.tables.last_mut() {
            Some(columns) => {
                columns.learn(lines);
                self.parts.push(Part::Named(self.tables.len() - 1, lines));
            }
            None => self.parts.push(Part::Plain(lines)),
        }
    }

    fn add_blocks(&mut self, lines: &'a [Line]) {
        let stay_together = |above: &Line, line: &Line| {
            let starts_emphasis = line.is_emphasised() && !above.is_emphasised();
            !line.follows_gap && above.is_lone() == line.is_lone() && !starts_emphasis
        };
        let mut lone: &[Line] = &[];
        let mut at = 0;
        while let Some(block) = lines[at..].chunk_by(stay_together).next() {
            if block[0].is_lone() {
                lone = &lines[at - lone.len()..at + block.len()];
                at += block.len();
                continue;
            }
            let above = Break {
                has_gap: block[0].follows_gap || lone.first().is_some_and(|title| title.follows_gap),
                has_title: !lone.is_empty(),
            };
            // A header may have an empty row between itself and its data.
            let start = if block.len() > 1 { block } else { &lines[at..] };
            let header_rows = self.header_of_another_table(start, above);
            self.add_lone(std::mem::take(&mut lone), header_rows.is_some());
            match header_rows {
                Some(rows) => {
                    self.start_table(&start[..rows]);
                    at += rows;
                }
                None => {
                    self.add_block(block, above);
                    at += block.len();
                }
            }
        }
        self.add_lone(lone, false);
    }

    fn header_of_another_table(&self, lines: &[Line], above: Break) -> Option<usize> {
        let first = &lines[0];
        let stands_out = first.is_emphasised() && header::column_names_in(first) > 1;
        let is_more_of_the_same =
            |columns: &Columns<'_>| columns.is_repeated_by(first) || columns.has_seen_words_of(first);
        let is_right_below_a_header = matches!(self.parts.last(), Some(Part::Header(_))) && !above.has_title;
        if !(above.has_gap || above.has_title || stands_out)
            || is_right_below_a_header
            || self.tables.last().is_some_and(is_more_of_the_same)
        {
            return None;
        }
        header::of_later_table(lines, above.has_gap && above.has_title)
    }

    /// A line of one cell is a title, or a row whose other cells are empty.
    fn add_lone(&mut self, lines: &'a [Line], are_above_a_header: bool) {
        if let Some(columns) = self.tables.last_mut().filter(|columns| columns.sampled_rows == 0) {
            columns.has_titled_groups |= !lines.is_empty();
        }
        for line in lines.chunks(1) {
            let is_row = |columns: &Columns<'_>| columns.names.is_lone() || !columns.may_have_as_title(&line[0]);
            if !are_above_a_header && self.tables.last().is_some_and(is_row) {
                self.add_rows(line);
            } else {
                self.parts.push(Part::Plain(line));
            }
        }
    }

    fn add_block(&mut self, block: &'a [Line], above: Break) {
        let columns = self.tables.last();
        if !above.has_gap && columns.is_some() {
            return self.add_rows(block);
        }
        let widest = block.iter().map(|line| line.cells.len()).max().unwrap_or_default();
        let goes_on = columns.is_some_and(|columns| columns.go_on_in(block, above));
        let is_narrower = columns.is_some_and(|columns| widest < columns.names.cells.len());
        match labels::find(block, Header::Likely) {
            Some(labels) if !goes_on || is_narrower => self.parts.push(Part::Labelled(labels, block)),
            _ if goes_on => self.add_rows(block),
            _ if columns.is_some() && (2..=FEW_ROWS).contains(&block.len()) => self.parts.push(Part::Together(block)),
            _ => self.parts.push(Part::Plain(block)),
        }
    }
}

/// The columns of one table, and what has been seen in them.
pub(super) struct Columns<'a> {
    pub(super) header: &'a [Line],
    names: Line,
    /// Its first rows have a title, so later rows may too.
    has_titled_groups: bool,
    filled: BTreeSet<u32>,
    sampled_rows: usize,
    kinds: BTreeMap<u32, HashSet<Kind>>,
    /// Each word has its column beside it, and has every digit as 0.
    words: HashSet<(u32, String)>,
}

impl<'a> Columns<'a> {
    fn new(header: &'a [Line]) -> Self {
        let names = header::names(header);
        Self {
            header,
            names,
            has_titled_groups: false,
            filled: BTreeSet::new(),
            sampled_rows: 0,
            kinds: BTreeMap::new(),
            words: HashSet::new(),
        }
    }

    fn learn(&mut self, lines: &[Line]) {
        for line in lines {
            if self.is_repeated_by(line) {
                continue;
            }
            self.filled.extend(line.cells.keys());
            if self.sampled_rows == SAMPLE_ROWS {
                continue;
            }
            self.sampled_rows += 1;
            for (column, cell) in &line.cells {
                self.kinds.entry(*column).or_default().insert(cell.kind());
                if cell.kind() == Kind::Words {
                    self.words.insert((*column, digits_as_zeros(&cell.text)));
                }
            }
        }
    }

    pub(super) fn has_an_empty_one(&self) -> bool {
        let is_empty = |(column, name): (&u32, &Cell)| {
            self.filled.range(*column..=column.saturating_add(name.more_columns)).next().is_none()
        };
        self.names.cells.iter().any(is_empty)
    }

    pub(super) fn is_repeated_by(&self, line: &Line) -> bool {
        line.repeats_one_of(self.header)
    }

    /// The name of each column that `cell` reaches into. One that starts a row, such as `Total`, is only its label.
    pub(super) fn names_of(&self, column: u32, cell: &Cell) -> Vec<&str> {
        let mut names: Vec<&str> = self.names.covering(column).map(|name| name.text.as_str()).into_iter().collect();
        if self.names.cells.keys().next().is_some_and(|first| column > *first) || names.is_empty() {
            names.extend(self.names.below(column, cell).map(|name| name.text.as_str()));
        }
        names.dedup();
        names
    }

    fn may_have_as_title(&self, line: &Line) -> bool {
        line.cells.iter().all(|(column, cell)| {
            let starts_the_row = self.names.cells.keys().next().is_some_and(|first| column <= first);
            starts_the_row
                && (line.follows_gap || self.has_titled_groups || cell.is_emphasised || cell.more_columns > 0)
        })
    }

    fn has_seen_words_of(&self, line: &Line) -> bool {
        line.cells.iter().any(|(column, cell)| self.words.contains(&(*column, digits_as_zeros(&cell.text))))
    }

    fn has_seen_the_like_of(&self, line: &Line) -> bool {
        let is_known_value = |(column, cell): (&u32, &Cell)| {
            cell.kind() != Kind::Words && self.kinds.get(column).is_some_and(|kinds| kinds.contains(&cell.kind()))
        };
        self.has_seen_words_of(line) || line.cells.iter().any(is_known_value)
    }

    /// Whether `block`, which is below an empty row, holds more rows of this table.
    fn go_on_in(&self, block: &[Line], above: Break) -> bool {
        let first = &block[0];
        if self.sampled_rows == 0 || self.is_repeated_by(first) || self.has_seen_the_like_of(first) {
            return true;
        }
        let is_out_of_place = |(column, cell): (&u32, &Cell)| match self.kinds.get(column) {
            Some(kinds) => !kinds.contains(&Kind::Words) && !kinds.contains(&cell.kind()),
            None => self.names.covering(*column).is_none(),
        };
        if first.cells.iter().any(is_out_of_place) || header::column_names_in(first) > 0 {
            return false;
        }
        // If this table's header is easy to tell, another's would have been too. A title makes another more likely.
        let looks_unlike_a_header = self.header[0].is_emphasised() && !first.is_emphasised();
        let has_usual_names = header::column_names_in(&self.names) * 2 > self.names.cells.len();
        block.len() == 1
            || looks_unlike_a_header
            || if above.has_title { self.has_titled_groups } else { has_usual_names }
            || block.iter().take(FEW_ROWS).any(|line| self.has_seen_the_like_of(line))
    }
}
