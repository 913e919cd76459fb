//! Runs `five-steps.json` through MCP against a server with default settings, so every run is synced to disk.
//!
//!     cargo bench --bench five_steps -- [CLIENTS] [SECONDS]

#![expect(clippy::print_stdout, reason = "it prints its figures")]

mod support;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use support::{Server, median, new_folder};

const STARTS: usize = 9;

/// Runs the workflow again and again until `end`, checking each result, and returns each run's time.
async fn client(server: &Server, end: Instant) -> Result<Vec<Duration>> {
    let request =
        server.tool_call("run_orchestration", json!({"orchestration_id": "orch_five_steps", "message": "hello"}))?;
    let mut times = Vec::new();
    while Instant::now() < end {
        let started = Instant::now();
        let reply = server.http.execute(request.try_clone().context("a plain body")?).await?.text().await?;
        ensure!(reply.contains("\"response\":\"gold\""), "a run went wrong: {reply}");
        times.push(started.elapsed());
    }
    Ok(times)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse::<u64>().ok());
    let (clients, seconds) = (numbers.next().unwrap_or(64), numbers.next().unwrap_or(10));
    let http = reqwest::Client::builder().no_proxy().build()?;

    let mut starts = Vec::new();
    for _ in 0..STARTS {
        let (folder, started) = (new_folder()?, Instant::now());
        let server = Server::start(&http, folder.path()).await?;
        starts.push(started.elapsed());
        server.wait_for_embeddings().await?;
    }
    println!("healthy from an empty folder: {:.0?}, the median of {STARTS}", median(starts));

    let folder = new_folder()?;
    let server = Server::start(&http, folder.path()).await?;
    server
        .operation("import_bundle", json!({"bundle": serde_json::from_str::<Value>(include_str!("five-steps.json"))?}))
        .await?;
    server.wait_for_embeddings().await?;
    println!("idle: {:.1} MiB resident", server.mib("VmRSS")?);

    let work_before = server.database_work().await?;
    let (cpu_before, started) = (server.cpu_seconds()?, Instant::now());
    let end = started + Duration::from_secs(seconds);
    let times = futures::future::try_join_all((0..clients).map(|_| client(&server, end))).await?.concat();
    let (runs, elapsed, cpu) =
        (times.len() as f64, started.elapsed().as_secs_f64(), server.cpu_seconds()? - cpu_before);
    let (rate, cpu_ms, resident) = (runs / elapsed, cpu / runs * 1000.0, server.mib("VmRSS")?);
    println!(
        "{clients} clients: {rate:.0} runs/s, {cpu_ms:.3} ms CPU a run, median {:.1?}, {resident:.1} MiB resident",
        median(times)
    );
    let work = server.database_work().await?;
    let [statements, commits] = [0, 1].map(|at| (work[at] - work_before[at]) / runs);
    println!("a run: {statements:.1} statements, {commits:.1} commits");
    Ok(())
}
