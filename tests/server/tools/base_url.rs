//! A URL that starts with a variable.

use axum::response::IntoResponse;
use serde_json::json;

use super::call;
use super::flow::{post_with, queue_has};
use super::site::{Site, output, server_for_sites, set_variable, too_many, try_tool};
use crate::support::assert_says;

#[tokio::test]
async fn one_bundle_serves_two_installs() {
    let staging = server_for_sites().await;
    let mcp = staging.mcp().await;
    let tool =
        json!({"name": "read", "url": "{{global.BASE_URL}}/orders/{{id}}", "headers": {"X-Key": "{{global.KEY}}"}});
    assert_says(&mcp.call("create_http_tool", tool).await["warnings"], "synapse variables set BASE_URL");
    mcp.create("Read", json!([call("read", json!({"id": "a/b"}), None)])).await;
    let production = server_for_sites().await;
    let bundle = json!({"bundle": staging.cli_json(&["export", "Read"])});
    assert_eq!(production.operation(&production.key, "import_bundle", bundle).await.0, 200);

    for (server, key) in [(staging, "staging-key"), (production, "production-key")] {
        let site = Site::answering(|request| format!("http://{}/v2/pay", request.header("host")).into_response()).await;
        set_variable(&server, "BASE_URL", &format!("{}/v2/", site.url), &[&site]).await;
        set_variable(&server, "KEY", key, &[&site]).await;
        assert_eq!(server.mcp().await.run("Read").await["response"], format!("{}/v2/pay", site.url));
        let request = site.only_request();
        assert_eq!((&*request.path, request.header("x-key")), ("/v2/orders/a%2Fb", key));
    }
}

#[tokio::test]
async fn the_address_is_checked_like_a_fixed_one_and_a_secret_one_stays_hidden() {
    let site = Site::answering(|request| request.path.clone().into_response()).await;
    let other = Site::start().await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    set_variable(&server, "KEY", "for-the-first-site", &[&site]).await;
    let tool = json!({"name": "read", "url": "{{global.BASE_URL}}/a", "headers": {"X-Key": "{{global.KEY}}"}});
    for (address, host, words) in [
        (other.url.clone(), &other, "`KEY` may be sent only to"),
        (other.url.clone(), &site, "holds an address on another host"),
        (site.url.replace("http://", ""), &site, "must hold an address"),
    ] {
        set_variable(&server, "BASE_URL", &address, &[host]).await;
        assert_says(&mcp.call("create_http_tool", tool.clone()).await["warnings"], words);
    }
    for url in ["{{global.BASE_URL}}{{path}}", "{{global.BASE_URL}}.example/a"] {
        let refusal = mcp.refused("create_http_tool", json!({"name": "read", "url": url}), "invalid_arguments").await;
        assert_says(refusal, "must go on with a `/`");
    }

    set_variable(&server, "HOOK", &format!("{}/hooks/s3cret-path-0001", site.url), &[&site]).await;
    assert_eq!(output(&try_tool(&mcp, json!({"url": "{{global.HOOK}}"}), json!({})).await), "[path]");
    assert!(other.take().is_empty());
}

#[tokio::test]
async fn its_calls_pause_with_the_others_to_that_host() {
    let site = Site::answering(|_| too_many("3000")).await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    set_variable(&server, "BASE_URL", &site.url, &[&site]).await;
    post_with(&mcp, "fixed", &site.url, json!({})).await;
    post_with(&mcp, "based", "{{global.BASE_URL}}", json!({})).await;
    mcp.start("fixed").await;
    queue_has(&server, "claimed", 0).await;
    let run = mcp.call("run_orchestration", json!({"orchestration_id": "based", "wait_seconds": 1})).await;
    assert_eq!(run["status"], "running");
    assert_eq!(site.take_lines(), ["POST /fixed"]);
}
