//! Joins a memory's old text and the text of a correction.

use unicode_segmentation::UnicodeSegmentation;

use crate::text::one_line;
use crate::text::words::{Class, Word, content_stems, words};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Merge {
    /// A new sentence takes the place of an old one that has most of its words; the others stay.
    Smart,
    Replace,
    Append,
}

impl Merge {
    pub(super) fn apply(self, old: &str, new: &str) -> String {
        match self {
            Self::Replace => new.into(),
            Self::Append => format!("{old} {new}"),
            Self::Smart => {
                let old = one_line(old);
                let new = one_line(new);
                swap_identifier(&old, &new).unwrap_or_else(|| merge_sentences(&old, &new))
            }
        }
    }
}

/// Handles a correction that only gives another number or address for something that `old` names. The sentence around
/// that may say much more, which must neither hide the old value nor be lost.
fn swap_identifier(old: &str, new: &str) -> Option<String> {
    let (identifiers, others): (Vec<Word>, Vec<Word>) =
        words(new).into_iter().filter(Word::has_content).partition(|word| word.class == Class::Identifier);
    let [identifier] = &identifiers[..] else { return None };
    if others.is_empty() {
        return None;
    }
    let mut spans = Vec::new();
    for (start, sentence) in old.split_sentence_bound_indices() {
        let said = content_stems(sentence);
        if !others.iter().all(|word| said.contains(word.stem())) {
            continue;
        }
        for word in words(sentence) {
            if word.class == Class::Identifier && word.is_long_number() == identifier.is_long_number() {
                spans.push(start + word.span.start..start + word.span.end);
            }
        }
    }
    let [span] = &spans[..] else { return None };
    Some(format!("{}{}{}", &old[..span.start], &new[identifier.span.clone()], &old[span.end..]))
}

fn merge_sentences(old: &str, new: &str) -> String {
    // A phone number is one word here. Its many parts would outweigh the words that say what it is.
    let new_sentences: Vec<_> = new.unicode_sentences().take(100).map(content_stems).collect();
    let is_restated = |sentence: &&str| {
        let old = content_stems(sentence);
        new_sentences.iter().any(|new| !old.is_empty() && 2 * old.intersection(new).count() >= old.len())
    };
    let mut sentences: Vec<_> =
        old.unicode_sentences().filter(|sentence| !is_restated(sentence)).map(str::trim).collect();
    sentences.push(new);
    sentences.join(" ")
}
