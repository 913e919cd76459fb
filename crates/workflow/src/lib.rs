//! The workflow format and the pure machine that runs it.
//!
//! Nothing here reads a clock, does I/O or awaits. [`Program::compile`] turns a workflow's JSON into typed steps and
//! findings; a [`machine::Run`] takes events and hands back what must be done outside.

pub mod condition;
pub mod format;
mod keys;
pub mod machine;
mod reads;
mod template;
pub mod text;

pub use format::{Findings, Program};

/// The model whose replies come from the MCP client itself.
pub const CALLER_MODEL: &str = "caller";

/// What templates and conditions see as `state`.
pub trait State {
    fn get(&self, key: &str) -> Option<&serde_json::Value>;
    fn entries(&self) -> Vec<(&str, &serde_json::Value)>;
}

impl State for synapse_base::json::Object {
    fn get(&self, key: &str) -> Option<&serde_json::Value> {
        self.get(key)
    }

    fn entries(&self) -> Vec<(&str, &serde_json::Value)> {
        self.iter().map(|(key, value)| (key.as_str(), value)).collect()
    }
}
