//! A file is stored once, is in every backup, and goes when nothing needs it.

use axum::response::IntoResponse;
use serde_json::{Value, json};
use synapse_base::limits::MIB;
use synapse_store::install_sql;

use super::{create_for_a_scan, download, photo, run_on, upload};
use crate::support::{Server, approval, eventually, say};
use crate::tools::site::{Site, run_steps, server_for_sites};

async fn is_there(server: &Server, file: &Value) -> bool {
    download(server, file).await.status() == 200
}

#[tokio::test]
async fn a_large_file_is_stored_once_however_many_steps_and_names_it_has() {
    let mut server = server_for_sites().await;
    let mcp = server.mcp().await;
    let bytes = bytes::Bytes::from_iter((0..6 * MIB).map(|at| (at % 251) as u8));
    let served = bytes.clone();
    let site = Site::answering(move |_| served.clone().into_response()).await;
    mcp.call("create_http_tool", json!({"name": "get", "method": "GET", "url": format!("{}/{{{{name}}}}", site.url)}))
        .await;
    let get = |name: &str, next: &str| json!({"id": name, "type": "tool", "forced_tool": "get", "tool_arguments": {"name": name}, "output_key": "file", "next_step_id": next});
    let pass_on =
        json!({"id": "pass", "type": "transform", "transform_code": "result = state.file", "output_key": "copy"});
    let run = run_steps(&mcp, json!([get("one", "two"), get("two", "pass"), pass_on])).await;
    let file = &run["steps"][2]["output"];
    assert_eq!(download(&server, file).await.bytes().await.unwrap(), bytes);

    let backup = server.file("backup");
    server.cli(&["backup", &backup]);
    assert!((6 * MIB..7 * MIB).contains(&(std::fs::metadata(&backup).unwrap().len() as usize)));
    server.kill();
    let mut restored = Server::not_started(&[], &[("SYNAPSE_SECRET_KEY", &server.secret_key())]).await;
    restored.must(&["restore", &backup]);
    restored.start_again();
    assert_eq!(download(&restored, file).await.bytes().await.unwrap(), bytes);
}

#[tokio::test]
async fn a_file_goes_with_the_last_run_that_uses_it() {
    let mut server = Server::start().await;
    let mcp = server.mcp().await;
    create_for_a_scan(&mcp, "Quick", json!([say("done", None)])).await;
    create_for_a_scan(&mcp, "Slow", json!([approval("ask", None)])).await;
    let [finished, shared, standing, drafted, replaced, unused] = [
        upload(&mcp, "a", photo("Zanzibar")).await,
        upload(&mcp, "b", photo("b")).await,
        upload(&mcp, "c", photo("c")).await,
        upload(&mcp, "d", photo("d")).await,
        upload(&mcp, "e", photo("e")).await,
        upload(&mcp, "f", photo("f")).await,
    ];
    let schedule =
        json!({"name": "Yearly", "target_id": "Quick", "cron_expression": "0 0 29 2 *", "inputs": {"scan": standing}});
    mcp.call("create_schedule", schedule).await;
    let with_a_default = json!({"scan": {"type": "file", "default": drafted}});
    mcp.call(
        "update_orchestration",
        json!({"orchestration_id": "Quick", "state_schema": with_a_default, "draft": true}),
    )
    .await;
    for file in [&finished, &shared, &standing] {
        run_on(&mcp, "Quick", file).await;
    }
    // The run that waits keeps the default of its version, although the next version has none.
    let with_a_logo = json!({"scan": {"type": "file"}, "logo": {"type": "file", "default": replaced}});
    mcp.call("update_orchestration", json!({"orchestration_id": "Slow", "state_schema": with_a_logo})).await;
    run_on(&mcp, "Slow", &shared).await;
    mcp.call("update_orchestration", json!({"orchestration_id": "Slow", "state_schema": {"scan": {"type": "file"}}}))
        .await;

    server.set("SYNAPSE_RETENTION_DAYS", "0.00001");
    let mcp = server.kill_and_restart().await;
    eventually(async || (mcp.call("list_runs", json!({})).await["runs"].as_array().unwrap().len() == 1).then_some(()))
        .await;
    assert!(!is_there(&server, &finished).await);
    eventually(async || (!server.has_on_disk("Zanzibar")).then_some(())).await;
    assert!(is_there(&server, &unused).await);

    server.stop_and_write(|tx| async move {
        tx.execute(install_sql!("UPDATE files SET kept_until = kept_until - 691200000")).await
    });
    server.kill_and_restart().await;
    eventually(async || (!is_there(&server, &unused).await).then_some(())).await;
    for needed in [&shared, &standing, &drafted, &replaced] {
        assert!(is_there(&server, needed).await, "{needed}");
    }
}
