//! Times searches among a million runs, each beside a plain page of `list_runs`.
//!
//!     cargo bench --bench finding -- [RUNS]
//!
//! The runs are copies of two real ones with words of their own, written straight into the database, one a second.

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Value, json};
use support::connection::{Connection, post};
use support::{Server, median, new_folder};
use synapse_base::Timestamp;
use synapse_store::{Location, Store, install_sql};

const LOOKS: usize = 200;
const RUNS_PER_COMMIT: i64 = 50_000;
const SETTINGS: [(&str, &str); 1] = [("SYNAPSE_EMBEDDING_MODEL", "off")];

/// Of each 100 runs, 90 are of `Payables`, and one of those has failed. The others wait in `Refunds`.
const COPY: &str = "
    INSERT INTO runs (workspace_id, id, workflow_id, workflow_name, workflow_version, status, revision, history_length,
                      actor_id, actor_name, created_at, updated_at, pins, summary, snapshot, message_start, request)
    WITH RECURSIVE
      numbers (n) AS (SELECT $1 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < $2),
      timed (n, at) AS (SELECT n, $3 + 1000 * n FROM numbers),
      originals AS MATERIALIZED (SELECT * FROM runs WHERE workspace_id = $4 AND id IN ($5, $6))
    SELECT workspace_id,
           'run_0' || SUBSTR($7, CAST(1 + (at >> 40) % 16 AS INT), 1) || SUBSTR($7, CAST(1 + (at >> 36) % 16 AS INT), 1)
                   || SUBSTR($7, CAST(1 + (at >> 32) % 16 AS INT), 1) || SUBSTR($7, CAST(1 + (at >> 28) % 16 AS INT), 1)
                   || SUBSTR($7, CAST(1 + (at >> 24) % 16 AS INT), 1) || SUBSTR($7, CAST(1 + (at >> 20) % 16 AS INT), 1)
                   || SUBSTR($7, CAST(1 + (at >> 16) % 16 AS INT), 1) || SUBSTR($7, CAST(1 + (at >> 12) % 16 AS INT), 1)
                   || SUBSTR($7, CAST(1 + (at >> 8) % 16 AS INT), 1) || SUBSTR($7, CAST(1 + (at >> 4) % 16 AS INT), 1)
                   || SUBSTR($7, CAST(1 + at % 16 AS INT), 1) || SUBSTR(id, 17),
           workflow_id, workflow_name, 1, CASE WHEN n % 100 = 55 THEN 'failed' ELSE status END, 1, 0, actor_id,
           actor_name, at, at, pins, REPLACE(summary, 'NUMBER', CAST(n AS TEXT)), snapshot,
           REPLACE(message_start, 'NUMBER', CAST(n AS TEXT)),
           REPLACE(REPLACE(request, 'NUMBER', CAST(n AS TEXT)), 'VENDOR', CAST(n % 5003 AS TEXT))
    FROM timed CROSS JOIN originals WHERE id = CASE WHEN n % 10 = 0 THEN $6 ELSE $5 END";

/// A name, the arguments for a run's number, and whether any run fits them.
type Search<'a> = (&'a str, &'a dyn Fn(i64) -> Value, bool);

async fn run_of_new_workflow(server: &Server, name: &str, step: Value, message: &str) -> Result<String> {
    server.operation("create_orchestration", json!({"name": name, "steps": [step]})).await?;
    let inputs = json!({"invoice": "NUMBER", "from": "billing@vendor-VENDOR.example.com", "amount": 1250.5});
    let run = json!({"orchestration_id": name, "message": message, "inputs": inputs});
    Ok(server.operation("run_orchestration", run).await?["run_id"].as_str().context("no run")?.into())
}

async fn copy_runs(location: Location, [ended, waiting]: [String; 2], count: i64, first_at: Timestamp) -> Result<()> {
    let store = Store::open(&location).await?;
    let workspace: String = store.one(install_sql!("SELECT workspace_id FROM runs WHERE id = $1", &ended)).await?;
    for from in (0..count).step_by(RUNS_PER_COMMIT as usize) {
        let to = count.min(from + RUNS_PER_COMMIT);
        let copy = install_sql!(COPY, from, to, first_at, &workspace, &ended, &waiting, "0123456789abcdef");
        store.write(|tx| async move { tx.execute(copy).await }).await?;
    }
    if matches!(location, Location::Postgres(_)) {
        store.write(|tx| async move { tx.execute(install_sql!("ANALYZE runs")).await }).await?;
    }
    Ok(())
}

/// Returns the time, and how many runs were listed.
fn list(connection: &mut Connection, key: &str, arguments: &Value) -> Result<(Duration, usize)> {
    let headers = format!("authorization: Bearer {key}\r\n");
    let request = post("/api/v1/operations/list_runs", &headers, &arguments.to_string());
    let began = Instant::now();
    let page = connection.ask(&request)?;
    Ok((began.elapsed(), page.matches("\"run_id\"").count()))
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let count: i64 = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1_000_000);
    let http = reqwest::Client::builder().no_proxy().build()?;
    let folder = new_folder()?;
    let server = Server::start_with(&http, folder.path(), &SETTINGS).await?;
    let posts = json!({"id": "post", "type": "print", "print_content": "Posted to the ledger as JE-{{ state.invoice }}",
                       "output_key": "posted"});
    let asks = json!({"id": "ask", "type": "human", "approval": true, "human_prompt": "May I?"});
    let originals = [
        run_of_new_workflow(&server, "Payables", posts, "Please pay invoice INV-2027-NUMBER this week").await?,
        run_of_new_workflow(&server, "Refunds", asks, "Please refund invoice INV-2027-NUMBER").await?,
    ];
    drop(server);

    let on_sqlite = |_| Location::Sqlite(folder.path().join("synapse.db"));
    let location = std::env::var("SYNAPSE_DATABASE_URL").map_or_else(on_sqlite, Location::Postgres);
    let first_at = Timestamp(Timestamp::now().0 - 1_000 * (count + 60));
    // It has a runtime of its own, whose end lets go of the database's lock.
    let copy = move || tokio::runtime::Runtime::new()?.block_on(copy_runs(location, originals, count, first_at));
    std::thread::spawn(copy).join().map_err(|_| anyhow!("the runs were not copied"))??;

    let server = Server::start_with(&http, folder.path(), &SETTINGS).await?;
    let mut connection = Connection::to(&server.url)?;
    let mut list = |arguments: &Value| list(&mut connection, &server.key, arguments);
    let (indexing, _) = list(&json!({"query": "zeppelin"}))?;
    let (cpu, peak) = (server.cpu_seconds()? * 1e6 / count as f64, server.mib("VmHWM")?);
    println!(
        "The first search indexed {count} runs in {indexing:.1?}: {cpu:.1} µs of CPU a run, {peak:.0} MiB at most"
    );

    let time_of = |number: i64| Timestamp(first_at.0 + 1_000 * number).to_string();
    // Each look has a number of its own, so that no cache has its words.
    let searches: [Search<'_>; 12] = [
        ("an invoice's number", &|n| json!({"query": format!("inv-2027-{n}")}), true),
        ("an address", &|n| json!({"query": format!("billing@vendor-{}.example.com", n % 5003)}), true),
        ("an absent word", &|n| json!({"query": format!("x{n}z")}), false),
        ("a common word", &|_| json!({"query": "invoice"}), true),
        ("common and rare words", &|n| json!({"query": format!("please invoice {n}")}), true),
        ("common words that never meet", &|_| json!({"query": "refund ledger"}), false),
        ("common, in a workflow", &|_| json!({"query": "invoice", "orchestration_id": "Refunds"}), true),
        ("common, in the wrong workflow", &|_| json!({"query": "ledger", "orchestration_id": "Refunds"}), false),
        ("common, failed", &|_| json!({"query": "invoice", "status": "failed"}), true),
        ("common, with a status that none has", &|_| json!({"query": "invoice", "status": "cancelled"}), false),
        ("common, in an hour", &|n| json!({"query": "pay", "since": time_of(n), "until": time_of(n + 3_600)}), true),
        ("only an hour", &|n| json!({"since": time_of(n), "until": time_of(n + 3_600)}), true),
    ];
    for (position, (name, arguments, finds_some)) in searches.into_iter().enumerate() {
        let (mut plain, mut searching) = (Vec::new(), Vec::new());
        for look in 0..LOOKS {
            plain.push(list(&json!({}))?.0);
            let arguments = arguments((position * LOOKS + look) as i64 * 7_919 % count);
            let (time, found) = list(&arguments)?;
            ensure!((found > 0) == finds_some, "{arguments} found {found} runs");
            searching.push(time);
        }
        let (plain, searching) = (median(plain), median(searching));
        println!("{plain:>9.2?} {searching:>9.2?} {:>5.2} times  {name}", searching.div_duration_f64(plain));
    }
    Ok(())
}
