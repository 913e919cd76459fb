//! Starting async tasks, and trying work again.
//!
//! A task that is spawned bare does not say who ends it. Each function here gives one answer to that. Work that must
//! stop with the server belongs to `Node::spawn` in the store.

mod busy;
mod retry;

use std::sync::LazyLock;

use futures::FutureExt;
use futures::future::BoxFuture;
use synapse_base::{Error, Result};
use tokio::sync::Semaphore;
use tokio_util::task::AbortOnDropHandle;

pub use backon::{BackoffBuilder, ExponentialBuilder as Backoff, Retryable};
pub use busy::{Busy, read_retry_after};
pub use retry::{DATABASE_RETRY, doubling_wait, keep_sweeping, retry_transient};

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

/// Does long work on borrowed data, while another thread takes over this one's tasks. No more such work runs at once
/// than there are cores, and the rest waits for its turn.
pub async fn compute<T>(work: impl FnOnce() -> T) -> T {
    static CORES: LazyLock<Semaphore> =
        LazyLock::new(|| Semaphore::new(std::thread::available_parallelism().map_or(2, |cores| cores.get().max(2))));
    let _core = CORES.acquire().await;
    tokio::task::block_in_place(work)
}

/// Tokio's task code is large, and is compiled once for each type of future. Boxing leaves one type for each result.
#[expect(clippy::disallowed_methods, reason = "this is what the others use in its place")]
fn spawn_boxed<T: Send + 'static>(work: BoxFuture<'static, T>) -> tokio::task::JoinHandle<T> {
    tokio::spawn(work)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn other_tasks_run_while_the_only_worker_computes() {
        let (sender, receiver) = mpsc::channel();
        let waits_for_another_task = move || {
            detach(async move { sender.send("ran").unwrap() });
            receiver.recv().unwrap()
        };
        assert_eq!(run_to_end(compute(waits_for_another_task)).await, Ok("ran"));
    }
}
