//! What models cost. No price is built in, because a stale price would make a cost limit wrong.

use std::collections::HashMap;
use std::str::FromStr;

use crate::target::Target;
use crate::tokens::Tokens;

/// Prices by the lower-case name of the model.
#[derive(Debug, Clone, Default)]
pub struct Prices(HashMap<String, Price>);

/// US dollars for a million tokens.
#[derive(Debug, Clone, Copy)]
struct Price {
    input: f64,
    output: f64,
}

impl Price {
    const FREE: Self = Self { input: 0.0, output: 0.0 };

    /// Reads `INPUT/OUTPUT`.
    fn parse(text: &str) -> Option<Self> {
        let (input, output) = text.split_once('/')?;
        Some(Self { input: parse_amount(input)?, output: parse_amount(output)? })
    }
}

fn parse_amount(text: &str) -> Option<f64> {
    let amount: f64 = text.trim().parse().ok()?;
    (amount.is_finite() && amount >= 0.0).then_some(amount)
}

impl FromStr for Prices {
    type Err = String;

    fn from_str(table: &str) -> Result<Self, String> {
        let mut prices = HashMap::new();
        for entry in table.split(',').filter(|entry| !entry.trim().is_empty()) {
            let invalid = || format!("`{entry}` is not MODEL=INPUT/OUTPUT, such as openai/my-model=0.25/2");
            let (model, price) = entry.split_once('=').ok_or_else(invalid)?;
            prices.insert(model.trim().to_lowercase(), Price::parse(price).ok_or_else(invalid)?);
        }
        Ok(Self(prices))
    }
}

impl Prices {
    /// Returns `None` if the model has no price. Ollama's models are free unless they are given one.
    pub fn usd(&self, target: &Target, tokens: Tokens) -> Option<f64> {
        let model = target.model.to_lowercase();
        let listed = self.0.get(&format!("{}/{model}", target.provider)).or_else(|| self.0.get(&model));
        let price = match listed {
            Some(price) => *price,
            None if target.provider == "ollama" => Price::FREE,
            None => return None,
        };
        Some((price.input * tokens.input as f64 + price.output * tokens.output as f64) / 1e6)
    }
}
