//! What models cost. No price is built in: one that had gone stale would make a cost limit lie.

use std::collections::HashMap;
use std::str::FromStr;

use crate::{Target, Tokens};

/// US dollars for a million input tokens and a million output tokens, by model.
#[derive(Debug, Clone, Default)]
pub struct Prices(HashMap<String, (f64, f64)>);

impl FromStr for Prices {
    type Err = String;

    fn from_str(table: &str) -> Result<Self, String> {
        let amount = |text: &str| text.trim().parse().ok().filter(|amount: &f64| amount.is_finite() && *amount >= 0.0);
        let read = |entry: &str| {
            let (model, prices) = entry.split_once('=')?;
            let (input, output) = prices.split_once('/')?;
            Some((model.trim().to_lowercase(), (amount(input)?, amount(output)?)))
        };
        let entries = table.split(',').filter(|entry| !entry.trim().is_empty());
        let invalid = |entry| format!("`{entry}` is not MODEL=INPUT/OUTPUT, such as openai/my-model=0.25/2");
        entries.map(|entry| read(entry).ok_or_else(|| invalid(entry))).collect::<Result<_, _>>().map(Self)
    }
}

impl Prices {
    /// `None` if the model has no price. Ollama's are free unless given one.
    pub fn usd(&self, target: &Target, tokens: Tokens) -> Option<f64> {
        let model = target.model.to_lowercase();
        let listed = self.0.get(&format!("{}/{model}", target.provider)).or_else(|| self.0.get(&model));
        let (input, output) = listed.copied().or((target.provider == "ollama").then_some((0.0, 0.0)))?;
        Some((input * tokens.input as f64 + output * tokens.output as f64) / 1e6)
    }
}
