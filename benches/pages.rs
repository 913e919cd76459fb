//! Times the console's pages with 100 runs stored, and with 100,000. Half of them wait for an answer.
//!
//!     cargo bench --bench pages

#![expect(clippy::print_stdout, reason = "it prints its figures")]
#![expect(clippy::disallowed_methods, reason = "it is a client of the server")]

mod support;

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use support::{Server, median, new_folder};

const LOOKS: usize = 200;

async fn add_runs(server: &Server, count: usize) -> Result<()> {
    let run = |n: usize| server.operation("run_orchestration", json!({"orchestration_id": (["Ends", "Waits"][n % 2])}));
    stream::iter(0..count).map(run).buffer_unordered(64).map_ok(drop).try_collect().await
}

async fn cookie(server: &Server) -> Result<String> {
    let link = server.operation("create_sign_in_link", json!({})).await?;
    let signed_in = server.http.post(link["url"].as_str().context("no link")?).send().await?;
    Ok(signed_in.headers()["set-cookie"].to_str()?.split(';').next().unwrap_or_default().into())
}

async fn times(server: &Server, cookie: &str, paths: &[String]) -> Result<Vec<Duration>> {
    let mut medians = Vec::new();
    for path in paths {
        let mut times = Vec::new();
        for _ in 0..LOOKS {
            let request = server.http.get(format!("{}{path}", server.url));
            let started = Instant::now();
            let page = request.header("cookie", cookie).send().await?;
            anyhow::ensure!(page.status() == 200, "{path}: {}", page.status());
            page.bytes().await?;
            times.push(started.elapsed());
        }
        medians.push(median(times));
    }
    Ok(medians)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).build()?;
    let folder = new_folder()?;
    let server = Server::start_with(&http, folder.path(), &[("SYNAPSE_EMBEDDING_MODEL", "off")]).await?;
    let id = |made: Value, key: &str| made[key].as_str().unwrap_or_default().to_owned();
    let mut paths = Vec::from_iter(
        "/ /workflows /runs /runs?status=completed /runs?status=paused /runs?status=failed /agents /ai /tools /schedules /knowledge /memory /settings"
            .split(' ')
            .map(String::from),
    );
    for (name, kind, text) in [("Ends", "print", "print_content"), ("Waits", "human", "human_prompt")] {
        let workflow = json!({"name": name, "steps": [{"id": "only", "type": kind, text: "Hello"}]});
        let made = id(server.operation("create_orchestration", workflow).await?, "id");
        let run = id(server.operation("run_orchestration", json!({"orchestration_id": name})).await?, "run_id");
        paths.extend([format!("/workflows/{made}"), format!("/runs?of={made}"), format!("/runs/{run}")]);
    }
    let cookie = cookie(&server).await?;

    add_runs(&server, 98).await?;
    let few = times(&server, &cookie, &paths).await?;
    add_runs(&server, 99_900).await?;
    let many = times(&server, &cookie, &paths).await?;
    for ((path, few), many) in paths.iter().zip(few).zip(many) {
        println!("{few:>9.2?} {many:>9.2?} {:.2} times  {path}", many.div_duration_f64(few));
    }
    Ok(())
}
