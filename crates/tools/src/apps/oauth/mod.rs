//! Signing in to a remote app by OAuth.

mod discovery;
mod refresh;
mod registration;

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Method;
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use synapse_accounts::Workspace;
use synapse_base::secret::new_secret;
use synapse_base::words::quote;
use synapse_base::{Result, Timestamp, json};
use synapse_secrets::SecretKey;
use synapse_store::{Tx, WorkspaceId, sql};
use url::Url;
use url::form_urlencoded::Serializer;

use self::discovery::{Discovered, Server, address};
use self::registration::Credentials;
use super::App;
use crate::client::retry_after;
use crate::service::{Fetched, Tools};

/// What this server is to the app's authorization server.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub secret: Option<String>,
}

/// What is needed to ask the authorization server for tokens.
#[derive(Clone, Serialize, Deserialize)]
struct Exchange {
    token_endpoint: String,
    resource: String,
    client: Client,
    /// Whether the secret goes in the body, and not in a header.
    posts_secret: bool,
}

/// A sign-in that waits for the person to come back.
#[derive(Serialize, Deserialize)]
pub struct SignIn {
    exchange: Exchange,
    verifier: String,
    redirect_uri: String,
    issuer: String,
    needs_issuer: bool,
}

impl SignIn {
    /// RFC 9207 asks for this check. Without it, one authorization server could have another's code sent to it, or
    /// have its own error believed.
    pub fn is_answered_by(&self, issuer: Option<&str>) -> bool {
        match issuer {
            Some(issuer) => issuer == self.issuer,
            None => !self.needs_issuer,
        }
    }
}

/// The tokens that a sign-in gave.
#[derive(Serialize, Deserialize)]
pub struct Grant {
    exchange: Exchange,
    access_token: String,
    refresh_token: Option<String>,
    expires_at: Option<Timestamp>,
}

impl Tools {
    /// Returns the sign-in and the address to send the person to, which still lacks its `state`.
    pub async fn begin_sign_in(
        &self,
        workspace: &Workspace,
        app: &str,
        client: Option<Client>,
        redirect_uri: String,
    ) -> Result<(SignIn, Url), String> {
        let Discovered { server, resource, scope } = self.discover(workspace, &address(app)?).await?;
        let mut url = address(&server.authorization_endpoint)?;
        self.check_address(workspace, &url)?;
        let Credentials { client, posts_secret } = match client {
            Some(client) => Credentials::new(client, None, &server),
            None => self.register(workspace, &server, &redirect_uri).await?,
        };
        ask_for_a_refresh_token(&mut url, &server);
        let verifier = new_secret("");
        url.query_pairs_mut()
            .append_pair("response_type", "code")
            .append_pair("client_id", &client.id)
            .append_pair("redirect_uri", &redirect_uri)
            .append_pair("resource", &resource)
            .append_pair("code_challenge", &URL_SAFE_NO_PAD.encode(Sha256::digest(&verifier)))
            .append_pair("code_challenge_method", "S256");
        if !scope.is_empty() {
            url.query_pairs_mut().append_pair("scope", &scope);
        }
        let exchange = Exchange { token_endpoint: server.token_endpoint, resource, client, posts_secret };
        let needs_issuer = server.authorization_response_iss_parameter_supported;
        Ok((SignIn { exchange, verifier, redirect_uri, issuer: server.issuer, needs_issuer }, url))
    }

    pub async fn finish_sign_in(&self, workspace: &Workspace, sign_in: SignIn, code: &str) -> Result<Grant, String> {
        let fields = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", &sign_in.verifier),
            ("redirect_uri", &sign_in.redirect_uri),
        ];
        self.ask_for_tokens(workspace, sign_in.exchange.clone(), &fields).await.map_err(|failure| failure.why)
    }

    async fn ask_for_tokens(
        &self,
        workspace: &Workspace,
        exchange: Exchange,
        fields: &[(&str, &str)],
    ) -> Result<Grant, NoToken> {
        let unreachable = |why| NoToken { why, is_final: false, retry_after: None };
        let url = address(&exchange.token_endpoint).map_err(unreachable)?;
        let fill = |request| exchange.token_request(request, fields);
        let Fetched { head, body } = self.fetch(workspace, Method::POST, &url, fill).await.map_err(unreachable)?;
        let text = |name: &str| body[name].as_str().filter(|text| !text.is_empty()).map(String::from);
        let Some(access_token) = text("access_token") else { return Err(NoToken::of(&head, text("error"))) };
        // Some servers write the seconds as text.
        let life = json::plain(&body["expires_in"]).parse::<u32>().ok();
        let expires_at = life.map(|seconds| Timestamp::now().plus(Duration::from_secs(seconds.into())));
        Ok(Grant { access_token, refresh_token: text("refresh_token"), expires_at, exchange })
    }
}

/// Google gives a refresh token only for `access_type`, and only when the person is asked for consent, which OpenID
/// Connect requires too. Other servers must ignore a parameter that they do not know.
fn ask_for_a_refresh_token(url: &mut Url, server: &Server) {
    let may_prompt = server.prompt_values_supported.as_ref().is_none_or(|known| known.iter().any(|it| it == "consent"));
    // Microsoft needs no prompt, and with one it turns away members whose admin has consented for them.
    let prompts = may_prompt && url.host_str() != Some("login.microsoftonline.com");
    for (name, value, is_wanted) in [("access_type", "offline", true), ("prompt", "consent", prompts)] {
        if is_wanted && url.query_pairs().all(|(given, _)| given != name) {
            url.query_pairs_mut().append_pair(name, value);
        }
    }
}

/// Why an authorization server gave no token.
struct NoToken {
    why: String,
    /// It has refused the grant or the client, and was not merely out of order.
    is_final: bool,
    retry_after: Option<Duration>,
}

impl NoToken {
    /// `error` is OAuth's code, which some servers send with a 200.
    fn of(head: &reqwest::Response, error: Option<String>) -> Self {
        let status = head.status();
        let is_final = match error.as_deref() {
            _ if status.is_server_error() || matches!(status.as_u16(), 408 | 429) => false,
            Some("temporarily_unavailable" | "server_error" | "slow_down") => false,
            Some(_) => true,
            None => matches!(status.as_u16(), 400 | 401),
        };
        let code = error.map(|error| format!(", {}", quote(&error))).unwrap_or_default();
        Self { why: format!("It gave no token: {status}{code}."), is_final, retry_after: retry_after(head) }
    }
}

impl Exchange {
    /// Adds the form and the client's credentials to a request for tokens.
    fn token_request(&self, mut request: reqwest::RequestBuilder, fields: &[(&str, &str)]) -> reqwest::RequestBuilder {
        let mut form = Serializer::new(String::new());
        form.extend_pairs(fields).append_pair("client_id", &self.client.id).append_pair("resource", &self.resource);
        if let Some(secret) = &self.client.secret {
            if self.posts_secret {
                form.append_pair("client_secret", secret);
            } else {
                request = request.basic_auth(&self.client.id, Some(secret));
            }
        }
        request
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .header(ACCEPT, "application/json")
            .body(form.finish())
    }
}

impl App {
    pub fn seal_grant(&self, key: &SecretKey, workspace: &WorkspaceId, grant: &Grant) -> Result<String> {
        key.seal_json(grant, &self.binding(workspace))
    }
}

/// Replaces or removes the grant of an app that has been saved.
pub async fn replace_grant(tx: &Tx, workspace: &WorkspaceId, app: &str, sealed: Option<String>) -> Result<()> {
    tx.execute(sql!(workspace, "DELETE FROM app_grants WHERE workspace_id = $1 AND name = $2", app)).await?;
    let Some(sealed) = sealed else { return Ok(()) };
    let insert =
        sql!(workspace, "INSERT INTO app_grants (workspace_id, name, sealed) VALUES ($1, $2, $3)", app, sealed);
    tx.execute(insert).await?;
    Ok(())
}
