//! Large webhooks come faster than their workflow takes them, and the server is killed when half are done. Meanwhile
//! another workspace runs a small workflow, which needs Python and a site too.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use serde_json::json;
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::support::connection::{Connection, post};
use crate::support::load::Client;
use crate::support::server::FOR_SITES;
use crate::support::site::{self, Reply};
use crate::support::{Server, median, new_folder, tool_step};
use crate::tickets::Taken;

const WEBHOOK_BYTES: usize = 268_000;
const SENDERS: usize = 8;
const QUIET_TIME: Duration = Duration::from_secs(5);
/// The other workspace waits this long before each run, so that it adds little load.
const PAUSE: Duration = Duration::from_millis(50);

/// `rounds` is how often the Python step goes round its loop.
pub async fn measure(http: &reqwest::Client, webhooks: usize, rounds: usize) -> Result<()> {
    let folder = new_folder()?;
    let server = Server::start_with(http, folder.path(), &FOR_SITES).await?;
    let intake = Intake::set_up(&server, webhooks, rounds).await?;
    let neighbour = Neighbour::set_up(&server).await?;
    let quiet = async {
        sleep(QUIET_TIME).await;
        Ok(())
    };
    let quiet_time = median(neighbour.times_during(&server, quiet).await?);

    let started = Instant::now();
    let first_half = async {
        intake.deliver(&server).await?;
        println!(
            "backlog: {webhooks} webhooks were taken in {:.1?}, and {} are done",
            started.elapsed(),
            intake.done()
        );
        while intake.done() < webhooks / 2 && has_runs(&server, "running").await? {
            sleep(PAUSE * 4).await;
        }
        Ok(())
    };
    let mut times = neighbour.times_during(&server, first_half).await?;
    print_memory(&server, "before the kill")?;
    drop(server);
    let left = webhooks - intake.done();
    ensure!(left > 0, "no backlog was left at the kill, so send more webhooks or give Python more rounds");

    let server = Server::start_with(http, folder.path(), &FOR_SITES).await?;
    let second_half = async {
        while has_runs(&server, "running").await? {
            sleep(PAUSE * 4).await;
        }
        Ok(())
    };
    times.extend(neighbour.times_during(&server, second_half).await?);
    print_memory(&server, &format!("after the kill, which left {left}"))?;
    intake.check(&server).await?;

    let slowest = times.iter().copied().max().context("the other workspace had no time for a run")?;
    let busy_time = median(times);
    println!(
        "backlog: drained in {:.1?}. Another workspace's median run took {busy_time:.1?}, {:.2} times its {quiet_time:.1?} \
         on a quiet server, and its slowest {slowest:.0?}",
        started.elapsed(),
        busy_time.div_duration_f64(quiet_time)
    );
    Ok(())
}

fn print_memory(server: &Server, when: &str) -> Result<()> {
    let own = server.mib("VmHWM")?;
    let children = server.mib_of_children("VmHWM")?;
    println!("backlog: {when}: at most {own:.0} MiB resident, and {children:.0} MiB in the server's children");
    Ok(())
}

async fn has_runs(server: &Server, status: &str) -> Result<bool> {
    let page =
        server.operation("list_runs", json!({"orchestration_id": "Intake", "status": status, "limit": 1})).await?;
    Ok(page["runs"][0].is_object())
}

/// The workflow that the webhooks start. Its two writes are idempotent, so the kill puts no question to a person.
struct Intake {
    webhooks: usize,
    path: String,
    filed: Arc<Taken>,
    closed: Arc<Taken>,
}

impl Intake {
    async fn set_up(server: &Server, webhooks: usize, rounds: usize) -> Result<Self> {
        let filed = Taken::new(webhooks);
        let closed = Taken::new(webhooks);
        for (name, taken) in [("file", filed.clone()), ("close", closed.clone())] {
            let url = site::start(move |request| taken.take(&request))? + "/{{id}}";
            let tool = json!({"name": name, "method": "PUT", "url": url, "idempotent": true});
            server.operation("create_http_tool", tool).await?;
        }
        let code = format!(
            "ticket = json.loads(state.user_input)\ntotal = 0\nfor number in range({rounds}):\n    total += number\n\
             assert len(ticket['text']) == {WEBHOOK_BYTES}\nresult = ticket['id']"
        );
        let steps = json!([
            {"id": "read", "type": "transform", "transform_code": code, "output_key": "id", "next_step_id": "file"},
            tool_step("file", json!({"id": "{{ state.id }}", "status": "filed"}), Some("close")),
            tool_step("close", json!({"id": "{{ state.file }}", "status": "closed"}), None),
        ]);
        server.operation("create_orchestration", json!({"name": "Intake", "steps": steps})).await?;
        let webhook = server.operation("create_webhook", json!({"orchestration_id": "Intake"})).await?;
        Ok(Self { webhooks, path: webhook["path"].as_str().context("no path")?.into(), filed, closed })
    }

    async fn deliver(&self, server: &Server) -> Result<()> {
        let sender = async |first: usize| {
            let mut connection = Connection::to(&server.url)?;
            let path = self.path.clone();
            let ids = (first..self.webhooks).step_by(SENDERS);
            let send = move || {
                for id in ids {
                    // No two texts are alike, so the server cannot store them as one.
                    let text = format!("{id:>9} ").repeat(WEBHOOK_BYTES / 10);
                    connection.ask(&post(&path, "", &format!(r#"{{"id": {id}, "text": "{text}"}}"#)))?;
                }
                anyhow::Ok(())
            };
            spawn_blocking(send).await?
        };
        try_join_all((0..SENDERS).map(sender)).await.map(drop)
    }

    fn done(&self) -> usize {
        self.closed.counts().filter(|count| *count > 0).count()
    }

    async fn check(&self, server: &Server) -> Result<()> {
        for status in ["paused", "failed"] {
            ensure!(!has_runs(server, status).await?, "a webhook's run is {status}");
        }
        // A write that the kill cut off is sent once more.
        let wrong = self.filed.counts().chain(self.closed.counts()).filter(|count| !(1..=2).contains(count)).count();
        ensure!(wrong == 0, "{wrong} writes were lost, or sent more than twice");
        Ok(())
    }
}

struct Neighbour {
    key: String,
}

impl Neighbour {
    async fn set_up(server: &Server) -> Result<Self> {
        server.operation("create_workspace", json!({"name": "neighbour", "lend_providers": true})).await?;
        let created = server.operation("create_key", json!({"name": "bench", "workspace": "neighbour"})).await?;
        let key = created["key"].as_str().context("no key")?;
        let site = site::start(|_| Reply::Json(r#""shipped""#.into()))?;
        server.operation_as(key, "create_http_tool", json!({"name": "ship", "method": "POST", "url": site})).await?;
        let steps = json!([
            {"id": "count", "type": "transform", "transform_code": "result = len(state.user_input)", "output_key": "count",
             "next_step_id": "ship"},
            tool_step("ship", json!({"count": "{{ state.count }}"}), None),
        ]);
        server.operation_as(key, "create_orchestration", json!({"name": "Order", "steps": steps})).await?;
        Ok(Self { key: key.into() })
    }

    /// The time of each run that it makes while `work` lasts.
    async fn times_during(&self, server: &Server, work: impl Future<Output = Result<()>>) -> Result<Vec<Duration>> {
        let client = Client::new(server, &self.key, "Order", "shipped")?;
        let goes_on = Arc::new(AtomicBool::new(true));
        let runs = spawn_blocking({
            let goes_on = goes_on.clone();
            move || {
                client.run_while(|| {
                    std::thread::sleep(PAUSE);
                    goes_on.load(Relaxed)
                })
            }
        });
        let outcome = work.await;
        goes_on.store(false, Relaxed);
        outcome?;
        runs.await?
    }
}
