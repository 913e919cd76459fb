//! Finds the speakers that a query names.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use synapse_search::terms::fold;

use super::index::Index;
use crate::text::transcript::THE_USER;

#[derive(Default)]
pub(super) struct NamedSpeakers {
    pub(super) speakers: HashSet<String>,
    /// These are the words of the query that name them.
    pub(super) spans: Vec<Range<usize>>,
}

struct Word {
    bare: String,
    is_capitalised: bool,
    span: Range<usize>,
}

impl NamedSpeakers {
    /// A first name is enough to name a speaker.
    pub(super) fn in_query(query: &str, indexes: &[Arc<Index>]) -> Self {
        let words = words_of(query);
        let mut named = Self::default();
        for speaker in indexes.iter().flat_map(|index| &index.speakers) {
            let parts: Vec<_> = speaker.split(' ').map(bare).collect();
            if words.iter().any(|word| word.is(&parts[0])) {
                named.speakers.insert(speaker.clone());
                let naming = words.iter().filter(|word| parts.iter().any(|part| word.is(part)));
                named.spans.extend(naming.map(|word| word.span.clone()));
            }
        }
        named
    }

    pub(super) fn has_others_than_the_user(&self) -> bool {
        self.speakers.iter().any(|speaker| speaker != THE_USER)
    }
}

fn words_of(query: &str) -> Vec<Word> {
    let mut words = Vec::new();
    let mut start = 0;
    for piece in query.split_inclusive(char::is_whitespace) {
        let span = start..start + piece.trim_end().len();
        start += piece.len();
        words.push(Word { bare: bare(piece), is_capitalised: piece.starts_with(char::is_uppercase), span });
    }
    words.retain(|word| !word.bare.is_empty());
    words
}

fn bare(word: &str) -> String {
    fold(word).trim_matches(|c: char| !c.is_alphanumeric()).trim_end_matches("'s").to_owned()
}

impl Word {
    /// People spell a name by ear, so "Mohammed" is "Muhammad". "Maria" is not "Mario".
    fn is(&self, name: &str) -> bool {
        let may_be_misspelt = self.is_capitalised && name.len().min(self.bare.len()) >= 5 && name.is_ascii();
        self.bare == name || (may_be_misspelt && sound_of(&self.bare) == sound_of(name))
    }
}

/// Keeps the first and the last letter, and the consonants between them.
fn sound_of(name: &str) -> Vec<char> {
    let is_kept = |(at, c): &(usize, char)| *at == 0 || at + c.len_utf8() == name.len() || !"aeiouy".contains(*c);
    let mut sound: Vec<_> = name.char_indices().filter(is_kept).map(|(_, c)| if c == 'k' { 'c' } else { c }).collect();
    sound.dedup();
    sound
}
