//! What a code or a refresh token is good for, and the tokens that it is exchanged for.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use synapse_accounts::Caller;
use synapse_accounts::tokens::{self, Purpose};
use synapse_base::Result;
use synapse_base::secret::sha256_hex;
use synapse_store::Tx;

use crate::resource::Resource;

const CODE_LIFE: Duration = Duration::from_mins(10);
const ACCESS_LIFE: Duration = Duration::from_hours(1);
const REFRESH_LIFE: Duration = Duration::from_hours(60 * 24);

/// This is stored with each code and refresh token.
#[derive(Serialize, Deserialize)]
pub(crate) struct Grant {
    client_hash: String,
    /// The path of the [`Resource`].
    resource: String,
    /// A code has its redirect address and its PKCE challenge here.
    proof: Option<(String, String)>,
    /// A refresh token has the digest of what was exchanged for it here.
    replaces: Option<String>,
}

/// The answer of the token endpoint.
#[derive(Serialize)]
pub struct Tokens {
    access_token: String,
    token_type: &'static str,
    expires_in: u64,
    refresh_token: String,
}

impl Grant {
    pub(crate) fn new(client_id: &str, resource: Resource) -> Self {
        Self { client_hash: sha256_hex(client_id), resource: resource.path().into(), proof: None, replaces: None }
    }

    pub(crate) fn is_for_client(&self, client_id: &str) -> bool {
        self.client_hash == sha256_hex(client_id)
    }

    pub(crate) fn is_for_resource(&self, resource: Resource) -> bool {
        self.resource == resource.path()
    }

    /// Only a code needs a proof. OAuth 2.1 lets a client leave `redirect_uri` empty, because PKCE does its job.
    pub(crate) fn is_proven_by(&self, code_verifier: &str, redirect_uri: &str) -> bool {
        let Some((own_redirect, own_challenge)) = &self.proof else { return true };
        let challenge = URL_SAFE_NO_PAD.encode(Sha256::digest(code_verifier));
        challenge == *own_challenge && (redirect_uri.is_empty() || redirect_uri == own_redirect)
    }

    pub(crate) async fn into_code(
        self,
        tx: &Tx,
        client: &Caller,
        redirect: String,
        challenge: String,
    ) -> Result<String> {
        let with_proof = Self { proof: Some((redirect, challenge)), ..self };
        tokens::issue(tx, client, Purpose::Code, with_proof, CODE_LIFE).await
    }

    /// `secret` is the code or the refresh token that is being exchanged.
    pub(crate) async fn into_tokens(self, tx: &Tx, client: &Caller, secret: &str) -> Result<Tokens> {
        // A client that uses this token has no more need of the one before it.
        if let Some(earlier) = &self.replaces {
            tokens::end_grace(tx, earlier).await?;
        }
        let next = Self { proof: None, replaces: Some(sha256_hex(secret)), ..self };
        Ok(Tokens {
            access_token: tokens::issue(tx, client, Purpose::Access, &next.resource, ACCESS_LIFE).await?,
            token_type: "Bearer",
            expires_in: ACCESS_LIFE.as_secs(),
            refresh_token: tokens::issue(tx, client, Purpose::Refresh, &next, REFRESH_LIFE).await?,
        })
    }
}
