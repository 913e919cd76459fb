//! Runs users' Python in child processes of this binary, with an empty environment and limits on time and memory.
//!
//! The interpreter is Monty, which has no files, network or processes to offer. The child is there so that a crash
//! or a runaway allocation in it cannot take the server along.

mod allocator;
mod child;
mod pool;
mod python;
mod rewrite;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::Object;

pub use allocator::Allocator;
pub use child::serve_parent;
pub use pool::Sandbox;

/// The argument that makes the binary call [`serve_parent`].
pub const CHILD_ARGUMENT: &str = "__sandbox";

/// One line on the child's standard input. It answers with one line of [`Reply`].
#[derive(Serialize, Deserialize)]
enum Request {
    Check { code: String },
    Run { code: String, state: Object },
    RunTool { code: String, arguments: Object },
}

type Reply = Result<Value, CodeError>;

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
    fn out_of_time() -> Self {
        let limit = synapse_base::limits::CODE_TIME.as_secs();
        Self::Failed(format!(
            "The code ran past the limit of {limit} s. Look for an endless loop, or do less in one step."
        ))
    }

    fn out_of_memory() -> Self {
        let limit = synapse_base::limits::CODE_MEMORY_BYTES / synapse_base::limits::MIB;
        Self::Failed(format!("The code passed the limit of {limit} MiB of memory. Work on less at once."))
    }
}
