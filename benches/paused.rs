//! What runs that wait for a person cost a server: memory, start-up and `list_waiting`, with 100 and with 100,000.
//!
//!     cargo bench --bench paused

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::time::Instant;

use anyhow::{Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use support::{Server, median, new_folder};

const STARTS: usize = 9;
const LISTINGS: usize = 200;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().build()?;
    let folder = new_folder()?;
    let mut server = Server::start(&http, folder.path()).await?;
    // With a deadline, so that each has a timer too.
    let ask = json!({"id": "ask", "type": "human", "approval": true, "human_prompt": "May I?", "deadline_seconds": 2_000_000});
    server.operation("create_orchestration", json!({"name": "Ask", "steps": [ask]})).await?;
    let mut stored = 0;
    for runs in [100, 100_000] {
        let start = |_| server.operation("run_orchestration", json!({"orchestration_id": "Ask", "message": "hello"}));
        let pause = stream::iter(stored..runs).map(start).buffer_unordered(8);
        ensure!(pause.try_all(async |run| run["status"] == "paused").await?, "a run did not pause");
        stored = runs;
        let after_starting = server.mib("VmRSS")?;

        let mut starts = Vec::new();
        for _ in 0..STARTS {
            drop(server);
            let began = Instant::now();
            server = Server::start(&http, folder.path()).await?;
            starts.push(began.elapsed());
        }
        let mut listings = Vec::new();
        for _ in 0..LISTINGS {
            let began = Instant::now();
            ensure!(server.operation("list_waiting", json!({})).await?["next_cursor"].is_string(), "too few wait");
            listings.push(began.elapsed());
        }
        let start = median(starts);
        let listing = median(listings);
        let restarted = server.mib("VmRSS")?;
        println!(
            "{runs} paused: {after_starting:.1} MiB after starting them, {restarted:.1} MiB after a restart, healthy in {start:.0?}, list_waiting {listing:.2?}"
        );
    }
    Ok(())
}
