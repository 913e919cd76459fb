//! Finds the phrases of a query that are in the names of documents, and judges whether they are meant so.

use std::collections::BTreeMap;
use std::ops::Range;

use synapse_search::terms::names::{Kind, Parts, Phrase, phrases_in};
use synapse_search::terms::{QueryWord, analyze_query};

use super::words::passages_in;
use crate::Filter;
use crate::index::cache::IndexGuard;
use crate::index::{Bearer, Index};

const MOST_MENTIONS: usize = 24;
/// A word in the names of more documents than this singles none out.
const MOST_BEARERS: usize = 2_000;
const SHORTEST_ABBREVIATION: usize = 3;

/// Names a document among all the bases of one search.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct DocumentKey {
    pub(crate) base: usize,
    pub(crate) number: u32,
}

type Bearers = BTreeMap<DocumentKey, Parts>;

pub(super) struct Mention {
    pub(super) kind: Kind,
    /// These are the words of the query that it consists of.
    pub(super) words: Vec<QueryWord>,
    pub(super) bearers: Bearers,
    /// This runs from 0 to 1, and says how strongly it points to those documents.
    pub(super) weight: f32,
    pub(super) looks_like_a_name: bool,
}

pub(super) struct Finder<'s> {
    pub(super) indexes: &'s [IndexGuard],
    pub(super) filter: Option<&'s Filter>,
}

impl Finder<'_> {
    pub(super) fn mentions_in(&self, query: &str) -> Vec<Mention> {
        let phrases = phrases_in(query);
        let year_of = |phrase: &Phrase| if let Kind::Year(year) = phrase.kind { Some(year) } else { None };
        let latest_year = phrases.iter().filter_map(year_of).max();
        let mut mentions: Vec<Mention> = Vec::new();
        let mut taken: Vec<Range<usize>> = Vec::new();
        for phrase in &phrases {
            if mentions.len() == MOST_MENTIONS {
                break;
            }
            if taken.iter().any(|span| span.start < phrase.span.end && phrase.span.start < span.end) {
                continue;
            }
            let mention = match phrase.kind {
                Kind::Word => self.by_words(phrase),
                // A report has the figures of the years before it, so of several years the latest is the one to read.
                Kind::Year(year) if Some(year) == latest_year => self.by_number(phrase, 0.6),
                Kind::Year(_) => self.by_number(phrase, 0.45),
                Kind::Period => self.by_number(phrase, 0.5),
                Kind::Number => self.by_number(phrase, 0.15),
            };
            let Some(mention) = mention else { continue };
            taken.push(phrase.span.clone());
            // The same thing may be said twice, or in two ways.
            match mentions.iter_mut().find(|earlier| earlier.bearers == mention.bearers) {
                Some(earlier) => {
                    earlier.weight = earlier.weight.max(mention.weight);
                    earlier.looks_like_a_name |= mention.looks_like_a_name;
                    earlier.words.extend(mention.words);
                }
                None => mentions.push(mention),
            }
        }
        if let Some(year) = latest_year {
            let bearers = self.with_key(&(year + 1).to_string());
            mentions.push(Mention {
                kind: Kind::Year(year + 1),
                words: Vec::new(),
                bearers,
                weight: 0.2,
                looks_like_a_name: false,
            });
        }
        mentions
    }

    fn by_number(&self, phrase: &Phrase, weight: f32) -> Option<Mention> {
        let bearers = self.with_key(&phrase.key);
        (!bearers.is_empty()).then(|| Mention {
            kind: phrase.kind,
            words: words_of(phrase),
            bearers,
            weight,
            looks_like_a_name: false,
        })
    }

    fn by_words(&self, phrase: &Phrase) -> Option<Mention> {
        let mut bearers = self.with_key(&phrase.key);
        let is_abbreviated = bearers.is_empty();
        if is_abbreviated {
            bearers = self.abbreviated_by(phrase);
        }
        if bearers.is_empty() || bearers.len() > MOST_BEARERS {
            return None;
        }
        let words = words_of(phrase);
        if words.is_empty() && !phrase.looks_like_a_name {
            return None;
        }
        let concentration = self.concentration(&words, &bearers);
        // "Net" may be short for Netflix, but not if every other document has that word too. A word that no passage
        // has can only be meant as a name, even with no capital to show it.
        let is_plausible = match concentration {
            Some(share) if phrase.looks_like_a_name => share >= 0.2,
            Some(share) => share >= 0.6,
            None => !words.is_empty() && (phrase.looks_like_a_name || phrase.key.len() > SHORTEST_ABBREVIATION),
        };
        let share = concentration.unwrap_or(1.0);
        let weight = match (phrase.looks_like_a_name, phrase.has_several_words) {
            (true, true) => 0.8 + 0.15 * share,
            (true, false) => 0.6 + 0.35 * share,
            (false, true) => 0.4 + 0.4 * share,
            (false, false) => 0.15 + 0.35 * share,
        };
        (!is_abbreviated || is_plausible).then_some(Mention {
            kind: Kind::Word,
            words,
            bearers,
            weight,
            looks_like_a_name: phrase.looks_like_a_name,
        })
    }

    fn with_key(&self, key: &str) -> Bearers {
        self.bearers(|index| index.names.with_key(key).to_vec())
    }

    fn abbreviated_by(&self, phrase: &Phrase) -> Bearers {
        let mut bearers = phrase.key_as_initials().map(|key| self.with_key(&key)).unwrap_or_default();
        let is_letters = phrase.key.bytes().all(|byte| byte.is_ascii_alphabetic());
        if bearers.is_empty() && is_letters && phrase.key.len() >= SHORTEST_ABBREVIATION {
            let start = if phrase.looks_like_a_name { &phrase.key[..2] } else { &phrase.key };
            bearers = self.bearers(|index| {
                let keys = index.names.starting_with(start).take(MOST_BEARERS);
                keys.filter(|(key, _)| phrase.abbreviates(key)).flat_map(|(_, bearers)| bearers).copied().collect()
            });
        }
        bearers
    }

    /// Keeps those of the found documents that the search may return.
    fn bearers(&self, find: impl Fn(&Index) -> Vec<Bearer>) -> Bearers {
        let mut bearers = Bearers::new();
        for (base, index) in self.indexes.iter().enumerate() {
            for Bearer { document, parts } in find(index) {
                if index.document(document).passes(self.filter) {
                    *bearers.entry(DocumentKey { base, number: document }).or_default() |= parts;
                }
            }
        }
        bearers
    }

    /// Returns how far the passages that hold `words` keep to these documents: 0 if no more than by chance, and 1 if
    /// wholly. Returns `None` if no passage holds them.
    fn concentration(&self, words: &[QueryWord], bearers: &Bearers) -> Option<f32> {
        let mut inside = 0;
        let mut all = 0;
        for (base, index) in self.indexes.iter().enumerate() {
            for slot in index.holders_of_all(words) {
                let number = index.place_of(slot).document.number;
                inside += usize::from(bearers.contains_key(&DocumentKey { base, number }));
                all += 1;
            }
        }
        if all == 0 {
            return None;
        }
        if inside == all {
            return Some(1.0);
        }
        let theirs: usize = bearers.keys().map(|key| self.indexes[key.base].document(key.number).slots.len()).sum();
        let chance = theirs as f32 / passages_in(self.indexes) as f32;
        Some(((inside as f32 / all as f32 - chance) / (1.0 - chance)).max(0.0))
    }
}

fn words_of(phrase: &Phrase) -> Vec<QueryWord> {
    analyze_query(phrase.text).words
}
