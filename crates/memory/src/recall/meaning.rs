//! Compares memories with a query by their vectors.
//!
//! All that one person says is alike in language and in tone. So for ranking, the mean of their vectors is taken out of
//! each, and what is left is its topic. Whether a memory is relevant at all goes by the model's own scale.

use std::sync::Arc;

use synapse_search::{Embedding, Mean, Vector};

use super::candidates::Candidate;
use super::entry::Entry;
use super::index::Index;
use super::query::Query;

/// The mean of fewer vectors than this is mostly their topics.
const FEWEST_FOR_A_MEAN: usize = 40;
const MOST_FOR_A_MEAN: usize = 400;
/// A multilingual model finds two everyday texts a little alike whatever they are about, and more so outside English.
const ALIKE_IN_ENGLISH: f32 = 0.05;
const ALIKE_OUTSIDE_ENGLISH: f32 = 0.14;
/// An excerpt is a memory with this many neighbours on each side.
const EXCERPT_REACH: usize = 2;

pub(super) struct Comparison<'q> {
    pub(super) embedding: &'q Embedding,
    /// These are the mean, and the query without it.
    centred: Option<(Mean, Centred<'q>)>,
}

/// A vector from which the mean is to be taken. That is done in the sums, so that no vector is copied.
#[derive(Clone, Copy)]
struct Centred<'v> {
    vector: &'v Vector,
    /// This is its dot product with the mean.
    along: f32,
    length: f32,
}

pub(super) struct Meaning<'e> {
    /// This is of its closest part. It is 0 for unrelated texts and 1 for the same text.
    pub(super) closeness: f32,
    /// This is what it is ranked by. It too is about 0 for unrelated texts.
    pub(super) likeness: f32,
    whole: Option<Centred<'e>>,
    likeness_of_whole: f32,
}

impl<'q> Comparison<'q> {
    pub(super) fn new(embedding: &'q Embedding, indexes: &[Arc<Index>]) -> Self {
        let entries = indexes.iter().flat_map(|index| &index.entries);
        let all: Vec<_> = entries.filter_map(|entry| vector_of(entry, embedding)).collect();
        let sample: Vec<_> = all.iter().copied().step_by(all.len().div_ceil(MOST_FOR_A_MEAN).max(1)).collect();
        if sample.len() < FEWEST_FOR_A_MEAN {
            return Self { embedding, centred: None };
        }
        let mean = Mean::of(&sample);
        let centred = Centred::new(&embedding.vector, &mean);
        Self { embedding, centred: Some((mean, centred)) }
    }

    pub(super) fn with<'e>(&self, entry: &'e Entry, query: &Query) -> Option<Meaning<'e>> {
        let is_english = ![query.words.is_english, entry.is_english].contains(&Some(false));
        let unrelated = match (self.embedding.is_multilingual, is_english) {
            (false, _) => 0.0,
            (true, true) => ALIKE_IN_ENGLISH,
            (true, false) => ALIKE_OUTSIDE_ENGLISH,
        };
        let mut meaning = self.with_vector(vector_of(entry, self.embedding)?, unrelated);
        // Of "I'm vegan. What should I cook?" only the statement is worth recalling.
        if entry.is_an_errand(query.purpose) && !entry.statement_vectors.is_empty() {
            meaning.likeness = f32::MIN;
        }
        for statement in entry.statement_vectors.iter().map(|vector| self.with_vector(vector, unrelated)) {
            meaning.closeness = meaning.closeness.max(statement.closeness);
            meaning.likeness = meaning.likeness.max(statement.likeness);
        }
        Some(meaning)
    }

    /// `unrelated` is the model's closeness for a text of this kind that has nothing to do with the query.
    fn with_vector<'e>(&self, vector: &'e Vector, unrelated: f32) -> Meaning<'e> {
        let cosine = self.embedding.vector.cosine(vector);
        let closeness = (self.embedding.closeness_at(cosine) - unrelated) / (1.0 - unrelated);
        let Some((mean, query)) = &self.centred else {
            return Meaning { closeness, likeness: closeness, whole: None, likeness_of_whole: closeness };
        };
        let whole = Centred::new(vector, mean);
        let likeness = query.cosine(whole, cosine, mean);
        Meaning { closeness, likeness, whole: Some(whole), likeness_of_whole: likeness }
    }

    /// Returns the likeness of the excerpt around each memory. "It was great" means something only with its neighbours.
    pub(super) fn with_excerpts(&self, all: &[Candidate<'_>]) -> Vec<f32> {
        let whole = |at: usize| all[at].meaning.as_ref().and_then(|meaning| meaning.whole);
        let cosine = |a: usize, b: usize| {
            let (mean, _) = self.centred.as_ref()?;
            let (a, b) = whole(a).zip(whole(b))?;
            Some(a.cosine(b, a.vector.cosine(b.vector), mean))
        };
        let with_the_next = |(at, candidate): (usize, &Candidate<'_>)| -> [f32; 2 * EXCERPT_REACH] {
            std::array::from_fn(|gap| if gap < candidate.later { cosine(at, at + gap + 1).unwrap_or(0.0) } else { 0.0 })
        };
        let cosines: Vec<_> = all.iter().enumerate().map(with_the_next).collect();
        let of_excerpt = |(at, candidate): (usize, &Candidate<'_>)| {
            let excerpt = candidate.around(at, EXCERPT_REACH, EXCERPT_REACH);
            let mut sum = 0.0;
            let mut squared_length = 0.0;
            for member in excerpt.clone() {
                sum += all[member].meaning.as_ref().map_or(0.0, |meaning| meaning.likeness_of_whole);
                squared_length += 1.0 + 2.0 * cosines[member][..excerpt.end() - member].iter().sum::<f32>();
            }
            sum / f32::max(squared_length, 1.0).sqrt()
        };
        all.iter().enumerate().map(of_excerpt).collect()
    }
}

fn vector_of<'e>(entry: &'e Entry, embedding: &Embedding) -> Option<&'e Vector> {
    entry.vector.as_ref().filter(|_| *embedding.model == entry.vector_model)
}

impl<'v> Centred<'v> {
    fn new(vector: &'v Vector, mean: &Mean) -> Self {
        let along = mean.length * vector.cosine(&mean.direction);
        // Next to the mean, what is left would be only the error of rounding.
        Self { vector, along, length: (1.0 - 2.0 * along + mean.length.powi(2)).max(0.01).sqrt() }
    }

    /// `plain` is the cosine of the two before the mean is taken from them.
    fn cosine(self, other: Centred<'_>, plain: f32, mean: &Mean) -> f32 {
        (plain - self.along - other.along + mean.length.powi(2)) / (self.length * other.length)
    }
}
