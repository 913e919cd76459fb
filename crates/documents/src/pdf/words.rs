//! Puts a page's glyphs together into words, whichever way the text runs.
//!
//! A PDF need not hold any spaces. Glyphs that were drawn one after another along a line make a run, and a word ends
//! where the gap is wider than is usual in its run.

use hayro_interpret::kurbo::{Affine, Line, Vec2};
use unicode_normalization::char::is_combining_mark;

use super::marks::Marks;
use crate::layout::{self, Block, Extent, Gap, Rule, Rules, Word, is_right_to_left, is_unspaced, median};

/// These distances are in ems.
const WORD_GAP: f32 = 0.12;
const WORD_GAP_BESIDE_SPACES: f32 = 0.19;
const BOX_GAP: f32 = 0.8;
const WIDEST_LETTER_SPACING: f32 = 1.2;
const RAISED: f32 = 0.2;
/// So many dots or underscores in a row lead the eye, or wait to be written on.
const LEADER_LENGTH: usize = 5;
/// The cosine of five degrees. Lines that differ by less are read together.
const SAME_DIRECTION: f64 = 0.996;
/// Text along a curve has a direction for each letter. Past this many, it joins the nearest.
const MOST_DIRECTIONS: usize = 12;

/// A glyph on a page that was turned so that its line runs from left to right.
#[derive(Clone, Copy)]
struct Letter<'a> {
    text: &'a str,
    across: Extent,
    baseline: f32,
    size: f32,
    style: u64,
    follows_space: bool,
    is_struck_out: bool,
}

/// The direction that has the most text comes first.
pub(super) fn read(marks: &mut Marks) -> Vec<Block> {
    turn_stacked_glyphs(marks);
    let mut directions: Vec<(Vec2, Vec<Letter>)> = Vec::new();
    for glyph in &marks.glyphs {
        let likeness = |at: &usize| directions[*at].0.dot(glyph.along);
        let nearest = (0..directions.len()).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let known = nearest.filter(|at| likeness(at) > SAME_DIRECTION || directions.len() == MOST_DIRECTIONS);
        let at = known.unwrap_or(directions.len());
        if known.is_none() {
            directions.push((squared(glyph.along), Vec::new()));
        }
        let (along, letters) = &mut directions[at];
        let left = along.dot(glyph.origin.to_vec2());
        letters.push(Letter {
            text: marks.text_of(glyph),
            across: Extent { left: left as f32, right: (left + glyph.width) as f32 },
            baseline: along.cross(glyph.origin.to_vec2()) as f32,
            size: glyph.size as f32,
            style: glyph.style,
            follows_space: false,
            is_struck_out: glyph.is_struck_out,
        });
    }
    directions.sort_by_key(|(_, letters)| std::cmp::Reverse(letters.len()));
    let mut blocks = Vec::new();
    for (along, letters) in directions {
        let rules = rules(&marks.rules, along);
        blocks.extend(layout::arrange(words(letters, &rules), &rules));
    }
    blocks
}

/// The side of the page that `along` nearly follows, or else `along` itself.
fn squared(along: Vec2) -> Vec2 {
    let side = along.round();
    if side.length() == 1.0 && side.dot(along) > SAME_DIRECTION { side } else { along }
}

/// Browsers write Chinese and Japanese from top to bottom by placing each upright glyph below the last.
fn turn_stacked_glyphs(marks: &mut Marks) {
    let is_stacked = |at: usize| {
        let above = &marks.glyphs[at - 1];
        let glyph = &marks.glyphs[at];
        let step = (glyph.origin - above.origin) / glyph.size;
        glyph.along.x > SAME_DIRECTION
            && step.x.abs() < 0.1
            && (0.9..1.15).contains(&step.y)
            && [above, glyph].iter().all(|one| marks.text_of(one).starts_with(is_unspaced))
    };
    let stacked: Vec<usize> = (1..marks.glyphs.len()).filter(|at| is_stacked(*at)).collect();
    // A few are a label in a narrow cell, which is read with its table.
    if stacked.len() * 2 > marks.glyphs.len() {
        for at in stacked {
            marks.glyphs[at - 1].along = Vec2::new(0.0, 1.0);
            marks.glyphs[at].along = Vec2::new(0.0, 1.0);
        }
    }
}

fn rules(lines: &[Line], along: Vec2) -> Rules {
    let upright = Affine::new([along.x, -along.y, along.y, along.x, 0.0, 0.0]);
    let rule = |at: f64, a: f64, b: f64| Rule { at: at as f32, from: a.min(b) as f32, to: a.max(b) as f32 };
    let mut horizontal = Vec::new();
    let mut vertical = Vec::new();
    for Line { p0, p1 } in lines.iter().map(|line| upright * *line) {
        let width = (p1.x - p0.x).abs();
        let height = (p1.y - p0.y).abs();
        if height < 1.0 && width > 3.0 {
            horizontal.push(rule(p0.y, p0.x, p1.x));
        } else if width < 1.0 && height > 3.0 {
            vertical.push(rule(p0.x, p0.y, p1.y));
        }
    }
    Rules::new(horizontal, vertical)
}

fn words(letters: Vec<Letter>, rules: &Rules) -> Vec<Word> {
    let mut words = Vec::new();
    let mut run: Vec<Letter> = Vec::new();
    let mut last_base: Option<Letter> = None;
    for mut letter in letters.into_iter().filter(|letter| !letter.text.is_empty()) {
        if let Some(last) = &mut last_base {
            if letter.is_copy_of(last) {
                continue;
            }
            if run.len() == 1 && last.is_drop_cap_of(&letter) {
                run[0].baseline = letter.baseline;
                run[0].size = letter.size;
                letter.across.left = letter.across.left.min(last.across.right);
            } else if !letter.follows(last) || letter.is_ruled_off(last, rules) {
                add_run(&mut run, &mut words);
                last_base = None;
            }
        }
        if last_base.is_none() || !letter.is_mark() {
            last_base = Some(letter);
        }
        run.push(letter);
    }
    add_run(&mut run, &mut words);
    if !writes_its_spaces(&words) {
        words.iter_mut().filter(|word| word.after == Gap::Cell).for_each(|word| word.after = Gap::Space);
    }
    words
}

/// Browsers and word processors draw a glyph for each space, so a gap without one is between two cells. Other programs
/// leave gaps for all or some of their spaces, which shows in the middle of a sentence.
fn writes_its_spaces(words: &[Word]) -> bool {
    let in_sentences = || words.iter().filter(|word| word.text.starts_with(char::is_lowercase));
    let bare = in_sentences().filter(|word| word.after == Gap::Cell).count();
    words.iter().any(|word| word.after == Gap::Space) && bare * 20 <= in_sentences().count()
}

impl Letter<'_> {
    fn is_space(&self) -> bool {
        self.text.bytes().all(|byte| byte == b' ')
    }

    /// How many dots or underscores it is, if it is nothing else.
    fn leader_length(&self) -> usize {
        let is_part = |c: char| matches!(c, '.' | '_' | '·' | '…');
        if self.text.chars().all(|c| is_part(c) || c == ' ') { self.text.matches(is_part).count() } else { 0 }
    }

    fn is_mark(&self) -> bool {
        !self.text.is_ascii() && self.text.chars().all(is_combining_mark)
    }

    fn is_right_to_left(&self) -> bool {
        self.text.contains(is_right_to_left)
    }

    /// Bold type where the font has none is each glyph drawn again, a little aside.
    fn is_copy_of(&self, last: &Self) -> bool {
        self.text == last.text
            && (self.across.left - last.across.left).abs() < 0.3 * last.across.width()
            && (self.baseline - last.baseline).abs() < 0.15 * self.size
    }

    fn is_drop_cap_of(&self, next: &Self) -> bool {
        let rise = self.baseline - next.baseline;
        self.size > 2.0 * next.size
            && self.text.starts_with(char::is_uppercase)
            && next.text.starts_with(char::is_alphabetic)
            && (0.5 * next.size..self.size).contains(&rise)
            && (next.across.left - self.across.right).abs() < next.size
    }

    fn follows(&self, last: &Self) -> bool {
        let size = self.size.max(last.size);
        let is_level = (self.baseline - last.baseline).abs() < if self.is_mark() { size } else { 0.55 * size };
        let goes_forward = self.across.left > last.across.left - 0.3 * size;
        let may_go_back = self.is_mark() || self.is_right_to_left() || last.is_right_to_left();
        is_level && self.across.gap_to(last.across) < WIDEST_LETTER_SPACING * size && (goes_forward || may_go_back)
    }

    fn is_ruled_off(&self, last: &Self, rules: &Rules) -> bool {
        let gap = self.across.left - last.across.right;
        let y = self.baseline - 0.3 * self.size;
        gap > 0.05 * self.size && rules.stands_between(last.across, self.across, y)
    }

    /// TeX draws `é` as an accent and an `e` in one place.
    fn as_accent_of(&self, base: &Self) -> Option<&'static str> {
        let mark = match self.text {
            "`" => "\u{300}",
            "´" => "\u{301}",
            "ˆ" => "\u{302}",
            "˜" => "\u{303}",
            "¯" => "\u{304}",
            "˘" => "\u{306}",
            "˙" => "\u{307}",
            "¨" => "\u{308}",
            "˚" => "\u{30a}",
            "˝" => "\u{30b}",
            "ˇ" => "\u{30c}",
            "¸" => "\u{327}",
            _ => return None,
        };
        let is_over = (base.across.left..base.across.right).contains(&self.across.middle());
        (is_over && base.text.starts_with(char::is_alphabetic)).then_some(mark)
    }
}

/// Empties `run` into `words`.
fn add_run(run: &mut Vec<Letter>, words: &mut Vec<Word>) {
    if run.iter().any(Letter::is_right_to_left) {
        sort_from_the_left(run);
    }
    place_accents(run);
    let has_spaces = remove_spaces(run);
    let is_leader = |same: &[Letter]| same.iter().map(Letter::leader_length).sum::<usize>() >= LEADER_LENGTH;
    let mut start = 0;
    let mut end = 0;
    for same in run.chunk_by(|a, b| a.leader_length() > 0 && b.leader_length() > 0) {
        if is_leader(same) {
            add_words(&run[start..end], has_spaces, words);
            start = end + same.len();
        }
        end += same.len();
    }
    add_words(&run[start..], has_spaces, words);
    run.clear();
}

/// These scripts are drawn from either end. A vowel mark goes to the left of its letter, so that it follows the letter
/// when the line is read from the right.
fn sort_from_the_left(run: &mut [Letter]) {
    for at in 0..run.len() {
        if run[at].is_mark() {
            let place = run[at].across.middle();
            let near = run[at.saturating_sub(3)..run.len().min(at + 4)].iter().filter(|other| !other.is_mark());
            let distance = |base: &&Letter| base.across.gap_to(Extent { left: place, right: place });
            if let Some(base) = near.filter(|base| !base.is_space()).min_by(|a, b| distance(a).total_cmp(&distance(b)))
            {
                let left = base.across.left.next_down();
                run[at].across = Extent { left, right: left };
            }
        }
    }
    run.sort_by(|a, b| a.across.left.total_cmp(&b.across.left));
}

fn place_accents(run: &mut [Letter]) {
    for at in 1..run.len() {
        if let Some(mark) = run[at].as_accent_of(&run[at - 1]) {
            run[at].text = mark;
        } else if let Some(mark) = run[at - 1].as_accent_of(&run[at]) {
            run.swap(at - 1, at);
            run[at].text = mark;
            if run[at - 1].text == "ı" {
                run[at - 1].text = "i";
            }
        }
    }
}

/// Notes each space on the letter after it, and says whether there was any.
fn remove_spaces(run: &mut Vec<Letter>) -> bool {
    let length = run.len();
    let mut follows_space = false;
    run.retain_mut(|letter| {
        letter.follows_space = std::mem::replace(&mut follows_space, letter.is_space());
        !letter.is_space()
    });
    run.len() < length
}

/// The gaps between neighbouring letters, in ems, but for those that hold a space.
fn letter_gaps(run: &[Letter]) -> Vec<f32> {
    let is_letter = |letter: &Letter| letter.text.starts_with(char::is_alphabetic);
    let is_in_word = |pair: &&[Letter]| !pair[1].follows_space && pair.iter().all(is_letter);
    run.windows(2).filter(is_in_word).map(|pair| (pair[1].across.left - pair[0].across.right) / pair[1].size).collect()
}

/// Returns for each letter the gap that is usual within its word, in ems. It is wide in a spaced-out heading.
fn letter_spacing(run: &[Letter], has_spaces: bool) -> Vec<f32> {
    if is_typed_in_boxes(run) {
        return vec![BOX_GAP; run.len()];
    }
    let usual = |gaps: Vec<f32>, fewest: usize| if gaps.len() < fewest { None } else { median(gaps) };
    let of_run = usual(letter_gaps(run), 3).unwrap_or(0.0).max(0.0);
    let mut spacing = Vec::with_capacity(run.len());
    for word in run.chunk_by(|_, next| !next.follows_space) {
        // Only a part of the line may be spaced out.
        let is_loose =
            has_spaces && word.windows(2).all(|pair| pair[0].across.gap_to(pair[1].across) > 0.05 * pair[0].size);
        let of_word = if is_loose { usual(letter_gaps(word), 2) } else { None };
        spacing.extend(std::iter::repeat_n(of_word.unwrap_or(of_run), word.len()));
    }
    spacing
}

/// Letters of unequal width at equal steps were typed into boxes, and their gaps mean nothing.
fn is_typed_in_boxes(run: &[Letter]) -> bool {
    let [first, second, _, _, ..] = run else { return false };
    let step = second.across.left - first.across.left;
    let is_even = run.windows(2).all(|pair| (pair[1].across.left - pair[0].across.left - step).abs() < 0.01 * step);
    is_even
        && step < first.size
        && run.iter().any(|letter| (letter.across.width() - first.across.width()).abs() > 0.1 * step)
}

fn add_words(run: &[Letter], has_spaces: bool, words: &mut Vec<Word>) {
    let Some(main) = run.iter().reduce(|main, letter| if letter.size > 1.1 * main.size { letter } else { main }) else {
        return;
    };
    let first_word = words.len();
    let mut last = &run[0];
    let mut last_spacing = 0.0;
    for (letter, spacing) in run.iter().zip(letter_spacing(run, has_spaces)) {
        let end = words[first_word..].last().map(|word| word.across.right);
        let gap = end.map(|end| (letter.across.left - end) / letter.size.max(last.size));
        let is_spaced_out = spacing.max(last_spacing) > WORD_GAP;
        let word_gap = spacing + if has_spaces || is_spaced_out { WORD_GAP_BESIDE_SPACES } else { WORD_GAP };
        let after = match gap {
            None => Some(Gap::Unknown),
            // A space that the next letter covers is not there for the reader.
            Some(gap) if letter.follows_space && gap > 0.03 => Some(Gap::Space),
            Some(gap) if gap <= word_gap || (letter.is_mark() && !last.is_right_to_left()) => None,
            Some(gap) if is_spaced_out || gap < WORD_GAP_BESIDE_SPACES => Some(Gap::Space),
            Some(_) if letter.text.starts_with(is_unspaced) || last.text.starts_with(is_unspaced) => Some(Gap::Space),
            Some(_) => Some(Gap::Cell),
        };
        if let Some(after) = after {
            // The words of a spaced-out heading are far apart, and yet one phrase.
            if is_spaced_out && let Some(before) = words[first_word..].last_mut() {
                before.across.right = letter.across.left - WORD_GAP * letter.size;
            }
            words.push(Word {
                text: String::new(),
                across: letter.across,
                baseline: main.baseline,
                size: main.size,
                order: words.len(),
                run: first_word,
                after,
                style: letter.style,
            });
        }
        last_spacing = spacing;
        let Some(word) = words.last_mut() else { continue };
        word.across = word.across.union(letter.across);
        // It keeps its room, or else the gap would be taken for one between cells.
        if letter.is_struck_out {
            last = letter;
            continue;
        }
        // Else 10³ would read 103, and a footnote's mark would join its number.
        let is_raised = last.baseline - letter.baseline > RAISED * last.size && letter.size < last.size;
        if is_raised
            && !word.text.is_empty()
            && letter.text.starts_with(|c: char| c.is_ascii_digit() || "-−".contains(c))
        {
            word.text.push('^');
        }
        if letter.is_right_to_left() {
            word.text.extend(letter.text.chars().rev());
        } else {
            word.text.push_str(letter.text);
        }
        last = letter;
    }
}
