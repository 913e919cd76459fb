//! What the analysis must know of writing systems.

use unicode_normalization::UnicodeNormalization;

/// Returns the text in lower case, without accents, and with full-width and other compatibility forms made plain.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    // Only the accents of alphabets are dropped. The marks of kana, Thai and Indic scripts tell words apart.
    let plain = text.nfkd().filter(|c| !('\u{300}'..='\u{36f}').contains(c)).nfc();
    plain.flat_map(char::to_lowercase).collect::<String>().replace('ß', "ss").replace('’', "'")
}

pub(super) fn is_hiragana(c: char) -> bool {
    ('\u{3040}'..='\u{309f}').contains(&c)
}

pub(super) fn is_han(c: char) -> bool {
    matches!(c, '\u{3400}'..='\u{9fff}' | '\u{20000}'..='\u{323af}' | '々')
}

pub(super) fn is_hangul(c: char) -> bool {
    ('\u{ac00}'..='\u{d7af}').contains(&c)
}

/// Whether a space does not end a word in the character's script. Korean counts, as its particles stick to the word.
pub(super) fn is_unspaced(c: char) -> bool {
    let is_kana = matches!(c, '\u{3040}'..='\u{30fa}' | 'ー');
    let is_thai_or_lao = matches!(c, '\u{0e00}'..='\u{0eff}');
    let is_burmese_or_khmer = matches!(c, '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}');
    is_han(c) || is_kana || is_thai_or_lao || is_burmese_or_khmer || is_hangul(c)
}
