//! What the server and a child process say to each other, and how long the server waits.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use synapse_base::json::Object;
use synapse_base::limits::MIB;
use synapse_documents::ocr::Tesseract;

use crate::error::CodeError;

/// The argument that makes the binary call [`crate::serve_python`].
pub const PYTHON_ARGUMENT: &str = "__python";

/// The argument that makes the binary call [`crate::serve_documents`].
pub const READER_ARGUMENT: &str = "__reader";

pub(crate) const OUT_OF_MEMORY_EXIT_CODE: i32 = 65;
pub(crate) const OUT_OF_TIME_EXIT_CODE: i32 = 66;

/// A request is one line on the child's standard input, and the child answers with one line. Both begin with the same
/// random nonce of this length, so that no stray line can pass for an answer.
pub(crate) const NONCE_BYTES: usize = 16;

/// A child writes this line in place of an answer when the request needs a new interpreter.
pub(crate) const ASK_AGAIN: &str = "again\n";

#[derive(Serialize, Deserialize)]
pub(crate) struct PythonRequest {
    pub(crate) workspace: String,
    pub(crate) code: String,
    pub(crate) purpose: Purpose,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Purpose {
    Check,
    Step { state: Object },
    Tool { arguments: Object },
}

#[derive(Serialize, Deserialize)]
pub(crate) enum ReaderRequest {
    /// A web page of `bytes` bytes follows the line.
    Links { content_type: String, bytes: usize },
    /// A file of `bytes` bytes follows the line. The answer is a reading, or the reason why there is none.
    Read { name: String, bytes: usize, origin: Origin, tesseract: Option<Tesseract> },
    /// The same, but the answer is the file's whole text and its tables.
    Whole { name: String, mime: String, bytes: usize, tesseract: Option<Tesseract> },
}

/// Where a document's bytes came from, which says how its format and its encoding are known.
#[derive(Serialize, Deserialize)]
pub enum Origin {
    File,
    /// UTF-8 that was never a file.
    Text,
    Web {
        url: String,
        content_type: String,
    },
}

/// The answer to a request about Python.
pub(crate) type Reply = Result<Value, CodeError>;

/// A reader writes this line before its answer each time that it begins a page of OCR, and is given time for it.
pub(crate) const PAGE_BEGUN: &str = "\n";

/// This is added to the code's own time, for starting the child and moving the state. After it the child is killed.
pub(crate) const GRACE: Duration = Duration::from_secs(4);

/// Each page of OCR adds this to the time for reading. A page takes a few seconds.
pub(crate) const OCR_PAGE_TIME: Duration = Duration::from_secs(90);

pub(crate) const READER_CRASHED: &str = "It is damaged in a way that stopped its reader. Open it and save it again.";

/// The limits grow with the file, so that a small file whose parser never ends is stopped soon.
pub(crate) fn time_for(bytes: usize) -> Duration {
    Duration::from_secs(10 + 10 * (bytes / MIB) as u64).min(Duration::from_secs(120))
}

pub(crate) fn memory_for(bytes: usize) -> usize {
    (256 * MIB + 100 * bytes).min(2_048 * MIB)
}
