//! A sentence model on rten: tokens in, the mean of their vectors out.

use std::sync::Arc;

use rten::{ModelOptions, RunOptions, ThreadPool};
use rten_tensor::NdTensor;
use rten_tensor::prelude::*;
use tokenizers::{EncodeOptions, Override, Tokenizer, TruncationParams};

use crate::Vector;
use crate::fetch::Files;

const MAX_TOKENS: usize = 256;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub(crate) struct Model {
    network: rten::Model,
    tokenizer: Tokenizer,
    /// The cosine of unrelated texts: near 0 for some models, and over 0.7 for others.
    pub(crate) unrelated: f32,
    pub(crate) is_multilingual: bool,
}

impl Model {
    pub(crate) fn load(files: &Files, thread: &Arc<ThreadPool>) -> Result<Self> {
        let network = thread.run(|| ModelOptions::with_all_ops().prepack_weights(true).load_file(&files.weights))?;
        let mut model = Self {
            network,
            tokenizer: tokenizers::from_file(&files.tokenizer)?,
            unrelated: 0.0,
            is_multilingual: false,
        };
        let probes = [
            "My dog sleeps in the garden.",
            "The invoice is due in March.",
            "How do volcanoes form?",
            "She plays jazz piano.",
        ];
        let probes = probes.into_iter().map(|text| model.embed(text, thread)).collect::<Result<Vec<_>>>()?;
        let cosines: Vec<_> =
            probes.iter().enumerate().flat_map(|(at, a)| probes[..at].iter().map(|b| a.cosine(b))).collect();
        model.unrelated = (cosines.iter().sum::<f32>() / cosines.len() as f32).clamp(0.0, 0.95);
        let translation = model.embed("我的狗在花园里睡觉。", thread)?.cosine(&probes[0]);
        model.is_multilingual = (translation - model.unrelated) / (1.0 - model.unrelated) > 0.4;
        Ok(model)
    }

    /// One text a call: a quantised model's vectors vary with what else is in the batch.
    pub(crate) fn embed(&self, text: &str, thread: &Arc<ThreadPool>) -> Result<Vector> {
        let (mut options, mut truncation) = (EncodeOptions::default(), TruncationParams::default());
        truncation.max_length = MAX_TOKENS;
        (options.padding, options.truncation) = (Override::Off, Override::With(truncation));
        let encodings = self.tokenizer.encode(text, &options).wait()?;
        let ids: Vec<i32> = encodings.first().ok_or("no tokens")?.ids().iter().map(|id| *id as i32).collect();
        let count = ids.len();
        let inputs = [("input_ids", ids), ("attention_mask", vec![1; count]), ("token_type_ids", vec![0; count])];
        let inputs = inputs.into_iter().filter_map(|(name, row)| {
            Some((self.network.find_node(name)?, NdTensor::from_data([1, count], row).into()))
        });
        let output = self.network.output_ids().get(..1).ok_or("the model has no output")?;
        let options = RunOptions::default().with_thread_pool(Some(thread.clone()));
        let tokens: NdTensor<f32, 3> =
            self.network.run(inputs.collect(), output, Some(options))?.remove(0).try_into()?;
        let mut sum = vec![0.0; tokens.size(2)];
        for token in tokens.to_vec().chunks(sum.len().max(1)) {
            sum.iter_mut().zip(token).for_each(|(sum, x)| *sum += x);
        }
        Ok(Vector::new(&sum))
    }
}
