//! Finding the authorization server of a remote app, as MCP's authorization specification says.

use reqwest::Method;
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use synapse_accounts::Workspace;
use url::Url;

use crate::Tools;

/// RFC 9728.
#[derive(Deserialize)]
struct Resource {
    resource: String,
    authorization_servers: Vec<String>,
    #[serde(default)]
    scopes_supported: Vec<String>,
}

/// RFC 8414.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Server {
    pub(super) issuer: String,
    pub(super) authorization_endpoint: String,
    pub(super) token_endpoint: String,
    pub(super) registration_endpoint: Option<String>,
    pub(super) token_endpoint_auth_methods_supported: Vec<String>,
    pub(super) authorization_response_iss_parameter_supported: bool,
    code_challenge_methods_supported: Vec<String>,
    scopes_supported: Vec<String>,
}

const OFFLINE: &str = "offline_access";

pub(super) struct Discovered {
    pub(super) server: Server,
    pub(super) resource: String,
    pub(super) scope: String,
}

pub(super) fn address(written: &str) -> Result<Url, String> {
    Url::parse(written).map_err(|why| format!("It names an address that is none: {why}."))
}

/// The well-known name goes between the host and the path.
fn well_known(of: &Url, name: &str) -> String {
    format!("{}/.well-known/{name}{}", of.origin().ascii_serialization(), of.path().trim_end_matches('/'))
}

fn parameter(challenge: &str, name: &str) -> Option<String> {
    let (_, rest) = [' ', ','].iter().find_map(|before| challenge.split_once(&format!("{before}{name}=")))?;
    rest.strip_prefix('"').map_or(rest.split([' ', ',']).next(), |quoted| quoted.split('"').next()).map(String::from)
}

impl Tools {
    pub(super) async fn discover(&self, workspace: &Workspace, app: &Url) -> Result<Discovered, String> {
        let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
        let knock = self.fetch(workspace, (Method::POST, app), |request| {
            request.header(ACCEPT, "application/json, text/event-stream").json(&ping)
        });
        let (refusal, _) = knock.await?;
        let challenge =
            refusal.headers().get(WWW_AUTHENTICATE).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let root = app.join("/").map_err(|why| why.to_string())?;
        let places = parameter(challenge, "resource_metadata")
            .into_iter()
            .chain([app, &root].map(|of| well_known(of, "oauth-protected-resource")));
        // A server of the revision 2025-03-26 has no such document, and is its own authorization server.
        let itself = || Resource {
            resource: app.to_string(),
            authorization_servers: vec![root.to_string()],
            scopes_supported: Vec::new(),
        };
        let Resource { resource, authorization_servers, scopes_supported } =
            self.first_document(workspace, places).await.unwrap_or_else(itself);
        let with_slash = |url: &str| format!("{}/", url.split('?').next().unwrap_or_default().trim_end_matches('/'));
        if !with_slash(app.as_str()).starts_with(&with_slash(address(&resource)?.as_str())) {
            return Err("It asks for a token that is meant for another address.".into());
        }
        let issuer = address(authorization_servers.first().ok_or("It names no authorization server.")?)?;
        let appended = format!("{}.well-known/openid-configuration", with_slash(issuer.as_str()));
        let places =
            [well_known(&issuer, "oauth-authorization-server"), well_known(&issuer, "openid-configuration"), appended];
        let server: Server = self
            .first_document(workspace, places)
            .await
            .ok_or("It offers no OAuth sign-in. Add it with a token, or with none.")?;
        if address(&server.issuer).ok().map(|url| with_slash(url.as_str())) != Some(with_slash(issuer.as_str())) {
            return Err("Its authorization server goes by another name than the app gave.".into());
        }
        if !server.code_challenge_methods_supported.iter().any(|method| method == "S256") {
            return Err("Its authorization server does not offer PKCE, without which signing in is not safe.".into());
        }
        let mut scope = parameter(challenge, "scope").unwrap_or(scopes_supported.join(" "));
        // Some give a refresh token only if asked. With no scope named they grant their default, which this would replace.
        if !scope.is_empty() && !scope.contains(OFFLINE) && server.scopes_supported.iter().any(|known| known == OFFLINE)
        {
            scope = format!("{scope} {OFFLINE}");
        }
        Ok(Discovered { server, resource, scope })
    }

    async fn first_document<T: DeserializeOwned>(
        &self,
        workspace: &Workspace,
        places: impl IntoIterator<Item = String>,
    ) -> Option<T> {
        for url in places.into_iter().filter_map(|place| Url::parse(&place).ok()).collect::<Vec<_>>() {
            if let Ok((head, body)) = self.fetch(workspace, (Method::GET, &url), |request| request).await
                && head.status().is_success()
                && body.is_object()
            {
                return serde_json::from_value(body).ok();
            }
        }
        None
    }
}
