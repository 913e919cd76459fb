use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use synapse_base::{Error, Result};

/// The pause between tries while the database is away. It does not grow, so that work goes on soon after an outage.
pub const DATABASE_RETRY: Duration = Duration::from_millis(500);

/// Tries `attempt` until the database is back. A job uses this to hold on to a result that may have cost money.
pub async fn retry_transient<T, F: Future<Output = Result<T>>>(attempt: impl Fn() -> F) -> Result<T> {
    let pauses = ConstantBuilder::new().with_delay(DATABASE_RETRY).without_max_times();
    attempt.retry(pauses).when(|error: &Error| error.code.is_transient()).await
}
