//! Splits a page at the gutters between its columns of text.
//!
//! A table has gutters too, but is read across them. The two are told apart by the order in which the page was drawn,
//! and by whether the lines on each side look like running text.

use std::ops::Range;

use super::phrases::{Line, Phrase, into_lines};
use super::table::is_amount;
use super::{Extent, bidi, median};

/// Splitting stops here, so that no page costs more than a few passes.
const DEEPEST: usize = 8;
const MOST_GUTTERS: usize = 24;
const FEWEST_LINES: usize = 3;
/// This width is in ems.
const NARROWEST_TEXT: f32 = 9.0;
const SET_APART: f32 = 2.2;

/// The parts of the page in reading order, each with its lines.
pub(super) fn split(phrases: Vec<Phrase>) -> Vec<Vec<Line>> {
    let mut parts = Vec::new();
    split_into(into_lines(phrases), 0, &mut parts);
    parts
}

fn split_into(mut lines: Vec<Line>, depth: usize, parts: &mut Vec<Vec<Line>>) {
    let found = if depth < DEEPEST { longest_gutter(&lines) } else { None };
    let Some(gutter) = found else {
        parts.push(lines);
        return;
    };
    let below = lines.split_off(gutter.lines.end);
    let beside = lines.split_off(gutter.lines.start).into_iter().flat_map(|line| line.phrases);
    let (mut first, mut second): (Vec<_>, Vec<_>) = beside.partition(|phrase| phrase.across.middle() < gutter.x);
    if bidi::is_mostly_right_to_left(first.iter().chain(&second).flat_map(|phrase| phrase.text.chars())) {
        std::mem::swap(&mut first, &mut second);
    }
    for part in [lines, into_lines(first), into_lines(second), below] {
        split_into(part, depth + 1, parts);
    }
}

struct Gutter {
    x: f32,
    lines: Range<usize>,
}

fn longest_gutter(lines: &[Line]) -> Option<Gutter> {
    let mut longest: Option<Gutter> = None;
    for strip in possible_gutters(lines) {
        let is_clear = |line: &Line| !line.phrases.iter().any(|phrase| phrase.across.overlaps(strip));
        let mut start = 0;
        for clear in lines.split(|line| !is_clear(line)) {
            if clear.len() >= FEWEST_LINES && longest.as_ref().is_none_or(|best| clear.len() > best.lines.len()) {
                let x = strip.middle();
                let body = without_head_and_foot(clear, x);
                if are_columns(&clear[body.clone()], x) {
                    longest = Some(Gutter { x, lines: start + body.start..start + body.end });
                }
            }
            start += clear.len() + 1;
        }
    }
    longest
}

/// The strips just outside the edges at which several long phrases start or end.
fn possible_gutters(lines: &[Line]) -> Vec<Extent> {
    let mut strips = Vec::new();
    for phrase in lines.iter().flat_map(|line| &line.phrases).filter(|phrase| is_running_text(phrase)) {
        let near = 0.2 * phrase.size;
        let far = 0.6 * phrase.size;
        strips.push(Extent { left: phrase.across.left - far, right: phrase.across.left - near });
        strips.push(Extent { left: phrase.across.right + near, right: phrase.across.right + far });
    }
    strips.sort_by(|a, b| a.left.total_cmp(&b.left));
    let mut shared: Vec<_> =
        strips.chunk_by(|a, b| b.left - a.left < a.width() / 4.0).filter(|same| same.len() > 1).collect();
    shared.sort_by_key(|same| std::cmp::Reverse(same.len()));
    shared.iter().take(MOST_GUTTERS).map(|same| same[same.len() / 2]).collect()
}

/// A running head, a page number or the next heading may leave the gutter clear, and yet belong to neither column.
fn without_head_and_foot(lines: &[Line], x: f32) -> Range<usize> {
    let is_set_apart = |at: &usize| lines[*at].baseline - lines[at - 1].baseline > SET_APART * lines[*at].size;
    let start = (1..lines.len().min(3)).rfind(is_set_apart).unwrap_or(0);
    let mut end = (lines.len().saturating_sub(2).max(start + 1)..lines.len()).find(is_set_apart).unwrap_or(lines.len());
    let is_right = |phrase: &&Phrase| phrase.across.middle() > x;
    let on_the_right = lines[start..end].iter().flat_map(|line| &line.phrases).filter(is_right);
    let last_drawn = on_the_right.map(|phrase| phrase.order).max().unwrap_or(usize::MAX);
    let comes_after = |line: &Line| !line.is_right_to_left() && line.phrases.iter().all(|one| one.order > last_drawn);
    let after = end - lines[start..end].iter().rev().take_while(|line| comes_after(line)).count();
    if after * 2 > start + end
        && after < end
        && lines[after].baseline - lines[after - 1].baseline > 1.5 * lines[after].size
    {
        end = after;
    }
    start..end
}

fn are_columns(lines: &[Line], x: f32) -> bool {
    // Of each line, the phrases next to the gutter.
    let mut left = Vec::new();
    let mut right = Vec::new();
    let mut drawn = Vec::new();
    let mut level_lines = 0;
    for line in lines {
        let at = line.phrases.partition_point(|phrase| phrase.across.middle() < x);
        let before = line.phrases[..at].last();
        let after = line.phrases.get(at);
        left.extend(before);
        right.extend(after);
        drawn.extend(before.map(|phrase| (phrase.order, false)));
        drawn.extend(after.map(|phrase| (phrase.order, true)));
        if before.zip(after).is_some_and(|(before, after)| (before.baseline - after.baseline).abs() < 0.2 * line.size) {
            level_lines += 1;
        }
    }
    let fewer = left.len().min(right.len());
    if fewer < 2 || right.iter().filter(|phrase| is_amount(&phrase.text)).count() * 2 > right.len() {
        return false;
    }
    drawn.sort_unstable();
    let crossings = drawn.windows(2).filter(|pair| pair[0].1 != pair[1].1).count();
    let is_text = |side: &[&Phrase]| side.iter().filter(|phrase| is_running_text(phrase)).count() * 2 > side.len();
    if crossings <= 1 + fewer / 5 {
        let are_rows = level_lines * 10 >= fewer * 8 && level_lines * 2 > left.len().max(right.len());
        let are_labels = left.iter().filter(|phrase| phrase.text.ends_with(':')).count() * 2 > left.len();
        let are_both_text = is_text(&left) && is_text(&right);
        let flows = is_flowing(&left) || is_flowing(&right);
        return !are_labels && (are_both_text || ((is_text(&left) || is_text(&right)) && (!are_rows || flows)));
    }
    // A few programs draw from the top of the page to its foot, across the columns.
    let is_interleaved = crossings * 5 >= fewer * 4;
    let are_both_text = [&left, &right].iter().all(|side| is_text(side) && is_dense(side));
    let are_out_of_step = fewer >= 10 && level_lines * 2 < fewer;
    is_interleaved && are_both_text && (are_out_of_step || is_flowing(&left) || is_flowing(&right))
}

fn is_running_text(phrase: &Phrase) -> bool {
    phrase.across.width() > NARROWEST_TEXT * phrase.size
}

/// Its lines follow each other with no room between them, which the rows of a table would leave.
fn is_dense(side: &[&Phrase]) -> bool {
    let steps = side.windows(2).map(|pair| (pair[1].baseline - pair[0].baseline) / pair[1].size).collect();
    side.len() >= 5 && median(steps).is_some_and(|step| step < 1.7)
}

/// Most of its lines go on with a sentence.
fn is_flowing(side: &[&Phrase]) -> bool {
    let go_on = side.iter().filter(|phrase| is_running_text(phrase) && phrase.text.starts_with(char::is_lowercase));
    is_dense(side) && go_on.count() * 2 > side.len()
}
