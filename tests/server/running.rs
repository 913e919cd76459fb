//! What an operator sees of a node, and how it looks after itself.

use axum::http::StatusCode;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use reqwest::Method;
use serde_json::{Value, json};
use synapse_store::install_sql;

use crate::support::{Provider, Server, approval, assert_says, each, eventually, llm, say};

async fn scrape(server: &Server, key: &str) -> (u16, String) {
    let response = server.http(Method::GET, "/metrics").bearer_auth(key.trim()).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

#[tokio::test]
async fn the_metrics_count_what_happened_and_are_for_the_operator() {
    let (provider, server) = Provider::with_server_and(&[("SYNAPSE_METRICS_TOKEN", "scraper")]).await;
    let mcp = server.mcp().await;
    mcp.create("Secret plan", json!([llm("one", Some("ask")), approval("ask", None)])).await;
    let run = mcp.start("Secret plan").await;
    provider.next().await.respond((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]));
    provider.next().await.say("done");
    mcp.answer(&mcp.settled(&run).await, json!("yes")).await;
    mcp.start("Secret plan").await;
    let _under_way = provider.next().await;
    mcp.call("recall_context", json!({"user_id": "ana", "query": "tea"})).await;

    let (status, text) = scrape(&server, &server.key).await;
    assert_eq!(status, 200);
    for line in [
        "runs_started_total 2",
        r#"runs_ended_total{status="completed"} 1"#,
        r#"runs{status="running"} 1"#,
        r#"queue_claimed{queue="run"} 1"#,
        r#"queue_depth{queue="run"} 0"#,
        r#"model_calls_total{outcome="failed",provider="openai"} 1"#,
        r#"model_tokens_total{direction="input",provider="openai"} 11"#,
        "recall_seconds_count 1",
        "nodes 1",
        "database_up 1",
    ] {
        assert_says(&text, &format!("\nsynapse_{line}\n"));
    }
    for name in text.lines().filter_map(|line| line.strip_prefix("# TYPE synapse_")?.split(' ').next()) {
        assert_says(include_str!("../../docs/running.md"), &format!("`{name}`"));
    }
    let owner = server.cli(&["keys", "create", "--name", "own", "--role", "owner"]);
    assert_eq!(
        [scrape(&server, "scraper").await.0, scrape(&server, &owner).await.0, scrape(&server, "wrong").await.0],
        [200, 403, 401]
    );
    assert_eq!(server.operation("scraper", "list_runs", json!({})).await.0, 401);
}

#[tokio::test]
async fn a_backlog_shows_with_its_age() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    let site = Provider::start().await;
    server.set("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1");
    mcp.create("Ask", json!([approval("ask", None)])).await;
    let mcp = server.kill_and_restart().await;
    assert_eq!(server.operation(&server.key, "set_announcements", json!({"url": site.url})).await.0, 200);
    // One workspace has 24 announcements under way at most.
    futures::future::join_all((0..30).map(|_| mcp.run("Ask"))).await;
    let _hanging = futures::future::join_all((0..24).map(|_| site.next())).await;
    let (_, text) = scrape(&server, &server.key).await;
    assert_says(&text, "synapse_queue_depth{queue=\"announcement\"} 6\n");
    let age = text.lines().find_map(|line| line.strip_prefix("synapse_queue_age_seconds{queue=\"announcement\"} "));
    assert!((0.001..600.0).contains(&age.unwrap().parse::<f64>().unwrap()), "{age:?}");
}

#[tokio::test]
async fn every_line_is_json_and_a_runs_lines_have_its_id() {
    let (provider, server) = Provider::with_server_and(&[("SYNAPSE_LOG_FORMAT", "json")]).await;
    let mcp = server.mcp().await;
    mcp.create("One", json!([llm("one", None)])).await;
    let run = mcp.start("One").await;
    provider.next().await.respond((StatusCode::TOO_MANY_REQUESTS, [("retry-after", "0")]));
    provider.next().await.say("private words");
    let log = eventually(async || Some(server.log()).filter(|log| log.concat().contains("completed"))).await;
    let lines: Vec<Value> = log.iter().map(|line| serde_json::from_str(line).unwrap()).collect();
    let of_the_run: Value = lines.into_iter().filter(|line| line["run_id"] == run["run_id"]).collect();
    assert_eq!(each(&of_the_run, "level"), ["INFO", "WARN", "INFO"], "{log:?}");
    assert!(!log.concat().contains("private words") && !log.concat().contains(&server.key));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_runs_spans_are_one_trace_also_across_a_restart() {
    let (sender, mut batches) = tokio::sync::mpsc::unbounded_channel();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let collect = axum::routing::post(async move |body: axum::body::Bytes| sender.send(body).unwrap());
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/v1/traces", collect)).into_future());
    let (provider, mut server) = Provider::with_server_and(&[("OTEL_EXPORTER_OTLP_ENDPOINT", &url)]).await;
    let mcp = server.mcp().await;
    mcp.create("Two", json!([approval("ask", Some("one")), llm("one", None)])).await;
    let run = mcp.run("Two").await;
    server.signal("TERM");
    server.wait_for_exit();
    server.start_again();
    let mcp = server.mcp().await;
    tokio::join!(mcp.answer(&run, json!("yes")), async { provider.next().await.say("private words") });
    server.signal("TERM");
    server.wait_for_exit();

    let sent: Vec<_> = std::iter::from_fn(|| batches.try_recv().ok()).collect();
    let requests = sent.iter().map(|body| ExportTraceServiceRequest::decode(&body[..]).unwrap());
    let spans: Vec<_> =
        requests.flat_map(|all| all.resource_spans).flat_map(|all| all.scope_spans).flat_map(|all| all.spans).collect();
    let root = spans.iter().find(|span| span.name == "run").unwrap();
    assert!(root.parent_span_id.is_empty() && format!("{root:?}").contains(run["run_id"].as_str().unwrap()));
    let named = |name: &str| {
        spans
            .iter()
            .find(|span| span.name == name && span.trace_id == root.trace_id)
            .unwrap_or_else(|| panic!("{name}: {spans:?}"))
    };
    assert_eq!(named("model").parent_span_id, named("step").span_id);
    assert!(["started", "paused", "call", "step"].iter().all(|name| named(name).parent_span_id == root.span_id));
    assert!(root.start_time_unix_nano <= named("started").start_time_unix_nano);
    assert!(!format!("{spans:?}").contains("private words"));
}

#[tokio::test]
async fn past_its_limit_a_node_refuses_calls_but_answers_probes() {
    let (provider, server) = Provider::with_server_and(&[("SYNAPSE_MAX_REQUESTS", "2")]).await;
    server.cli(&["call", "create_orchestration", &json!({"name": "One", "steps": [llm("one", None)]}).to_string()]);
    let run =
        || server.operation(&server.key, "run_orchestration", json!({"orchestration_id": "One", "wait_seconds": 120}));
    let meanwhile = async {
        let under_way = [provider.next().await, provider.next().await];
        let refused = server.post(&json!({"jsonrpc": "2.0", "id": 1, "method": "ping"})).send().await.unwrap();
        assert_eq!((refused.status().as_u16(), refused.headers()["retry-after"].to_str().unwrap()), (503, "1"));
        assert_says(run().await.1, "overloaded, so nothing was done");
        assert_eq!(server.http(Method::GET, "/ready").send().await.unwrap().status(), 200);
        assert_says(scrape(&server, &server.key).await.1, "synapse_requests 2\n");
        under_way.into_iter().for_each(|request| request.say("done"));
    };
    tokio::join!(run(), run(), meanwhile);
    assert_eq!(each(&server.cli_json(&["call", "list_runs"])["runs"], "status"), ["completed"; 2]);
}

#[tokio::test]
async fn retention_removes_what_has_ended_and_schedules_and_chats_go_on() {
    let (provider, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("Ask", json!([approval("ask", None)])).await;
    mcp.create("Tick", json!([say("tick", None)])).await;
    mcp.call(
        "create_schedule",
        json!({"name": "Daily", "target_id": "Tick", "interval_value": 1, "interval_unit": "days"}),
    )
    .await;
    server.cli(&["call", "run_schedule", r#"{"schedule_id": "Daily"}"#]);
    mcp.call("create_agent", json!({"name": "Helper", "system_prompt": "Help."})).await;
    let chat = json!({"agent": "Helper", "session_id": "s", "message": "old words"});
    tokio::join!(mcp.call("chat_with_agent", chat), async { provider.next().await.say("old reply") });
    let answered = mcp.run("Ask").await;
    let waiting = mcp.run("Ask").await;
    mcp.answer(&answered, json!("yes")).await;

    server.set("SYNAPSE_RETENTION_DAYS", "1");
    assert_eq!(each(&server.kill_and_restart().await.call("list_runs", json!({})).await["runs"], "status").len(), 4);
    server.set("SYNAPSE_RETENTION_DAYS", "0.00001");
    let mcp = server.kill_and_restart().await;
    eventually(async || (mcp.call("list_runs", json!({})).await["runs"].as_array().unwrap().len() == 1).then_some(()))
        .await;
    let left: (u32, u32, u32) = server.stop_and_write(|tx| async move {
        tx.one(install_sql!("SELECT (SELECT COUNT(*) FROM questions), (SELECT COUNT(*) FROM run_history), (SELECT COUNT(*) FROM chat_turns)")).await
    });
    // The waiting run has its question, and the start of its journal.
    assert_eq!(left, (1, 1, 0));

    let mcp = server.kill_and_restart().await;
    assert_eq!(server.cli_json(&["call", "run_schedule", r#"{"schedule_id": "Daily"}"#])["status"], "completed");
    let reply = async {
        let request = provider.next().await;
        assert!(!request.body.to_string().contains("old words"));
        request.say("new reply");
    };
    let chat = json!({"agent": "Helper", "session_id": "s", "message": "new words"});
    assert_eq!(tokio::join!(mcp.call("chat_with_agent", chat), reply).0["response"], "new reply");
    assert_eq!(mcp.answer(&waiting, json!("yes")).await["status"], "completed");
}

#[tokio::test]
async fn a_job_that_meets_a_fault_of_the_server_is_tried_again() {
    let (provider, mut server) = Provider::with_server().await;
    let mcp = server.mcp().await;
    mcp.create("One", json!([llm("one", None)])).await;
    mcp.start("One").await;
    let _cut_off = provider.next().await;
    server.stop_and_write(|tx| async move {
        tx.execute(install_sql!("UPDATE jobs SET payload = 'broken', attempt = 0")).await
    });
    server.start_again();
    let twice = r#"synapse_job_faults_total{queue="run"} 2"#;
    eventually(async || scrape(&server, &server.key).await.1.contains(twice).then_some(())).await;
}
