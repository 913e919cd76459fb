//! Codes and tokens. A code or a refresh token works once; a second use means that it leaked, and cuts the app off.
//!
//! Some clients refresh from two places at once, so a refresh token has a short grace, in which each use gets tokens.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use synapse_accounts::tokens::{self, Purpose, Token};
use synapse_accounts::{Actor, Caller, audit, keys};
use synapse_base::Result;
use synapse_base::secret::sha256_hex;
use synapse_store::Tx;

use super::{Denial, door_of};
use crate::{Operations, Transport};

const CODE_LIFE: Duration = Duration::from_mins(10);
const ACCESS_LIFE: Duration = Duration::from_hours(1);
const REFRESH_LIFE: Duration = Duration::from_hours(60 * 24);
const REFRESH_GRACE: Duration = Duration::from_secs(30);

/// What a code or a refresh token is good for.
#[derive(Serialize, Deserialize)]
pub(super) struct Grant {
    client_hash: String,
    resource: String,
    /// For a code: its redirect address and its PKCE challenge.
    proof: Option<(String, String)>,
    /// For a refresh token: the digest of what was exchanged for it.
    replaces: Option<String>,
}

/// A form sent to the token or the revocation endpoint. What is left out is empty.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct TokenRequest {
    grant_type: String,
    client_id: String,
    code: String,
    code_verifier: String,
    redirect_uri: String,
    refresh_token: String,
    resource: String,
    token: String,
}

impl Grant {
    pub(super) fn new(client_id: &str, door: Transport) -> Self {
        let resource = door.resource().unwrap_or_default().into();
        Self { client_hash: sha256_hex(client_id), resource, proof: None, replaces: None }
    }

    pub(super) async fn into_code(self, tx: &Tx, app: &Caller, redirect: String, challenge: String) -> Result<String> {
        tokens::issue(tx, app, Purpose::Code, Self { proof: Some((redirect, challenge)), ..self }, CODE_LIFE).await
    }

    async fn into_tokens(self, tx: &Tx, app: &Caller, secret: &str) -> Result<Value> {
        // A client that has come as far as this token has no more need of the one before it.
        if let Some(earlier) = &self.replaces {
            tokens::end_grace(tx, earlier).await?;
        }
        let next = Self { proof: None, replaces: Some(sha256_hex(secret)), ..self };
        Ok(json!({
            "access_token": tokens::issue(tx, app, Purpose::Access, &next.resource, ACCESS_LIFE).await?,
            "token_type": "Bearer",
            "expires_in": ACCESS_LIFE.as_secs(),
            "refresh_token": tokens::issue(tx, app, Purpose::Refresh, &next, REFRESH_LIFE).await?,
        }))
    }

    fn check(&self, request: &TokenRequest, public_url: &str) -> Result<(), Denial> {
        let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(&request.code_verifier));
        // OAuth 2.1 lets a client leave the address out, as PKCE does its job.
        let is_proven =
            |(redirect, own): &(String, String)| *own == challenge && ["", redirect].contains(&&*request.redirect_uri);
        if self.client_hash != sha256_hex(&request.client_id) || !self.proof.as_ref().is_none_or(is_proven) {
            return Err(Denial::new(
                "invalid_grant",
                "`client_id`, `code_verifier` or `redirect_uri` is not the one that this was issued for.",
            ));
        }
        if !request.resource.is_empty()
            && door_of(&request.resource, public_url).and_then(Transport::resource) != Some(&self.resource)
        {
            return Err(Denial::new("invalid_target", "`resource` is not the one that was consented to."));
        }
        Ok(())
    }
}

enum Ending {
    Reused,
    SignedOut,
}

/// The person who connected the app did not do this, so the audit log names the server or the app.
async fn cut_off(tx: &Tx, app: Caller, ending: Ending) -> Result<()> {
    let (id, name) = keys::revoke(tx, &app.workspace.id, &app.key_id, &app).await?;
    let (actor, door, why) = match ending {
        Ending::Reused => {
            let server = Actor { id: "server".into(), name: "Synapse".into() };
            (server, Transport::Server, "A code or a refresh token was used twice.")
        }
        Ending::SignedOut => (Actor { id: id.clone(), name: name.clone() }, Transport::Api, "The app signed out."),
    };
    let connected_by = app.email.as_ref().unwrap_or(&app.actor.name);
    let target = json!({"type": "connected_app", "id": id, "name": name, "connected_by": connected_by, "why": why});
    let by = Caller { actor, email: None, key_id: String::new(), via: door.name(), ..app };
    audit::record(tx, &by.workspace.id, &by, "revoke_key", target).await
}

impl Operations {
    pub async fn issue_tokens(&self, request: TokenRequest) -> Result<Value, Denial> {
        let (purpose, secret) = match &*request.grant_type {
            "authorization_code" => (Purpose::Code, request.code.clone()),
            "refresh_token" => (Purpose::Refresh, request.refresh_token.clone()),
            _ => {
                return Err(Denial::new(
                    "unsupported_grant_type",
                    "`grant_type` must be `authorization_code` or `refresh_token`.",
                ));
            }
        };
        let (store, gone) = (&self.engine.store, || {
            Denial::new("invalid_grant", "It has expired, was used or was revoked. Connect again.")
        });
        let found = match tokens::find::<Grant>(store, purpose, &secret).await? {
            None => tokens::find(store, Purpose::Spent, &secret).await?,
            unspent => unspent,
        };
        let Token { caller: app, details: grant, .. } = found.ok_or_else(gone)?;
        grant.check(&request, self.public_url())?;
        let exchange = move |tx: Tx| async move {
            let grace = matches!(purpose, Purpose::Refresh).then_some(REFRESH_GRACE);
            if tokens::use_up(&tx, purpose, &secret, grace).await? {
                return grant.into_tokens(&tx, &app, &secret).await.map(Some);
            }
            cut_off(&tx, app, Ending::Reused).await.map(|()| None)
        };
        match store.write(exchange).await {
            Err(cut_off_meanwhile) if cut_off_meanwhile.code == synapse_base::Code::NotFound => Err(gone()),
            issued => issued?.ok_or_else(gone),
        }
    }

    /// RFC 7009. Either token ends the whole connection, and one that is not known is no error.
    pub async fn revoke_token(&self, TokenRequest { token, .. }: TokenRequest) -> Result<(), Denial> {
        for purpose in [Purpose::Access, Purpose::Refresh] {
            if let Some(Token { caller, .. }) = tokens::find::<Value>(&self.engine.store, purpose, &token).await? {
                self.engine.store.write(|tx| async move { cut_off(&tx, caller, Ending::SignedOut).await }).await?;
            }
        }
        Ok(())
    }
}
