//! A text as words with their spans, for finding the same value in another text.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use synapse_base::words::prefix;
use synapse_search::terms::{analyze_query, fold};

use super::overlap;
use super::phrases::{Cue, Wording};

/// With this many digits, a number is a phone's or an account's, and is the same however it is spaced.
const LONG_NUMBER_DIGITS: usize = 7;
const CODE_CHARS: usize = 6;
const STEM_CHARS: usize = 4;

static WORD: LazyLock<Regex> = LazyLock::new(|| {
    let unspaced = r"\u{0e00}-\u{0eff}\u{3040}-\u{30ff}\u{3400}-\u{9fff}\u{ac00}-\u{d7af}";
    let email = r"[a-zA-Z0-9._+-]+@[a-zA-Z0-9-]+(?:\.[a-zA-Z0-9-]+)+";
    let number = r"\+?(?:\([0-9]+\)|[0-9])(?:[ \u{a0}.\u{2010}-\u{2013}-]?(?:\([0-9]+\)|[0-9]))+|[0-9]";
    let pattern = format!(r"{email}|{number}|[{unspaced}]|[\w--[{unspaced}]]+");
    Regex::new(&pattern).expect("the pattern is tested")
});

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Class {
    /// This is an email address, a long number or a code. Wherever it stands, it means the same thing.
    Identifier,
    Number,
    /// It has a capital letter, and does not start its sentence.
    Name,
    Plain,
}

#[derive(Debug, Clone)]
pub(crate) struct Word {
    /// This is the same for two spellings of it.
    pub(crate) key: String,
    pub(crate) class: Class,
    /// These are its bytes in the text.
    pub(crate) span: Range<usize>,
}

pub(crate) fn words(text: &str) -> Vec<Word> {
    WORD.find_iter(text).map(|found| Word::at(text, found.range())).collect()
}

/// Returns the words of `clause` that say something, and are no part of one of `cues`.
pub(crate) fn content_words(clause: &Wording<'_>, cues: &[Cue]) -> Vec<Word> {
    let phrases = clause.find_any(cues);
    let mut words = words(clause.written);
    words.retain(|word| word.has_content() && !phrases.iter().any(|phrase| overlap(phrase, &word.span)));
    words
}

pub(crate) fn stems(text: &str) -> HashSet<String> {
    words(text).iter().map(|word| word.stem().to_owned()).collect()
}

/// This is slower than [`stems`].
pub(crate) fn content_stems(text: &str) -> HashSet<String> {
    words(text).iter().filter(|word| word.has_content()).map(|word| word.stem().to_owned()).collect()
}

impl Word {
    fn at(text: &str, span: Range<usize>) -> Self {
        let written = &text[span.clone()];
        let digits: String = written.chars().filter(char::is_ascii_digit).collect();
        let has_letters = written.contains(char::is_alphabetic);
        if !has_letters && digits.len() >= LONG_NUMBER_DIGITS {
            return Self { key: digits, class: Class::Identifier, span };
        }
        let before = text[..span.start].trim_end_matches(' ');
        let starts_sentence = before.is_empty() || before.ends_with(['.', '!', '?', '\n']);
        let is_code = has_letters && !digits.is_empty() && written.len() >= CODE_CHARS;
        let class = if is_code || written.contains('@') {
            Class::Identifier
        } else if !digits.is_empty() {
            Class::Number
        } else if written.starts_with(char::is_uppercase) && written.len() > 1 && !starts_sentence {
            Class::Name
        } else {
            Class::Plain
        };
        Self { key: fold(written), class, span }
    }

    /// A phone number is the same with its country's code and without.
    pub(crate) fn is(&self, other: &Self) -> bool {
        if self.is_long_number() && other.is_long_number() {
            let own = self.key.trim_start_matches('0');
            let others = other.key.trim_start_matches('0');
            let is_enough = own.len().min(others.len()) >= LONG_NUMBER_DIGITS;
            return own == others || (is_enough && (own.ends_with(others) || others.ends_with(own)));
        }
        self.key == other.key
    }

    pub(crate) fn is_long_number(&self) -> bool {
        self.class == Class::Identifier && self.key.bytes().all(|byte| byte.is_ascii_digit())
    }

    /// The stem is rough, but works in every language: "lives" matches "live", and "allergic" matches "allergy".
    pub(crate) fn stem(&self) -> &str {
        match self.class {
            Class::Identifier if self.is_long_number() => &self.key[self.key.len() - LONG_NUMBER_DIGITS..],
            Class::Identifier | Class::Number => &self.key,
            Class::Name | Class::Plain => prefix(self.key.strip_suffix('s').unwrap_or(&self.key), STEM_CHARS),
        }
    }

    /// This is false for "the", "my" and their like.
    pub(crate) fn has_content(&self) -> bool {
        self.class != Class::Plain || !analyze_query(&self.key).words.is_empty()
    }
}
