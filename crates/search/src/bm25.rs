//! Scores texts by the words of a query.

use crate::terms::{QueryWord, Term};

/// These are BM25's usual parameters: how fast repeats stop counting, and how much a text's length counts.
const K1: f32 = 1.2;
const B: f32 = 0.5;

/// A query's words past this many are ignored, so that a set of them fits in one integer.
pub const MAX_QUERY_WORDS: usize = 128;

/// Statistics are taken as if there were at least this many texts. Among three, the best of them would always look
/// outstanding, and a word that all three hold would count for nothing.
pub const MIN_TEXTS: usize = 200;

#[derive(Debug, Clone, Copy, Default)]
pub struct WordMatch {
    pub bm25: f32,
    /// This has a bit for each query word that the text holds.
    pub found: u128,
}

impl WordMatch {
    pub fn holds(self, word: usize) -> bool {
        self.found >> word & 1 == 1
    }
}

/// Returns BM25's weight for a word that `holders` of `count` texts hold.
pub fn rarity(holders: f32, count: usize) -> f32 {
    ((count.max(MIN_TEXTS) as f32 - holders + 0.5) / (holders + 0.5)).ln_1p()
}

/// Returns BM25's weight for a word that a text holds so many `times`. Its `length` is a share of the average.
pub fn saturation(times: f32, length: f32, length_weight: f32) -> f32 {
    times * (K1 + 1.0) / (times + K1 * (1.0 - length_weight + length_weight * length))
}

/// Finds which word of a query a term belongs to.
struct QueryTerms {
    /// Each term has the number of its word beside it. They are sorted by term.
    words_by_term: Vec<(Term, usize)>,
    /// This rules out most terms by their high bits, which is faster than the binary search.
    is_bucket_used: Vec<bool>,
}

impl QueryTerms {
    const BUCKET_BITS: u32 = 14;

    fn new(words: &[QueryWord]) -> Self {
        let mut words_by_term = Vec::new();
        let mut is_bucket_used = vec![false; 1 << Self::BUCKET_BITS];
        for (number, word) in words.iter().enumerate() {
            for &term in &word.terms {
                words_by_term.push((term, number));
                is_bucket_used[Self::bucket(term)] = true;
            }
        }
        words_by_term.sort_unstable();
        words_by_term.dedup_by_key(|(term, _)| *term);
        Self { words_by_term, is_bucket_used }
    }

    #[inline]
    fn bucket(term: Term) -> usize {
        (term >> (Term::BITS - Self::BUCKET_BITS)) as usize
    }

    #[inline]
    fn word_of(&self, term: Term) -> Option<usize> {
        if !self.is_bucket_used[Self::bucket(term)] {
            return None;
        }
        let at = self.words_by_term.binary_search_by_key(&term, |(term, _)| *term).ok()?;
        Some(self.words_by_term[at].1)
    }
}

/// One text holds one word of the query so many times.
struct Hit {
    text: usize,
    word: usize,
    times: f32,
}

/// Scores by BM25, with the statistics of just these texts. It reads every term: at ten thousand texts that is quicker
/// than building an inverted index would be, and adding a text costs nothing.
pub fn match_words<'t>(words: &[QueryWord], texts: impl Iterator<Item = &'t [Term]>) -> Vec<WordMatch> {
    let words = &words[..words.len().min(MAX_QUERY_WORDS)];
    let query = QueryTerms::new(words);
    let mut hits: Vec<Hit> = Vec::new();
    let mut lengths = Vec::new();
    let mut holders_by_word = vec![0.0; words.len()];
    for (text, terms) in texts.enumerate() {
        lengths.push(terms.len() as f32);
        let first_hit = hits.len();
        for word in terms.iter().filter_map(|term| query.word_of(*term)) {
            match hits[first_hit..].iter_mut().find(|hit| hit.word == word) {
                Some(hit) => hit.times += 1.0,
                None => {
                    hits.push(Hit { text, word, times: 1.0 });
                    holders_by_word[word] += 1.0;
                }
            }
        }
    }

    let average_length = lengths.iter().sum::<f32>() / lengths.len() as f32;
    let rarities: Vec<_> = holders_by_word.iter().map(|holders| rarity(*holders, lengths.len())).collect();
    let mut matches = vec![WordMatch::default(); lengths.len()];
    for Hit { text, word, times } in hits {
        let saturation = saturation(times, lengths[text] / average_length, B);
        matches[text].bm25 += words[word].weight * rarities[word] * saturation;
        matches[text].found |= 1 << word;
    }
    matches
}
