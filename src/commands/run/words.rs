//! Reads a run's tokens while the command waits for it.

use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use reqwest::Method;
use synapse_base::ids::RunId;
use synapse_http::TOKENS_PATH;
use synapse_tasks::spawn_owned;
use tokio_util::task::AbortOnDropHandle;

use crate::client::{Client, Request};
use crate::preview;

/// The stream ends when its run settles, so its last tokens are already on their way.
const WAIT_FOR_LAST_TOKENS: Duration = Duration::from_millis(500);

/// The words are shown until this is dropped. If they cannot be read, the command goes on without them.
pub(super) struct LiveWords(Option<AbortOnDropHandle<Result<()>>>);

impl LiveWords {
    pub(super) fn show(client: &Client, run_id: &RunId, names_steps: bool) -> Result<Self> {
        let id: String = url::form_urlencoded::byte_serialize(run_id.as_bytes()).collect();
        let request = client.request(Method::GET, &TOKENS_PATH.replace("{id}", &id))?;
        preview::begin(names_steps);
        Ok(Self(Some(spawn_owned(read(request)))))
    }

    /// Call this once the run has paused or ended.
    pub(super) async fn read_the_rest(&mut self) {
        if let Some(reading) = self.0.take() {
            _ = tokio::time::timeout(WAIT_FOR_LAST_TOKENS, reading).await;
        }
    }
}

impl Drop for LiveWords {
    fn drop(&mut self) {
        preview::end();
    }
}

async fn read(request: Request) -> Result<()> {
    let response = request.send().await?.error_for_status()?;
    let mut events = sse_stream::SseStream::from_bytes_stream(response.bytes_stream());
    while let Some(event) = events.next().await {
        let event = event?;
        if let Some(data) = event.data {
            let records_before = event.id.and_then(|id| id.parse().ok()).unwrap_or_default();
            preview::show(serde_json::from_str(&data)?, records_before);
        }
    }
    Ok(())
}
