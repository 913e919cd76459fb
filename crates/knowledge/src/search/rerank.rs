//! Ranks the best passages again by their closest sentence, which a whole passage's vector blurs.

use futures::future::join_all;
use synapse_base::Result;
use synapse_search::{Embedding, Priority, Role};
use unicode_segmentation::UnicodeSegmentation;

use super::stored::StoredPassages;
use crate::Knowledge;
use crate::rank::Ranker;

/// Each costs about as much as it did to index it.
const PASSAGES: usize = 10;
/// A shorter sentence says too little by itself, and is joined with the next.
const SHORTEST_SENTENCE_BYTES: usize = 60;
const SENTENCE_WEIGHT: f32 = 0.4;

impl Knowledge {
    pub(super) async fn rerank(&self, stored: &mut StoredPassages<'_>, ranker: &mut Ranker) -> Result<()> {
        let Some(query) = &ranker.embedding else { return Ok(()) };
        let mut closenesses = Vec::new();
        for candidate in ranker.candidates.iter().take(PASSAGES) {
            let text = &stored.get(ranker, candidate.key).await?.text;
            closenesses.push(candidate.weight * self.closeness_of_best_sentence(query, text).await);
        }
        let best = closenesses.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let shares = closenesses.iter().map(|closeness| closeness / best).chain(std::iter::repeat(0.0));
        for (candidate, share) in ranker.candidates.iter_mut().zip(shares) {
            candidate.score += SENTENCE_WEIGHT * (share - candidate.score);
        }
        ranker.sort();
        Ok(())
    }

    async fn closeness_of_best_sentence(&self, query: &Embedding, text: &str) -> f32 {
        let embed = |sentence| self.embedder.embed_as(sentence, Role::Document, Priority::Query);
        let embeddings = join_all(sentences_to_embed(text).into_iter().map(embed)).await;
        embeddings.iter().flatten().map(|sentence| query.closeness(&sentence.vector)).fold(0.0, f32::max)
    }
}

fn sentences_to_embed(text: &str) -> Vec<String> {
    let mut sentences: Vec<String> = Vec::new();
    // The end of a line is not the end of a sentence.
    for sentence in text.replace('\n', " ").split_sentence_bounds() {
        match sentences.last_mut() {
            Some(last) if last.len() < SHORTEST_SENTENCE_BYTES => last.push_str(sentence),
            _ => sentences.push(sentence.into()),
        }
    }
    sentences.iter().map(|sentence| sentence.trim().into()).collect()
}
