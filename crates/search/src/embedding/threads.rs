//! The threads that run the model.

use std::sync::Arc;

use parking_lot::Mutex;
use rten::ThreadPool;
use synapse_tasks::run_blocking;
use tokio::sync::Semaphore;

use super::failure::Result;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Priority {
    /// Someone waits for the result.
    Query,
    Background,
}

/// Each core embeds one text, on a single thread. For short texts that is faster than sharing one text among cores.
pub(super) struct Threads {
    priority: Priority,
    permits: Arc<Semaphore>,
    idle: Arc<Mutex<Vec<Arc<ThreadPool>>>>,
}

impl Threads {
    pub(super) fn new(priority: Priority) -> Self {
        let cores = std::thread::available_parallelism().map_or(2, usize::from);
        Self { priority, permits: Arc::new(Semaphore::new(cores)), idle: Arc::default() }
    }

    pub(super) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<ThreadPool>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let permit = self.permits.clone().acquire_owned().await?;
        let idle = self.idle.clone();
        let priority = self.priority;
        let run_on_idle_thread = move || {
            let thread = idle.lock().pop().unwrap_or_else(|| new_thread(priority));
            let result = work(&thread);
            idle.lock().push(thread);
            drop(permit);
            result
        };
        run_blocking(run_on_idle_thread).await.map_err(|error| error.message)?
    }
}

fn new_thread(priority: Priority) -> Arc<ThreadPool> {
    let thread = ThreadPool::with_num_threads(1);
    if priority == Priority::Background {
        // On Linux this affects only this thread. With an even lower priority, a busy machine would starve ingestion.
        #[cfg(target_os = "linux")]
        thread.run(|| _ = rustix::process::nice(5));
    }
    thread.into()
}
