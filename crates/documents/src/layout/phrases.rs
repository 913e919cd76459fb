//! Joins words into phrases. A phrase ends at a wide gap or a rule, so it lies within one column or one cell.

use std::collections::HashMap;

use super::table::{Table, is_amount};
use super::{Extent, Gap, Rules, Word, bidi};

/// These distances are in ems.
const SPACE: f32 = 0.13;
const WIDEST_SPACE: f32 = 0.8;
const WIDEST_SPACE_OUT_OF_ORDER: f32 = 0.55;
const WIDEST_JUSTIFIED_SPACE: f32 = 2.5;
const SAME_LINE: f32 = 0.35;
const LIST_INDENT: f32 = 5.0;

pub(super) struct Phrase {
    /// The text is in reading order.
    pub(super) text: String,
    pub(super) across: Extent,
    pub(super) baseline: f32,
    pub(super) size: f32,
    pub(super) order: usize,
    pub(super) style: u64,
    /// A ruled table takes its place among the phrases as one of them, with no text.
    pub(super) table: Option<Box<Table>>,
}

/// A line is never empty.
pub(super) struct Line {
    /// These run from left to right.
    pub(super) phrases: Vec<Phrase>,
    pub(super) baseline: f32,
    pub(super) size: f32,
}

impl Line {
    pub(super) fn across(&self) -> Extent {
        self.phrases.iter().fold(self.phrases[0].across, |all, phrase| all.union(phrase.across))
    }

    pub(super) fn is_right_to_left(&self) -> bool {
        let letters = || self.phrases.iter().flat_map(|phrase| phrase.text.chars());
        self.phrases.iter().any(|phrase| !phrase.text.is_ascii()) && bidi::is_mostly_right_to_left(letters())
    }

    /// Else a list would be taken for a table of two columns.
    pub(super) fn attach_list_marker(&mut self) {
        let count = self.phrases.len();
        if count < 2 {
            return;
        }
        let (marker_at, item_at) = if self.is_right_to_left() { (count - 1, count - 2) } else { (0, 1) };
        let marker = &self.phrases[marker_at];
        let item = &self.phrases[item_at];
        let is_marker = is_bullet(&marker.text) || (count == 2 && is_list_number(&marker.text));
        let is_near = marker.across.gap_to(item.across) < LIST_INDENT * item.size;
        if is_marker && is_near && item.text.contains(char::is_alphabetic) {
            let text = format!("{} {}", marker.text, item.text);
            let across = marker.across.union(item.across);
            self.phrases[item_at].text = text;
            self.phrases[item_at].across = across;
            self.phrases.remove(marker_at);
        }
    }
}

/// A wide space in running text is crossed by the lines above and below. A gap between cells goes on in one of them.
pub(super) fn close_wide_spaces(lines: &mut [Line]) {
    for at in 0..lines.len() {
        let Line { baseline, size, .. } = lines[at];
        for index in (1..lines[at].phrases.len()).rev() {
            let left = &lines[at].phrases[index - 1];
            let right = &lines[at].phrases[index];
            let gap = Extent { left: left.across.right, right: right.across.left };
            let are_words = [left, right].iter().all(|one| one.table.is_none() && !is_amount(&one.text));
            if !are_words || gap.width() > WIDEST_JUSTIFIED_SPACE * size {
                continue;
            }
            let beside = [at.wrapping_sub(1), at + 1].into_iter().filter_map(|other| lines.get(other));
            let near: Vec<&Line> = beside.filter(|other| (other.baseline - baseline).abs() < 2.2 * size).collect();
            let crosses = |other: &&Line| other.phrases.iter().any(|phrase| phrase.across.overlaps(gap));
            let shares_it = |other: &&Line| {
                let shared = |pair: &[Phrase]| gap.right.min(pair[1].across.left) - gap.left.max(pair[0].across.right);
                other.phrases.windows(2).any(|pair| shared(pair) > (0.5 * size).min(0.6 * gap.width()))
            };
            if near.iter().any(crosses) && !near.iter().any(shares_it) {
                let from_the_right = lines[at].is_right_to_left();
                let right = lines[at].phrases.remove(index);
                let left = &mut lines[at].phrases[index - 1];
                left.across = left.across.union(right.across);
                left.text = if from_the_right {
                    format!("{} {}", right.text, left.text)
                } else {
                    format!("{} {}", left.text, right.text)
                };
            }
        }
    }
}

pub(super) fn is_bullet(text: &str) -> bool {
    let mut letters = text.chars();
    letters.next().is_some_and(|c| !c.is_alphanumeric() || c == 'o') && letters.next().is_none()
}

/// Examples are `3.`, `(b)` or `2.1`.
pub(super) fn is_list_number(text: &str) -> bool {
    let bare = text.trim_start_matches(['(', '[']).trim_end_matches(['.', ')', ']']);
    let is_short = |part: &str| match part.chars().count() {
        1 => true,
        2 | 3 => part.chars().all(|c| c.is_ascii_digit() || "ivxIVX".contains(c)),
        _ => false,
    };
    (bare.len() < text.len() || bare.contains('.')) && bare.split('.').all(is_short)
}

/// Groups things by their baseline and size, which `place` gives, from the top of the page down.
fn by_baseline<T>(mut all: Vec<T>, place: impl Fn(&T) -> (f32, f32)) -> Vec<Vec<T>> {
    all.sort_by(|a, b| place(a).0.total_cmp(&place(b).0));
    let mut groups: Vec<Vec<T>> = Vec::new();
    for one in all {
        let (baseline, size) = place(&one);
        let is_within = |other: &T, ems: f32| {
            let (other_baseline, other_size) = place(other);
            baseline - other_baseline <= ems * size.max(other_size).min(1.5 * size.min(other_size))
        };
        match groups.last_mut() {
            Some(group) if is_within(&group[group.len() - 1], SAME_LINE) && is_within(&group[0], 2.0 * SAME_LINE) => {
                group.push(one);
            }
            _ => groups.push(vec![one]),
        }
    }
    groups
}

pub(super) fn into_lines(phrases: Vec<Phrase>) -> Vec<Line> {
    let line = |mut phrases: Vec<Phrase>| {
        phrases.sort_by(|a, b| a.across.left.total_cmp(&b.across.left));
        let longest = phrases.iter().max_by_key(|phrase| phrase.text.len())?;
        Some(Line { baseline: longest.baseline, size: longest.size, phrases })
    };
    by_baseline(phrases, |phrase| (phrase.baseline, phrase.size)).into_iter().filter_map(line).collect()
}

pub(super) fn from_words(words: Vec<Word>, rules: &Rules) -> Vec<Phrase> {
    let from_the_right = words.iter().any(|word| !word.text.is_ascii())
        && bidi::is_mostly_right_to_left(words.iter().flat_map(|word| word.text.chars()));
    let mut phrases = Vec::new();
    for mut line in by_baseline(words, |word| (word.baseline, word.size)) {
        sort_line(&mut line);
        let mut start = 0;
        for end in 1..=line.len() {
            if end == line.len() || starts_a_phrase(&line, end, rules) {
                phrases.push(join(&line[start..end], from_the_right));
                start = end;
            }
        }
    }
    phrases.retain(|phrase| !phrase.text.is_empty());
    phrases
}

/// Puts the words in order from the left, each once.
fn sort_line(line: &mut Vec<Word>) {
    line.sort_by(|a, b| a.across.left.total_cmp(&b.across.left));
    // A shadow, or bold type where the font has none, is the same text drawn again a little aside, whole or in pieces.
    let is_copy = |at: usize| {
        let word = &line[at];
        let slack = (0.3 * word.size).min(0.7 * word.across.width());
        line[at.saturating_sub(4)..line.len().min(at + 3)].iter().any(|other| {
            let is_within =
                other.across.left - slack < word.across.left && word.across.right < other.across.right + slack;
            is_within
                && (other.text.len(), word.order) > (word.text.len(), other.order)
                && other.text.contains(&word.text)
        })
    };
    let mut are_copies = (0..line.len()).map(is_copy).collect::<Vec<_>>().into_iter();
    line.retain(|_| are_copies.next() == Some(false));
    // Where one text is written over another, their words must not be shuffled together.
    let collide = |pair: &[Word]| pair[0].run != pair[1].run && pair[0].across.gap_to(pair[1].across) < -pair[0].size;
    if line.windows(2).any(collide) {
        let mut places = HashMap::new();
        for (at, word) in line.iter().enumerate() {
            places.entry(word.run).or_insert(at);
        }
        line.sort_by_key(|word| places.get(&word.run).copied());
    }
}

fn starts_a_phrase(line: &[Word], at: usize, rules: &Rules) -> bool {
    let gap_before = |at: usize| Some(line.get(at)?.across.left - line[at.checked_sub(1)?].across.right);
    let before = &line[at - 1];
    let word = &line[at];
    let size = before.size.max(word.size);
    let gap = (word.across.left - before.across.right) / size;
    if gap < -1.0 || (gap > 0.0 && rules.stands_between(before.across, word.across, word.baseline - 0.3 * word.size)) {
        return true;
    }
    // Accounts set the currency at the left of a cell, far from its amount and close to the cell before.
    let is_currency = |word: &Word| matches!(word.text.as_str(), "$" | "£" | "¥");
    let is_figure = |word: &Word| is_amount(&word.text) || matches!(word.text.as_str(), "-" | "–" | "—");
    if is_currency(before) && is_figure(word) {
        return false;
    }
    if is_currency(word) && is_figure(before) && line.get(at + 1).is_some_and(is_figure) {
        return true;
    }
    if before.order.abs_diff(word.order) > 1 {
        return gap > WIDEST_SPACE_OUT_OF_ORDER;
    }
    if gap <= WIDEST_SPACE {
        let are_figures = gap > 0.45 && is_figure(before) && is_figure(word);
        return are_figures || word.after == Gap::Cell;
    }
    // A justified line stretches all of its spaces alike.
    let is_as_wide = |other: Option<f32>| other.is_some_and(|other| (other / size - gap).abs() < 0.03);
    let is_in_a_sentence = [before, word].iter().any(|word| word.text.starts_with(char::is_lowercase));
    let is_justified = is_as_wide(gap_before(at - 1)) || is_as_wide(gap_before(at + 1));
    !(gap < WIDEST_JUSTIFIED_SPACE && is_justified && is_in_a_sentence)
}

fn join(words: &[Word], from_the_right: bool) -> Phrase {
    let mut shown = words[0].text.clone();
    let mut across = words[0].across;
    let mut longest = &words[0];
    for word in &words[1..] {
        let is_apart = word.after != Gap::Unknown || word.across.left - across.right > SPACE * word.size;
        if is_apart && !shown.is_empty() && !shown.ends_with(' ') {
            shown.push(' ');
        }
        shown.push_str(&word.text);
        across = across.union(word.across);
        if word.text.len() > longest.text.len() {
            longest = word;
        }
    }
    shown.truncate(shown.trim_end().len());
    Phrase {
        text: bidi::in_reading_order(shown, from_the_right),
        across,
        baseline: longest.baseline,
        size: longest.size,
        order: longest.order,
        style: longest.style,
        table: None,
    }
}
