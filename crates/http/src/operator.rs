//! The routes by which a node is watched and backed up.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use synapse_base::secret::sha256_hex;
use synapse_base::{Error, Result, refuse};
use synapse_operations::Transport;
use synapse_telemetry::metrics;
use tokio::time::timeout;
use tokio_util::io::ReaderStream;

use crate::admission::{Server, bearer_key};
use crate::responses::json_response;
use crate::routing::{Request, Route};

pub const BACKUP_PATH: &str = "/api/v1/backup";
const HEALTH_PATH: &str = "/health";
const READY_PATH: &str = "/ready";
const METRICS_PATH: &str = "/metrics";
pub(crate) const PROBE_PATHS: [&str; 3] = [HEALTH_PATH, READY_PATH, METRICS_PATH];

/// A node whose database is unavailable is still alive, and must not be restarted because it is slow to say so.
const HEALTH_TIMEOUT: Duration = Duration::from_millis(500);
const BACKUP_CHUNK_BYTES: usize = 256 * 1024;

pub struct OperatorSettings {
    /// This token opens the metrics and nothing else.
    pub metrics_token: Option<String>,
    /// The folder in which a backup is put together.
    pub scratch: PathBuf,
}

struct OperatorRoutes {
    server: Arc<Server>,
    settings: OperatorSettings,
}

pub(crate) fn routes(server: &Arc<Server>, settings: OperatorSettings) -> Vec<Route> {
    let operator = Arc::new(OperatorRoutes { server: server.clone(), settings });
    vec![
        Route::new(Method::GET, HEALTH_PATH, server, health),
        Route::new(Method::GET, READY_PATH, server, ready),
        Route::new(Method::GET, METRICS_PATH, &operator, OperatorRoutes::metrics),
        Route::new(Method::POST, BACKUP_PATH, &operator, OperatorRoutes::backup),
    ]
}

#[derive(Serialize)]
struct Health {
    status: &'static str,
    embeddings: &'static str,
}

async fn health(server: Arc<Server>, _: Request) -> Result<Response> {
    let embeddings = timeout(HEALTH_TIMEOUT, server.operations.embeddings_status()).await.unwrap_or("loading");
    Ok(json_response(&Health { status: "ok", embeddings }))
}

#[derive(Serialize)]
struct Readiness {
    status: &'static str,
}

async fn ready(server: Arc<Server>, _: Request) -> Result<Response> {
    server.operations.ensure_ready()?;
    Ok(json_response(&Readiness { status: "ready" }))
}

impl OperatorRoutes {
    async fn metrics(self: Arc<Self>, request: Request) -> Result<Response> {
        let Ok(key) = bearer_key(&request.head) else {
            refuse!(Unauthorized, "Send SYNAPSE_METRICS_TOKEN, or the operator's key, as `Authorization: Bearer …`.");
        };
        let context = if self.is_metrics_token(key) {
            None
        } else {
            Some(self.server.admit(&request.head, Transport::Api).await?)
        };
        let text = self.server.operations.metrics(context.as_ref()).await?;
        Ok(([(header::CONTENT_TYPE, metrics::CONTENT_TYPE)], text).into_response())
    }

    /// This compares digests, so that the time of the comparison tells nothing about the token.
    fn is_metrics_token(&self, key: &str) -> bool {
        self.settings.metrics_token.as_ref().is_some_and(|token| sha256_hex(token) == sha256_hex(key))
    }

    async fn backup(self: Arc<Self>, request: Request) -> Result<Response> {
        let context = self.server.admit(&request.head, Transport::Api).await?;
        let file = self.server.operations.backup(&context, &self.settings.scratch).await?;
        let length = file.metadata().map_err(Error::internal)?.len();
        let headers =
            [(header::CONTENT_TYPE, "application/vnd.sqlite3".into()), (header::CONTENT_LENGTH, length.to_string())];
        let chunks = ReaderStream::with_capacity(tokio::fs::File::from_std(file), BACKUP_CHUNK_BYTES);
        Ok((headers, Body::from_stream(chunks)).into_response())
    }
}
