//! Picks the part of a long text that shows how it differs from another.

use synapse_base::words::shorten;

const SHOWN_CHARS: usize = 200;
const CHARS_BEFORE: usize = 60;

pub(super) fn around_first_difference(text: &str, other: &str) -> String {
    let common = text.chars().zip(other.chars()).take_while(|(own, others)| own == others).count();
    let fits = text.chars().nth(SHOWN_CHARS).is_none();
    match text.char_indices().nth(common.saturating_sub(CHARS_BEFORE)) {
        Some((start, _)) if start > 0 && !fits => format!("…{}", shorten(&text[start..], SHOWN_CHARS)),
        Some(_) | None => shorten(text, SHOWN_CHARS),
    }
}
