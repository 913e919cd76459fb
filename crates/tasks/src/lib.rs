//! Starting async tasks, and trying work again.
//!
//! A task that is spawned bare does not say who ends it. Each function here gives one answer to that. Work that must
//! stop with the server belongs to `Node::spawn` in the store.

mod busy;
mod retry;

use futures::FutureExt;
use futures::future::BoxFuture;
use synapse_base::{Error, Result};
use tokio_util::task::AbortOnDropHandle;

pub use backon::{BackoffBuilder, ExponentialBuilder as Backoff, Retryable};
pub use busy::{Busy, read_retry_after};
pub use retry::{DATABASE_RETRY, doubling_wait, retry_transient};

/// Starts a task that nobody waits for. It must end by itself, or be meant to last as long as the process.
pub fn detach(work: impl Future<Output = ()> + Send + 'static) {
    spawn_boxed(work.boxed());
}

/// Starts a task that ends when its handle is dropped.
pub fn spawn_owned<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> AbortOnDropHandle<T> {
    AbortOnDropHandle::new(spawn_boxed(work.boxed()))
}

/// Waits for work that must not be cut off halfway. It goes on even if the caller stops waiting.
pub async fn run_to_end<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> Result<T> {
    spawn_boxed(work.boxed()).await.map_err(Error::internal)
}

/// Waits for work that blocks or computes for long, on a thread where that holds up no other task.
#[expect(clippy::disallowed_methods, reason = "this is what the others use in its place")]
pub async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let work: Box<dyn FnOnce() -> T + Send> = Box::new(work);
    tokio::task::spawn_blocking(work).await.map_err(Error::internal)
}

/// Tokio's task code is large, and is compiled once for each type of future. Boxing leaves one type for each result.
#[expect(clippy::disallowed_methods, reason = "this is what the others use in its place")]
fn spawn_boxed<T: Send + 'static>(work: BoxFuture<'static, T>) -> tokio::task::JoinHandle<T> {
    tokio::spawn(work)
}
