//! Runs users' Python, and reads their documents, in child processes of this binary, with an empty environment and limits on time and memory.
//!
//! The interpreter is Monty, which has no files, network or processes to offer. The child is there so that a crash
//! or a runaway allocation in it cannot take the server along.

mod allocator;
mod child;
mod decimals;
mod documents;
mod pool;
mod python;
mod rewrite;

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::limits::CODE_TIME;
use synapse_documents::ocr::Tesseract;

pub use allocator::Allocator;
pub use child::serve_parent;
pub use documents::Origin;
use pool::{Fault, Pool};

/// The argument that makes the binary call [`serve_parent`].
pub const CHILD_ARGUMENT: &str = "__sandbox";

/// One line on the child's standard input. It answers with one line of [`Reply`].
#[derive(Serialize, Deserialize)]
enum Request {
    Check {
        code: String,
    },
    Run {
        code: String,
        state: Object,
    },
    RunTool {
        code: String,
        arguments: Object,
    },
    /// A web page of so many bytes follows the line.
    Links {
        content_type: String,
        bytes: usize,
    },
    /// So many bytes follow the line. The answer is a reading, or why there is none.
    Read {
        name: String,
        bytes: usize,
        origin: Origin,
        tesseract: Option<Tesseract>,
    },
}

/// A reader writes this line before its answer each time that it begins a page of OCR, and is given time for it.
const PAGE_BEGUN: &str = "\n";

type Reply = Result<Value, CodeError>;

/// On top of the code's own time, for starting the child and moving the state. After it the child is killed.
const GRACE: Duration = Duration::from_secs(4);

pub struct Sandbox {
    python: Pool,
    /// Apart, so that a slow file holds up no step.
    readers: Pool,
}

impl Sandbox {
    /// `program` must call [`serve_parent`] when given [`CHILD_ARGUMENT`].
    pub fn new(program: PathBuf) -> Self {
        Self { python: Pool::new(program.clone()), readers: Pool::new(program) }
    }

    /// Compiles `code` without running it.
    pub async fn check(&self, code: &str) -> Result<(), CodeError> {
        self.ask_python(&Request::Check { code: code.into() }).await.map(drop)
    }

    /// The value that `code` leaves in `result`.
    pub async fn run(&self, code: String, state: Object) -> Result<Value, CodeError> {
        self.ask_python(&Request::Run { code, state }).await
    }

    /// What `code` prints, given `_args`: as JSON if it is JSON, and else under `output`.
    pub async fn run_tool(&self, code: String, arguments: Object) -> Result<Value, CodeError> {
        self.ask_python(&Request::RunTool { code, arguments }).await
    }

    async fn ask_python(&self, request: &Request) -> Reply {
        self.python.ask(request, &[], CODE_TIME + GRACE).await.unwrap_or_else(|fault| {
            Err(match fault {
                Fault::OutOfTime | Fault::PageOutOfTime => CodeError::out_of_time(),
                Fault::OutOfMemory => CodeError::out_of_memory(),
                Fault::Stopped(cause) => {
                    CodeError::Failed(format!("The Python process stopped unexpectedly ({cause})."))
                }
            })
        })
    }
}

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
        let limit = CODE_TIME.as_secs();
        Self::Failed(format!(
            "The code ran past the limit of {limit} s. Look for an endless loop, or do less in one step."
        ))
    }

    fn out_of_memory() -> Self {
        let limit = synapse_base::limits::CODE_MEMORY_BYTES / synapse_base::limits::MIB;
        Self::Failed(format!("The code passed the limit of {limit} MiB of memory. Work on less at once."))
    }
}
