//! Why Python code gave no result.

use serde::{Deserialize, Serialize};
use synapse_base::limits::{CODE_MEMORY_BYTES, CODE_TIME, MIB};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum CodeError {
    /// It is not Python.
    Syntax(String),
    /// It is Python, but needs a module or a statement that the sandbox lacks.
    Unsupported(String),
    /// It raised, or passed a limit.
    Failed(String),
}

impl std::fmt::Display for CodeError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let (Self::Syntax(message) | Self::Unsupported(message) | Self::Failed(message)) = self;
        f.write_str(message)
    }
}

impl CodeError {
    pub(crate) fn out_of_time() -> Self {
        let limit = CODE_TIME.as_secs();
        Self::Failed(format!(
            "The code ran past the limit of {limit} s. Look for an endless loop, or do less in one step."
        ))
    }

    pub(crate) fn out_of_memory() -> Self {
        let limit = CODE_MEMORY_BYTES / MIB;
        Self::Failed(format!("The code passed the limit of {limit} MiB of memory. Work on less at once."))
    }
}
