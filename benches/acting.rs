//! Runs that act: three POSTs in a row to a site on loopback, started through MCP. Each POST is synced to disk before it
//! leaves, and its reply before the next step. Then the latest runs are replayed.
//!
//!     cargo bench --bench acting -- [CLIENTS] [SECONDS]

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use anyhow::{Result, ensure};
use serde_json::json;
use support::load::Load;
use support::server::FOR_SITES;
use support::site::{self, Reply};
use support::{Server, new_folder, tool_step};

const WARM_UP_SECONDS: u64 = 2;

static POSTS: AtomicUsize = AtomicUsize::new(0);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse::<u64>().ok());
    let clients = numbers.next().unwrap_or(64);
    let seconds = numbers.next().unwrap_or(10);
    let site = site::start(|_| {
        POSTS.fetch_add(1, Relaxed);
        Reply::Json(r#""shipped""#.into())
    })?;
    let http = reqwest::Client::builder().no_proxy().build()?;
    let folder = new_folder()?;
    let server = Server::start_with(&http, folder.path(), &FOR_SITES).await?;
    let mut steps = Vec::new();
    for (tool, next) in [("reserve", Some("pay")), ("pay", Some("ship")), ("ship", None)] {
        server.operation("create_http_tool", json!({"name": tool, "method": "POST", "url": site})).await?;
        steps.push(tool_step(tool, json!({"message": "{{ state.user_input }}"}), next));
    }
    server.operation("create_orchestration", json!({"name": "Order", "steps": steps})).await?;

    let load = Load { workflow: "Order", response: "shipped", clients, seconds };
    let warm_up = Load { seconds: WARM_UP_SECONDS, ..load }.measure(&server).await?;
    let figures = load.measure(&server).await?;
    let runs = warm_up.runs + figures.runs;
    let posts = POSTS.load(Relaxed);
    ensure!(posts == 3 * runs, "the site got {posts} requests from {runs} runs");
    println!("{clients} clients: {figures}");
    for limit in [1_000, 10_000].into_iter().filter(|limit| *limit <= runs) {
        let cpu_ms = replay_cpu_ms(&server, limit).await?;
        println!("A replay of {limit} runs: {cpu_ms:.3} ms of CPU a run, {:.2} of making it", cpu_ms / figures.cpu_ms);
    }
    ensure!(POSTS.load(Relaxed) == posts, "a replay sent a request");
    Ok(())
}

async fn replay_cpu_ms(server: &Server, limit: usize) -> Result<f64> {
    // The kernel counts CPU in hundredths of a second, which is too coarse for one small replay.
    let rounds = 10_000 / limit;
    let before = server.cpu_seconds()?;
    for _ in 0..rounds {
        let report = server.operation("replay_runs", json!({"orchestration_id": "Order", "limit": limit})).await?;
        ensure!(report["same"] == limit, "only {} runs were the same", report["same"]);
    }
    Ok((server.cpu_seconds()? - before) * 1e3 / (rounds * limit) as f64)
}
