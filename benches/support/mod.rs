//! What the benchmarks share. They read /proc, so they need Linux.
//!
//! `SYNAPSE_TEST_BINARY` names another binary to measure, and `SYNAPSE_DATABASE_URL` an empty PostgreSQL database for it.

#![allow(dead_code, reason = "each benchmark uses a part")]

pub mod connection;
pub mod load;
pub mod server;
pub mod site;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use synapse_search::{DEFAULT_MODEL, Embedder, Hub, Priority, Source};
use tempfile::TempDir;

pub use server::Server;

/// Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
pub fn new_folder() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The model that a server has fetched by now.
pub fn embedder() -> Result<Arc<Embedder>> {
    let usual = || dirs::home_dir().unwrap_or_default().join(".cache/huggingface");
    let cache = std::env::var_os("HF_HOME").map_or_else(usual, Into::into).join("hub");
    let hub = Hub { endpoint: String::new(), cache, token: None, offline: true };
    Ok(Embedder::new(Some(Source::parse(DEFAULT_MODEL, hub).map_err(|why| anyhow!(why))?)))
}

pub async fn embedding_time(queries: &[String]) -> Result<Duration> {
    let embedder = embedder()?;
    let mut times = Vec::new();
    for query in queries {
        let started = Instant::now();
        embedder.embed(query.clone(), Priority::Query).await.map_err(|why| anyhow!("{why:?}"))?;
        times.push(started.elapsed());
    }
    Ok(median(times))
}

/// A step that calls the tool of its own name, and keeps the reply under that name.
pub fn tool_step(name: &str, arguments: Value, next: Option<&str>) -> Value {
    json!({"id": name, "type": "tool", "forced_tool": name, "tool_arguments": arguments, "output_key": name, "next_step_id": next})
}
