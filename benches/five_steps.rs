//! Runs `five-steps.json` through MCP against a server with default settings, so every run is synced to disk.
//!
//!     cargo bench --bench five_steps -- [CLIENTS] [SECONDS]
//!
//! CPU and memory are read from /proc, so it needs Linux.

#![expect(clippy::print_stdout, reason = "it prints its figures")]

use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

const PROGRAM: &str = env!("CARGO_BIN_EXE_synapse");
const STARTS: usize = 9;

struct Server {
    process: Child,
    url: String,
    key: String,
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

fn synapse(folder: &Path) -> Command {
    let mut command = Command::new(PROGRAM);
    let database = std::env::var("SYNAPSE_DATABASE_URL").map(|url| ("SYNAPSE_DATABASE_URL", url));
    command.env_clear().env("SYNAPSE_DATA_DIR", folder).envs(database).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

impl Server {
    /// Returns once `/health` answers.
    async fn start(http: &reqwest::Client, folder: &Path) -> Result<Self> {
        let address = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?;
        let process = synapse(folder).args(["serve", "--examples", "--listen", &address.to_string()]).spawn()?;
        let mut server = Self { process, url: format!("http://{address}"), key: String::new() };
        while http.get(format!("{}/health", server.url)).send().await.is_err() {
            ensure!(server.process.try_wait()?.is_none(), "the server ended");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let contact: Value = serde_json::from_slice(&std::fs::read(folder.join("cli.json"))?)?;
        server.key = contact["key"].as_str().context("no key")?.into();
        Ok(server)
    }

    fn proc_file(&self, name: &str) -> Result<String> {
        Ok(std::fs::read_to_string(format!("/proc/{}/{name}", self.process.id()))?)
    }

    fn cpu_seconds(&self) -> Result<f64> {
        // User and system time, in hundredths of a second.
        let stat = self.proc_file("stat")?;
        Ok(stat.split(' ').skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
    }

    fn resident_mib(&self) -> Result<f64> {
        let status = self.proc_file("status")?;
        let kib = status.split("VmRSS:").nth(1).and_then(|rest| rest.split_whitespace().next());
        Ok(kib.context("no VmRSS")?.parse::<f64>()? / 1024.0)
    }

    /// Runs the workflow again and again until `end`, checking each result, and returns each run's time.
    async fn client(&self, http: &reqwest::Client, end: Instant) -> Result<Vec<Duration>> {
        let params = json!({"name": "run_orchestration", "arguments": {"orchestration_id": "orch_five_steps", "message": "hello"}});
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
        let request = http.post(format!("{}/api/v1/mcp", self.url)).bearer_auth(&self.key).json(&call).build()?;
        let mut times = Vec::new();
        while Instant::now() < end {
            let started = Instant::now();
            let reply = http.execute(request.try_clone().context("a plain body")?).await?.text().await?;
            ensure!(reply.contains("\"response\":\"gold\""), "a run went wrong: {reply}");
            times.push(started.elapsed());
        }
        Ok(times)
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let mut numbers = std::env::args().filter_map(|argument| argument.parse::<u64>().ok());
    let (clients, seconds) = (numbers.next().unwrap_or(64), numbers.next().unwrap_or(10));
    let http = reqwest::Client::builder().no_proxy().build()?;
    // Not the system's temporary folder, which may be in memory, where a sync costs nothing.
    let new_folder = || tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"));

    let mut starts = Vec::new();
    for _ in 0..STARTS {
        let (folder, started) = (new_folder()?, Instant::now());
        let _server = Server::start(&http, folder.path()).await?;
        starts.push(started.elapsed());
    }
    starts.sort();
    println!(
        "healthy from an empty folder: median {:.0?}, slowest {:.0?} of {STARTS}",
        starts[STARTS / 2],
        starts[STARTS - 1]
    );

    let folder = new_folder()?;
    let server = Server::start(&http, folder.path()).await?;
    let workflow = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/five-steps.json");
    ensure!(synapse(folder.path()).args(["import", workflow]).status()?.success(), "the import failed");
    println!("idle: {:.1} MiB resident", server.resident_mib()?);

    let (cpu_before, started) = (server.cpu_seconds()?, Instant::now());
    let end = started + Duration::from_secs(seconds);
    let mut times = futures::future::try_join_all((0..clients).map(|_| server.client(&http, end))).await?.concat();
    let (runs, elapsed, cpu) =
        (times.len() as f64, started.elapsed().as_secs_f64(), server.cpu_seconds()? - cpu_before);
    times.sort();
    println!(
        "{clients} clients: {:.0} runs/s, {:.3} ms CPU a run, median {:.1?}, 99th percentile {:.1?}, {:.1} MiB resident",
        runs / elapsed,
        cpu / runs * 1000.0,
        times[times.len() / 2],
        times[times.len() * 99 / 100],
        server.resident_mib()?,
    );
    Ok(())
}
