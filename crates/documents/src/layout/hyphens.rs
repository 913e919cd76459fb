//! Decides whether a hyphen at a line's end is part of the word (`third-party`) or only broke it (`docu-ment`).
//!
//! The page does not say. The best guide is how the same document spells its words elsewhere.

use std::borrow::Cow;
use std::collections::HashSet;

use super::{Block, Page};

/// Stands for such a hyphen until the whole document has been read.
pub(super) const BREAK: char = '\u{ad}';

/// English words that start a compound far more often than they are a syllable.
const COMPOUND_STARTS: [&str; 16] = [
    "self", "non", "well", "third", "long", "short", "full", "half", "high", "low", "cross", "year", "one", "two",
    "three", "first",
];
/// Syllables that end a word and are none themselves.
const ENDINGS: [&str; 18] = [
    "tion", "sion", "ment", "ing", "ness", "able", "ible", "ity", "ities", "tive", "ture", "ance", "ence", "ous",
    "ally", "cal", "ful", "est",
];

#[derive(Default)]
pub(super) struct Vocabulary {
    /// These are in lower case. A compound is there whole, and so are its parts.
    words: HashSet<String>,
    /// Whether the program that made the document breaks words into syllables. Most do not.
    breaks_syllables: bool,
}

impl Vocabulary {
    pub(super) fn of(pages: &[Page]) -> Self {
        let texts: Vec<&str> = pages.iter().flat_map(|page| &page.blocks).flat_map(Block::texts).collect();
        let mut vocabulary = Self::default();
        if !texts.iter().any(|text| text.contains(BREAK)) {
            return vocabulary;
        }
        let is_in_word = |c: char| c.is_alphabetic() || c == '-' || c == BREAK;
        let distinct: HashSet<&str> = texts.iter().flat_map(|text| text.split(|c| !is_in_word(c))).collect();
        let mut broken = Vec::new();
        for word in distinct.into_iter().map(str::to_lowercase) {
            if let Some((start, end)) = word.split_once(BREAK) {
                broken.push((format!("{start}{end}"), is_syllable(end)));
                continue;
            }
            vocabulary.words.extend(word.split('-').map(String::from));
            vocabulary.words.insert(word);
        }
        let syllable_breaks = broken.iter().filter(|(whole, is_ending)| *is_ending || vocabulary.words.contains(whole));
        vocabulary.breaks_syllables = syllable_breaks.count() * 4 >= broken.len();
        vocabulary
    }

    /// Removes each [`BREAK`], or makes it a hyphen.
    pub(super) fn join_broken_words<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let Some((first, rest)) = text.split_once(BREAK) else { return text.into() };
        let mut joined = first.to_owned();
        let mut before = first;
        for piece in rest.split(BREAK) {
            let start = before.rsplit(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
            let end = piece.split(|c: char| !c.is_alphabetic()).next().unwrap_or_default();
            let is_in_a_chain =
                before[..before.len() - start.len()].ends_with('-') || piece[end.len()..].starts_with('-');
            if self.is_compound(start, end, is_in_a_chain) {
                joined.push('-');
            }
            joined.push_str(piece);
            before = piece;
        }
        joined.into()
    }

    /// `is_in_a_chain` if another hyphen joins one of the halves to a third word.
    fn is_compound(&self, start: &str, end: &str, is_in_a_chain: bool) -> bool {
        let changes_case = start.ends_with(char::is_uppercase) != end.starts_with(char::is_uppercase);
        let start = start.to_lowercase();
        let end = end.to_lowercase();
        if self.words.contains(&format!("{start}-{end}")) {
            return true;
        }
        if self.words.contains(&format!("{start}{end}")) {
            return false;
        }
        if changes_case {
            return true;
        }
        if is_syllable(&end) {
            return false;
        }
        let is_long = |half: &str| half.chars().count() > 3;
        let are_words = [&start, &end].iter().all(|half| is_long(half) && self.words.contains(*half));
        are_words
            || is_in_a_chain
            || COMPOUND_STARTS.contains(&start.as_str())
            || (!self.breaks_syllables && is_long(&start) && is_long(&end))
    }
}

fn is_syllable(end: &str) -> bool {
    ENDINGS.contains(&end) || end.strip_suffix('s').is_some_and(|one| ENDINGS.contains(&one))
}
