//! Signing in, and what keeps other sites out.

use reqwest::Method;
use serde_json::json;

use super::{Visitor, form_in, location, path_of};
use crate::support::{Server, assert_says};

#[tokio::test]
async fn a_link_signs_in_once_and_the_session_ends_with_its_key() {
    let server = Server::start().await;
    assert!(!server.summary.contains("/sign-in/"), "a link was printed to what is no terminal");
    let link = server.cli(&["open"]);
    let nobody = Visitor::unknown(&server);
    assert_eq!(location(&nobody.get("/runs?status=failed").await), "/sign-in?then=%2Fruns%3Fstatus%3Dfailed");
    let opened = |from| server.http(Method::GET, path_of(&link)).header("sec-fetch-site", from).send();
    for unmeant in [nobody.get(path_of(&link)).await, opened("cross-site").await.unwrap()] {
        assert_eq!(unmeant.headers().get("set-cookie"), None);
    }
    let signed_in = opened("none").await.unwrap();
    assert_says(signed_in.headers()["set-cookie"].to_str().unwrap(), "HttpOnly; SameSite=Lax");
    assert_eq!(opened("none").await.unwrap().status(), 401);

    let operator = nobody.with_cookie_of(&signed_in);
    assert!(!server.has_on_disk(operator.cookie.split('=').nth(1).unwrap()));
    let api = server.http(Method::GET, "/api/v1/operations").header("cookie", &operator.cookie);
    assert_eq!(api.send().await.unwrap().status(), 401);
    operator.send_from(&operator.read("/").await, "", "form.who", &[]).await;
    assert_eq!(location(&operator.get("/").await), "/sign-in");

    let viewer = Visitor::with_role(&server, "viewer").await;
    viewer.read("/").await;
    server.cli(&["keys", "revoke", "viewer"]);
    assert_eq!(location(&viewer.get("/").await), "/sign-in");
}

#[tokio::test]
async fn a_form_needs_its_token_its_origin_and_the_role() {
    let server = Server::start().await;
    let operator = Visitor::operator(&server).await;
    let viewer = Visitor::with_role(&server, "viewer").await;
    let (action, mut fields) = form_in(&operator.read("/workflows").await, "form[action='/do/create_orchestration']");
    let action = action.unwrap();
    fields.push(("name".into(), "Made".into()));
    let (_, viewers) = form_in(&viewer.read("/workflows").await, "form.who");
    for refused in [
        operator.post(&action, &fields).header("origin", "http://127.0.0.1:1"),
        operator.post(&action, &fields).header("origin", "null"),
        operator.post(&action, &fields[1..]),
        viewer.post(&action, &fields),
        viewer.post(&action, &[&viewers, &fields[1..]].concat()),
    ] {
        assert_eq!(refused.send().await.unwrap().status(), 403);
    }
    assert_eq!(server.mcp().await.call("list_orchestrations", json!({})).await["orchestrations"], json!([]));

    fields.insert(0, ("_then".into(), "//elsewhere.example".into()));
    assert_eq!(location(&operator.post(&action, &fields).header("origin", &server.url).send().await.unwrap()), "/");
    assert_eq!(server.cli_json(&["call", "list_audit_log"])["items"][0]["metadata"]["via"], "console");
}
