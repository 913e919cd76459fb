//! A job that panics or meets an internal error is tried again twice, and then given up.
//!
//! Only such faults are counted. A restart, a lost lease or an unavailable database says nothing about the job.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use synapse_base::words::shorten;
use synapse_base::{Error, Result, Timestamp};
use synapse_tasks::{doubling_wait, retry_transient};
use synapse_telemetry::metrics::JOB_FAULTS;

use super::{Job, Queue};
use crate::{Store, Tx, sql};

const MOST_FAULTS: u32 = 3;
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(3_600);
const CAUSE_CHARS: usize = 500;

/// The wait before the next attempt. It doubles with each earlier fault.
fn backoff(earlier_faults: u32) -> Duration {
    doubling_wait(FIRST_BACKOFF, LONGEST_BACKOFF, earlier_faults)
}

/// Turns a panic into an internal error.
pub async fn catching_panics<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.map_err(panic_to_error)?
}

fn panic_to_error(panic: Box<dyn Any + Send>) -> Error {
    let reason = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    Error::internal(format!("It panicked: {}", reason.unwrap_or("no reason was given")))
}

impl Job {
    /// Why the job must be given up, once it has had its last attempt.
    pub(super) fn reason_to_give_up(&self) -> Option<String> {
        if self.faults < MOST_FAULTS {
            return None;
        }
        let cause = self.last_fault.as_ref()?;
        Some(format!("The server met an internal error, and gave up after {MOST_FAULTS} attempts. {cause}"))
    }

    /// How many earlier attempts ended with their server or its lease, at a point that nobody knows.
    pub fn times_cut_off(&self) -> u32 {
        self.attempt.saturating_sub(1 + self.faults + self.deferrals + self.postponements)
    }

    /// Saves a result that has cost money or had an effect. All the job's attempts are spent here, with the result in
    /// hand, so that the work which led to it is not done again.
    pub async fn keep_trying<T, F>(&self, store: &Store, save: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut faults = 0;
        loop {
            match catching_panics(retry_transient(&save)).await {
                Ok(saved) => return Ok(saved),
                Err(error) => self.wait_or_fail(store, faults, error).await?,
            }
            faults += 1;
        }
    }

    /// Waits before the next try at saving, or returns `error` if that was the last try.
    fn wait_or_fail<'a>(&'a self, store: &'a Store, earlier_faults: u32, error: Error) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            if earlier_faults + 1 == MOST_FAULTS {
                retry_transient(|| self.record_faults(store, earlier_faults)).await?;
                return Err(error);
            }
            tracing::error!(subject = self.subject, "a job's result was not saved: {error}");
            tokio::time::sleep(backoff(earlier_faults)).await;
            Ok(())
        })
    }

    /// The worker counts the last fault when it puts the job back, which then leaves the job no attempt.
    async fn record_faults(&self, store: &Store, faults: u32) -> Result<()> {
        let update = sql!(
            self.workspace,
            "UPDATE jobs SET faults = $4 WHERE workspace_id = $1 AND id = $2 AND attempt = $3",
            &self.id,
            self.attempt,
            faults,
        );
        store.write(|tx| async move { tx.execute(update).await }).await?;
        Ok(())
    }
}

impl Queue {
    /// Frees a job that has failed. Each fault doubles the wait for the next attempt, but giving up does not wait. If
    /// giving up fails too, the first reason is kept.
    pub(super) async fn put_back(self, store: &Store, job: &Job, error: &Error) -> Result<()> {
        let is_a_fault = !error.code.is_transient();
        let now = Timestamp::now();
        let update = sql!(
            job.workspace,
            "UPDATE jobs SET lease = NULL, faults = faults + $4,
                             last_fault = CASE WHEN faults < $5 THEN $6 ELSE last_fault END,
                             due_at = CASE WHEN faults < $5 AND faults + $4 = $5 THEN $7 ELSE $8 END
             WHERE workspace_id = $1 AND id = $2 AND attempt = $3",
            &job.id,
            job.attempt,
            is_a_fault,
            MOST_FAULTS,
            shorten(&error.message, CAUSE_CHARS),
            now,
            now.plus(backoff(job.faults)),
        );
        let put_back = move |tx: Tx| async move {
            self.wake(&tx);
            if is_a_fault {
                tx.report(move || JOB_FAULTS.with_label_values(&[self.0]).inc());
            }
            tx.execute(update).await?;
            Ok(())
        };
        store.write(put_back).await
    }
}
