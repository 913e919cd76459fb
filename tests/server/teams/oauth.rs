//! OAuth, by hand. `tests/clients` has the official client do it in Chromium.

use axum::Json;
use reqwest::{Method, Response};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use super::member;
use crate::console::{Visitor, words_in};
use crate::support::{Mcp, Provider, Server, assert_says, each, say};

/// The pair of RFC 7636's appendix B.
const VERIFIER: &str = "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk";
const CHALLENGE: &str = "E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM";
const BACK: &str = "http://localhost/callback";
const CONNECT: (&str, &str) = ("flag/approve", "true");

struct OAuthClient<'s> {
    server: &'s Server,
    id: String,
}

async fn register(server: &Server, redirect: &str) -> Response {
    server
        .http(Method::POST, "/oauth/register")
        .json(&json!({"client_name": "Desk", "redirect_uris": [redirect]}))
        .send()
        .await
        .unwrap()
}

/// A parameter of the address that the browser is sent on to.
fn sent_back(response: &Response, name: &str) -> String {
    let url = Url::parse(response.headers()["refresh"].to_str().unwrap().strip_prefix("0; url=").unwrap()).unwrap();
    url.query_pairs().find(|(key, _)| key == name).unwrap_or_default().1.into()
}

impl<'s> OAuthClient<'s> {
    async fn new(server: &'s Server) -> Self {
        Self {
            server,
            id: register(server, BACK).await.json::<Value>().await.unwrap()["client_id"].as_str().unwrap().into(),
        }
    }

    /// `changed` wins over what a good request has.
    fn page(&self, changed: &[(&str, &str)]) -> String {
        let usual = [
            ("client_id", &*self.id),
            ("redirect_uri", BACK),
            ("response_type", "code"),
            ("code_challenge", CHALLENGE),
            ("code_challenge_method", "S256"),
            ("state", "a b&c"),
        ];
        format!(
            "/oauth/authorize?{}",
            form_urlencoded::Serializer::new(String::new()).extend_pairs(changed).extend_pairs(usual).finish()
        )
    }

    async fn code(&self, admin: &Visitor<'_>, tools: &[&str]) -> String {
        let ticked = Vec::from_iter(tools.iter().map(|tool| ("many/tools", *tool)).chain([CONNECT]));
        let response = admin.send(&self.page(&[]), "connect_app", &ticked).await;
        assert_eq!([sent_back(&response, "state"), sent_back(&response, "iss")], ["a b&c", &self.server.url]);
        sent_back(&response, "code")
    }

    async fn post(&self, path: &str, fields: &[(&str, &str)]) -> Value {
        let body = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .append_pair("client_id", &self.id)
            .finish();
        self.server.http(Method::POST, path).body(body).send().await.unwrap().json().await.unwrap()
    }

    async fn redeem(&self, code: &str, verifier: &str) -> Value {
        self.post(
            "/oauth/token",
            &[
                ("grant_type", "authorization_code"),
                ("code", code),
                ("code_verifier", verifier),
                ("redirect_uri", BACK),
            ],
        )
        .await
    }

    async fn refresh(&self, tokens: &Value) -> Value {
        self.post(
            "/oauth/token",
            &[("grant_type", "refresh_token"), ("refresh_token", tokens["refresh_token"].as_str().unwrap())],
        )
        .await
    }

    async fn connected(&self, admin: &Visitor<'_>) -> Value {
        self.redeem(&self.code(admin, &["list_runs"]).await, VERIFIER).await
    }

    async fn opens(&self, path: &str, tokens: &Value) -> bool {
        let request = self.server.http(Method::POST, path).bearer_auth(tokens["access_token"].as_str().unwrap());
        request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})).send().await.unwrap().status() != 401
    }

    async fn works(&self, tokens: &Value) -> bool {
        self.opens("/api/v1/mcp", tokens).await
    }
}

#[tokio::test]
async fn a_client_has_only_its_tools_at_its_own_address_and_none_added_later() {
    let server = Server::start().await;
    let client = OAuthClient::new(&server).await;
    let admin = member(&server, "default", "ops", "admin").await;
    let mcp = server.mcp().await;
    let offer = async |name: &str| {
        mcp.call("create_orchestration", json!({"name": name, "offer_to_mcp": true, "steps": [say("hi", None)]})).await
            ["id"]
            .take()
    };
    let granted = offer("Greet").await;
    let _withheld = offer("Pay").await;
    let tokens = client
        .redeem(&client.code(&admin, &["list_runs", "create_agent", granted.as_str().unwrap()]).await, VERIFIER)
        .await;
    let connection = Mcp::connect(&server.url, tokens["access_token"].as_str().unwrap()).await;
    assert_eq!(each(&connection.tools().await, "name"), ["list_runs", "create_agent", "run_greet"]);
    assert_eq!(connection.call("run_greet", json!({})).await["started_by"], "ops");
    for path in ["/mcp", "/api/v1/operations/list_runs"] {
        assert!(!client.opens(path, &tokens).await);
    }

    assert_says(words_in(&admin.read("/settings/keys").await, "#clients"), "Run “Greet”");

    mcp.delete("delete_orchestration", json!({"orchestration_id": "Greet"})).await;
    offer("Greet").await;
    assert_says(words_in(&admin.read("/settings/keys").await, "#clients"), "no longer offered");
    server.cli(&["members", "set", "ops@example.com", "--role", "runner"]);
    assert_eq!(each(&connection.tools().await, "name"), ["list_runs"]);
    for tool in ["run_greet", "run_pay", "run_orchestration", "create_agent"] {
        connection.refused(tool, json!({}), "forbidden").await;
    }
    assert_eq!(words_in(&admin.read(&client.page(&[])).await, "h2"), "Ask an admin");
    server.cli(&["members", "remove", "ops@example.com"]);
    assert!(!client.works(&tokens).await);
}

#[tokio::test]
async fn only_a_loopback_address_s_port_may_differ() {
    let server = Server::start().await;
    let client = OAuthClient::new(&server).await;
    let admin = Visitor::operator(&server).await;
    for (redirect, status) in [
        ("http://localhost:57470/callback", 200),
        ("http://localhost:57470/other", 422),
        ("http://localhost.example.com/callback", 422),
        ("http://localhost:1@example.com/callback", 422),
        ("http://localhost/callback?more", 422),
    ] {
        assert_eq!(admin.get(&client.page(&[("redirect_uri", redirect)])).await.status(), status, "{redirect}");
    }
    let id = register(&server, "https://example.com/callback").await.json::<Value>().await.unwrap()["client_id"].take();
    let other_port = [("client_id", id.as_str().unwrap()), ("redirect_uri", "https://example.com:8443/callback")];
    assert_eq!(admin.get(&client.page(&other_port)).await.status(), 422);
    for (redirect, status) in [
        ("cursor://app/callback", 201),
        ("http://example.com/", 400),
        ("JavaScript:alert(1)", 400),
        ("https://example.com/#part", 400),
    ] {
        assert_eq!(register(&server, redirect).await.status(), status, "{redirect}");
    }
}

#[tokio::test]
async fn a_request_without_pkce_or_for_another_server_gets_no_code() {
    let server = Server::start().await;
    let client = OAuthClient::new(&server).await;
    let admin = Visitor::operator(&server).await;
    let lookalike = format!("{}0/api/v1/mcp", server.url);
    for (fault, error) in
        [(("code_challenge_method", "plain"), "invalid_request"), (("resource", &*lookalike), "invalid_target")]
    {
        assert_says(admin.read(&client.page(&[fault])).await, &format!("callback?error={error}"));
        let forced = admin
            .send(
                &client.page(&[]),
                "connect_app",
                &[CONNECT, (&format!("json/{}", fault.0), &json!(fault.1).to_string())],
            )
            .await;
        assert_eq!([sent_back(&forced, "error"), sent_back(&forced, "code")], [error, ""]);
    }
    assert_eq!(
        sent_back(&admin.send(&client.page(&[]), "connect_app", &[("flag/approve", "false")]).await, "error"),
        "access_denied"
    );
    assert_eq!(
        admin.send(&client.page(&[]), "connect_app", &[CONNECT, ("many/tools", "create_key")]).await.status(),
        422
    );
}

#[tokio::test]
async fn a_reused_code_cuts_the_client_off() {
    let server = Server::start().await;
    let client = OAuthClient::new(&server).await;
    let admin = Visitor::operator(&server).await;
    let code = client.code(&admin, &["list_runs"]).await;
    assert_eq!(client.redeem(&code, "another verifier").await["error"], "invalid_grant");
    assert_eq!(OAuthClient::new(&server).await.redeem(&code, VERIFIER).await["error"], "invalid_grant");
    let tokens = client.redeem(&code, VERIFIER).await;
    assert!(client.works(&tokens).await && !server.has_on_disk(tokens["refresh_token"].as_str().unwrap()));
    assert_eq!(client.redeem(&code, VERIFIER).await["error"], "invalid_grant");
    assert!(!client.works(&tokens).await);
    assert_eq!(client.refresh(&tokens).await["error"], "invalid_grant");
}

#[tokio::test]
async fn a_refresh_token_rotates_and_a_reused_one_cuts_the_client_off() {
    let server = Server::start().await;
    let client = OAuthClient::new(&server).await;
    let admin = Visitor::operator(&server).await;
    let first = client.connected(&admin).await;
    let second = client.refresh(&first).await;
    let third = client.refresh(&second).await;
    assert!(client.works(&third).await);
    assert_eq!(client.refresh(&first).await["error"], "invalid_grant");
    assert!(!client.works(&third).await);
    assert_eq!(client.refresh(&third).await["error"], "invalid_grant");
}

#[tokio::test]
async fn a_refresh_token_used_twice_at_once_gives_two_good_answers_but_later_cuts_the_client_off() {
    let mut server = Server::start().await;
    let client = OAuthClient::new(&server).await;
    let admin = Visitor::operator(&server).await;
    let first = client.connected(&admin).await;
    let mut latest = Value::Null;
    for tokens in futures::future::join_all((0..4).map(|_| client.refresh(&first))).await {
        assert_eq!(tokens["error"], Value::Null);
        assert!(client.works(&tokens).await);
        latest = client.refresh(&tokens).await;
        assert!(client.works(&latest).await);
    }

    let newest = client.refresh(&latest).await;
    let id = client.id;
    server.stop_and_write(|tx| async move {
        tx.execute(synapse_store::install_sql!("UPDATE passes SET grace_until = grace_until - 30000")).await
    });
    server.start_again();
    let client = OAuthClient { server: &server, id };
    assert!(client.works(&newest).await);
    assert_eq!(client.refresh(&latest).await["error"], "invalid_grant");
    assert!(!client.works(&newest).await);
}

#[tokio::test]
async fn a_cut_off_that_no_person_made_is_not_in_a_person_s_name() {
    let server = Server::start().await;
    let client = OAuthClient::new(&server).await;
    let admin = member(&server, "default", "ops", "admin").await;
    let code = client.code(&admin, &["list_runs"]).await;
    client.redeem(&code, VERIFIER).await;
    client.redeem(&code, VERIFIER).await;
    let tokens = client.connected(&admin).await;
    client.post("/oauth/revoke", &[("token", tokens["refresh_token"].as_str().unwrap())]).await;

    let log = server.cli_json(&["call", "list_audit_log", r#"{"action": "revoke_key"}"#]);
    for (index, name) in ["Desk (localhost)", "Synapse"].into_iter().enumerate() {
        let entry = &log["items"][index];
        assert_eq!((&entry["actor"]["name"], &entry["actor"]["email"]), (&json!(name), &Value::Null));
        assert_eq!(entry["metadata"]["target"]["connected_by"], "ops@example.com");
    }
}

#[tokio::test]
async fn the_client_or_an_admin_ends_a_connection_and_an_access_token_ends_by_itself() {
    let mut server = Server::start().await;
    let client = OAuthClient::new(&server).await;
    let admin = Visitor::operator(&server).await;
    let revoked = client.connected(&admin).await;
    client.post("/oauth/revoke", &[("token", revoked["refresh_token"].as_str().unwrap())]).await;
    let cut_off = client.connected(&admin).await;
    let page = admin.read("/settings/keys").await;
    assert_says(words_in(&page, "#clients"), "Desk (localhost)");
    admin.send_from(&page, "", "#clients form", &[("_confirm", "")]).await;
    assert!(!client.works(&revoked).await && !client.works(&cut_off).await);

    let tokens = client.connected(&admin).await;
    let id = client.id;
    server.stop_and_write(|tx| async move {
        tx.execute(synapse_store::install_sql!("UPDATE passes SET expires_at = expires_at - 3600000")).await
    });
    server.start_again();
    let client = OAuthClient { server: &server, id };
    assert!(!client.works(&tokens).await && client.works(&client.refresh(&tokens).await).await);
}

#[tokio::test]
async fn a_client_s_document_is_fetched_past_the_guard() {
    let (site, server) = Provider::with_server().await;
    let client = OAuthClient { server: &server, id: format!("{}/client.json", site.url) };
    let admin = Visitor::operator(&server).await;
    let serve = async |id: &str| {
        site.next().await.respond(Json(json!({"client_id": id, "client_name": "Hosted", "redirect_uris": [BACK]})))
    };
    let page = client.page(&[]);
    assert_eq!(tokio::join!(admin.get(&page), serve("https://example.com/another.json")).0.status(), 422);
    let (tokens, ..) = tokio::join!(client.connected(&admin), serve(&client.id), serve(&client.id));
    assert!(client.works(&tokens).await);

    server.cli(&["workspaces", "create", "acme"]);
    assert_eq!(member(&server, "acme", "ops", "admin").await.get(&page).await.status(), 422);
    site.assert_no_more_calls().await;
}
