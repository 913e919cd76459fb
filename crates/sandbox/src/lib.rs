//! Runs users' Python, and reads their documents, in child processes of this binary. A child has an empty environment
//! and limits on time and memory.
//!
//! The interpreter is RustPython, built without files, network or processes. The child is there so that a crash or a
//! runaway allocation in it cannot stop the server.
//!
//! `parent`, `pool` and `permits` run in the server, and `protocol` and `error` are shared. The other modules run in
//! the child. `watcher` is another kind of child, which sees to it that an app's program does not outlive the server.

mod allocator;
mod child;
mod documents;
mod error;
mod parent;
mod permits;
mod pool;
mod protocol;
mod python;
#[cfg(unix)]
mod watcher;

pub use allocator::Allocator;
pub use child::serve_documents;
pub use error::CodeError;
pub use parent::Sandbox;
pub use protocol::{Origin, PYTHON_ARGUMENT, READER_ARGUMENT};
pub use python::serve_python;
#[cfg(unix)]
pub use watcher::{WATCHER_ARGUMENT, Watcher, watch_own_group};
