//! Knows text that cannot be what the page shows. A font need not say which letters its glyphs are, and some say it
//! wrongly.

use crate::layout::Block;

/// Fewer words than this say too little about a page.
const FEWEST_WORDS: usize = 12;

#[derive(PartialEq)]
pub(super) enum Legibility {
    Whole,
    /// Some words are lost, but the rest is worth having.
    Partial,
    Rubbish,
}

pub(super) fn judge(blocks: &[Block]) -> Legibility {
    let mut letters = 0;
    let mut unknown = 0;
    let mut words = 0;
    let mut odd_words = 0;
    let mut broken_words = 0;
    for word in blocks.iter().flat_map(Block::texts).flat_map(str::split_whitespace) {
        let length = word.chars().count();
        let lost = word.matches('\u{fffd}').count();
        // One by itself is a bullet or an icon.
        if length > 1 {
            letters += length;
            unknown += lost;
            broken_words += usize::from(lost > 0 && (lost > 2 || word.contains(char::is_alphanumeric)));
        }
        if length > 3 && !word.chars().all(|c| c.is_numeric() || ".,:;%$€£()-–/+*^".contains(c)) {
            words += 1;
            odd_words += usize::from(is_odd(word));
        }
    }
    if unknown * 3 > letters || (words >= FEWEST_WORDS && odd_words * 5 > words * 2 + words / 4) {
        Legibility::Rubbish
    } else if broken_words > 2 && broken_words * 50 > words {
        Legibility::Partial
    } else {
        Legibility::Whole
    }
}

/// Whether no language in Latin letters has such a word. Codes, formulas and addresses are not odd, as far as they can
/// be told from it.
fn is_odd(word: &str) -> bool {
    if word.chars().any(|c| c > '\u{24f}' && c.is_alphabetic()) {
        return false;
    }
    let letters = word.chars().filter(|c| c.is_alphabetic()).count();
    let accented = word.chars().filter(|c| ('\u{a1}'..='\u{ff}').contains(c)).count();
    let signs: Vec<char> = word.chars().filter(|c| c.is_ascii_punctuation()).collect();
    let is_all_signs = signs.len() > letters.max(2) && signs.windows(2).filter(|pair| pair[0] != pair[1]).count() > 2;
    let has_no_vowel =
        |part: &str| part.len() > 4 && !part.contains(|c: char| "aeiouyAEIOUY".contains(c) || !c.is_ascii());
    is_all_signs
        || accented * 10 > word.chars().count() * 7
        || word.split(|c: char| !c.is_alphabetic()).any(has_no_vowel)
}
