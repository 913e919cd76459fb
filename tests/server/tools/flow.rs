//! Limits on calls, a host's requests to slow down, and calls that may be repeated.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use futures::future::join_all;
use serde_json::{Value, json};
use synapse_store::install_sql;

use super::site::{Site, call_once, server_for_sites};
use super::{call, site_and_server};
use crate::support::{Mcp, Provider, Request, Server, assert_says, eventually, llm};

/// Makes a tool that posts to `url`, and a workflow of the same name that calls it once.
pub async fn post_with(mcp: &Mcp, name: &str, url: &str, mut settings: Value) {
    settings["name"] = name.into();
    settings["method"] = "POST".into();
    settings["url"] = format!("{url}/{name}").into();
    mcp.call("create_http_tool", settings).await;
    mcp.create(name, json!([call(name, json!({}), None)])).await;
}

pub async fn start_many(mcp: &Mcp, name: &str, count: usize) -> Vec<Value> {
    join_all((0..count).map(|_| mcp.start(name))).await
}

pub async fn assert_all_complete(mcp: &Mcp, runs: &[Value]) {
    for run in runs {
        let run = mcp.settled(run).await;
        assert_eq!(run["status"], "completed", "{run}");
    }
}

/// Waits until the queue of calls has `count` jobs, on all nodes together, that are `depth` (waiting) or `claimed`.
pub async fn queue_has(server: &Server, metric: &str, count: usize) {
    let line = format!("synapse_queue_{metric}{{queue=\"run\"}} {count}\n");
    let metrics = async || server.http(reqwest::Method::GET, "/metrics").bearer_auth(&server.key).send().await;
    eventually(async || metrics().await.ok()?.text().await.ok()?.contains(&line).then_some(())).await;
}

async fn take_requests(site: &Provider, count: usize) -> Vec<Request> {
    join_all((0..count).map(|_| site.next())).await
}

fn refusal(status: u16, retry_after: &'static str) -> impl IntoResponse {
    (StatusCode::from_u16(status).unwrap(), [("retry-after", retry_after)], "slow down")
}

/// Answers the calls of `runs`, and checks that three are under way at a time.
pub async fn answer_three_at_a_time(site: &Provider, server: &Server, runs: &[Value]) {
    for left in (0..runs.len()).step_by(3).rev() {
        let requests = take_requests(site, 3).await;
        queue_has(server, "depth", left).await;
        site.assert_no_more_calls().await;
        requests.into_iter().for_each(|request| request.respond("ok"));
    }
    assert_all_complete(&server.mcp().await, runs).await;
}

#[tokio::test]
async fn max_concurrency_holds_across_runs() {
    let (site, server) = site_and_server().await;
    let mcp = server.mcp().await;
    post_with(&mcp, "send", &site.url, json!({"max_concurrency": 3})).await;
    answer_three_at_a_time(&site, &server, &start_many(&mcp, "send", 9).await).await;
}

#[tokio::test]
async fn a_host_that_hangs_gets_256_calls_and_holds_up_no_other() {
    let (hung, mut server) = site_and_server().await;
    let quick = Site::start().await;
    let mcp = server.mcp().await;
    post_with(&mcp, "hang", &hung.url, json!({})).await;
    post_with(&mcp, "quick", &quick.url, json!({})).await;
    let mut runs = Vec::new();
    for _ in 0..10 {
        runs.extend(start_many(&mcp, "hang", 30).await);
    }
    let _under_way = take_requests(&hung, 256).await;
    queue_has(&server, "depth", 44).await;
    assert_eq!(mcp.run("quick").await["status"], "completed");
    hung.assert_no_more_calls().await;

    // The calls that waited were never sent, so after a crash nobody is asked about them.
    let mcp = server.kill_and_restart().await;
    take_requests(&hung, 44).await.into_iter().for_each(|request| request.respond("ok"));
    let mut completed = 0;
    for run in &runs {
        completed += usize::from(mcp.settled(run).await["status"] == "completed");
    }
    assert_eq!(completed, 44);
}

#[tokio::test]
async fn requests_per_second_holds_across_runs() {
    let arrivals = Arc::new(Mutex::new(Vec::new()));
    let log = arrivals.clone();
    let site = Site::answering(move |_| {
        log.lock().unwrap().push(Instant::now());
        "ok".into_response()
    });
    let site = site.await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    post_with(&mcp, "send", &site.url, json!({"requests_per_second": 10})).await;
    let began = Instant::now();
    assert_all_complete(&mcp, &start_many(&mcp, "send", 20).await).await;
    // A slow machine only makes a call later, so this cannot fail by chance.
    let arrivals = arrivals.lock().unwrap();
    assert_eq!(arrivals.len(), 20);
    for (earlier_calls, arrival) in (0..).zip(arrivals.iter()) {
        assert!(*arrival >= began + Duration::from_millis(100) * earlier_calls, "call {earlier_calls} came early");
    }
}

#[tokio::test]
async fn a_refused_write_goes_again_with_its_key_and_a_restart_asks_nobody() {
    let (site, mut server) = site_and_server().await;
    let mcp = server.mcp().await;
    post_with(&mcp, "send", &site.url, json!({})).await;
    let run = mcp.start("send").await;
    let first = site.next().await;
    let key = first.headers["idempotency-key"].clone();
    first.respond((StatusCode::TOO_MANY_REQUESTS, "no header"));
    site.next().await.respond(refusal(503, "Sat, 01 Jan 2000 00:00:00 GMT"));
    site.next().await.respond(refusal(429, "3000"));

    queue_has(&server, "claimed", 0).await;

    // The pause holds for another tool's call to the same host too.
    post_with(&mcp, "other", &site.url, json!({})).await;
    let other = mcp.start("other").await;
    queue_has(&server, "depth", 1).await;
    let mcp = server.kill_and_restart().await;
    assert_eq!(mcp.call("get_run", json!({"run_id": other["run_id"], "wait_seconds": 1})).await["status"], "running");
    site.assert_no_more_calls().await;

    server.stop_and_write(|tx| async move {
        tx.execute(install_sql!("UPDATE throttles SET not_before = 0")).await?;
        tx.execute(install_sql!("UPDATE jobs SET due_at = 1")).await
    });
    let mcp = server.kill_and_restart().await;
    for request in take_requests(&site, 2).await {
        assert_eq!(request.headers["idempotency-key"] == key, request.path == "/send");
        request.respond("ok");
    }
    assert_all_complete(&mcp, &[run, other]).await;
}

#[tokio::test]
async fn a_429_waits_as_long_as_it_asks_and_uses_none_of_the_steps_retries() {
    let (site, server) = site_and_server().await;
    let mcp = server.mcp().await;
    mcp.call("create_http_tool", json!({"name": "read", "url": site.url})).await;
    let mut step = call("read", json!({}), None);
    step["retry"] = json!({"max_attempts": 3, "delay_seconds": 1});
    mcp.create("Read", json!([step])).await;
    let run = mcp.start("Read").await;
    let refused = site.next().await;
    let refused_at = Instant::now();
    refused.respond(refusal(429, "6"));
    site.next().await.respond("ok");
    assert!(refused_at.elapsed() >= Duration::from_secs(6));
    assert_eq!(mcp.settled(&run).await["response"], "ok");
}

#[tokio::test]
async fn refusals_have_a_bound_and_a_503_without_a_time_is_no_refusal() {
    let site = Site::answering(|request| match request.path.as_str() {
        "/always" => refusal(429, "0").into_response(),
        "/tomorrow" => refusal(429, "86400").into_response(),
        _ => StatusCode::SERVICE_UNAVAILABLE.into_response(),
    });
    let site = site.await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    for (name, tries, words) in [
        ("tomorrow", 1, "slow down. It asked for a wait of 86400 s, and a call waits 3600 s at most."),
        ("broken", 1, "It may have had its effect"),
        ("always", 10, "It answered 429 Too Many Requests: slow down. It was tried 10 times."),
    ] {
        post_with(&mcp, name, &site.url, json!({})).await;
        assert_says(&call_once(&mcp, name, json!({})).await["error"]["message"], words);
        assert_eq!(site.take().len(), tries, "{name}");
    }
}

#[tokio::test]
async fn an_idempotent_write_is_repeated_after_a_502_a_crash_and_a_cancel() {
    let (site, mut server) = site_and_server().await;
    let mcp = server.mcp().await;
    post_with(&mcp, "put", &site.url, json!({"idempotent": true})).await;
    let run = mcp.start("put").await;
    site.next().await.respond(StatusCode::BAD_GATEWAY);
    let _cut_off = site.next().await;
    let mcp = server.kill_and_restart().await;
    let _cancelled = site.next().await;
    mcp.call("cancel_run", json!({"run_id": run["run_id"]})).await;
    mcp.call("retry_run", json!({"run_id": run["run_id"], "wait_seconds": 0})).await;
    site.next().await.respond("stored");
    assert_eq!(mcp.settled(&run).await["response"], "stored");
}

#[tokio::test]
async fn after_a_cancel_only_the_write_that_has_left_is_asked_about() {
    let (site, server) = site_and_server().await;
    let mcp = server.mcp().await;
    post_with(&mcp, "send", &site.url, json!({"max_concurrency": 1})).await;
    let sent = mcp.start("send").await;
    let _unanswered = site.next().await;
    let waiting = mcp.start("send").await;
    for (run, unconfirmed) in [(&waiting, 0), (&sent, 1)] {
        let cancelled = mcp.call("cancel_run", json!({"run_id": run["run_id"]})).await;
        assert_eq!(cancelled["unconfirmed_calls"].as_array().map_or(0, Vec::len), unconfirmed, "{cancelled}");
    }
    assert_eq!(mcp.call("retry_run", json!({"run_id": sent["run_id"]})).await["status"], "paused");
    mcp.call("retry_run", json!({"run_id": waiting["run_id"], "wait_seconds": 0})).await;
    site.next().await.respond("ok");
    assert_all_complete(&mcp, &[waiting]).await;
}

#[tokio::test]
async fn a_provider_that_asks_for_a_pause_gets_it_from_every_run() {
    let (provider, server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Ask", json!([llm("ask", None)])).await;
    let first = mcp.start("Ask").await;
    let refused_at = Instant::now();
    provider.next().await.respond(refusal(429, "2"));
    queue_has(&server, "claimed", 0).await;
    let second = mcp.start("Ask").await;
    for _ in 0..2 {
        let request = provider.next().await;
        assert!(refused_at.elapsed() >= Duration::from_secs(2));
        request.say("Done.");
    }
    assert_all_complete(&mcp, &[first, second]).await;
}

#[tokio::test]
async fn limits_are_checked_listed_and_kept_in_a_bundle() {
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    let url = "http://127.0.0.1:1";
    let wrong = json!({"name": "send", "url": url, "requests_per_second": 0, "max_concurrency": 0});
    let refusal = mcp.refused("create_http_tool", wrong, "invalid_arguments").await;
    assert_says(&refusal, "`requests_per_second` must be from 0.001");
    assert_says(&refusal, "`max_concurrency` must be from 1 to 2000");

    let limits = json!({"requests_per_second": 0.5, "max_concurrency": 4, "idempotent": true});
    post_with(&mcp, "send", url, limits.clone()).await;
    let bundle = server.cli_json(&["export", "send"]);
    let elsewhere = server_for_sites().await;
    assert_eq!(elsewhere.operation(&elsewhere.key, "import_bundle", json!({"bundle": bundle})).await.0, 200);
    let listed = &elsewhere.mcp().await.call("list_tools", json!({})).await["tools"][0];
    for (name, value) in limits.as_object().unwrap() {
        assert_eq!(listed[name], *value);
    }
}
