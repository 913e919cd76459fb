//! Joins lines into paragraphs.

use super::hyphens::BREAK;
use super::phrases::{Line, is_bullet, is_list_number};
use super::{Block, Extent, median};

/// These distances are in ems.
const CELL_GAP: f32 = 2.0;
const USUAL_LEADING: f32 = 1.3;
const WIDEST_LEADING: f32 = 2.5;
/// Lines that are shorter than this, such as those of an address, were not wrapped.
const NARROWEST_WRAPPED: f32 = 14.0;

pub(super) fn read(lines: &[Line], blocks: &mut Vec<Block>) {
    let Some(column) = lines.iter().map(Line::across).reduce(Extent::union) else { return };
    let step = |above: &Line, line: &Line| (line.baseline - above.baseline) / line.size.min(above.size);
    let steps: Vec<f32> = lines.windows(2).map(|pair| step(&pair[0], &pair[1])).collect();
    let measured = if lines.len() > 3 { median(steps) } else { None };
    let leading = measured.unwrap_or(0.0).clamp(USUAL_LEADING, WIDEST_LEADING);
    let mut text = text_of(&lines[0]);
    for pair in lines.windows(2) {
        let above = &pair[0];
        let line = &pair[1];
        let next = text_of(line);
        let is_mid_sentence = !text.ends_with(['.', ':', ';', '!', '?']) && next.starts_with(char::is_lowercase);
        let step = step(above, line);
        if step > leading * 1.3 && !(is_mid_sentence && step < WIDEST_LEADING) {
            blocks.push(Block::Paragraph(std::mem::replace(&mut text, next)));
        } else {
            append_line(&mut text, &next, if was_wrapped(above, line, &next, column) { ' ' } else { '\n' });
        }
    }
    blocks.push(Block::Paragraph(text));
}

/// Whether `line` is there only because its first word did not fit on the line above.
fn was_wrapped(above: &Line, line: &Line, text: &str, column: Extent) -> bool {
    let first_word = text.split(' ').next().unwrap_or_default();
    let needed = (first_word.chars().count().min(20) + 4) as f32 * 0.6 * line.size;
    let width = above.across().width();
    let narrowest = if text.starts_with(is_unspaced) { NARROWEST_WRAPPED / 2.0 } else { NARROWEST_WRAPPED };
    let is_full = width + needed > column.width() * 0.9 && width > narrowest * above.size;
    let is_an_item = is_bullet(first_word) || is_list_number(first_word);
    let are_plain = above.phrases.len() == 1 && line.phrases.len() == 1 && (above.size - line.size).abs() < 1.0;
    let ends_a_sentence = above.phrases[0].text.ends_with(['.', ':', '!', '?']);
    are_plain && is_full && !is_an_item && !ends_a_sentence
}

pub(super) fn text_of(line: &Line) -> String {
    let mut phrases: Vec<_> = line.phrases.iter().collect();
    if phrases.len() > 1 && line.is_right_to_left() {
        phrases.reverse();
    }
    let mut text = phrases[0].text.clone();
    for pair in phrases.windows(2) {
        let is_far = pair[0].across.gap_to(pair[1].across) > CELL_GAP * line.size;
        text.push_str(if is_far && !text.ends_with(':') { " | " } else { " " });
        text.push_str(&pair[1].text);
    }
    text
}

/// Adds the next line after `separator`, unless a word goes on across the two.
pub(super) fn append_line(text: &mut String, line: &str, separator: char) {
    let is_unspaced_script = text.ends_with(is_unspaced) && line.starts_with(is_unspaced);
    if ends_mid_word(text) && line.starts_with(char::is_alphanumeric) {
        text.pop();
        let is_between_letters = text.ends_with(char::is_alphabetic) && line.starts_with(char::is_alphabetic);
        text.push(if is_between_letters { BREAK } else { '-' });
    } else if !(text.is_empty() || (is_unspaced_script && separator == ' ')) {
        text.push(separator);
    }
    text.push_str(line);
}

fn ends_mid_word(text: &str) -> bool {
    text.strip_suffix(['-', '\u{2010}']).is_some_and(|start| start.ends_with(char::is_alphanumeric))
}

/// Chinese, Japanese and Thai are written without spaces, and a line may end anywhere in them.
pub(crate) fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{e7f}' | '\u{2e80}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{ff01}'..='\u{ff9f}')
}
