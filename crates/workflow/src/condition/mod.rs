//! Conditions: a loop-free subset of Python expressions over `state`, evaluated in process.

mod builtins;
mod eval;
mod methods;
mod object;
mod operators;
mod parse;

use serde_json::Value;

use crate::State;
use crate::reads::Reads;

/// A Python exception, as the text that CPython would print: `TypeError: …`.
type Raised = String;

#[derive(Debug, Clone)]
pub struct Condition {
    root: parse::Node,
    pub(crate) reads: Reads,
}

impl Condition {
    /// The error says why `source` is not a condition.
    pub fn parse(source: &str) -> Result<Self, String> {
        let (root, source) = parse::parse(source)?;
        Ok(Self { root, reads: Reads::in_python(&source) })
    }

    pub fn holds(&self, state: &dyn State) -> Result<bool, Raised> {
        Ok(eval::eval(&self.root, state)?.is_true())
    }

    pub fn value(&self, state: &dyn State) -> Result<Value, Raised> {
        eval::eval(&self.root, state)?.to_json()
    }
}
