//! Turns words that have a place on a page into paragraphs and tables, in reading order.
//!
//! The words come from a PDF or from OCR. Here the text is upright: `x` grows to the right and `y` downwards. Most
//! distances are in ems, which are multiples of the font's size.

mod aligned;
mod bidi;
mod columns;
mod furniture;
mod header;
mod hyphens;
mod paragraphs;
mod phrases;
mod ruled;
mod rules;
mod table;
mod table_text;

pub(crate) use self::bidi::is_right_to_left;
use self::hyphens::Vocabulary;
pub(crate) use self::paragraphs::is_unspaced;
use self::phrases::{Line, Phrase};
pub(crate) use self::rules::{Rule, Rules};
use self::table::Table;
use crate::Outcome;
use crate::writer::Writer;

/// A table goes on below a page's footer and the next page's header, but not below more text than this.
const INTERRUPTION_BYTES: usize = 300;

pub(crate) struct Word {
    /// The text runs from left to right, whichever way its script is read. It is empty if it is struck out, and only
    /// takes up room.
    pub(crate) text: String,
    pub(crate) across: Extent,
    pub(crate) baseline: f32,
    pub(crate) size: f32,
    /// Its place in the order in which the page was drawn. Most programs draw in reading order.
    pub(crate) order: usize,
    /// Words that were drawn in one go share this number.
    pub(crate) run: usize,
    pub(crate) after: Gap,
    /// Equal for words that look alike in font, size and colour.
    pub(crate) style: u64,
}

/// What is known of the gap to the left of a word.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Gap {
    /// Only its width can tell.
    Unknown,
    /// It is at least a space, however narrow.
    Space,
    /// It is no space, so it is probably between two cells.
    Cell,
}

/// A stretch from left to right.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub(crate) left: f32,
    pub(crate) right: f32,
}

impl Extent {
    pub(crate) fn width(self) -> f32 {
        self.right - self.left
    }

    pub(crate) fn middle(self) -> f32 {
        self.left.midpoint(self.right)
    }

    /// The gap is negative if the two overlap.
    pub(crate) fn gap_to(self, other: Self) -> f32 {
        self.left.max(other.left) - self.right.min(other.right)
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.gap_to(other) < 0.0
    }

    pub(crate) fn union(self, other: Self) -> Self {
        Self { left: self.left.min(other.left), right: self.right.max(other.right) }
    }
}

pub(crate) enum Block {
    Paragraph(String),
    Table(Table),
}

impl Block {
    pub(crate) fn texts(&self) -> Vec<&str> {
        match self {
            Self::Paragraph(text) => vec![text],
            Self::Table(table) => table.rows.iter().flatten().map(|cell| cell.text.as_str()).collect(),
        }
    }

    /// Removes each replacement character that stands alone, as it is a bullet or an icon. One inside a word or a
    /// number stays, so that the rest is not taken for the whole.
    pub(crate) fn remove_unknown_signs(&mut self) {
        if let Self::Paragraph(text) = self
            && text.contains('\u{fffd}')
        {
            let words = text.split_inclusive([' ', '\n']);
            *text = words
                .map(|word| if word.trim_end() == "\u{fffd}" { word.trim_matches(['\u{fffd}', ' ']) } else { word })
                .collect();
        }
    }
}

pub(crate) struct Page {
    pub(crate) number: u32,
    pub(crate) blocks: Vec<Block>,
}

pub(crate) fn arrange(words: Vec<Word>, rules: &Rules) -> Vec<Block> {
    let phrases = phrases::from_words(words, rules);
    let phrases = ruled::gather_tables(phrases, rules);
    let mut blocks = Vec::new();
    for column in columns::split(phrases) {
        read_column(column, rules, &mut blocks);
    }
    blocks
}

fn read_column(mut lines: Vec<Line>, rules: &Rules, blocks: &mut Vec<Block>) {
    lines.iter_mut().for_each(Line::attach_list_marker);
    phrases::close_wide_spaces(&mut lines);
    let mut above = Vec::new();
    for mut line in lines {
        let tables: Vec<Phrase> = line.phrases.extract_if(.., |phrase| phrase.table.is_some()).collect();
        if !line.phrases.is_empty() {
            above.push(line);
        }
        for table in tables.into_iter().filter_map(|phrase| phrase.table) {
            read_lines(&std::mem::take(&mut above), rules, blocks);
            blocks.push(Block::Table(*table));
        }
    }
    read_lines(&above, rules, blocks);
}

fn read_lines(lines: &[Line], rules: &Rules, blocks: &mut Vec<Block>) {
    let mut done = 0;
    for (range, table) in aligned::find_tables(lines, rules) {
        paragraphs::read(&lines[done..range.start], blocks);
        blocks.push(Block::Table(table));
        done = range.end;
    }
    paragraphs::read(&lines[done..], blocks);
}

/// Takes the whole document, because a broken word and a table's column names are understood from other pages.
pub(crate) fn write(pages: &[Page], writer: &mut Writer) -> Outcome {
    let vocabulary = Vocabulary::of(pages);
    let mut header = None;
    let mut bytes_since_table = 0;
    for (at, page) in pages.iter().enumerate() {
        writer.page(page.number)?;
        for block in &page.blocks {
            match block {
                Block::Paragraph(text) => {
                    // Below a heading or a sentence, a table with the same columns may be about something else.
                    if header.is_some() && !furniture::is_furniture(text, pages, at) {
                        header = None;
                    }
                    bytes_since_table += text.len();
                    writer.paragraph(&vocabulary.join_broken_words(text))?;
                }
                Block::Table(table) => {
                    let earlier = header.take().filter(|_| bytes_since_table <= INTERRUPTION_BYTES);
                    header = table.write(earlier, &vocabulary, writer)?;
                    bytes_since_table = 0;
                }
            }
        }
    }
    Ok(())
}

/// The value in the middle, which a few odd ones do not move.
pub(crate) fn median(mut values: Vec<f32>) -> Option<f32> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f32::total_cmp).1)
}
