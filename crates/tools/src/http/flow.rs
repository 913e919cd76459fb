//! How fast and how often an HTTP tool's calls may be sent.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Number;
use synapse_base::limits::TOOL_CONCURRENCY;
use synapse_base::numbers;

const RATES: std::ops::RangeInclusive<f64> = 0.001..=100_000.0;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flow {
    // serde cannot read an `f64` inside an untagged enum while numbers keep their digits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requests_per_second: Option<Number>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrency: Option<u32>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idempotent: bool,
}

impl Flow {
    pub fn rate(&self) -> Option<f64> {
        self.requests_per_second.as_ref().map(numbers::nearest_float)
    }

    pub(super) fn is_default(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        if self.rate().is_some_and(|rate| !RATES.contains(&rate)) {
            faults.push(format!(
                "`requests_per_second` must be from {} to {}. For 30 a minute, write 0.5.",
                RATES.start(),
                RATES.end()
            ));
        }
        if self.max_concurrency.is_some_and(|calls| !(1..=TOOL_CONCURRENCY).contains(&calls)) {
            faults.push(format!("`max_concurrency` must be from 1 to {TOOL_CONCURRENCY}."));
        }
        faults
    }
}
