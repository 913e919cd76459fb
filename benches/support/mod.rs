//! A server with default settings, and what /proc says of it. So the benchmarks need Linux.

#![allow(dead_code, reason = "each benchmark uses a part")]

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use synapse_search::{DEFAULT_MODEL, Embedder, Hub, Priority, Source};
use tempfile::TempDir;

pub struct Server {
    process: Child,
    pub http: reqwest::Client,
    pub url: String,
    pub key: String,
}

/// Not in the system's temporary folder, which may be in memory, where a sync costs nothing.
pub fn new_folder() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?)
}

pub fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

impl Server {
    /// Returns once `/health` answers.
    pub async fn start(http: &reqwest::Client, folder: &Path) -> Result<Self> {
        Self::start_with(http, folder, &[]).await
    }

    pub async fn start_with(http: &reqwest::Client, folder: &Path, settings: &[(&str, &str)]) -> Result<Self> {
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let inherited = |name: &str| {
            ["HOME", "SYNAPSE_DATABASE_URL", "SYNAPSE_PGVECTOR_FROM"].contains(&name) || name.starts_with("HF_")
        };
        let mut command = Command::new(env!("CARGO_BIN_EXE_synapse"));
        command.env_clear().envs(std::env::vars().filter(|(name, _)| inherited(name))).env("SYNAPSE_DATA_DIR", folder);
        // Servers that follow each other on one PostgreSQL need one key.
        command.env("SYNAPSE_SECRET_KEY", "1".repeat(64)).envs(settings.iter().copied());
        let process =
            command.args(["serve", "--examples", "--listen", &address.to_string()]).stderr(Stdio::null()).spawn()?;
        let mut server = Self { process, http: http.clone(), url: format!("http://{address}"), key: String::new() };
        while server.embeddings().await.is_err() {
            ensure!(server.process.try_wait()?.is_none(), "the server ended");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let contact: Value = serde_json::from_slice(&std::fs::read(folder.join("cli.json"))?)?;
        server.key = contact["key"].as_str().context("no key")?.into();
        Ok(server)
    }

    async fn embeddings(&self) -> Result<Value> {
        Ok(self.http.get(format!("{}/health", self.url)).send().await?.json::<Value>().await?["embeddings"].take())
    }

    pub async fn wait_for_embeddings(&self) -> Result<()> {
        while self.embeddings().await? == "loading" {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }

    pub async fn operation(&self, name: &str, arguments: Value) -> Result<Value> {
        let request = self.http.post(format!("{}/api/v1/operations/{name}", self.url)).bearer_auth(&self.key);
        Ok(request.json(&arguments).send().await?.error_for_status()?.json().await?)
    }

    pub fn tool_call(&self, tool: &str, arguments: Value) -> Result<reqwest::Request> {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}});
        Ok(self.http.post(format!("{}/api/v1/mcp", self.url)).bearer_auth(&self.key).json(&call).build()?)
    }

    /// The value of a metric that has no labels.
    pub async fn metric(&self, name: &str) -> Result<f64> {
        let text = self.http.get(format!("{}/metrics", self.url)).bearer_auth(&self.key).send().await?.text().await?;
        Ok(text
            .lines()
            .find_map(|line| line.strip_prefix(&format!("synapse_{name} ")))
            .context("no such metric")?
            .parse()?)
    }

    /// Statements and commits so far.
    pub async fn database_work(&self) -> Result<[f64; 2]> {
        Ok([self.metric("database_statements_total").await?, self.metric("database_commits_total").await?])
    }

    fn proc_file(&self, name: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!("/proc/{}/{name}", self.process.id()))?)
    }

    pub fn cpu_seconds(&self) -> Result<f64> {
        // User and system time, in hundredths of a second.
        let stat = self.proc_file("stat")?;
        Ok(stat.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
    }

    /// `VmRSS` is what is resident now, and `VmHWM` the most that has been.
    pub fn mib(&self, measure: &str) -> Result<f64> {
        let status = self.proc_file("status")?;
        let kib = status.split(&format!("{measure}:")).nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok(kib.context("no such measure")?.parse::<f64>()? / 1024.0)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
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
