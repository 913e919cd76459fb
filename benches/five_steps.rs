//! Runs `five-steps.json` through MCP against a server with default settings, so every run is synced to disk.
//!
//!     cargo bench --bench five_steps -- [CLIENTS] [SECONDS] [plan] [million] [loops]
//!
//! Each word adds a measurement beside the plain one: under a generous plan, with a million runs stored, and of a step's
//! cost in loops of 10 to 1,000.

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::{Value, json};
use support::load::{Figures, Load};
use support::{Server, median, new_folder};

const STARTS: usize = 9;

async fn measure(server: &Server, workflow: &str, clients: u64, seconds: u64) -> Result<Figures> {
    Load { workflow, response: "gold", clients, seconds }.measure(server).await
}

/// What a pass adds to the CPU of a run whose loop has none. The loops take turns in short rounds, because for a loop of 10
/// that is a small difference, which any drift of the machine would swamp.
async fn measure_loops(server: &Server, clients: u64, rounds: u64) -> Result<()> {
    const PASSES: [u32; 3] = [10, 100, 1_000];
    for passes in [0].into_iter().chain(PASSES) {
        let steps = json!([
            {"id": "each", "type": "loop", "loop_over": format!("[0] * {passes}"), "loop_step_ids": ["say"], "next_step_id": "end"},
            {"id": "say", "type": "print", "print_content": "{{ state.user_input }}", "output_key": "said"},
            {"id": "end", "type": "print", "print_content": "gold", "output_key": "result"},
        ]);
        server.operation("create_orchestration", json!({"name": format!("Loop of {passes}"), "steps": steps})).await?;
    }
    let cpu_ms = async |passes| anyhow::Ok(measure(server, &format!("Loop of {passes}"), clients, 1).await?.cpu_ms);
    let mut costs = PASSES.map(|_| Vec::new());
    for _ in 0..rounds {
        let of_none = cpu_ms(0).await?;
        for (passes, costs) in PASSES.into_iter().zip(&mut costs) {
            costs.push(Duration::from_secs_f64((cpu_ms(passes).await? - of_none).max(0.0) / 1000.0) / passes);
        }
    }
    for (passes, costs) in PASSES.into_iter().zip(costs) {
        println!("a loop of {passes}: {:.1?} CPU a step", median(costs));
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse::<u64>().ok());
    let clients = numbers.next().unwrap_or(64);
    let seconds = numbers.next().unwrap_or(10);
    let is_asked = |word: &str| std::env::args().any(|argument| argument == word);
    let http = reqwest::Client::builder().no_proxy().build()?;

    let mut starts = Vec::new();
    for _ in 0..STARTS {
        let folder = new_folder()?;
        let started = Instant::now();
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

    let five_steps = || measure(&server, "orch_five_steps", clients, seconds);
    let plain = five_steps().await?;
    println!("{clients} clients: {plain}");
    let beside =
        |what: &str, figures: Figures| println!("{what}: {:.0}%, {figures}", figures.rate / plain.rate * 100.0);
    if is_asked("plan") {
        let plan = json!({"name": "generous", "runs_at_once": 10_000, "starts_a_minute": 10_000_000, "credits_a_month": 1_000_000});
        server.operation("set_plan", plan).await?;
        server.operation("update_workspace", json!({"workspace": "default", "plan": "generous"})).await?;
        beside("under a plan", five_steps().await?);
        server.operation("update_workspace", json!({"workspace": "default", "plan": "none"})).await?;
    }
    if is_asked("loops") {
        measure_loops(&server, clients, seconds).await?;
    }
    if is_asked("million") {
        let mut stored = plain.runs;
        while stored < 1_000_000 {
            stored += five_steps().await?.runs;
        }
        beside("with a million stored", five_steps().await?);
    }
    Ok(())
}
