//! A sentence model on rten: tokens in, the mean of their vectors out.

use std::sync::Arc;

use rten::{ModelOptions, RunOptions, ThreadPool};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use super::failure::Result;
use super::fetch::Files;
use crate::Vector;

const MAX_TOKENS: usize = 256;

/// These have nothing in common, so they show how the model scores unrelated texts.
const UNRELATED_TEXTS: [&str; 4] =
    ["My dog sleeps in the garden.", "The invoice is due in March.", "How do volcanoes form?", "She plays jazz piano."];
/// A multilingual model finds this close to the first of [`UNRELATED_TEXTS`].
const TRANSLATED_TEXT: &str = "我的狗在花园里睡觉。";
const MIN_TRANSLATION_CLOSENESS: f32 = 0.4;

pub(super) struct Model {
    network: rten::Model,
    tokenizer: Tokenizer,
    /// The cosine of unrelated texts is near 0 for some models, and over 0.7 for others.
    pub(super) unrelated_cosine: f32,
    pub(super) is_multilingual: bool,
}

impl Model {
    pub(super) fn load(files: &Files, thread: &Arc<ThreadPool>) -> Result<Self> {
        let network = thread.run(|| ModelOptions::with_all_ops().prepack_weights(true).load_file(&files.weights))?;
        let tokenizer = tokenizers::from_file(&files.tokenizer)?;
        let mut model = Self { network, tokenizer, unrelated_cosine: 0.0, is_multilingual: false };
        model.calibrate(thread)?;
        Ok(model)
    }

    /// Measures the model's scale, and whether it knows other languages.
    fn calibrate(&mut self, thread: &Arc<ThreadPool>) -> Result<()> {
        let mut vectors = Vec::new();
        let mut cosines = Vec::new();
        for text in UNRELATED_TEXTS {
            let vector = self.embed(text, thread)?;
            cosines.extend(vectors.iter().map(|earlier| vector.cosine(earlier)));
            vectors.push(vector);
        }
        self.unrelated_cosine = (cosines.iter().sum::<f32>() / cosines.len() as f32).clamp(0.0, 0.95);

        let translation_cosine = self.embed(TRANSLATED_TEXT, thread)?.cosine(&vectors[0]);
        let closeness = (translation_cosine - self.unrelated_cosine) / (1.0 - self.unrelated_cosine);
        self.is_multilingual = closeness > MIN_TRANSLATION_CLOSENESS;
        Ok(())
    }

    /// This takes only one text, because a quantised model's vectors vary with what else is in the batch.
    pub(super) fn embed(&self, text: &str, thread: &Arc<ThreadPool>) -> Result<Vector> {
        let ids = self.token_ids(text)?;
        let count = ids.len();
        let rows = [("input_ids", ids), ("attention_mask", vec![1; count]), ("token_type_ids", vec![0; count])];
        let mut inputs = Vec::new();
        for (name, row) in rows {
            if let Some(node) = self.network.find_node(name) {
                inputs.push((node, NdTensor::from_data([1, count], row).into()));
            }
        }
        let output = self.network.output_ids().get(..1).ok_or("the model has no output")?;
        let options = RunOptions::default().with_thread_pool(Some(thread.clone()));
        let tokens: NdTensor<f32, 3> = self.network.run(inputs, output, Some(options))?.remove(0).try_into()?;

        let mut sum = vec![0.0; tokens.size(2)];
        for token in tokens.to_vec().chunks(sum.len().max(1)) {
            for (total, component) in sum.iter_mut().zip(token) {
                *total += component;
            }
        }
        Ok(Vector::new(&sum))
    }

    fn token_ids(&self, text: &str) -> Result<Vec<i32>> {
        let mut truncation = TruncationParams::default();
        truncation.max_length = MAX_TOKENS;
        let mut options = EncodeOptions::default();
        options.padding = Override::Off;
        options.truncation = Override::With(truncation);
        let encodings = self.tokenizer.encode(text, &options).wait()?;
        let encoding = encodings.first().ok_or("no tokens")?;
        Ok(encoding.ids().iter().map(|id| *id as i32).collect())
    }
}
