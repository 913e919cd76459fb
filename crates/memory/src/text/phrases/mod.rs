//! Finds the phrases that memory goes by, in each language that it knows.
//!
//! A language is a text file. Under each `[heading]` is a regular expression on each line, which must match whole words.
//! Case, accents and all marks but the comma are ignored, since people often leave them out.
//!
//! | Notation | Matches |
//! |---|---|
//! | `*` | any part of a word |
//! | `_` | any one word |
//! | `'` | an apostrophe, which may be missing |
//! | `<heading>` | any line under that heading |

mod cue;
mod language;

use std::ops::Range;

use synapse_search::terms::{fold, likely_languages};

pub(crate) use self::cue::Cue;
use self::language::{LANGUAGES, Language};

/// A short text, made ready for the patterns. All ranges are bytes of the text as it was written.
pub(crate) struct Wording<'t> {
    pub(crate) written: &'t str,
    /// These are its folded words and its commas, with a space between them.
    plain: String,
    tokens: Vec<Token>,
    /// The likeliest comes first.
    languages: Vec<&'static Language>,
}

struct Token {
    start_in_plain: usize,
    written: Range<usize>,
}

fn is_chinese_or_japanese(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}')
}

impl<'t> Wording<'t> {
    pub(crate) fn new(written: &'t str) -> Self {
        let mut wording = Self::in_languages(written, Vec::new());
        let has_unspaced = written.contains(is_chinese_or_japanese);
        let is_spaced = |word: &&str| word.starts_with(char::is_alphabetic) && !word.contains(is_chinese_or_japanese);
        let words: Vec<_> = wording.plain.split(' ').filter(is_spaced).collect();
        let mut codes = if words.is_empty() { Vec::new() } else { likely_languages(&words) };
        if has_unspaced {
            codes.extend(["zh", "ja"]);
        }
        let by_code = |code| LANGUAGES.iter().find(|language| language.code == code);
        wording.languages = codes.into_iter().filter_map(by_code).collect();
        wording
    }

    /// A part keeps the languages of the whole, which had more words to tell them by.
    pub(crate) fn part(&self, range: Range<usize>) -> Self {
        Self::in_languages(&self.written[range], self.languages.clone())
    }

    fn in_languages(written: &'t str, languages: Vec<&'static Language>) -> Self {
        let mut wording = Self { written, plain: String::with_capacity(written.len()), tokens: Vec::new(), languages };
        let is_in_word =
            |c: char| (c.is_alphanumeric() || ('\u{300}'..='\u{36f}').contains(&c)) && !is_chinese_or_japanese(c);
        let mut start = 0;
        while let Some(first) = written[start..].chars().next() {
            let rest = &written[start..];
            let length =
                if is_in_word(first) { rest.find(|c| !is_in_word(c)).unwrap_or(rest.len()) } else { first.len_utf8() };
            if ",;:，、；：—–(".contains(first) {
                wording.push(",", start..start + length);
            } else if is_in_word(first) || is_chinese_or_japanese(first) {
                wording.push(&fold(&rest[..length]), start..start + length);
            }
            start += length;
        }
        wording
    }

    fn push(&mut self, token: &str, written: Range<usize>) {
        let is_joined = self.plain.ends_with(is_chinese_or_japanese) || token.starts_with(is_chinese_or_japanese);
        if !self.plain.is_empty() && !is_joined {
            self.plain.push(' ');
        }
        self.tokens.push(Token { start_in_plain: self.plain.len(), written });
        self.plain += token;
    }

    pub(crate) fn has(&self, cue: Cue) -> bool {
        self.languages.iter().any(|language| language.has(cue, &self.plain))
    }

    pub(crate) fn find(&self, cue: Cue) -> Option<Range<usize>> {
        self.find_all(cue).into_iter().next()
    }

    /// The phrases are in order. Of two that start together, the longer comes first.
    pub(crate) fn find_all(&self, cue: Cue) -> Vec<Range<usize>> {
        let mut all = Vec::new();
        for language in &self.languages {
            let mut from = 0;
            while let Some(found) = language.find(cue, &self.plain, from).filter(|found| !found.is_empty()) {
                from = found.end;
                all.push(self.token_at(found.start).written.start..self.token_at(found.end - 1).written.end);
            }
        }
        all.sort_by(|a, b| a.start.cmp(&b.start).then(b.end.cmp(&a.end)));
        all.dedup();
        all
    }

    pub(crate) fn find_any(&self, cues: &[Cue]) -> Vec<Range<usize>> {
        cues.iter().flat_map(|cue| self.find_all(*cue)).collect()
    }

    fn token_at(&self, at_in_plain: usize) -> &Token {
        &self.tokens[self.tokens.partition_point(|token| token.start_in_plain <= at_in_plain) - 1]
    }

    /// Returns the first phrase, in only the language that it was found in.
    pub(crate) fn phrase(&self, cue: Cue) -> Option<(Self, Range<usize>)> {
        let range = self.find(cue)?;
        let mut phrase = self.part(range.clone());
        phrase.languages.retain(|language| language.has(cue, &self.plain));
        Some((phrase, range))
    }

    /// Returns the position in the `list` of the first item that it names, from 0.
    pub(crate) fn item_of(&self, list: Cue) -> Option<usize> {
        self.languages.iter().find_map(|language| language.line_of(list, &self.plain))
    }

    /// Returns the lines of [`Cue::I`] in its likeliest language.
    pub(crate) fn first_person_pronouns(&self) -> &'static [&'static str] {
        self.languages.first().copied().map_or(&[], |language| language.lines(Cue::I))
    }

    pub(crate) fn is_likeliest_in(&self, code: &str) -> bool {
        self.languages.first().is_none_or(|language| language.code == code)
    }

    /// Returns the text with a space in place of each of `ranges`.
    pub(crate) fn without(&self, ranges: &[Range<usize>]) -> String {
        let is_cut = |at: usize| ranges.iter().any(|range| range.contains(&at));
        self.written.char_indices().map(|(at, c)| if is_cut(at) { ' ' } else { c }).collect()
    }
}
