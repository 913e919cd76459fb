//! Runs users' Python, and reads their documents, in child processes of this binary. A child has an empty environment
//! and limits on time and memory.
//!
//! The interpreter is Monty, which has no files, network or processes to offer. The child is there so that a crash
//! or a runaway allocation in it cannot stop the server.
//!
//! `parent`, `pool` and `turns` run in the server, and `protocol` and `error` are shared. The other modules run in the
//! child. `watcher` is another kind of child, which sees to it that an app's program does not outlive the server.

mod allocator;
mod child;
mod decimals;
mod documents;
mod error;
mod parent;
mod pool;
mod protocol;
mod python;
mod rewrite;
mod turns;
mod values;
#[cfg(unix)]
mod watcher;

pub use allocator::Allocator;
pub use child::serve_parent;
pub use error::CodeError;
pub use parent::Sandbox;
pub use protocol::{CHILD_ARGUMENT, Origin};
#[cfg(unix)]
pub use watcher::{WATCHER_ARGUMENT, Watcher, watch_own_group};
