//! Gives up on a client that stops sending its body, or sends only a few bytes now and then.

use std::time::Duration;

use axum::body::{BodyDataStream, Bytes};
use futures::StreamExt;
use synapse_base::{Result, refuse};
use tokio::time::{Instant, timeout};

const LEAST_BYTES_A_SECOND: usize = 500;

/// Only the time spent waiting for the client counts, and not the time that the server makes it wait.
pub(super) struct Pace {
    client_timeout: Duration,
    /// Waiting uses this up, and each byte that arrives adds to it.
    time_left: Duration,
}

impl Pace {
    pub(super) fn new(client_timeout: Duration) -> Self {
        Self { client_timeout, time_left: client_timeout }
    }

    pub(super) async fn next_chunk(&mut self, chunks: &mut BodyDataStream) -> Result<Option<Bytes>> {
        let began = Instant::now();
        let chunk = match timeout(self.time_left, chunks.next()).await {
            Ok(Some(Ok(chunk))) => chunk,
            Ok(None) => return Ok(None),
            Ok(Some(Err(cause))) => refuse!(BadRequest, "The body did not arrive whole: {cause}."),
            Err(_) => refuse!(
                RequestTimeout,
                "The body stopped for {} s, or came at less than {LEAST_BYTES_A_SECOND} bytes a second. Nothing was \
                 done; send it again.",
                self.client_timeout.as_secs_f64()
            ),
        };
        let earned = Duration::from_secs_f64(chunk.len() as f64 / LEAST_BYTES_A_SECOND as f64);
        self.time_left = (self.time_left.saturating_sub(began.elapsed()) + earned).min(self.client_timeout);
        Ok(Some(chunk))
    }
}
