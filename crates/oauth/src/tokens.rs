//! The token and revocation endpoints.
//!
//! A code or a refresh token works once. A second use means that it has leaked, and disconnects the client. Some
//! clients refresh from two places at once, so a refresh token has a short grace period in which each use gets tokens.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use synapse_accounts::tokens::{self, Purpose, Token};
use synapse_accounts::{Actor, Caller, audit, keys};
use synapse_base::ids::ActorId;
use synapse_base::{Code, Result};
use synapse_store::Tx;

use crate::AuthorizationServer;
use crate::denial::{Denial, DenialCode};
use crate::grants::{Grant, Tokens};
use crate::resource::Resource;

const REFRESH_GRACE: Duration = Duration::from_secs(30);

/// A form that was sent to the token or the revocation endpoint. A field that is left out is empty.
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

impl AuthorizationServer {
    pub async fn issue_tokens(&self, request: TokenRequest) -> Result<Tokens, Denial> {
        let (purpose, secret) = match request.grant_type.as_str() {
            "authorization_code" => (Purpose::Code, request.code.clone()),
            "refresh_token" => (Purpose::Refresh, request.refresh_token.clone()),
            _ => {
                let why = "`grant_type` must be `authorization_code` or `refresh_token`.";
                return Err(Denial::new(DenialCode::UnsupportedGrantType, why));
            }
        };
        let mut found = tokens::find::<Grant>(&self.store, purpose, &secret).await?;
        if found.is_none() {
            found = tokens::find(&self.store, Purpose::Spent, &secret).await?;
        }
        let Token { caller: client, details: grant, .. } = found.ok_or_else(no_longer_valid)?;
        self.check_request(&request, &grant)?;
        let exchange = move |tx: Tx| async move {
            let grace = matches!(purpose, Purpose::Refresh).then_some(REFRESH_GRACE);
            if tokens::use_up(&tx, purpose, &secret, grace).await? {
                return Ok(Some(grant.into_tokens(&tx, &client, &secret).await?));
            }
            // This must be committed, so it is not returned as an error.
            disconnect(&tx, client, Reason::TokenReused).await?;
            Ok(None)
        };
        match self.store.write(exchange).await {
            Ok(Some(tokens)) => Ok(tokens),
            Ok(None) => Err(no_longer_valid()),
            // The client was disconnected in the meantime.
            Err(error) if error.code == Code::NotFound => Err(no_longer_valid()),
            Err(error) => Err(error.into()),
        }
    }

    /// Follows RFC 7009. Either kind of token ends the whole connection, and one that is not known is no error.
    pub async fn revoke_token(&self, request: TokenRequest) -> Result<(), Denial> {
        for purpose in [Purpose::Access, Purpose::Refresh] {
            if let Some(token) = tokens::find::<Value>(&self.store, purpose, &request.token).await? {
                self.store.write(|tx| async move { disconnect(&tx, token.caller, Reason::SignedOut).await }).await?;
            }
        }
        Ok(())
    }

    fn check_request(&self, request: &TokenRequest, grant: &Grant) -> Result<(), Denial> {
        if !grant.is_for_client(&request.client_id)
            || !grant.is_proven_by(&request.code_verifier, &request.redirect_uri)
        {
            let why = "`client_id`, `code_verifier` or `redirect_uri` is not the one that this was issued for.";
            return Err(Denial::new(DenialCode::InvalidGrant, why));
        }
        if request.resource.is_empty() {
            return Ok(());
        }
        match Resource::named_by(&request.resource, &self.public_url) {
            Some(resource) if grant.is_for_resource(resource) => Ok(()),
            _ => Err(Denial::new(DenialCode::InvalidTarget, "`resource` is not the one that was consented to.")),
        }
    }
}

fn no_longer_valid() -> Denial {
    Denial::new(DenialCode::InvalidGrant, "It has expired, was used or was revoked. Connect again.")
}

enum Reason {
    TokenReused,
    SignedOut,
}

/// Revokes the client's key. The audit log names the server or the client, and not the person who connected it.
async fn disconnect(tx: &Tx, client: Caller, reason: Reason) -> Result<()> {
    let (id, name) = keys::revoke(tx, &client.workspace.id, &client.key_id, &client).await?;
    let connected_by = client.email.clone().unwrap_or_else(|| client.actor.name.clone());
    let mut by = Caller { email: None, key_id: Caller::no_key(), ..client };
    let why = match reason {
        Reason::TokenReused => {
            by.actor = Actor { id: ActorId::new("server"), name: "Synapse".into() };
            by.via = "server";
            "A code or a refresh token was used twice."
        }
        Reason::SignedOut => {
            by.actor = Actor { id: ActorId::new(id.as_str()), name: name.clone() };
            by.via = "rest";
            "The client signed out."
        }
    };
    let target = json!({"type": "connected_app", "id": id, "name": name, "connected_by": connected_by, "why": why});
    audit::record(tx, &by.workspace.id, &by, "revoke_key", target).await
}
