//! Mixed load for a long time, with each node's memory by the minute. On PostgreSQL there are two nodes.
//! First it counts the statements and commits of a run that calls a model, waits for a person and then writes.
//!
//!     cargo bench --bench soak -- [MINUTES]

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use axum::{Json, Router};
use futures::future::try_join_all;
use serde_json::{Value, json};
use support::{Server, new_folder};

const CLIENTS: usize = 16;
const COUNTED_RUNS: usize = 2_000;

/// It is started on one node and answered on the other.
async fn approved_run(here: &Server, there: &Server) -> Result<()> {
    let run = here.operation("run_orchestration", json!({"orchestration_id": "Pay", "message": "hello"})).await?;
    let run = there.operation("answer_run", json!({"run_id": run["run_id"], "answer": "yes"})).await?;
    ensure!(run["status"] == "completed", "a run went wrong: {run}");
    Ok(())
}

/// Three runs, a memory and a recall. The people and their words repeat, or their cache would grow to its limit.
async fn round(here: &Server, there: &Server, number: u64) -> Result<()> {
    approved_run(here, there).await?;
    here.operation("run_orchestration", json!({"orchestration_id": "orch_five_steps", "message": "hello"})).await?;
    let user = format!("user-{}", number % 50);
    let chat = here.operation("chat_with_agent", json!({"agent": "Helper", "message": "hello"})).await?;
    ensure!(chat["status"] == "completed", "a chat went wrong: {chat}");
    here.operation(
        "log_exchange",
        json!({"user_id": user, "user_message": format!("My parcel is number {}", number % 1_000)}),
    )
    .await?;
    there.operation("recall_context", json!({"user_id": user, "query": "parcel"})).await.map(drop)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let minutes = std::env::args().find_map(|argument| argument.parse::<u32>().ok()).unwrap_or(20);
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    let outside = format!("http://{}", listener.local_addr()?);
    let reply = async || {
        tokio::time::sleep(Duration::from_millis(20)).await;
        Json(
            json!({"choices": [{"index": 0, "message": {"role": "assistant", "content": "Done."}, "finish_reason": "stop"}]}),
        )
    };
    tokio::spawn(axum::serve(listener, Router::new().fallback(reply)).into_future());
    let settings = [
        ("OPENAI_BASE_URL", &*format!("{outside}/v1")),
        ("OPENAI_API_KEY", "none"),
        ("SYNAPSE_DEFAULT_MODEL", "openai/test"),
        ("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1"),
    ];
    let http = reqwest::Client::builder().no_proxy().build()?;
    let folders = [new_folder()?, new_folder()?];
    let mut nodes = vec![Server::start_with(&http, folders[0].path(), &settings).await?];
    if std::env::var_os("SYNAPSE_DATABASE_URL").is_some() {
        nodes.push(Server::start_with(&http, folders[1].path(), &settings).await?);
    }
    let node = |number: usize| &nodes[number % nodes.len()];
    let steps = json!([
        {"id": "draft", "type": "llm", "output_key": "draft", "next_step_id": "ask"},
        {"id": "ask", "type": "human", "approval": true, "human_prompt": "May I?", "next_step_id": "pay"},
        {"id": "pay", "type": "tool", "forced_tool": "pay", "tool_arguments": {}},
    ]);
    node(0).operation("create_http_tool", json!({"name": "pay", "method": "POST", "url": outside})).await?;
    node(0).operation("create_orchestration", json!({"name": "Pay", "steps": steps})).await?;
    node(0).operation("create_agent", json!({"name": "Helper", "system_prompt": "Help."})).await?;
    node(0)
        .operation("import_bundle", json!({"bundle": serde_json::from_str::<Value>(include_str!("five-steps.json"))?}))
        .await?;

    let work = async || {
        Ok::<_, anyhow::Error>(
            try_join_all(nodes.iter().map(Server::database_work))
                .await?
                .iter()
                .fold([0.0; 2], |a, b| [a[0] + b[0], a[1] + b[1]]),
        )
    };
    let before = work().await?;
    let began = Instant::now();
    let counted = async |client: usize| {
        for _ in 0..COUNTED_RUNS / 80 {
            approved_run(node(client), node(client + 1)).await?;
        }
        Ok::<_, anyhow::Error>(())
    };
    try_join_all((0..80).map(counted)).await?;
    let rate = COUNTED_RUNS as f64 / began.elapsed().as_secs_f64();
    let after = work().await?;
    let [statements, commits] = [0, 1].map(|at| (after[at] - before[at]) / COUNTED_RUNS as f64);
    println!("model, approval and write: {rate:.0} runs/s, {statements:.1} statements and {commits:.1} commits a run");

    let rounds = Cell::new(0);
    let began = tokio::time::Instant::now();
    let client = async |number: usize| -> Result<()> {
        loop {
            round(node(number), node(number + 1), rounds.replace(rounds.get() + 1)).await?;
        }
    };
    let watch = async {
        for minute in 1..=minutes {
            tokio::time::sleep_until(began + Duration::from_secs(60) * minute).await;
            let resident = nodes.iter().map(|node| node.mib("VmRSS")).collect::<Result<Vec<_>>>()?;
            println!("minute {minute}: {} runs, {resident:.1?} MiB resident", rounds.get() * 3);
        }
        Ok(())
    };
    tokio::select! {
        failed = try_join_all((0..CLIENTS).map(client)) => failed.map(drop),
        done = watch => done,
    }
}
