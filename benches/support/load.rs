//! Clients that run one workflow again and again through MCP, and what that costs the server.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tokio::task::spawn_blocking;

use super::connection::{Connection, post};
use super::server::mcp_message;
use super::{Server, median};

/// It blocks, so it needs a thread of its own.
pub struct Client {
    connection: Connection,
    request: String,
    expected: String,
}

impl Client {
    /// Each run must complete with `response`, which is a text that JSON writes as it is.
    pub fn new(server: &Server, key: &str, workflow: &str, response: &str) -> Result<Self> {
        let call = mcp_message("run_orchestration", json!({"orchestration_id": workflow, "message": "hello"}));
        let request = post("/api/v1/mcp", &format!("authorization: Bearer {key}\r\n"), &call.to_string());
        Ok(Self { connection: Connection::to(&server.url)?, request, expected: format!("\"response\":\"{response}\"") })
    }

    /// Starts one run after another for as long as `goes_on` says, and returns the time of each.
    pub fn run_while(mut self, mut goes_on: impl FnMut() -> bool) -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        while goes_on() {
            let started = Instant::now();
            let reply = self.connection.ask(&self.request)?;
            times.push(started.elapsed());
            ensure!(reply.contains(&self.expected), "a run went wrong: {reply}");
        }
        Ok(times)
    }
}

pub struct Load<'a> {
    pub workflow: &'a str,
    pub response: &'a str,
    pub clients: u64,
    pub seconds: u64,
}

/// The costs are those of one run.
pub struct Figures {
    pub runs: usize,
    pub rate: f64,
    pub cpu_ms: f64,
    statements: f64,
    commits: f64,
    median_time: Duration,
    resident_mib: f64,
}

impl Load<'_> {
    pub async fn measure(&self, server: &Server) -> Result<Figures> {
        let connect = |_| Client::new(server, &server.key, self.workflow, self.response);
        let clients = (0..self.clients).map(connect).collect::<Result<Vec<_>>>()?;
        let [statements_before, commits_before] = server.database_work().await?;
        let cpu_before = server.cpu_seconds()?;
        let started = Instant::now();
        let end = started + Duration::from_secs(self.seconds);
        let work = async |client: Client| spawn_blocking(move || client.run_while(|| Instant::now() < end)).await?;
        let times = try_join_all(clients.into_iter().map(work)).await?.concat();
        let runs = times.len() as f64;
        let rate = runs / started.elapsed().as_secs_f64();
        let cpu_ms = (server.cpu_seconds()? - cpu_before) / runs * 1000.0;
        let [statements, commits] = server.database_work().await?;
        Ok(Figures {
            runs: times.len(),
            rate,
            cpu_ms,
            statements: (statements - statements_before) / runs,
            commits: (commits - commits_before) / runs,
            median_time: median(times),
            resident_mib: server.mib("VmRSS")?,
        })
    }
}

impl fmt::Display for Figures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rate, cpu_ms, statements, commits, median_time, resident_mib, .. } = self;
        write!(
            formatter,
            "{rate:.0} runs/s, {cpu_ms:.3} ms CPU, {statements:.1} statements and {commits:.1} commits a run, \
             median {median_time:.1?}, {resident_mib:.1} MiB resident"
        )
    }
}
