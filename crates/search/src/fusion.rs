//! Scores by words, and the scale on which they are added to scores by meaning.

use crate::terms::{QueryWord, Term};

const K1: f32 = 1.2;
const B: f32 = 0.5;

/// A query's words past this many are ignored, so that a set of them fits in one integer.
pub const MAX_QUERY_WORDS: usize = 128;

/// Statistics are taken as if there were at least this many texts. Among three, the best of them would always look
/// outstanding, and a word that all three hold would count for nothing.
const LEAST_TEXTS: usize = 200;

#[derive(Debug, Clone, Copy, Default)]
pub struct WordMatch {
    pub bm25: f32,
    /// A bit for each query word that the text holds.
    pub found: u128,
}

/// BM25's weight for a word that `with` of `count` texts hold.
pub fn rarity(with: f32, count: usize) -> f32 {
    ((count.max(LEAST_TEXTS) as f32 - with + 0.5) / (with + 0.5)).ln_1p()
}

/// BM25's weight for a word that a text holds so many `times`. Its `length` is a share of the usual one.
pub fn saturation(times: f32, length: f32, length_counts: f32) -> f32 {
    times * (K1 + 1.0) / (times + K1 * (1.0 - length_counts + length_counts * length))
}

/// BM25 with the statistics of just these texts. It reads every term: at ten thousand texts that is quicker than
/// building an inverted index would be, and adding a text costs nothing.
pub fn match_words<'t>(words: &[QueryWord], texts: impl Iterator<Item = &'t [Term]>) -> Vec<WordMatch> {
    let words = &words[..words.len().min(MAX_QUERY_WORDS)];
    let mut wanted: Vec<(Term, usize)> =
        words.iter().enumerate().flat_map(|(at, word)| word.terms.iter().map(move |term| (*term, at))).collect();
    wanted.sort_unstable();
    wanted.dedup_by_key(|(term, _)| *term);
    let mut may_be_wanted = vec![false; 1 << 14];
    let slot = |term: Term| (term >> 18) as usize;
    wanted.iter().for_each(|(term, _)| may_be_wanted[slot(*term)] = true);

    // Each hit is a text, a word in it and how often.
    let (mut hits, mut lengths) = (Vec::<(usize, usize, f32)>::new(), Vec::new());
    let mut texts_with = vec![0.0; words.len()];
    for (text, terms) in texts.enumerate() {
        lengths.push(terms.len() as f32);
        let first = hits.len();
        for term in terms.iter().filter(|term| may_be_wanted[slot(**term)]) {
            let Ok(at) = wanted.binary_search_by_key(term, |(term, _)| *term) else { continue };
            let word = wanted[at].1;
            match hits[first..].iter_mut().find(|hit| hit.1 == word) {
                Some(hit) => hit.2 += 1.0,
                None => {
                    hits.push((text, word, 1.0));
                    texts_with[word] += 1.0;
                }
            }
        }
    }
    let usual_length = lengths.iter().sum::<f32>() / lengths.len() as f32;
    let rarity: Vec<_> = texts_with.iter().map(|with| rarity(*with, lengths.len())).collect();
    let mut matches = vec![WordMatch::default(); lengths.len()];
    for (text, word, times) in hits {
        let saturation = saturation(times, lengths[text] / usual_length, B);
        matches[text].bm25 += words[word].weight * rarity[word] * saturation;
        matches[text].found |= 1 << word;
    }
    matches
}

/// Turns scores into standard deviations above their mean. Where there are few, the rest are taken to be unrelated
/// texts, whose scores have the given mean and deviation.
pub fn standardize(scores: &mut [f32], unrelated_mean: f32, unrelated_deviation: f32) {
    let padding = LEAST_TEXTS.saturating_sub(scores.len()) as f32;
    let count = scores.len() as f32 + padding;
    let mean = (scores.iter().sum::<f32>() + padding * unrelated_mean) / count;
    let padded_squares = padding * (unrelated_deviation.powi(2) + (unrelated_mean - mean).powi(2));
    let deviation = ((scores.iter().map(|score| (score - mean).powi(2)).sum::<f32>() + padded_squares) / count).sqrt();
    scores.iter_mut().for_each(|score| *score = (*score - mean) / deviation.max(1e-3));
}
