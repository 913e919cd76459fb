//! Trying work again: while the database is away, after a refusal, or at the next sweep.

use std::time::Duration;

use backon::{BackoffBuilder, ConstantBuilder, ExponentialBuilder, Retryable};
use synapse_base::{Error, Result};

/// The pause between tries while the database is away. It does not grow, so that work goes on soon after an outage.
pub const DATABASE_RETRY: Duration = Duration::from_millis(500);

/// Tries `attempt` until the database is back. A job uses this to hold on to a result that may have cost money.
pub async fn retry_transient<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let pauses = ConstantBuilder::new().with_delay(DATABASE_RETRY).without_max_times();
    attempt.retry(pauses).when(|error: &Error| error.code.is_transient()).await
}

/// The wait after a try, for work that keeps only a count of its earlier tries.
pub fn doubling_wait(first: Duration, longest: Duration, earlier_tries: u32) -> Duration {
    let waits = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times();
    waits.build().nth(earlier_tries as usize).unwrap_or(longest)
}

/// Sweeps now, and again after each `pause`. It never returns, and a sweep that fails leaves its `rubbish` to the next.
pub async fn keep_sweeping<F: Future<Output = Result<()>>>(rubbish: &str, pause: Duration, sweep: impl Fn() -> F) {
    loop {
        if let Err(error) = sweep().await {
            tracing::warn!("{rubbish} were not removed: {error}");
        }
        tokio::time::sleep(pause).await;
    }
}
