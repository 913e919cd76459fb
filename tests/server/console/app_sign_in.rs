//! Signing in to a remote app, whose authorization server is played here.

use std::collections::HashMap;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use synapse_store::Location;
use tokio::sync::{Mutex, Notify};

use super::Visitor;
use crate::support::{Server, assert_says};

#[derive(Default)]
struct App {
    url: String,
    challenge: String,
    /// The number of the tokens that work.
    generation: u32,
    is_access_revoked: bool,
    /// It checks the token only when a tool is called, as many apps do.
    checks_only_calls: bool,
    has_given_tokens: Arc<Notify>,
}

fn pairs(text: &str) -> HashMap<String, String> {
    url::form_urlencoded::parse(text.as_bytes()).into_owned().collect()
}

async fn serve(State(app): State<Arc<Mutex<App>>>, uri: Uri, headers: HeaderMap, body: String) -> Response {
    let mut app = app.lock().await;
    let url = app.url.clone();
    let form = pairs(&body);
    let message = serde_json::from_str(&body).unwrap_or(Value::Null);
    let token = format!("access-{}", app.generation);
    let reply = match uri.path() {
        "/about" => json!({"resource": format!("{url}/mcp"), "authorization_servers": [format!("{url}/tenant")]}),
        "/.well-known/oauth-authorization-server/tenant" => json!({
            "issuer": format!("{url}/tenant"), "authorization_endpoint": format!("{url}/authorize"), "token_endpoint": format!("{url}/token"),
            "registration_endpoint": format!("{url}/register"), "code_challenge_methods_supported": ["S256"],
        }),
        "/register" => json!({"client_id": "client"}),
        "/token" => {
            let proof = form.get("code_verifier").map(|verifier| URL_SAFE_NO_PAD.encode(Sha256::digest(verifier)));
            assert!(
                proof == Some(app.challenge.clone()) || form["refresh_token"] == format!("refresh-{}", app.generation)
            );
            assert_eq!(form["resource"], format!("{url}/mcp"));
            (app.generation, app.is_access_revoked) = (app.generation + 1, false);
            app.has_given_tokens.notify_waiters();
            json!({"access_token": format!("access-{}", app.generation), "refresh_token": format!("refresh-{}", app.generation), "expires_in": 3_600})
        }
        _ if (app.is_access_revoked && (!app.checks_only_calls || message["method"] == "tools/call"))
            || headers.get("authorization").is_none_or(|given| *given != format!("Bearer {token}")) =>
        {
            let challenge = format!(r#"Bearer resource_metadata="{url}/about", scope="notes:read""#);
            return (StatusCode::UNAUTHORIZED, [("www-authenticate", challenge)]).into_response();
        }
        _ => {
            let result = match message["method"].as_str().unwrap_or_default() {
                _ if message["id"].is_null() => return StatusCode::ACCEPTED.into_response(),
                "initialize" => {
                    json!({"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": {"name": "notes", "version": "1"}})
                }
                "tools/list" => {
                    json!({"tools": [{"name": "read", "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": true}}]})
                }
                "tools/call" => {
                    json!({"content": [{"type": "text", "text": format!("Read {} with {token}", app.generation)}]})
                }
                _ => json!({}),
            };
            json!({"jsonrpc": "2.0", "id": message["id"], "result": result})
        }
    };
    drop(app);
    // Long enough for a second refresh to set out, or a cancel to arrive.
    if uri.path() == "/token" {
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
    }
    Json(reply).into_response()
}

#[tokio::test]
async fn a_person_signs_in_once_and_the_token_is_kept_fresh_and_secret() {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let app = Arc::new(Mutex::new(App { url: url.clone(), ..App::default() }));
    tokio::spawn(axum::serve(listener, Router::new().fallback(serve).with_state(app.clone())).into_future());
    let mut server = Server::start_with(&[], &[("SYNAPSE_ALLOW_PRIVATE_HOSTS", "127.0.0.1")]).await;
    let operator = Visitor::operator(&server).await;
    let admin = Visitor::with_role(&server, "admin").await;
    let begin = async || {
        let begun =
            operator.send("/tools/apps", "sign_in_to_app", &[("name", "notes"), ("url", &format!("{url}/mcp"))]).await;
        let asked = pairs(begun.headers()["refresh"].to_str().unwrap().split_once("/authorize?").unwrap().1);
        assert_eq!((&*asked["scope"], &*asked["client_id"]), ("notes:read", "client"));
        app.lock().await.challenge.clone_from(&asked["code_challenge"]);
        format!("{}?code=c&state={}", super::path_of(&asked["redirect_uri"]), asked["state"])
    };
    assert_eq!(admin.get(&begin().await).await.status(), 404, "it is someone else's sign-in");
    assert_eq!(operator.get(&(begin().await + "&iss=https://other.example")).await.status(), 424);
    let overtaken = begin().await;
    let own_url = format!("{}/mcp", server.url);
    server.cli(&["call", "add_app", &json!({"name": "notes", "url": own_url, "token": server.key}).to_string()]);
    assert_eq!(operator.get(&overtaken).await.status(), 409, "nobody agreed to replace that app");
    server.cli(&["apps", "delete", "notes"]);
    app.lock().await.generation = 0;
    let back = begin().await;
    assert_says(operator.read(&back).await, "notes__read");
    assert_eq!(operator.get(&back).await.status(), 404);
    assert!(!server.has_on_disk("access-1") && !server.has_on_disk("refresh-1"));

    let step =
        json!({"id": "read", "type": "tool", "forced_tool": "notes__read", "tool_arguments": {}, "output_key": "read"});
    server.mcp().await.create("Read", json!([step])).await;
    for generation in [2, 3] {
        app.lock().await.is_access_revoked = true;
        let second_node = matches!(server.location(), Location::Postgres(_)).then(|| server.another_node());
        let here = server.mcp().await;
        let there = second_node.as_ref().unwrap_or(&server).mcp().await;
        let (one, other) = tokio::join!(here.run("Read"), there.run("Read"));
        assert_eq!(
            [&one["response"], &other["response"]],
            [&json!(format!("Read {generation} with [Authorization]")); 2]
        );
        server.kill_and_restart().await;
    }

    app.lock().await.is_access_revoked = true;
    let mcp = server.mcp().await;
    let has_given_tokens = app.lock().await.has_given_tokens.clone();
    let start = mcp.call("run_orchestration", json!({"orchestration_id": "Read", "wait_seconds": 0}));
    let ((), cut_short) = tokio::join!(biased; has_given_tokens.notified(), start);
    mcp.call("cancel_run", json!({"run_id": cut_short["run_id"]})).await;
    assert_eq!(mcp.run("Read").await["response"], "Read 4 with [Authorization]");

    app.lock().await.checks_only_calls = true;
    app.lock().await.is_access_revoked = true;
    assert_eq!(mcp.run("Read").await["response"], "Read 5 with [Authorization]");
}
