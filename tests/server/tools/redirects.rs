//! Redirects are followed as a browser follows them, with no secret for another origin and no write sent twice.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::call;
use super::site::{Received, Site, output, run_steps, server_for_sites, set_variable, too_many, try_tool};
use crate::support::{Server, assert_says};

fn redirect(status: u16, to: &str) -> Response {
    (StatusCode::from_u16(status).unwrap(), [("location", to)]).into_response()
}

/// `/302?to=ADDRESS` redirects there. `/missing` is not found, and anything else is the end.
fn redirecting(request: &Received) -> Response {
    match (request.path[1..].split('?').next().unwrap().parse(), request.parameter("to")) {
        (Ok(status), Some(to)) => redirect(status, &to),
        _ if request.path == "/missing" => StatusCode::NOT_FOUND.into_response(),
        _ => "the end".into_response(),
    }
}

fn tool(site: &Site, method: &str, status: u16, to: &str) -> Value {
    json!({"method": method, "url": format!("{}/{status}?to={to}", site.url)})
}

#[tokio::test]
async fn only_a_redirect_that_asks_for_the_same_request_gets_the_write_again() {
    let site = Site::answering(redirecting).await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    for (method, status, then) in [
        ("GET", 301, "GET"),
        ("POST", 301, "GET"),
        ("POST", 302, "GET"),
        ("POST", 303, "GET"),
        ("POST", 307, "POST"),
        ("PUT", 308, "PUT"),
        ("PUT", 301, "PUT"),
        ("PATCH", 302, "GET"),
    ] {
        let mut tool = tool(&site, method, status, "end");
        tool["headers"] = json!({"X-Key": "typed"});
        assert_eq!(output(&try_tool(&mcp, tool, json!({"n": 1})).await), "the end");
        let [first, second] = &site.take()[..] else { panic!("{method} {status}") };
        assert_eq!((second.method.as_str(), &*second.path, second.header("x-key")), (then, "/end", "typed"));
        let (body, key) = if then == "GET" { ("", "") } else { (&*first.body, first.header("idempotency-key")) };
        assert_eq!((&*second.body, second.header("idempotency-key")), (body, key), "{method} {status}");
    }
}

#[tokio::test]
async fn no_secret_goes_to_another_origin_or_comes_back_with_the_way() {
    let site = Site::answering(redirecting).await;
    let other = Site::answering(redirecting).await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    set_variable(&server, "KEY", "s3cret's key", &[&site, &other]).await;
    let mut there_and_back = tool(&site, "POST", 307, &format!("{}/307?to={}/end", other.url, site.url));
    there_and_back["auth"] = json!({"type": "basic", "username": "ann", "password": "s3cret-password"});
    there_and_back["headers"] = json!({"X-Key": "{{global.KEY}}", "Cookie": "s3cret", "Accept": "text/plain"});
    assert_eq!(output(&try_tool(&mcp, there_and_back, json!({"n": 1})).await), "the end");
    for request in [other.only_request(), site.take().remove(1)] {
        assert_eq!((&*request.body, request.header("accept")), (r#"{"n":1}"#, "text/plain"));
        assert!(["authorization", "x-key", "cookie"].iter().all(|name| request.header(name).is_empty()));
    }

    let in_the_address = tool(&site, "GET", 302, &format!("{}/end?key={{{{global.KEY}}}}", other.url));
    let mut in_the_body = tool(&site, "POST", 307, &other.url);
    in_the_body["headers"] = json!({"Content-Type": "text/xml"});
    in_the_body["body"] = "<key>{{global.KEY}}</key>".into();
    let mut typed_in_the_body = tool(&site, "POST", 308, &other.url);
    typed_in_the_body["body"] = json!({"api_key": "s3cret-typed"});
    for tool in [in_the_address, in_the_body, typed_in_the_body] {
        let run = try_tool(&mcp, tool, json!({})).await;
        assert_says(&run["error"]["message"], "would take a secret there");
        assert!(other.take().is_empty() && !run.to_string().contains("s3cret"), "{run}");
    }
}

#[tokio::test]
async fn each_hop_passes_the_guard_and_a_circle_ends() {
    let hidden = Site::start().await;
    let site = Site::answering(|request| match request.parameter("to") {
        Some(to) => redirect(302, &to),
        None => redirect(302, "/again"),
    });
    let site = site.await;
    // Both sites are on loopback, but only the name is allowed.
    let server = Server::start_with(&[], &[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "localhost")]).await;
    let mcp = server.mcp().await;
    let url = site.url.replace("127.0.0.1", "localhost");
    for (arguments, words, requests) in [
        (json!({"to": hidden.url}), "is a loopback or private address", 1),
        (json!({"to": hidden.url.replace("http", "ftp")}), "not http:// or https://", 1),
        (json!({}), "20 redirects at most", 21),
    ] {
        assert_says(&try_tool(&mcp, json!({"url": url}), arguments).await["error"]["message"], words);
        assert_eq!(site.take().len(), requests);
    }
    assert!(hidden.take().is_empty());
}

#[tokio::test]
async fn a_write_whose_redirect_leads_nowhere_is_put_to_a_person_and_not_retried() {
    let site = Site::answering(redirecting).await;
    let server = server_for_sites().await;
    let mcp = server.mcp().await;
    for (status, to, words, requests) in [(303, "/missing", "probably happened", 2), (301, "/301/", "last slash", 1)] {
        let mut tool = tool(&site, "POST", status, to);
        tool["name"] = "send".into();
        mcp.call("create_http_tool", tool).await;
        let mut step = call("send", json!({}), None);
        step["retry"] = json!({"delay_seconds": 0});
        let run = run_steps(&mcp, json!([step])).await;
        assert_eq!(run["questions"][0]["kind"], "unknown_outcome", "{run}");
        assert_says(&run["questions"], words);
        assert_eq!(site.take().len(), requests);
    }
}

#[tokio::test]
async fn a_429_after_a_writes_redirect_repeats_only_the_read() {
    let has_refused = Arc::new(AtomicBool::new(false));
    let site = Site::answering(move |request| match &*request.path {
        "/receipt" if !has_refused.swap(true, Ordering::Relaxed) => too_many("0"),
        _ => redirecting(request),
    });
    let site = site.await;
    let server = server_for_sites().await;
    let run = try_tool(&server.mcp().await, tool(&site, "POST", 303, "receipt"), json!({})).await;
    assert_eq!(output(&run), "the end");
    assert_eq!(site.take_lines(), ["POST /303?to=receipt", "GET /receipt", "GET /receipt"]);
}
