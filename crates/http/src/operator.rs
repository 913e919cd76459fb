//! The routes by which a node is watched and backed up.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use serde_json::{Value, json};
use synapse_base::secret::sha256_hex;
use synapse_base::{Code, Error};
use synapse_operations::Transport;
use synapse_telemetry::metrics;
use tokio_util::io::ReaderStream;

use crate::gate::key_of;
use crate::{Refusal, Route, Server};

pub const BACKUP_PATH: &str = "/api/v1/backup";
pub(crate) const PROBES: [&str; 3] = ["/health", "/ready", "/metrics"];

/// A node whose database is away is alive all the same, and must not be restarted for being slow to say so.
const HEALTH_TIME: Duration = Duration::from_millis(500);

pub struct OperatorSettings {
    /// Opens the metrics and nothing else.
    pub metrics_token: Option<String>,
    /// Where a backup is put together.
    pub scratch: PathBuf,
}

pub(crate) fn routes() -> impl Iterator<Item = Route<Server>> {
    PROBES.into_iter().zip([get(health), get(ready), get(scrape)]).chain([(BACKUP_PATH, post(backup))])
}

async fn health(State(server): State<Arc<Server>>) -> Json<Value> {
    let embeddings = tokio::time::timeout(HEALTH_TIME, server.operations.embeddings_status()).await;
    Json(json!({"status": "ok", "embeddings": embeddings.unwrap_or("loading")}))
}

async fn ready(State(server): State<Arc<Server>>) -> Result<Json<Value>, Refusal> {
    server.operations.ensure_ready()?;
    Ok(Json(json!({"status": "ready"})))
}

async fn scrape(State(server): State<Arc<Server>>, head: Parts) -> Result<impl IntoResponse, Refusal> {
    let wanted = |_| {
        Error::new(
            Code::Unauthorized,
            "Send SYNAPSE_METRICS_TOKEN, or the operator's key, as `Authorization: Bearer …`.",
        )
    };
    // As digests, so that the time of the comparison tells nothing.
    let has_the_token =
        server.operator.metrics_token.as_ref().map(sha256_hex) == Some(sha256_hex(key_of(&head).map_err(wanted)?));
    let visit = if has_the_token { None } else { Some(server.admit(&head, Transport::Api).await?) };
    Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], server.operations.metrics(visit.as_ref()).await?))
}

async fn backup(State(server): State<Arc<Server>>, head: Parts) -> Result<impl IntoResponse, Refusal> {
    let file = server.operations.backup(&server.admit(&head, Transport::Api).await?, &server.operator.scratch).await?;
    let length = file.metadata().map_err(Error::internal)?.len().to_string();
    let body = Body::from_stream(ReaderStream::with_capacity(tokio::fs::File::from_std(file), 256 * 1024));
    Ok(([(header::CONTENT_TYPE, "application/vnd.sqlite3".into()), (header::CONTENT_LENGTH, length)], body))
}
