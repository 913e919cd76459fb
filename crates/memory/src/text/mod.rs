//! Reading what people send: transcripts, sentences, dates, small talk and credentials. All of it is pure.

pub mod dates;
pub(crate) mod gist;
pub(crate) mod phrases;
mod redact;
pub(crate) mod rewording;
pub(crate) mod sentences;
mod small_talk;
pub mod transcript;
pub(crate) mod window;
pub(crate) mod words;

use std::ops::Range;

pub(crate) use redact::{redact, redact_members};
pub(crate) use small_talk::is_small_talk;
use synapse_search::terms::fold;

pub(crate) fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start < b.end && b.start < a.end
}

/// Drops what may differ when one statement is made twice: case, accents, spacing and the marks around words.
pub(crate) fn normalized(text: &str) -> String {
    let folded = fold(text);
    let words = folded
        .split_whitespace()
        .map(|word| word.trim_end_matches(['.', ',', '!', ';', '。']).trim_matches(['"', '¡']));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Puts a text on one line, so that a line break in a memory cannot pass for the start of another.
pub fn one_line(text: &str) -> String {
    text.split(|c: char| c.is_whitespace() || c.is_control())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}
