//! Deletes take two calls: a preview with a token, then the same call with that token.

use std::time::Duration;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use synapse_base::json::{self, Object};
use synapse_base::secret::{new_secret, sha256_hex};
use synapse_base::{Result, Timestamp, refuse};
use synapse_store::{Tx, sql};

use crate::arguments;
use crate::operation::{Call, Change};

const TOKEN_LIFE: Duration = Duration::from_secs(600);

pub(crate) const LEFTOVERS: &str = "It is deleted, and is served nowhere. SQLite's files still hold erased text, most \
    likely because another program is reading synapse.db. The server clears them by itself as soon as it can.";

/// The arguments that name something to delete.
pub(crate) trait Deletable: DeserializeOwned + JsonSchema + Send + 'static {
    /// Finds it, and refuses if it is in use. Called for the preview, and again for the delete.
    fn find(self, call: &Call) -> impl Future<Output = Result<Deletion>> + Send;
}

pub(crate) struct Deletion {
    /// What would go, for a person to read.
    pub(crate) will_delete: Value,
    pub(crate) note: &'static str,
    /// What the token is bound to. If it differs at the second call, so does the thing.
    pub(crate) identity: Value,
    /// Checks again, in its transaction, whatever may have changed since `find`.
    pub(crate) change: Change<()>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Arguments<D> {
    #[serde(flatten)]
    thing: D,
    /// From the preview; none at first.
    confirm_token: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
pub(crate) struct Outcome {
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<Object>,
    #[serde(skip_serializing_if = "Option::is_none")]
    confirm_token: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expires_in_seconds: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

pub(crate) async fn delete<D: Deletable>(call: Call, tool: &'static str, mut given: Object) -> Result<Outcome> {
    let Arguments::<D> { thing, confirm_token } = arguments::read(given.clone())?;
    given.remove("confirm_token");
    let Deletion { will_delete, note, identity, change } = thing.find(&call).await?;
    let binding = json::fingerprint(json!([call.caller.sender(), tool, given, identity]));
    let Some(token) = confirm_token.filter(|token| !token.is_empty()) else {
        let token = issue_token(&call, binding).await?;
        return Ok(Outcome {
            status: "needs_confirmation",
            preview: Some(Object::from_iter([("will_delete".into(), will_delete), ("note".into(), note.into())])),
            confirm_token: Some(token),
            expires_in_seconds: Some(TOKEN_LIFE.as_secs()),
            next: Some(format!(
                "Nothing is deleted yet. If your user agrees, call {tool} again with the same arguments and this confirm_token."
            )),
        });
    };
    let workspace = call.workspace().clone();
    let change = change.after(move |tx| async move {
        let spend = sql!(
            workspace,
            "DELETE FROM confirm_tokens WHERE workspace_id = $1 AND token_hash = $2 AND binding = $3 AND expires_at > $4",
            sha256_hex(&token),
            binding,
            Timestamp::now(),
        );
        if tx.execute(spend).await? == 0 {
            refuse!(
                InvalidConfirmToken,
                "Nothing was deleted. A confirm_token works once, for ten minutes, with the same key and arguments, and \
                 only while the thing is as previewed. Call {tool} without it for a new preview."
            );
        }
        Ok(())
    });
    call.commit(tool, change).await?;
    let next = if call.store().finish_scrubbing().await { None } else { Some(LEFTOVERS.into()) };
    Ok(Outcome { status: "deleted", next, ..Outcome::default() })
}

async fn issue_token(call: &Call, binding: String) -> Result<String> {
    let (token, now) = (new_secret("confirm_"), Timestamp::now());
    let sweep = sql!(call.workspace(), "DELETE FROM confirm_tokens WHERE workspace_id = $1 AND expires_at <= $2", now);
    let insert = sql!(
        call.workspace(),
        "INSERT INTO confirm_tokens (workspace_id, token_hash, binding, expires_at) VALUES ($1, $2, $3, $4)",
        sha256_hex(&token),
        binding,
        now.plus(TOKEN_LIFE),
    );
    let work = |tx: Tx| async move {
        tx.execute(sweep).await?;
        tx.execute(insert).await
    };
    call.store().write(work).await?;
    Ok(token)
}
