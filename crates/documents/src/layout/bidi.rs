//! A page shows Arabic and Hebrew from right to left, with numbers and Latin words inside them from left to right.
//! Text is stored in the order in which it is read.

use unicode_bidi::{BidiClass, Level, ParagraphBidiInfo, bidi_class};
use unicode_normalization::UnicodeNormalization;

const BRACKETS: [(char, char); 4] = [('(', ')'), ('[', ']'), ('{', '}'), ('«', '»')];

pub(crate) fn is_right_to_left(c: char) -> bool {
    c >= '\u{590}' && matches!(bidi_class(c), BidiClass::R | BidiClass::AL)
}

/// Whether more of the letters are read from the right than from the left.
pub(super) fn is_mostly_right_to_left(letters: impl Iterator<Item = char>) -> bool {
    let votes = letters.filter(|c| c.is_alphabetic()).map(|c| if is_right_to_left(c) { 1 } else { -1 });
    votes.sum::<i64>() > 0
}

/// `shown` is a line from left to right. Ligatures and the joined shapes of Arabic become plain letters.
pub(super) fn in_reading_order(shown: String, page_is_right_to_left: bool) -> String {
    if shown.is_ascii() {
        return shown;
    }
    let text = if shown.contains(is_right_to_left) {
        let ends_in_it = shown.chars().rfind(|c| c.is_alphabetic()).is_some_and(is_right_to_left);
        reorder(&shown, (page_is_right_to_left && ends_in_it) || is_mostly_right_to_left(shown.chars()))
    } else {
        shown
    };
    let mut plain = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            // Some fonts name a Chinese character by the radical that looks the same.
            '\u{fb00}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}' | '\u{2e80}'..='\u{2fdf}' => plain.extend(c.nfkc()),
            _ => plain.push(c),
        }
    }
    plain
}

/// Unicode's algorithm turns the runs of the other direction round, so a second use of it turns them back.
fn reorder(shown: &str, from_the_right: bool) -> String {
    let text: String = if from_the_right { shown.chars().rev().collect() } else { shown.into() };
    let base = if from_the_right { Level::rtl() } else { Level::ltr() };
    let levels = ParagraphBidiInfo::new(&text, Some(base)).reordered_levels_per_char(0..text.len());
    let mut order = ParagraphBidiInfo::reorder_visual(&levels);
    if from_the_right {
        order.reverse();
    }
    let letters: Vec<char> = text.chars().collect();
    let mut read: Vec<char> = order.into_iter().map(|at| letters[at]).collect();
    turn_brackets(&mut read);
    read.into_iter().collect()
}

/// Some programs name a bracket by its shape, which is mirrored in these scripts, and others by its meaning.
fn turn_brackets(text: &mut [char]) {
    for (open, close) in BRACKETS {
        let faces_outwards = |at: usize| {
            let follows_space = at == 0 || text[at - 1] == ' ';
            let precedes_word = text.get(at + 1).is_some_and(|next| next.is_alphanumeric());
            let follows_word = at > 0 && text[at - 1].is_alphanumeric();
            (text[at] == close && follows_space && precedes_word)
                || (text[at] == open && follows_word && !precedes_word)
        };
        let wrong: Vec<usize> = (0..text.len()).filter(|at| faces_outwards(*at)).collect();
        for at in wrong {
            text[at] = if text[at] == open { close } else { open };
        }
    }
}
